//! `rmpi::run` is called again and again, as by the tests of one file.

use rmpi::Mode;
use rmpi::op::Sum;

fn main() {
    let mut is_first = false;
    for round in 0..4 {
        rmpi::run(|world| {
            let (rank, size) = (world.rank(), world.size());
            is_first = rank == 0;
            let mut total = 0;
            world.duplicate()?.all_reduce(&(rank + round), &mut total, Sum)?;
            assert_eq!(total, (round..round + size).sum());

            world.send_in(Mode::Buffered, &vec![round; 9000], (rank + 1) % size, 0)?;
            let (got, _) = world.receive_vec::<usize>((rank + size - 1) % size, 0)?;
            assert_eq!(got, vec![round; 9000]);
            world.zeroed_window::<i32>(1)?;
            Ok(())
        });
    }
    if is_first {
        println!("ok");
    }
}

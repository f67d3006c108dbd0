//! Programs with one mistake each, in the form that `tests/faulty/cases.h` describes.

fn case(name: &str) -> bool {
    std::env::args().nth(1).as_deref() == Some(name)
}

fn main() {
    rmpi::run(|world| {
        let (rank, mut number, mut real) = (world.rank(), 0_i32, 0_f32);
        let next = (rank + 1) % world.size();

        // run: 2 1
        // says: ranks 0, 1 wait in MPI_Recv for a message from the other rank with tag 3
        // says: cycle: rank 0 -> 1 -> 0
        if case("both_receive_first") {
            world.receive(&mut number, next, 3)?; // FAULT
        }

        // run: 2 1 --check
        // says: data was sent as MPI_INT32_T and received as MPI_FLOAT
        if case("other_type") {
            match rank {
                0 => world.send(&number, 1, 0)?,          // FAULT
                _ => _ = world.receive(&mut real, 0, 0)?, // FAULT
            }
        }

        // run: 2 1
        // says: the members of MPI_Bcast disagree on the root
        if case("everyone_is_the_root") {
            world.broadcast(&mut number, rank)?; // FAULT
        }

        // run: 2 6
        // says: destination 9 is not in a communicator of 2 ranks
        if case("no_such_rank") {
            world.send(&number, 9, 0)?; // FAULT
        }

        println!("ok");
        Ok(())
    });
}

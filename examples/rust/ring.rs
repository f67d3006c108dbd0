//! A token goes once round all the ranks, and each adds its own number to it.

const TAG: rmpi::Tag = 0;

fn main() {
    rmpi::run(|world| {
        let (rank, size) = (world.rank(), world.size());
        let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);

        let mut token = 0;
        if rank == 0 {
            // One call for both, so that a ring of one rank cannot wait for itself.
            world.exchange_in_place(&mut token, next, previous, TAG)?;
            println!("The token passed {size} ranks and came back as {token}");
        } else {
            world.receive(&mut token, previous, TAG)?;
            token += rank;
            world.send(&token, next, TAG)?;
        }
        Ok(())
    });
}

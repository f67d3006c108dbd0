//! An error on one rank ends the job with its cause, while the others wait.

fn main() {
    rmpi::run(|world| {
        if world.rank() == 0 {
            world.send(&1, 99, 0)?;
        }
        Ok(world.barrier()?)
    });
}

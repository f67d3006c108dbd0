//! Every rank says who it is.

fn main() -> rmpi::Result {
    let mpi = rmpi::init()?;
    let world = mpi.world();
    println!("Hello from rank {} of {}", world.rank(), world.size());
    Ok(())
}

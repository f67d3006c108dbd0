// Uses of MPI after its end, and of a buffer that an operation still has.
use rmpi::{Comm, Result, Universe, op};

fn communicator_after_finalize(mpi: Universe) -> Result {
    let copy = mpi.world().duplicate()?;
    mpi.finalize()?; // E0505
    copy.barrier()
}

fn finalize_with_pending_request(mpi: Universe) -> Result {
    rmpi::scope(|scope| {
        mpi.world().start_barrier(scope)?; // E0597
        mpi.finalize() // E0505
    })
}

fn buffer_dies_in_flight(world: &Comm) -> Result {
    rmpi::scope(|scope| {
        let mut local = 0;
        std::mem::forget(world.start_receive(scope, &mut local, 0, 0)?); // E0597
        Ok(())
    })
}

fn buffer_changes_in_flight(world: &Comm, mut data: Vec<u8>) -> Result {
    rmpi::scope(|scope| {
        drop(world.start_send(scope, &data, 0, 0)?);
        data.clear(); // E0502
        Ok(())
    })
}

fn closure_dies_in_flight(world: &Comm, data: &mut u8) -> Result {
    rmpi::scope(|scope| {
        let larger = op::commutative(u8::max);
        world.start_all_reduce_in_place(scope, data, &larger)?; // E0597
        Ok(())
    })
}

fn request_leaves_its_scope(world: &Comm) -> Result {
    let request = rmpi::scope(|scope| world.start_barrier(scope))?; // lifetime may not live long enough
    request.wait().map(drop)
}

fn persistent_buffer_in_flight(world: &Comm) -> Result<u8> {
    let mut receive = world.persistent_receive(vec![0], 0, 0)?;
    let items = receive.items()?;
    receive.start()?; // E0502
    Ok(items[0])
}

fn main() {}

// References to memory that a peer, or an access in flight, may write.
use rmpi::{Lock, Result, SharedWindow, Universe, Window, op};

fn own_items_during_an_epoch(mut window: Window<u8>) -> Result<u8> {
    let items = window.local()?;
    window.fence(|_| Ok(()))?; // E0499
    Ok(items[0])
}

fn result_read_before_the_epoch_ends(mut window: Window<u8>, mut got: u8) -> Result<u8> {
    window.fence(|epoch| {
        epoch.get(&mut got, (0, 0))?;
        Ok(got) // E0503
    })
}

fn buffer_dies_in_flight(mut window: Window<u8>) -> Result {
    window.lock(Lock::Shared, 0, |epoch| {
        let local = 1;
        epoch.put(&local, (0, 0)) // E0597
    })
}

fn slice_outlives_its_phase(mut table: SharedWindow<u8>) -> Result<u8> {
    let all = table.read()?;
    table.write()?; // E0499
    Ok(all[0])
}

fn window_after_finalize(mpi: Universe) -> Result {
    let mut window = mpi.world().window(&[0])?;
    mpi.finalize()?; // E0505
    window.local().map(drop)
}

fn wrong_types(mut window: Window<f64>) -> Result {
    window.fence(|epoch| epoch.put(&[1u8][..], (0, 0)))?; // E0271
    window.fence(|epoch| epoch.accumulate(&1.0, (0, 0), &op::commutative(f64::max)))?; // cannot update
    window.lock_all(|epoch| epoch.compare_and_swap(0.0, 1.0, (0, 0)).map(drop)) // E0277
}

fn main() {}

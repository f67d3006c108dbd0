//! In a job with a seed, the changes of turn that do not happen inside the engine.

use std::future::poll_fn;
use std::task::Poll;

use super::Shared;

/// Waits for the rank's turn. Its waker never changes, and `Arena::wake` has it already.
pub async fn wait(job: &Shared, slot: u32) {
    let Some(schedule) = job.schedule else { return };
    let seams = job.seams(slot);
    poll_fn(|_| schedule.wait(&seams, slot).map_or(Poll::Ready(()), |_| Poll::Pending)).await;
}

/// Gives the turn up for at least so many nanoseconds of the schedule's clock.
pub fn pass(job: &Shared, slot: u32, pause: u64) {
    job.schedule.inspect(|schedule| schedule.pass(&job.seams(slot), slot, pause));
}

/// Both. The rank leaves its thread in any case, so that it notices the job's end.
pub async fn pause(job: &Shared, slot: u32, nanoseconds: u64) {
    pass(job, slot, nanoseconds);
    futures_lite::future::yield_now().await;
    wait(job, slot).await;
}

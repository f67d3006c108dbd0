//! With a seed, ranks run one at a time, in turns that the engine's `Schedule` hands out. These are
//! the changes of turn outside the engine: at a rank's start and end, and in WASI's sleeps.

use std::future::poll_fn;
use std::task::Poll;

use super::NodeState;
use super::rank::Rank;

/// Waits for the rank's turn. Its waker never changes, and `Arena::wake` has it already.
pub async fn wait(state: &NodeState, slot: u32) {
    let Some(schedule) = state.schedule else { return };
    let platform = state.platform(slot);
    poll_fn(|_| schedule.wait(&platform, slot).map_or(Poll::Ready(()), |_| Poll::Pending)).await;
}

/// Gives the turn up for at least so many nanoseconds of the schedule's clock.
pub fn pass(state: &NodeState, slot: u32, pause: u64) {
    state.schedule.inspect(|schedule| schedule.pass(&state.platform(slot), slot, pause));
}

/// Gives the turn up, and waits for the next. The rank leaves its thread in any case, so that it
/// notices the job's end.
pub fn pause(rank: &Rank, nanoseconds: u64) -> impl Future<Output = wasmtime::Result<()>> + use<> {
    let (state, slot, thread) = (rank.state.clone(), rank.slot(), rank.thread.clone());
    async move {
        if let Some(thread) = thread {
            return thread.pause(nanoseconds).await;
        }
        pass(&state, slot, nanoseconds);
        futures_lite::future::yield_now().await;
        wait(&state, slot).await;
        Ok(())
    }
}

//! Lets a rank that waits in a barrier stay in its worker's queue for a moment, in place of
//! sleeping. Whoever ends the barrier then has nobody to wake, which saves several cache misses a
//! rank. The looks for news are made outside the rank's fiber, since entering it costs far more.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use futures_lite::future::yield_now;
use rmpi_engine::Sleep;

use super::Shared;

/// Some tens of microseconds among a few ranks.
const TURNS: u32 = 128;

thread_local! {
    /// From the fiber that has just given way, to the task around it.
    static ASKED: Cell<Option<[Sleep; 2]>> = const { Cell::new(None) };
}

/// Not inlined, since a fiber changes threads and must not remember one's variables.
#[inline(never)]
fn ask(signs: Option<[Sleep; 2]>) -> Option<[Sleep; 2]> {
    ASKED.replace(signs)
}

/// Gives way until one of the words changes, or lingering no longer pays.
pub async fn until_changed(signs: [Sleep; 2]) {
    ask(Some(signs));
    yield_now().await;
}

/// Runs a rank's future, and takes its turns for it while it lingers.
pub async fn around<T>(job: &Shared, rank: impl Future<Output = T>) -> T {
    let mut rank = pin!(rank);
    let (mut signs, mut turns) = (None::<[Sleep; 2]>, 0);
    poll_fn(|context| {
        let unchanged = |sign: &Sleep| job.spaces.load(sign.word) == sign.value;
        if signs.is_some_and(|signs| signs.iter().all(unchanged))
            && turns < TURNS
            && job.executor.has_short_queue()
        {
            turns += 1;
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let poll = rank.as_mut().poll(context);
        (signs, turns) = (ask(None), 0);
        poll
    })
    .await
}

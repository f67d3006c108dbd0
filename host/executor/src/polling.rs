//! Ranks that wait at their worker's side for a moment, in place of sleeping. Whoever brings their
//! news then has nobody to wake, which saves several cache misses a rank. The worker looks for that
//! news itself, since entering a rank's fiber costs far more.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;

use async_task::Runnable;

use crate::system::{self, *};

/// Each turn of a worker looks at all of them.
const MOST: usize = 32;
/// A rank that has had no news for so many turns of others had better sleep.
const TURNS: u64 = 256;

/// The words that ranks watch for news.
pub type Words = Arc<dyn AsRef<[AtomicU64]> + Send + Sync>;

/// The index of one of the [`Words`] that will change, and its value until then.
pub type Sign = (usize, u64);

system::thread_local! {
    /// From the fiber that has just given way, to the executor that is about to queue it.
    static ASKED: Cell<Option<[Sign; 2]>> = const { Cell::new(None) };
}

/// Has a task polled again once one of the words changes, or lingering no longer pays. The task must
/// give way next. Not inlined, since a fiber changes threads and must not remember one's variables.
#[inline(never)]
pub fn linger(signs: [Sign; 2], task: &Waker) {
    ASKED.set(Some(signs));
    task.wake_by_ref();
}

struct Lingerer {
    runnable: Runnable,
    signs: [Sign; 2],
    until: u64,
}

impl Lingerer {
    #[inline]
    fn is_due(&self, words: &[AtomicU64], turn: u64) -> bool {
        turn > self.until || self.signs.iter().any(|&(at, value)| words[at].load(Relaxed) != value)
    }
}

/// One worker's, the oldest first. Other threads come only when it is stuck.
pub struct Lingerers {
    words: Words,
    list: Mutex<VecDeque<Lingerer>>,
    len: AtomicUsize,
}

impl Lingerers {
    pub fn new(words: Words) -> Self {
        Self { words, list: Mutex::default(), len: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len.load(SeqCst) == 0
    }

    pub fn has_room(&self) -> bool {
        self.len.load(Relaxed) < MOST
    }

    /// Keeps a rank that has just asked to linger, and gives any other back.
    pub fn admit(&self, runnable: Runnable, turn: u64) -> Option<Runnable> {
        let Some(signs) = ASKED.replace(None) else { return Some(runnable) };
        let mut list = self.list.lock().unwrap();
        list.push_back(Lingerer { runnable, signs, until: turn + TURNS });
        // A worker that parks at this very moment may miss it, which leaves the rank to `relief`.
        self.len.store(list.len(), Relaxed);
        None
    }

    #[inline]
    pub fn has_due(&self, turn: u64) -> bool {
        !self.is_empty() && self.first_due(&self.list.lock().unwrap(), turn).is_some()
    }

    #[inline]
    fn first_due(&self, list: &VecDeque<Lingerer>, turn: u64) -> Option<usize> {
        let words = (*self.words).as_ref();
        list.iter().position(|it| it.is_due(words, turn))
    }

    /// The oldest that has news or has waited long enough. By the turn `u64::MAX`, all have.
    pub fn take_due(&self, turn: u64) -> Option<Runnable> {
        if self.is_empty() {
            return None;
        }
        let mut list = self.list.lock().unwrap();
        let due = self.first_due(&list, turn)?;
        self.len.store(list.len() - 1, Relaxed);
        if due == 0 { list.pop_front() } else { list.remove(due) }.map(|it| it.runnable)
    }
}

//! Blocked ranks that have not yet gone to sleep. Their worker polls two words for each, between
//! other ranks' turns. A sender then has nobody to wake, which saves several cache misses a rank.
//! The worker polls in the rank's stead because entering a fiber costs far more.
//!
//! A rank goes to sleep after [`MOST_TURNS`], or when its worker parks or is stuck.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::Waker;

use async_task::Runnable;

use crate::system::{self, *};

/// The most ranks that a worker polls for, since each of its turns reads the words of all.
const CAPACITY: usize = 32;
/// A rank that stays blocked for so many turns of others had better sleep.
const MOST_TURNS: u64 = 256;

/// The shared words that change when a rank has work.
pub type Words = Arc<dyn AsRef<[AtomicU64]> + Send + Sync>;

/// The index of one of the [`Words`] that will change, and its value until then.
pub type Watch = (usize, u64);

system::thread_local! {
    /// Passes a request from the fiber that is yielding to the executor that is about to queue it.
    static ASKED: Cell<Option<[Watch; 2]>> = const { Cell::new(None) };
}

/// Has a task run again once one of the words changes, or polling no longer pays. The task must
/// yield next. It is not inlined, since a fiber can change threads and must not keep the address of
/// a thread-local.
#[inline(never)]
pub fn poll_for(watches: [Watch; 2], task: &Waker) {
    ASKED.set(Some(watches));
    task.wake_by_ref();
}

struct Polled {
    runnable: Runnable,
    watches: [Watch; 2],
    until: u64,
}

impl Polled {
    #[inline]
    fn is_due(&self, words: &[AtomicU64], turn: u64) -> bool {
        turn > self.until
            || self.watches.iter().any(|&(at, value)| words[at].load(Relaxed) != value)
    }
}

/// The ranks that one worker polls for, the oldest first. Other threads lock it only when that
/// worker is stuck.
pub struct PollList {
    words: Words,
    list: Mutex<VecDeque<Polled>>,
    len: AtomicUsize,
}

impl PollList {
    pub fn new(words: Words) -> Self {
        Self { words, list: Mutex::default(), len: AtomicUsize::new(0) }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len.load(SeqCst) == 0
    }

    pub fn has_room(&self) -> bool {
        self.len.load(Relaxed) < CAPACITY
    }

    /// Keeps a rank that has just called [`poll_for`], and gives any other back.
    pub fn admit(&self, runnable: Runnable, turn: u64) -> Option<Runnable> {
        let Some(watches) = ASKED.replace(None) else { return Some(runnable) };
        let mut list = self.list.lock().unwrap();
        list.push_back(Polled { runnable, watches, until: turn + MOST_TURNS });
        // A worker that parks at this very moment may miss it, which leaves the rank to the
        // starvation monitor.
        self.len.store(list.len(), Relaxed);
        None
    }

    #[inline]
    pub fn has_due(&self, turn: u64) -> bool {
        !self.is_empty() && self.first_due(&self.list.lock().unwrap(), turn).is_some()
    }

    #[inline]
    fn first_due(&self, list: &VecDeque<Polled>, turn: u64) -> Option<usize> {
        let words = (*self.words).as_ref();
        list.iter().position(|it| it.is_due(words, turn))
    }

    /// The oldest rank that has work or has waited long enough. By the turn `u64::MAX`, all have.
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

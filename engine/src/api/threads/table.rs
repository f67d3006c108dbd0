//! A rank's threads, and what each waits for.

use std::collections::VecDeque;

use super::ThreadOrder;
use super::own_stores::OwnStores;
use crate::api::waiting::Waiting;
use crate::debug::{Observer, Site, ThreadObserver};
use crate::guest::Address;
use crate::op::ThreadOpCalls;
use crate::wit::Goal;
use crate::{Error, Stop};

/// A thread's number within its rank. The one that runs `_start` has 0.
pub type ThreadId = u32;

/// No rank has more threads at once.
pub const MOST_THREADS: u32 = 1024;

/// What a thread waits for. Times are nanoseconds on the clock of alarms.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    /// Its turn, with a seed. A new thread begins like this too.
    Turn,
    /// The requests in its [`Waiting`].
    Requests(Goal),
    /// A wake of a word. Waits with lower tickets began earlier.
    Word {
        word: Address,
        ticket: u64,
        due: Option<u64>,
    },
    Time(u64),
}

impl Wait {
    pub fn due(self) -> Option<u64> {
        match self {
            Self::Turn => Some(0),
            Self::Requests(_) => None,
            Self::Word { due, .. } => due,
            Self::Time(due) => Some(due),
        }
    }
}

/// The results of `threads.wait`.
#[derive(Clone, Copy)]
pub(super) enum WaitEnd {
    Woken,
    Differs,
    TimedOut,
}

/// What the engine holds of the calling thread, and keeps here between its calls.
pub(super) struct Context {
    pub waiting: Waiting,
    pub last_error: Option<Error>,
    pub observer: ThreadObserver,
    pub op_calls: ThreadOpCalls,
}

pub(super) struct Thread {
    /// `None` while it runs.
    pub wait: Option<Wait>,
    /// Whether it needs an order to go on. One that waits and is awake polls by itself.
    pub is_asleep: bool,
    /// Until it has been started: the argument of `wasi_thread_start`.
    pub argument: Option<u32>,
    /// The result of its wait for a word or a time, until its import has been called again.
    pub wait_end: Option<WaitEnd>,
    pub is_interrupted: bool,
    /// Whether an MPI import of it has parked, and has yet to return.
    pub is_in_mpi: bool,
    /// Whether it has called `windows.await-change`, and not yet `windows.changes` again.
    pub awaits_change: bool,
    /// `None` during its call.
    pub context: Option<Box<Context>>,
}

pub struct ThreadTable {
    pub(super) threads: Vec<Option<Thread>>,
    /// The thread whose call the engine serves.
    pub caller: ThreadId,
    tickets: u64,
    pub(super) orders: VecDeque<ThreadOrder>,
    /// Whether the host should be ordered to call `Engine::serve_threads`.
    pub needs_serving: bool,
    /// When the host will call that by itself.
    pub(super) timer: Option<u64>,
    pub(super) own_stores: OwnStores,
    /// In a simulated job: from when each of the rank's cores is free.
    cores: Vec<u64>,
}

/// It has the first thread.
impl Default for ThreadTable {
    fn default() -> Self {
        let (threads, caller, tickets, orders, needs_serving, timer, own_stores, cores) =
            Default::default();
        let mut table =
            Self { threads, caller, tickets, orders, needs_serving, timer, own_stores, cores };
        table.add(0);
        table
    }
}

impl ThreadTable {
    pub(super) fn iter(&self) -> impl Iterator<Item = (ThreadId, &Thread)> {
        (0..).zip(&self.threads).filter_map(|(id, thread)| Some((id, thread.as_ref()?)))
    }

    pub fn count(&self) -> u32 {
        self.iter().count() as u32
    }

    pub(super) fn get(&mut self, thread: ThreadId) -> &mut Thread {
        self.threads[thread as usize].as_mut().expect("a host names only threads that exist")
    }

    fn calling(&self) -> &Thread {
        self.threads[self.caller as usize].as_ref().expect("the caller exists")
    }

    pub(super) fn add(&mut self, argument: u32) -> ThreadId {
        let id = self.threads.iter().position(Option::is_none).unwrap_or_else(|| {
            self.threads.push(None);
            self.threads.len() - 1
        });
        let (waiting, last_error, op_calls) = Default::default();
        let observer = ThreadObserver::new(id as ThreadId);
        self.threads[id] = Some(Thread {
            wait: Some(Wait::Turn),
            is_asleep: true,
            argument: Some(argument),
            wait_end: None,
            is_interrupted: false,
            is_in_mpi: false,
            awaits_change: false,
            context: Some(Box::new(Context { waiting, last_error, observer, op_calls })),
        });
        id as ThreadId
    }

    pub(super) fn begin_wait(&mut self, wait: Wait) {
        self.get(self.caller).wait = Some(wait);
    }

    pub fn await_requests(&mut self, goal: Goal) {
        self.begin_wait(Wait::Requests(goal));
        self.get(self.caller).is_in_mpi = true;
    }

    pub(super) fn await_word(&mut self, word: Address, due: Option<u64>) {
        self.tickets += 1;
        self.begin_wait(Wait::Word { word, ticket: self.tickets, due });
    }

    /// With a seed, a blocking MPI import first gives the turn away.
    pub fn await_turn(&mut self, observer: &Observer) -> Result<(), Stop> {
        if !observer.takes_random_turns() || observer.resumes.replace(true) {
            return Ok(());
        }
        self.begin_wait(Wait::Turn);
        self.get(self.caller).is_in_mpi = true;
        Err(Stop::Park)
    }

    /// In a simulated job: makes the caller wait until one of the rank's `cores` would have done its
    /// work. `catch_up` gives the time at which that ends, from the time at which it starts.
    pub fn await_core(
        &mut self,
        cores: u32,
        now: u64,
        catch_up: impl Fn(u64) -> u64,
    ) -> Result<(), Stop> {
        if self.take_wait_end().is_some() {
            return Ok(());
        }
        self.cores.resize(cores.max(1) as usize, 0);
        let core = self.cores.iter_mut().min().expect("a rank has a core");
        *core = catch_up(now.max(*core));
        let due = *core;
        self.begin_wait(Wait::Time(due));
        Err(Stop::Park)
    }

    pub(super) fn take_wait_end(&mut self) -> Option<WaitEnd> {
        self.get(self.caller).wait_end.take()
    }

    /// Ends the earliest waits on a word, and gives how many.
    pub(super) fn wake(&mut self, woken: Address, count: u32) -> u32 {
        let waiters = self.iter().filter_map(|(id, thread)| match thread.wait {
            Some(Wait::Word { word, ticket, .. }) if word == woken => Some((ticket, id)),
            _ => None,
        });
        let mut waiters: Vec<_> = waiters.collect();
        waiters.sort_unstable();
        waiters.truncate(count as usize);
        waiters.iter().for_each(|&(_, id)| self.get(id).end_wait_on_word());
        waiters.len() as u32
    }

    /// It is no error if there is no such thread, since that may just have ended.
    pub(super) fn interrupt(&mut self, thread: ThreadId) {
        match self.threads.get_mut(thread as usize) {
            Some(Some(it)) if matches!(it.wait, Some(Wait::Word { .. })) => it.end_wait_on_word(),
            Some(Some(it)) => it.is_interrupted = true,
            _ => {}
        }
    }

    pub fn is_caller_interrupted(&self) -> bool {
        self.calling().is_interrupted
    }

    pub fn take_interruption(&mut self) -> bool {
        std::mem::take(&mut self.get(self.caller).is_interrupted)
    }

    pub fn caller_awaits_requests(&self) -> bool {
        matches!(self.calling().wait, Some(Wait::Requests(_)))
    }

    /// A thread other than the caller that is inside an MPI call, and the site of that call.
    pub fn other_in_mpi(&self) -> Option<(ThreadId, Site)> {
        let mut inside = self.iter().filter(|(_, thread)| thread.is_in_mpi);
        inside.find_map(|(id, thread)| Some((id, thread.context.as_ref()?.observer.site())))
    }
}

impl Thread {
    fn end_wait_on_word(&mut self) {
        (self.wait, self.wait_end) = (Some(Wait::Turn), Some(WaitEnd::Woken));
    }
}

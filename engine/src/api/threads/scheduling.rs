//! Decides which threads go on, and tells the node when none can.
//!
//! Other ranks wake a rank, not a thread. So the host has a *server* for each rank with threads,
//! which [`Arena::wake`](crate::Arena::wake) wakes, and which calls [`Engine::serve_threads`]. The rank
//! counts as asleep while some thread sleeps in MPI, so that peers wake the server. It counts as stalled
//! only if its word `THREAD_DUE` also says that no thread runs or waits for a time.
//!
//! With a seed one thread runs at a time. The server chooses it whenever the rank gets the turn.

use std::mem;

use super::table::{Context, Thread, ThreadId, ThreadTable, Wait, WaitEnd};
use crate::arena::control;
use crate::{Engine, Sleep, Stop};

/// What an engine with threads tells its host to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadOrder {
    /// Make an instance, and call its `wasi_thread_start` with this argument, or `_start` for the
    /// rank's very first thread.
    Start(ThreadId, u32),
    /// Call the import in which this thread has parked again.
    Resume(ThreadId),
    /// Call [`Engine::serve_threads`] soon.
    Serve,
}

impl Engine {
    /// Runs an import for a thread. After [`Stop::Park`] the host must [`let_sleep`](Self::let_sleep)
    /// the thread, or call the import again once it is resumed or the
    /// [`wake_words_of`](Self::wake_words_of) it have changed.
    ///
    /// After this and each of the methods below, carry out the [`thread_order`](Self::thread_order)s.
    pub fn call<T>(
        &mut self,
        thread: ThreadId,
        import: impl FnOnce(&mut Self) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let entry = self.table().get(thread);
        (entry.wait, entry.is_in_mpi) = (None, false);
        let answer = self.as_thread(thread, import);
        match answer {
            Err(Stop::ExitThread) => self.end_thread(thread),
            _ if self.observer.schedule.is_none() => self.resume_ready_threads(),
            _ => {}
        }
        answer
    }

    /// Lets `work` see the engine as a thread does, to ask for its [`wait_state`](Self::wait_state) or
    /// its [`failed_call`](Self::failed_call).
    pub fn as_thread<T>(&mut self, thread: ThreadId, work: impl FnOnce(&mut Self) -> T) -> T {
        self.table().caller = thread;
        let mut context = self.table().get(thread).context.take().expect("calls do not nest");
        self.swap_context(&mut context);
        let answer = work(self);
        self.swap_context(&mut context);
        self.table().get(thread).context = Some(context);
        answer
    }

    /// The [`wake_words`](Self::wake_words) for a thread that has parked, if it waits for MPI.
    pub fn wake_words_of(&mut self, thread: ThreadId) -> Option<[Sleep; 2]> {
        let awaits_requests = matches!(self.table().get(thread).wait, Some(Wait::Requests(_)));
        self.wake_words().filter(|_| awaits_requests)
    }

    /// Records that a thread which has parked does nothing until it is resumed.
    pub fn let_sleep(&mut self, thread: ThreadId) {
        self.count_stores_of(thread);
        let entry = self.table().get(thread);
        entry.is_asleep = entry.wait.is_some();
        self.after_thread_has_stopped();
    }

    /// Records that a thread has returned from `wasi_thread_start`.
    pub fn end_thread(&mut self, thread: ThreadId) {
        self.count_stores_of(thread);
        self.table().threads[thread as usize] = None;
        self.after_thread_has_stopped();
    }

    /// Whether every thread has ended, and with that the rank.
    pub fn has_no_thread(&mut self) -> bool {
        self.table().count() == 0
    }

    /// The server's work: call it first of all, and whenever the rank is woken. It gives the time at
    /// which to call it in any case, by [`Platform::now`](crate::Platform::now).
    pub fn serve_threads(&mut self) -> Option<f64> {
        self.table().needs_serving = false;
        if self.observer.schedule.is_some() {
            self.give_turn();
            return None;
        }
        self.count_stores_of_running_threads();
        if self.table().must_listen() {
            self.progress();
        }
        self.interrupt_for_signal();
        self.table().timer = Some(0);
        self.resume_ready_threads();
        let dues = [self.table().first_due(), self.interruption(), self.own_stores_due()];
        self.table().timer = dues.into_iter().flatten().min();
        self.table().timer.map(|due| due as f64 / 1e9)
    }

    /// The next order for the host.
    pub fn thread_order(&mut self) -> Option<ThreadOrder> {
        let table = self.table();
        let serve = || mem::take(&mut table.needs_serving).then_some(ThreadOrder::Serve);
        table.orders.pop_front().or_else(serve)
    }

    pub(super) fn table(&mut self) -> &mut ThreadTable {
        self.threads.as_mut().expect("the settings say that the rank has threads")
    }

    fn swap_context(&mut self, context: &mut Context) {
        mem::swap(&mut self.waiting, &mut context.waiting);
        mem::swap(&mut self.last_error, &mut context.last_error);
        self.observer.swap_thread(&mut context.observer);
        self.rank.user_op_calls.swap_thread(&mut context.op_calls);
    }

    fn after_thread_has_stopped(&mut self) {
        if self.observer.schedule.is_some() {
            self.pass_turn();
        } else {
            self.resume_ready_threads();
        }
    }

    fn interrupt_for_signal(&mut self) {
        if self.is_interruptible && self.has_signal_come() {
            self.acknowledge_signal();
            let table = self.table();
            (0..table.threads.len() as ThreadId).for_each(|thread| table.interrupt(thread));
        }
    }

    /// The threads whose waits are over.
    fn ready_threads(&mut self) -> Vec<ThreadId> {
        let mut now = None;
        let threads = 0..self.table().threads.len() as ThreadId;
        let is_ready = |&thread: &ThreadId| {
            let Some(entry) = &self.table().threads[thread as usize] else { return false };
            match entry.wait {
                None => false,
                Some(Wait::Requests(goal)) => {
                    entry.is_interrupted
                        || self.rank.user_op_calls.scratch_needed().is_some()
                        || self.observer.has_failed()
                        || self.as_thread(thread, |engine| engine.goal_is_met(goal))
                }
                Some(wait) => wait.due().is_some_and(|due| {
                    due == 0 || due <= *now.get_or_insert_with(|| self.nanoseconds())
                }),
            }
        };
        threads.filter(is_ready).collect()
    }

    /// Without a seed: resumes all that can go on, and has the server woken for the others.
    fn resume_ready_threads(&mut self) {
        for thread in self.ready_threads() {
            self.table().resume(thread);
        }
        let own_stores_due = self.own_stores_due();
        let table = self.table();
        let first_due = table.first_due();
        let mut dues = first_due.into_iter().chain(own_stores_due);
        table.needs_serving |= dues.any(|due| table.timer.is_none_or(|it| due < it));
        let due = if table.are_all_asleep() { first_due.unwrap_or(0) } else { 1 };
        // The rank must never seem stalled in between.
        self.set_control(control::THREAD_DUE, 1);
        if self.table().must_listen() && self.rank.prepare_to_sleep().is_none() {
            self.table().needs_serving = true;
        }
        if due != 1 {
            self.set_control(control::THREAD_DUE, due);
        }
    }

    /// With a seed: lets one thread run, if the rank has the turn and none runs.
    fn give_turn(&mut self) {
        let schedule = self.observer.schedule.expect("the job has a seed");
        if schedule.wait(&*self.rank.host, self.rank.slot).is_some()
            || !self.table().are_all_asleep()
        {
            return;
        }
        self.progress();
        self.interrupt_for_signal();
        match &self.ready_threads()[..] {
            [] => self.pass_turn(),
            ready => {
                let thread = ready[schedule.draw_turn(&*self.rank.host) as usize % ready.len()];
                self.table().resume(thread);
            }
        }
    }

    /// With a seed: gives the rank's turn away, since none of its threads runs.
    fn pass_turn(&mut self) {
        // The host passes the turn of a rank that has ended.
        if self.has_no_thread() {
            return;
        }
        let due = if self.ready_threads().is_empty() { self.table().first_due() } else { Some(1) };
        self.set_control(control::THREAD_DUE, due.unwrap_or(0));
        self.observer.pass_turn();
        // Nobody wakes a rank that gets the turn straight back.
        let (schedule, rank) = (self.observer.schedule.expect("the job has a seed"), &self.rank);
        let has_turn = schedule.wait(&*rank.host, rank.slot).is_none();
        self.table().needs_serving = has_turn;
    }
}

impl ThreadTable {
    /// A rank whose last thread has ended is about to exit, and must not seem stalled.
    fn are_all_asleep(&self) -> bool {
        self.iter().next().is_some() && self.iter().all(|(_, thread)| thread.is_asleep)
    }

    /// Whether peers must wake the server. That is so too while the threads wait only for each
    /// other, since a deadlock is seen only among ranks that sleep.
    fn must_listen(&self) -> bool {
        let sleeps_in_mpi =
            |thread: &Thread| thread.is_asleep && matches!(thread.wait, Some(Wait::Requests(_)));
        self.iter().any(|(_, thread)| sleeps_in_mpi(thread)) || self.are_all_asleep()
    }

    fn first_due(&self) -> Option<u64> {
        self.iter().filter_map(|(_, thread)| thread.wait?.due()).min()
    }

    fn resume(&mut self, id: ThreadId) {
        let thread = self.get(id);
        if let Some(Wait::Word { .. } | Wait::Time(_)) = thread.wait.take() {
            thread.wait_end = Some(WaitEnd::TimedOut);
        }
        thread.is_asleep = false;
        let start = thread.argument.take().map(|argument| ThreadOrder::Start(id, argument));
        self.orders.push_back(start.unwrap_or(ThreadOrder::Resume(id)));
    }
}

//! Under `--check`, a loop that does nothing but poll sleeps as a wait does, and so can be part of a
//! deadlock. In a simulated job it does too, which saves running its rounds.

use crate::Engine;

impl Engine {
    /// For a test that has failed, or the call that follows a failed probe: whether to park.
    #[cold]
    pub(in crate::api) fn poll_must_wait(&mut self) -> bool {
        // The loop may also end on a flag that a signal's handler or a one-sided access sets.
        if self.is_interruptible || self.windows.iter().next().is_some() || self.threads.is_some() {
            return false;
        }
        let polling = &self.observer.polling;
        if !self.waiting.has_active_requests() {
            let Some((comm, pattern)) = polling.missed_probe.get() else { return false };
            if self.rank.transport.borrow_mut().peek(&self.rank, pattern).is_some() {
                return false;
            }
            self.waiting.blocking_receive = Some((comm, pattern));
        }
        polling.begins_to_wait()
    }
}

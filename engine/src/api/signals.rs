//! The interface `signals`, and how a signal or an alarm interrupts a wait.

use crate::arena::{control, signals};
use crate::wit::Signals;
use crate::{Arena, Engine, Stop, sleep};

/// Added to each alarm besides the clock's resolution. The guest's own reading of the time is
/// rounded differently, and must agree that the alarm is due.
const ALARM_MARGIN: f64 = 1e-6;
/// Stands for any later alarm, so that no clock overflows.
const A_CENTURY: f64 = 100.0 * 365.0 * 24.0 * 3600.0;

impl Signals for Engine {
    fn watch(&mut self, handled: u64, alarm: f64) -> Result<(), Stop> {
        self.is_interruptible = true;
        let due = (alarm >= 0.0).then(|| self.due_in(alarm));
        self.set_control(control::ALARM, due.unwrap_or(0));
        self.set_control(control::HANDLED_SIGNALS, handled);
        self.threads.iter_mut().for_each(|threads| threads.needs_serving = true);
        Ok(())
    }

    fn take(&mut self) -> Result<u64, Stop> {
        Ok(signals::take(&*self.rank.host, &self.rank.map, self.rank.slot))
    }
}

impl Engine {
    /// For a rank that has prepared to sleep. Ends the sleep if a signal has come or the alarm is due.
    /// Otherwise gives the time at which to call it again, by [`Platform::now`](crate::Platform::now).
    pub fn check_alarm(&self) -> Option<f64> {
        if !self.is_interruptible || self.observer.schedule.is_some() {
            return None;
        }
        let due = self.interruption()?;
        if due <= self.nanoseconds() {
            sleep::wake(&*self.rank.host, &self.rank.map, self.rank.slot);
            return None;
        }
        Some(due as f64 / 1e9)
    }

    /// Whether a wait must return to the guest, and not park.
    #[inline(always)]
    pub(super) fn is_interrupted(&self) -> bool {
        self.is_interruptible && self.is_interruption_due()
    }

    #[cold]
    #[inline(never)]
    fn is_interruption_due(&self) -> bool {
        self.threads
            .as_ref()
            .map_or_else(|| self.has_signal_come(), |it| it.is_caller_interrupted())
    }

    /// Whether a signal has come, or the alarm's time has passed.
    pub(super) fn has_signal_come(&self) -> bool {
        self.interruption().is_some_and(|due| due <= self.nanoseconds())
    }

    /// Records that the guest has been told, so that its next wait blocks again.
    #[cold]
    pub(super) fn acknowledge_interruption(&mut self) {
        match &mut self.threads {
            Some(threads) => _ = threads.take_interruption(),
            None => self.acknowledge_signal(),
        }
    }

    pub(super) fn acknowledge_signal(&self) {
        self.set_control(control::INTERRUPTED, 0);
        let alarm = self.rank.host.load(self.rank.map.control(self.rank.slot, control::ALARM));
        if alarm <= self.nanoseconds() {
            self.set_control(control::ALARM, 0);
        }
    }

    /// For a rank that has exited.
    pub(super) fn stop_watching_signals(&self) {
        if self.is_interruptible {
            self.set_control(control::HANDLED_SIGNALS, 0);
            self.set_control(control::ALARM, 0);
        }
    }

    pub(super) fn interruption(&self) -> Option<u64> {
        signals::interruption(&*self.rank.host, &self.rank.map, self.rank.slot)
    }

    pub(super) fn set_control(&self, word: u64, value: u64) {
        self.rank.host.store(self.rank.map.control(self.rank.slot, word), value);
    }

    /// The reading of the alarms' clock by which the guest will agree that so many seconds have passed.
    pub(super) fn due_in(&self, seconds: f64) -> u64 {
        // A seed must give the same schedule on hosts whose clocks differ in resolution.
        let tick = if self.observer.schedule.is_some() { 0.0 } else { self.rank.host.tick() };
        let nanoseconds = (seconds.min(A_CENTURY) + ALARM_MARGIN + tick) * 1e9;
        self.nanoseconds().saturating_add(nanoseconds as u64)
    }

    /// The clock on which alarms run.
    pub(super) fn nanoseconds(&self) -> u64 {
        let host = &*self.rank.host;
        match (self.rank.simulator(), self.observer.schedule) {
            (Some(simulator), _) => simulator.now(),
            (None, Some(schedule)) => schedule.now(host, false),
            (None, None) => (host.now() * 1e9) as u64,
        }
    }
}

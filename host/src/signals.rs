//! Signals from outside, on their way to the ranks that handle them.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU32};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

/// A signal that a job can be sent. Its value is the number that ranks know it by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are POSIX's")]
pub enum Signal {
    Hup = 1,
    Int = 2,
    Usr1 = 10,
    Usr2 = 12,
    Term = 15,
}

impl Signal {
    const ALL: [Self; 5] = [Self::Hup, Self::Int, Self::Usr1, Self::Usr2, Self::Term];

    /// Whether the job must end, even if it handles the signal.
    pub fn is_termination(self) -> bool {
        matches!(self, Self::Int | Self::Term)
    }

    pub(crate) fn from_number(number: u8) -> Option<Self> {
        Self::ALL.into_iter().find(|&signal| signal as u8 == number)
    }

    fn all_in(set: u32) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |&signal| set & 1 << signal as u8 != 0)
    }
}

/// Sends signals to one job at a time, from another thread or from a signal's handler. Once a signal
/// has ended a job, later jobs with the same signaller end as they start.
#[derive(Clone, Debug, Default)]
pub struct Signaller(Arc<Sent>);

#[derive(Debug, Default)]
struct Sent {
    /// Bit N is set from when signal N is sent until a job takes it.
    pending: AtomicU32,
    /// The signal that has ended a job, or 0.
    fatal: AtomicU8,
}

impl Signaller {
    /// How long a job may go on after it has handled [`Signal::Term`] or [`Signal::Int`].
    pub const GRACE_PERIOD: Duration = Duration::from_secs(10);

    /// A signaller that has sent nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends a signal, within a tenth of a second, to the ranks in this process or its browser that
    /// handle it. The job ends with [`Outcome::Cancelled`](crate::Outcome::Cancelled) if there is
    /// none, at a second termination signal, or [`GRACE_PERIOD`](Self::GRACE_PERIOD) after the first.
    pub fn send(&self, signal: Signal) {
        self.0.pending.fetch_or(1 << signal as u8, SeqCst);
    }

    /// The signal that has ended a job, or else one that no job has taken.
    pub fn unhandled(&self) -> Option<Signal> {
        self.fatal().or_else(|| Signal::all_in(self.0.pending.load(SeqCst)).next())
    }

    fn fatal(&self) -> Option<Signal> {
        Signal::from_number(self.0.fatal.load(SeqCst))
    }
}

/// Sends a signal to the ranks of one node or tab, and tells whether any may handle it.
pub(crate) type Receiver = dyn Fn(Signal) -> bool + Send + Sync;

/// Passes one job's signals on, and decides when they end it.
pub(crate) struct Forwarder {
    signaller: Signaller,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    receivers: Vec<Weak<Receiver>>,
    /// The first termination signal, and when its grace period ends.
    termination: Option<(Signal, Instant)>,
}

impl Forwarder {
    pub fn new(signaller: Option<Signaller>) -> Arc<Self> {
        Arc::new(Self { signaller: signaller.unwrap_or_default(), state: Mutex::default() })
    }

    /// The receiver gets signals for as long as the result is kept.
    #[must_use]
    pub fn add(&self, receiver: impl Fn(Signal) -> bool + Send + Sync + 'static) -> Arc<Receiver> {
        let receiver: Arc<Receiver> = Arc::new(receiver);
        let receivers = &mut self.state.lock().unwrap().receivers;
        receivers.retain(|receiver| receiver.strong_count() > 0);
        receivers.push(Arc::downgrade(&receiver));
        receiver
    }

    /// Passes on the signals that have been sent. Returns whether the job must end.
    pub fn forward(&self) -> bool {
        self.forward_at(Instant::now())
    }

    fn forward_at(&self, now: Instant) -> bool {
        let (mut state, pending) = (self.state.lock().unwrap(), &self.signaller.0.pending);
        for signal in Signal::all_in(pending.load(SeqCst)) {
            let receivers = state.receivers.iter().filter_map(Weak::upgrade);
            let is_second = signal.is_termination() && state.termination.is_some();
            if is_second || receivers.filter(|receive| receive(signal)).count() == 0 {
                self.end_by(signal);
            } else if signal.is_termination() {
                state.termination = Some((signal, now + Signaller::GRACE_PERIOD));
            }
            // Only now, so that an unhandled signal shows as one throughout.
            pending.fetch_and(!(1 << signal as u8), SeqCst);
        }
        if let Some((signal, _)) = state.termination.filter(|&(_, end)| now >= end) {
            self.end_by(signal);
        }
        self.signaller.fatal().is_some()
    }

    /// Ends the job, for a signal that no rank handles.
    pub fn end_by(&self, signal: Signal) {
        self.signaller.0.fatal.compare_exchange(0, signal as u8, SeqCst, SeqCst).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_termination_signal_starts_the_grace_period() {
        let (signaller, began) = (Signaller::new(), Instant::now());
        let forwarder = Forwarder::new(Some(signaller.clone()));
        let _ranks = forwarder.add(|_| true);
        let after =
            |periods: f32| forwarder.forward_at(began + Signaller::GRACE_PERIOD.mul_f32(periods));
        signaller.send(Signal::Usr1);
        assert!(!after(0.0) && !after(2.0));
        signaller.send(Signal::Term);
        assert!(!after(2.0) && !after(2.9) && signaller.unhandled().is_none());
        assert!(after(3.1));
        assert_eq!(signaller.unhandled(), Some(Signal::Term));
    }
}

//! Passes the process's signals to its job. One that no rank handles ends the job first, so that it
//! can flush its output and files before the process exits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, ptr};

use anyhow::Result;
use rmpi_wasm::{Signal, Signaller};
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::low_level::{emulate_default_handler, register};

/// How long an interrupted command waits for what its job has printed.
pub const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The signals that go to a job, each with its number on this machine.
const FORWARDED: [(i32, Signal); 5] = [
    (SIGINT, Signal::Int),
    (SIGTERM, Signal::Term),
    (SIGHUP, Signal::Hup),
    (SIGUSR1, Signal::Usr1),
    (SIGUSR2, Signal::Usr2),
];

/// The signals that end a command, but for those that it was started to ignore, as by `nohup`.
pub fn termination_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal))
}

fn forwarded_signals() -> impl Iterator<Item = (i32, Signal)> {
    FORWARDED.into_iter().filter(|&(number, _)| !is_ignored(number))
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Until [`end`](Self::end), a signal only goes to jobs. It needs no thread and no descriptor.
pub struct SignalGuard(Signaller);

impl SignalGuard {
    /// With a `flush_timeout`, the process ends that long after a signal should have ended its job,
    /// even if the job has not ended.
    pub fn begin(signaller: &Signaller, flush_timeout: Option<Duration>) -> Result<Self> {
        let is_terminating = Arc::new(AtomicBool::new(false));
        for (number, signal) in forwarded_signals() {
            let (signaller, is_terminating) = (signaller.clone(), is_terminating.clone());
            let catch = move || {
                let is_ending = signaller.unhandled().is_some();
                signaller.send(signal);
                is_terminating.fetch_or(signal.is_termination(), SeqCst);
                flush_timeout.filter(|_| !is_ending).into_iter().for_each(set_alarm);
            };
            // SAFETY: the handler only uses atomics and calls `alarm`, which a handler may.
            unsafe { register(number, catch) }?;
        }
        if flush_timeout.is_some() {
            let signaller = signaller.clone();
            let give_up = move || {
                die_if_unhandled(&signaller).ok();
                if is_terminating.load(SeqCst) {
                    set_alarm(Signaller::GRACE_PERIOD);
                }
            };
            // SAFETY: as above, and `emulate_default_handler` is made to be called from a handler.
            unsafe { register(SIGALRM, give_up) }?;
        }
        Ok(Self(signaller.clone()))
    }

    /// Ends the process as a signal would have, if one was not handled. So does any later signal.
    pub fn end(self) -> Result<()> {
        for (number, _) in forwarded_signals() {
            // SAFETY: as above.
            unsafe { register(number, move || _ = emulate_default_handler(number)) }?;
        }
        Ok(die_if_unhandled(&self.0)?)
    }
}

fn set_alarm(time: Duration) {
    // SAFETY: the call takes only a number.
    unsafe { libc::alarm(time.as_secs() as u32) };
}

fn die_if_unhandled(signaller: &Signaller) -> std::io::Result<()> {
    let unhandled = signaller.unhandled();
    let found = FORWARDED.into_iter().find(|&(_, signal)| Some(signal) == unhandled);
    found.into_iter().try_for_each(|(number, _)| emulate_default_handler(number))
}

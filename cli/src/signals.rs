//! Turns SIGINT, SIGTERM and SIGHUP into a cancellation, so that a job can flush its output and
//! files before the process exits.

use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;
use std::{mem, ptr};

use anyhow::Result;
use rmpi_wasm::Canceller;
use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::{emulate_default_handler, register};

/// How long an interrupted command waits for what its job has printed.
pub const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The first signal that a [`SignalGuard`] has caught, or 0.
static CAUGHT: AtomicI32 = AtomicI32::new(0);

/// The signals that end a command, but for those that it was started to ignore, as by `nohup`.
pub fn termination_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal))
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Until [`end`](Self::end), a signal only cancels jobs. It needs no thread and no descriptor.
pub struct SignalGuard(());

impl SignalGuard {
    /// With a `grace_period`, a signal ends the process after that time, even if its job has not ended.
    pub fn begin(canceller: Canceller, grace_period: Option<Duration>) -> Result<Self> {
        for signal in termination_signals() {
            let canceller = canceller.clone();
            let catch = move || {
                canceller.cancel();
                if let (Ok(_), Some(time)) =
                    (CAUGHT.compare_exchange(0, signal, SeqCst, SeqCst), grace_period)
                {
                    // SAFETY: the call takes only a number.
                    unsafe { libc::alarm(time.as_secs() as u32) };
                }
            };
            // SAFETY: the handler only stores atomics and calls `alarm`, which a handler may.
            unsafe { register(signal, catch) }?;
        }
        if grace_period.is_some() {
            let give_up = || _ = emulate_default_handler(caught().unwrap_or(SIGALRM));
            // SAFETY: `emulate_default_handler` is made to be called from a handler.
            unsafe { register(SIGALRM, give_up) }?;
        }
        Ok(Self(()))
    }

    /// Ends the process as the signal would have, if there has been one. So does any later signal.
    pub fn end(self) -> Result<()> {
        for signal in termination_signals() {
            // SAFETY: as above.
            unsafe { register(signal, move || _ = emulate_default_handler(signal)) }?;
        }
        Ok(caught().into_iter().try_for_each(emulate_default_handler)?)
    }
}

fn caught() -> Option<i32> {
    Some(CAUGHT.load(SeqCst)).filter(|&signal| signal != 0)
}

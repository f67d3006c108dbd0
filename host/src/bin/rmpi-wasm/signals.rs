//! Lets a job that is interrupted end in good order first.

use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, mem, ptr};

use anyhow::Result;
use rmpi_wasm::Canceller;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::low_level::emulate_default_handler;

/// How long an interrupted command waits for what its job has printed.
pub const LAST_OUTPUT: Duration = Duration::from_secs(2);

/// The signals that end a command, but for those that it was started to ignore, as by `nohup`.
pub fn ending_signals() -> io::Result<Signals> {
    Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)))
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// While it lasts, a signal only cancels jobs.
pub struct Respite {
    handle: Handle,
    listener: JoinHandle<Option<i32>>,
}

impl Respite {
    /// With `patience`, a signal ends the process after that time, even if its job has not ended.
    pub fn begin(canceller: Canceller, patience: Option<Duration>) -> Result<Self> {
        let mut signals = ending_signals()?;
        let handle = signals.handle();
        let listen = move || {
            let signal = signals.forever().next()?;
            canceller.cancel();
            if let Some(patience) = patience {
                // If no thread can start, the job's own end remains.
                let end = move || (thread::sleep(patience), emulate_default_handler(signal));
                thread::Builder::new().spawn(end).ok();
            }
            Some(signal)
        };
        let listener = thread::Builder::new().name("rmpi-signals".into()).spawn(listen)?;
        Ok(Self { handle, listener })
    }

    /// Ends the process as the signal would have, if there has been one.
    pub fn end(self) -> Result<()> {
        self.handle.close();
        if let Ok(Some(signal)) = self.listener.join() {
            emulate_default_handler(signal)?;
        }
        Ok(())
    }
}

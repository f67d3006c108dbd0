//! Lets a job that is interrupted end in good order first.

use std::thread::{self, JoinHandle};

use anyhow::Result;
use rmpi_wasm::Canceller;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::low_level::emulate_default_handler;

/// While it lasts, a signal only cancels jobs.
pub struct Respite {
    handle: Handle,
    listener: JoinHandle<Option<i32>>,
}

impl Respite {
    pub fn begin(canceller: Canceller) -> Result<Self> {
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
        let handle = signals.handle();
        let listen = move || signals.forever().next().inspect(|_| canceller.cancel());
        Ok(Self { handle, listener: thread::spawn(listen) })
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

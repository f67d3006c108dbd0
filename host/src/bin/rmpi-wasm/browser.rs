//! `rmpi-wasm run --browser`.

use std::{env, thread};

use anyhow::Result;
use rmpi_wasm::{Browser, Canceller, Job, Outcome};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::installed::share;

/// Runs the job. A signal ends the process as it does natively, once the job's files are written
/// back and the browser is gone.
pub fn run(job: Job) -> Result<Outcome> {
    let page = share(&["web/command.js", "web/worker.js", "web/engine.wasm"])?.join("web");
    let browser = match env::var_os("RMPI_WASM_BROWSER").filter(|name| !name.is_empty()) {
        Some(name) => Browser::named(name, page)?,
        None => Browser::chromium(page)?,
    };
    // The browser's orphans then become our children, whose end we can wait for.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;

    let canceller = Canceller::new();
    let job = job.cancel_with(&canceller);
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let handle = signals.handle();
    let listener = thread::spawn(move || signals.forever().next().inspect(|_| canceller.cancel()));
    let outcome = job.run_in(&browser);
    handle.close();
    if let Ok(Some(signal)) = listener.join() {
        emulate_default_handler(signal)?;
    }
    Ok(outcome?)
}

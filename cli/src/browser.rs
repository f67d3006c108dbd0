//! `rmpi-wasm run --browser`.

use std::env;

use anyhow::Result;
use rmpi_wasm::Browser;

use crate::installed::share;

/// The browser that the user wants.
pub fn find() -> Result<Browser> {
    let page = share(&["web/command.js", "web/worker.js", "web/engine.wasm"])?.join("web");
    // The browser's orphaned processes then become our children, so that we can wait for them to
    // exit.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    Ok(match env::var_os("RMPI_WASM_BROWSER").filter(|name| !name.is_empty()) {
        Some(name) => Browser::named(name, page)?,
        None => Browser::chromium(page)?,
    })
}

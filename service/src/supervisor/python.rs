//! Has the interpreter compiled before a Python job's worker starts.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::process::Stdio;

use anyhow::Result;
use rmpi_loader::python::{self, SIGNATURE_BYTES};
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::folder::Folder;
use crate::worker::PREPARE_COMMAND;

/// Jobs that come together wait for one compilation.
static PREPARING: Mutex<()> = Mutex::const_new(());

pub fn is_script(module: &Path) -> Result<bool> {
    let mut start = Vec::new();
    File::open(module)?.take(SIGNATURE_BYTES as u64).read_to_end(&mut start)?;
    Ok(python::is_script(&start))
}

/// If this fails, the worker meets the same cause, and reports it.
pub async fn prepare(folder: &Folder) -> Result<()> {
    let mut command = Command::new("/proc/self/exe");
    command.arg(PREPARE_COMMAND).current_dir(folder.given()).kill_on_drop(true);
    let _alone = PREPARING.lock().await;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().await?;
    Ok(())
}

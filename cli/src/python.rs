//! Recognises a Python command among a job's arguments.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::installed::share;

/// In any folder.
pub fn is_interpreter(program: &OsStr) -> bool {
    let name = Path::new(program).file_name().unwrap_or_default().to_string_lossy();
    rmpi_loader::python::is_interpreter(&name)
}

pub fn is_script(program: &OsStr) -> bool {
    Path::new(program).extension().is_some_and(|it| it == "py")
}

/// The folder that has the interpreters, if they have been built.
pub fn folder() -> Result<PathBuf> {
    Ok(share(&[])?.join("python"))
}

pub fn interpreters() -> Result<PathBuf> {
    let folder = folder()?;
    ensure!(
        folder.join("python.wasm").exists(),
        "Python is not built: {} is missing\nIn a checkout of rmpi-wasm, run `make python`, and then `make install` if you use that.",
        folder.display()
    );
    Ok(folder)
}

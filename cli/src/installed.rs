//! The files that are installed with the command.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// Where they lie below the prefix.
pub const SHARE: &str = "share/rmpi-wasm";

fn command() -> Result<PathBuf> {
    Ok(std::env::current_exe()?.canonicalize()?)
}

/// The folder above the command's own.
fn prefix() -> Result<PathBuf> {
    Ok(command()?.ancestors().nth(2).unwrap_or(Path::new("/")).into())
}

/// The same, if the command lies where the wrappers' links lead. In a checkout it does not.
pub fn installed_prefix() -> Result<Option<PathBuf>> {
    command()?.ends_with("bin/rmpi-wasm").then(prefix).transpose()
}

/// The folder `share/rmpi-wasm`, or an error if any of these files is missing from it.
pub fn share(pieces: &[&str]) -> Result<PathBuf> {
    let share = prefix()?.join(SHARE);
    for piece in pieces {
        ensure!(share.join(piece).exists(), missing(&share.join(piece)));
    }
    Ok(share)
}

fn missing(piece: &Path) -> String {
    let step = match installed_prefix() {
        Ok(Some(_)) => "To complete the install, run: rmpi-wasm setup ARCHIVE_OR_CHECKOUT",
        _ => "In a checkout of rmpi-wasm, run: make",
    };
    format!("{} is missing\n{step}", piece.display())
}

//! The files that are installed with the command.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// The folder above the command's own.
fn prefix() -> Result<PathBuf> {
    let command = std::env::current_exe()?.canonicalize()?;
    Ok(command.ancestors().nth(2).unwrap_or(Path::new("/")).into())
}

/// The folder `share/rmpi-wasm`, or an error if any of these files is missing from it.
pub fn share(pieces: &[&str]) -> Result<PathBuf> {
    let share = prefix()?.join("share/rmpi-wasm");
    for piece in pieces {
        ensure!(share.join(piece).exists(), missing(&share.join(piece)));
    }
    Ok(share)
}

fn missing(piece: &Path) -> String {
    let prefix = prefix().unwrap_or_default();
    // In a checkout the command lies in `release`, and `make` fills the folder above it.
    let step = match shlex::try_quote(&prefix.to_string_lossy()) {
        Ok(quoted) if prefix.join("bin").exists() => format!("make install PREFIX={quoted}"),
        _ => "make".into(),
    };
    format!("{} is missing\nIn a checkout of rmpi-wasm, run: {step}", piece.display())
}

//! The files that are installed with the command.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

/// Their folder, if it has these pieces.
pub fn share(pieces: &[&str]) -> Result<PathBuf> {
    let command = std::env::current_exe()?.canonicalize()?;
    let share = command.ancestors().nth(2).unwrap_or(Path::new("/")).join("share/rmpi-wasm");
    for piece in pieces {
        ensure!(share.join(piece).exists(), missing(&share.join(piece)));
    }
    Ok(share)
}

pub fn missing(piece: &Path) -> String {
    format!(
        "{} is missing\nRun `make` in rmpi-wasm's checkout, and use the command where that puts it.",
        piece.display()
    )
}

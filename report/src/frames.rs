//! Prints backtraces, with source lines where the job was given its sources.

use std::fmt::{self, Formatter};

use rmpi_loader::{Escaped, Frame};

/// Writes a frame's source line, on a line of its own.
pub(crate) fn write_text(f: &mut Formatter, frame: &Frame) -> fmt::Result {
    match (frame.line, &frame.text) {
        (Some(line), Some(text)) => write!(f, "\n{line:>9} | {}", Escaped(text)),
        _ => Ok(()),
    }
}

/// Writes each frame on a line, and the source of the first that has one.
pub(crate) fn write_frames(f: &mut Formatter, frames: &[Frame]) -> fmt::Result {
    const SHOWN: usize = 24;
    let mut quoted = false;
    // Runaway recursion repeats one frame.
    let mut runs = frames.chunk_by(Frame::eq).filter(|run| !run[0].is_hidden());
    for run in runs.by_ref().take(SHOWN) {
        write!(f, "\n    in {}", run[0])?;
        if run.len() > 1 {
            write!(f, " ({} times)", run.len())?;
        }
        if run[0].text.is_some() && !std::mem::replace(&mut quoted, true) {
            write_text(f, &run[0])?;
        }
    }
    if runs.next().is_some() { f.write_str("\n    ...") } else { Ok(()) }
}

//! Text for the page: the ranks' lines, and the host's notices.

use rmpi_report::{Notice, Stream};
use tsify::Ts;
use wasm_bindgen::prelude::*;

/// A progress bar's line grows without end, and only its last state is worth showing.
const PREVIEW_BYTES: usize = 4 << 10;

/// Joins each rank's writes into lines.
#[wasm_bindgen]
pub struct Lines(rmpi_report::Lines);

#[wasm_bindgen]
impl Lines {
    /// No rank has begun a line.
    pub fn empty() -> Self {
        Self(rmpi_report::Lines::default())
    }

    /// Takes a rank's write, and returns the text that can now be passed on.
    pub fn write(&mut self, rank: u32, stderr: bool, bytes: &[u8]) -> Option<Vec<u8>> {
        self.0.write(rank, stream(stderr), bytes)
    }

    /// The end of the line that a rank has begun, which stays here.
    pub fn unfinished(&self, rank: u32, stderr: bool) -> Option<String> {
        let line = self.0.unfinished(rank, stream(stderr))?;
        Some(String::from_utf8_lossy(&line[line.len().saturating_sub(PREVIEW_BYTES)..]).into())
    }

    /// Gives up the line that a rank has begun.
    #[wasm_bindgen(js_name = takeUnfinished)]
    pub fn take_unfinished(&mut self, rank: u32, stderr: bool) -> Option<Vec<u8>> {
        self.0.take_unfinished(rank, stream(stderr))
    }
}

fn stream(stderr: bool) -> Stream {
    if stderr { Stream::Stderr } else { Stream::Stdout }
}

/// The text of a notice.
#[wasm_bindgen(js_name = noticeText)]
pub fn notice_text(notice: Ts<Notice>) -> Result<String, JsError> {
    Ok(notice.to_rust()?.to_string())
}

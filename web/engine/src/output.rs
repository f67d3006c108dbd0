//! Text for the page: the ranks' lines, the host's notices, and the job's verdict.

use std::time::Duration;

use rmpi_report::{Notice, Outcome, Stream};
use serde_json::json;
use wasm_bindgen::prelude::*;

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

    /// Gives up the line that a rank has begun.
    #[wasm_bindgen(js_name = takeUnfinished)]
    pub fn take_unfinished(&mut self, rank: u32, stderr: bool) -> Option<Vec<u8>> {
        self.0.take_unfinished(rank, stream(stderr))
    }
}

fn stream(stderr: bool) -> Stream {
    if stderr { Stream::Stderr } else { Stream::Stdout }
}

/// Words a notice, given as JSON.
#[wasm_bindgen(js_name = wordNotice)]
pub fn word_notice(notice: &str) -> Result<String, JsError> {
    Ok(serde_json::from_str::<Notice>(notice)?.to_string())
}

/// The outcome of a job that the page stops, after a time-out of this many seconds or else at will.
pub fn stopped(timeout: Option<f64>) -> Outcome {
    timeout
        .map_or(Outcome::Cancelled, |seconds| Outcome::TimedOut(Duration::from_secs_f64(seconds)))
}

/// The JSON of `Verdict` in `protocol.ts`.
pub fn verdict(outcome: &Outcome) -> String {
    json!({ "status": outcome.exit_status(), "report": outcome.to_string(), "outcome": outcome })
        .to_string()
}

/// The verdict on a job that is stopped before it has started.
#[wasm_bindgen(js_name = stoppedEarly)]
pub fn stopped_early(timeout: Option<f64>) -> String {
    verdict(&stopped(timeout))
}

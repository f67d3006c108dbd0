//! What the nodes in a tab gather together to explain their job: warnings and a trace.

use rmpi_engine::debug::{RankTrace, RawFinding};
use rmpi_loader::Symbols;
use rmpi_report::trace::Trace;
use rmpi_report::{Notice, Sources, Warnings};
use wasm_bindgen::prelude::*;

#[derive(Default)]
pub struct Diagnostics {
    pub sources: Sources,
    warnings: Warnings,
    /// When the first ranks started, which is the zero of the trace.
    pub began: Option<f64>,
    /// The traces of the nodes that have ended.
    pub traces: Vec<RankTrace>,
}

/// A job's trace, in all its forms.
#[wasm_bindgen(getter_with_clone)]
pub struct TraceForms {
    /// The JSON of `TraceRows`.
    pub rows: Vec<u8>,
    /// What `--profile` prints.
    pub profile: String,
    /// What `--trace` writes.
    pub file: Vec<u8>,
}

impl Diagnostics {
    /// Takes the names and texts of the source files that reports may quote.
    pub fn new(files: Vec<(String, String)>) -> Self {
        Self { sources: Sources::by_name(files), ..Self::default() }
    }

    /// The notice for a warning from a rank of `module`, unless the same has been given.
    pub fn warn(&mut self, finding: RawFinding, module: &[u8]) -> Option<Notice> {
        let mut notice = self.warnings.admit(finding, module)?;
        self.sources.quote_notice(&mut notice);
        Some(notice)
    }

    pub fn trace(&mut self, module: &[u8], with_file: bool) -> Result<TraceForms, JsError> {
        let mut trace = Trace::assemble(std::mem::take(&mut self.traces), &Symbols::read(module));
        self.sources.quote_trace(&mut trace);
        let (profile, mut file) = (trace.profile().to_string(), Vec::new());
        if with_file {
            trace.write_perfetto(&mut file)?;
        }
        Ok(TraceForms { rows: serde_json::to_vec(&trace)?, profile, file })
    }
}

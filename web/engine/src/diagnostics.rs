//! What the nodes in a tab gather together to explain their job: warnings and a trace.

use rmpi_engine::debug::RankTrace;
use rmpi_loader::Symbols;
use rmpi_report::trace::Trace;
use rmpi_report::{Sources, Warnings};
use wasm_bindgen::prelude::*;

use crate::programs::Programs;

#[derive(Default)]
pub struct Casebook {
    pub sources: Sources,
    pub warnings: Warnings,
    /// When the first ranks started.
    pub began: Option<f64>,
    /// What has been traced on the nodes that have ended.
    pub logs: Vec<RankTrace>,
}

/// A job's trace, in all its forms.
#[wasm_bindgen(getter_with_clone)]
pub struct Traced {
    /// The JSON of `Rows` in `trace.ts`.
    pub rows: Vec<u8>,
    /// What `--profile` prints.
    pub profile: String,
    /// What `--trace` writes.
    pub file: Vec<u8>,
}

#[wasm_bindgen]
impl Programs {
    /// Takes the source files, as the JSON of a list of names and texts.
    #[wasm_bindgen(js_name = setSources)]
    pub fn set_sources(&self, files: &str) -> Result<(), JsError> {
        self.casebook.borrow_mut().sources = Sources::by_name(serde_json::from_str(files)?);
        Ok(())
    }

    /// The trace of a job whose nodes have all ended.
    pub fn trace(&self, with_file: bool) -> Result<Traced, JsError> {
        let Casebook { sources, logs, .. } = &mut *self.casebook.borrow_mut();
        let symbols = Symbols::read(&self.list[0].original);
        let (mut trace, mut file) = (Trace::assemble(std::mem::take(logs), &symbols), Vec::new());
        sources.quote_trace(&mut trace);
        if with_file {
            trace.write_perfetto(&mut file)?;
        }
        Ok(Traced { rows: serde_json::to_vec(&trace)?, profile: trace.profile().to_string(), file })
    }
}

//! The facts of a job that all of its workers get.

use rmpi_engine::debug::Debugging;
use rmpi_engine::{Node, Settings};
use serde::Deserialize;
use wasm_bindgen::JsError;

/// A memory of 32 bits can hold no more.
pub const MOST_MEMORY: u64 = 1 << 32;
/// The size of a WebAssembly page.
pub const PAGE: u64 = 1 << 16;

/// The twin of `Plan` in `protocol.ts`.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub name: String,
    pub ranks: u32,
    pub nodes: u32,
    pub node: Option<u32>,
    pub job: Option<String>,
    pub is_open: bool,
    pub cores: u32,
    /// When the job began, in milliseconds since 1970.
    pub began: f64,
    max_memory: Option<u64>,
    collectives: Option<String>,
    verbose: bool,
    debugging: Debugging,
}

impl Plan {
    pub fn parse(json: &str) -> Result<Self, JsError> {
        Ok(serde_json::from_str(json)?)
    }

    pub fn settings(&self) -> Result<Settings, JsError> {
        let mut settings = Settings {
            verbose: self.verbose,
            memory_limit: self.max_memory,
            debugging: self.debugging,
            ..Settings::default()
        };
        if let Some(list) = &self.collectives {
            settings.modules.set_priorities(list).map_err(|message| JsError::new(&message))?;
        }
        Ok(settings)
    }

    /// The trace is of the job itself, not of those that it spawns.
    pub fn debugging(&self, node: &Node) -> Debugging {
        Debugging { trace: self.debugging.trace && node.parent.is_none(), ..self.debugging }
    }

    pub fn max_memory(&self) -> u64 {
        self.max_memory.unwrap_or(MOST_MEMORY)
    }
}

//! The options of a job, which all of its workers get.

use rmpi_engine::Settings;
use rmpi_engine::debug::Debugging;
use serde::Deserialize;
use tsify::Tsify;
use wasm_bindgen::JsError;

/// The options that the engine needs, and what the coordinator adds to them.
#[derive(Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub name: String,
    pub ranks: u32,
    pub nodes: u32,
    #[tsify(optional)]
    pub node: Option<u32>,
    #[tsify(optional)]
    pub job: Option<String>,
    pub has_relay: bool,
    pub cores: u32,
    /// When the job began, in milliseconds since 1970.
    pub began: f64,
    #[tsify(optional)]
    max_memory: Option<u64>,
    #[tsify(optional)]
    collectives: Option<String>,
    verbose: bool,
    #[tsify(type = "{ check: boolean; seed?: number; trace: boolean }")]
    debugging: Debugging,
}

impl Config {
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
}

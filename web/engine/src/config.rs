//! The options of a job, which all of its workers get.

use rmpi_engine::debug::Debugging;
use rmpi_engine::{Cluster, Settings};
use serde::Deserialize;
use tsify::Tsify;
use wasm_bindgen::JsError;

/// Each thread of a rank is a worker, and a browser may refuse a tab more than a few hundred.
const MOST_THREADS: u32 = 128;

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
    max_threads: Option<u32>,
    #[tsify(optional)]
    collectives: Option<String>,
    verbose: bool,
    survive: bool,
    /// Each as `RANK@CALL`.
    kill: Vec<String>,
    #[tsify(type = "{ check: boolean; seed?: number; trace: boolean }")]
    debugging: Debugging,
    /// The cluster as the user wrote it, so that its fault is told in the parser's own words.
    #[tsify(optional)]
    simulate: Option<String>,
}

impl Config {
    pub fn settings(&self) -> Result<Settings, JsError> {
        let kills: Result<_, _> = self.kill.iter().map(|text| text.parse()).collect();
        let mut settings = Settings {
            verbose: self.verbose,
            survives: self.survive,
            kills: kills.map_err(|message: String| JsError::new(&message))?,
            memory_limit: self.max_memory,
            thread_limit: Some(self.max_threads.unwrap_or(u32::MAX).min(MOST_THREADS)),
            debugging: self.debugging,
            ..Settings::default()
        };
        if let Some(text) = &self.simulate {
            let cluster = text.parse::<Cluster>().map_err(|message| JsError::new(&message))?;
            settings.debugging.cluster = Some(cluster);
        }
        if let Some(list) = &self.collectives {
            settings.modules.set_priorities(list).map_err(|message| JsError::new(&message))?;
        }
        Ok(settings)
    }
}

//! One node's part of a trace, which can be merged with the others' where the module is not at hand.

use std::collections::HashSet;

use rmpi_engine::debug::{CallId, RankTrace, Site};
use rmpi_loader::Symbols;
use serde::{Deserialize, Serialize};

use super::CallSite;

/// The calls of some ranks, and the source lines that made them.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NodeTrace {
    pub(super) logs: Vec<RankTrace>,
    pub(crate) sites: Vec<((Site, CallId), CallSite)>,
}

impl NodeTrace {
    /// Looks up the sites of these ranks' calls.
    pub fn new(mut logs: Vec<RankTrace>, symbols: &Symbols) -> Self {
        logs.sort_by_key(|log| log.rank);
        let codes = logs.iter().flat_map(|log| {
            let totals = log.totals.iter().map(|total| (total.site, total.call));
            totals.chain(log.records.iter().map(|record| (record.site, record.call)))
        });
        let mut seen = HashSet::new();
        let sites = codes.filter(|&code| seen.insert(code)).map(|(site, call)| {
            let name = symbols.call(site).unwrap_or_else(|| call.name());
            ((site, call), CallSite { call: name, place: symbols.place(site) })
        });
        Self { sites: sites.collect(), logs }
    }

    /// A compact form, which only this release is sure to read.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("all its sequences have lengths")
    }

    /// `None` if they are not all of that form.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
    }
}

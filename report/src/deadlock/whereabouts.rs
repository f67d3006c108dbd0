//! Where the ranks are when a job is stopped from outside, in the words of a deadlock's report.

use rmpi_engine::debug::Site;
use rmpi_loader::Symbols;

use super::graph::Graph;
use super::{Group, WaitSnapshot, grouping};
use crate::text::Ranks;

impl WaitSnapshot {
    /// `latest` has each of the node's ranks that has not ended, with the site of its latest MPI call.
    /// That is all that is known of one which runs. The job has `size` ranks, on one node or several.
    pub fn whereabouts(
        mut self,
        latest: &[(u32, Site)],
        size: u32,
        is_whole_job: bool,
        symbols: &Symbols,
    ) -> Vec<Group> {
        self.blocked.sort_by_key(|(blocked, _)| (blocked.rank, blocked.thread));
        let mut graph = Graph::new(&self, size, symbols);
        if !is_whole_job {
            graph.forget_absent();
        }
        let (_, mut groups) = grouping::describe(&graph, symbols);
        let is_waiting = |rank| {
            let threads = self.threads.get(rank).map_or(0, |threads| threads.len() as u32);
            graph.waiters.get(rank).is_some_and(|it| it.state.threads == threads)
        };
        let mut running: Vec<_> = latest.iter().filter(|(rank, _)| !is_waiting(rank)).collect();
        running.sort_by_key(|&&(rank, site)| (site, rank));
        for alike in running.chunk_by(|one, other| one.1 == other.1) {
            let (ranks, site) = (Vec::from_iter(alike.iter().map(|it| it.0)), alike[0].1);
            let (who, call) = (Ranks::of(&ranks), symbols.call(site));
            let place = symbols.place(site).filter(|it| it.file.is_some());
            let mut text = format!("{who} {} running", who.verb(["is", "are"]));
            if let Some(call) = call.or(place.as_ref().map(|_| "MPI".into())) {
                text += &format!(", and last called {call}");
            }
            groups.push(Group { ranks, text, calls: place.into_iter().collect(), started: None });
        }
        groups
    }
}

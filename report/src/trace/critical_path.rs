//! Finds a trace's critical path, by walking back from the last call to end. Where a call has waited
//! for another rank's, the path goes over to that rank.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Event, Trace};

/// A part of the critical path that lies on one rank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Stretch {
    /// Which rank.
    pub rank: u32,
    /// When the path comes to it.
    pub start: f64,
    /// When it leaves.
    pub end: f64,
}

/// Parts of the names of the calls that wait for other ranks' calls of the same name.
const COLLECTIVES: [&str; 13] = [
    "barrier",
    "bcast",
    "broadcast",
    "reduce",
    "gather",
    "scatter",
    "alltoall",
    "scan",
    "fence",
    "win_create",
    "win_free",
    "comm_split",
    "finalize",
];

/// For each call, the calls of other ranks that it may have waited for.
struct Causes<'a> {
    events: &'a [Event],
    /// The other ends of its messages.
    partners: HashMap<usize, Vec<usize>>,
    /// The collective calls of each name, by their starts.
    collectives: HashMap<&'a str, Vec<usize>>,
    names: Vec<&'a str>,
}

impl<'a> Causes<'a> {
    fn new(trace: &'a Trace) -> Self {
        let (events, mut partners) = (&trace.events, HashMap::<_, Vec<_>>::new());
        for (from, to) in
            trace.arrows.iter().filter_map(|it| Some((it.from as usize, it.to? as usize)))
        {
            partners.entry(to).or_default().push(from);
            // A long message waits for its receive.
            partners.entry(from).or_default().push(to);
        }
        let names: Vec<_> = trace.sites.iter().map(|site| site.call.as_str()).collect();
        let is_collective =
            |name: &&str| COLLECTIVES.iter().any(|it| name.to_lowercase().contains(it));
        let mut collectives: HashMap<_, _> =
            names.iter().copied().filter(is_collective).map(|name| (name, Vec::new())).collect();
        for (index, event) in events.iter().enumerate() {
            collectives.entry(names[event.site as usize]).and_modify(|calls| calls.push(index));
        }
        for calls in collectives.values_mut() {
            calls.sort_by(|&a, &b| events[a].start.total_cmp(&events[b].start));
        }
        Self { events, partners, collectives, names }
    }

    /// The last of them to start while the call was under way, and before the time `until`.
    fn of(&self, index: usize, until: f64) -> Option<usize> {
        let (events, call) = (self.events, &self.events[index]);
        let until = until.min(call.end);
        let same_name = self.collectives.get(self.names[call.site as usize]).and_then(|calls| {
            calls[..calls.partition_point(|&it| events[it].start < until)].last()
        });
        let others = self.partners.get(&index).into_iter().flatten().chain(same_name).copied();
        let is_awaited = |&it: &usize| call.start < events[it].start && events[it].start < until;
        others.filter(is_awaited).max_by(|&a, &b| events[a].start.total_cmp(&events[b].start))
    }
}

pub fn find(trace: &Trace) -> Vec<Stretch> {
    let (events, causes, mut path) = (&trace.events, Causes::new(trace), Vec::new());
    let last = (0..events.len()).max_by(|&a, &b| events[a].end.total_cmp(&events[b].end));
    let Some(mut at) = last else { return path };
    // Each change of rank goes back in time, and each other step to an earlier call, so this ends.
    let mut end = trace.duration;
    loop {
        let rank = events[at].rank;
        if let Some(cause) = causes.of(at, end) {
            let start = events[cause].start;
            path.push(Stretch { rank, start, end });
            (at, end) = (cause, start);
        } else if at > 0 && events[at - 1].rank == rank {
            at -= 1;
        } else {
            path.push(Stretch {
                rank,
                start: if trace.dropped > 0 { events[at].start } else { 0.0 },
                end,
            });
            path.reverse();
            return path;
        }
    }
}

//! What a job's MPI calls did, and when.

mod critical_path;
mod node;
mod perfetto;
mod profile;

use std::collections::{BTreeMap, HashMap};

pub use critical_path::Stretch;
pub use node::NodeTrace;
pub use profile::Profile;
pub use rmpi_engine::debug::LinkKind as ArrowKind;
use rmpi_engine::debug::{CallId, RankTrace, Site};
use serde::{Deserialize, Serialize};

use crate::{Frame, TimeSpent};
use rmpi_loader::Symbols;

/// The calls of a job that communicate. Times are seconds since it began, and ranks are those of
/// `MPI_COMM_WORLD`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify), tsify(rename = "TraceRows"))]
pub struct Trace {
    /// When the job ended.
    pub duration: f64,
    /// The ranks that have had several threads, each with the most that it had at once.
    pub threads: Vec<(u32, u32)>,
    /// The kinds of call, each at one place in the program.
    pub sites: Vec<CallSite>,
    /// The latest calls of each rank, by rank and then by time.
    #[cfg_attr(feature = "typescript", tsify(type = "EventRow[]"))]
    pub events: Vec<Event>,
    /// How many earlier calls were overwritten in the ranks' trace buffers.
    pub dropped: u64,
    /// The messages between those calls, and their one-sided accesses.
    #[cfg_attr(feature = "typescript", tsify(type = "ArrowRow[]"))]
    pub arrows: Vec<Arrow>,
    /// The sums over all calls, dropped or not, by rank and then by site.
    pub totals: Vec<Total>,
    /// The same for each pair of ranks between which data went, in a job of up to 256 ranks.
    pub traffic: Vec<Traffic>,
    /// The seconds for which calls were blocked or polled in vain, summed over all ranks.
    pub waited: f64,
    /// The chain of work and waits that has decided when the job ended, in the order of time. It reaches
    /// back as far as the calls that are kept.
    pub path: Vec<Stretch>,
}

/// All that went from one rank to another: by messages, whether received or not, by partitions, by
/// one-sided accesses, and by collectives as the standard defines them, whatever their algorithms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Traffic {
    /// Whose data it was.
    pub from: u32,
    /// Where it went.
    pub to: u32,
    /// By how many calls.
    pub transfers: u64,
    /// Its size.
    pub bytes: u64,
}

fn traffic(logs: &[RankTrace]) -> Vec<Traffic> {
    let mut pairs = BTreeMap::new();
    for log in logs {
        for (peer, counted) in (0..).zip(&log.traffic) {
            let both = [((log.rank, peer), counted.sent), ((peer, log.rank), counted.got)];
            for ((from, to), [transfers, bytes]) in both.into_iter().filter(|it| it.1[0] > 0) {
                let sum =
                    pairs.entry((from, to)).or_insert(Traffic { from, to, ..Traffic::default() });
                sum.transfers = sum.transfers.saturating_add(transfers);
                sum.bytes = sum.bytes.saturating_add(bytes);
            }
        }
    }
    pairs.into_values().collect()
}

/// One function, called from one line.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct CallSite {
    /// The C function's name, in Rust too.
    pub call: String,
    /// The line, unless the module is stripped.
    pub place: Option<Frame>,
}

/// One call, or a run of polls.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify), tsify(rename = "EventRow"))]
pub struct Event {
    /// Who called.
    pub rank: u32,
    /// Which of its threads.
    pub thread: u32,
    /// An index into [`Trace::sites`].
    pub site: u32,
    /// When it began.
    pub start: f64,
    /// When it returned, or else when the job ended.
    pub end: f64,
    /// Whether it returned.
    pub finished: bool,
    /// How many calls it stands for.
    pub calls: u32,
    /// The destination, source, target or root.
    pub peer: Option<u32>,
    /// The message's tag.
    pub tag: Option<i32>,
    /// What it sent and received. A receive's bytes count for the call that completes it.
    pub bytes: u64,
}

/// A message, or a one-sided access.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify), tsify(rename = "ArrowRow"))]
#[serde(rename_all = "camelCase")]
pub struct Arrow {
    /// What it stands for.
    pub kind: ArrowKind,
    /// The send or the access, as an index into [`Trace::events`].
    pub from: u32,
    /// The call that completed the receive; an access has none.
    pub to: Option<u32>,
    /// The receiver, or the target.
    pub to_rank: u32,
    /// The size of the data.
    pub bytes: u64,
}

/// The sums over one rank's calls at one site.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Total {
    /// Who called.
    pub rank: u32,
    /// An index into [`Trace::sites`].
    pub site: u32,
    /// How many calls there were.
    pub calls: u64,
    /// How long they took.
    pub seconds: f64,
    /// What they sent and received.
    pub bytes: u64,
}

impl Total {
    fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.seconds += other.seconds;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// Numbers the call sites, and merges those that are the same source line.
#[derive(Default)]
struct Sites {
    by_code: HashMap<(Site, CallId), u32>,
    list: Vec<CallSite>,
}

impl Sites {
    fn new(found: impl Iterator<Item = ((Site, CallId), CallSite)>) -> Self {
        let (mut sites, mut by_line) = (Self::default(), HashMap::new());
        for (code, site) in found {
            let number = *by_line.entry(site).or_insert_with_key(|site| {
                sites.list.push(site.clone());
                sites.list.len() as u32 - 1
            });
            sites.by_code.insert(code, number);
        }
        sites
    }

    fn number(&mut self, site: Site, call: CallId) -> u32 {
        *self.by_code.entry((site, call)).or_insert_with(|| {
            self.list.push(CallSite { call: call.name(), place: None });
            self.list.len() as u32 - 1
        })
    }
}

impl Trace {
    /// Merges the traces of ranks, from any number of nodes.
    pub fn assemble(logs: Vec<RankTrace>, symbols: &Symbols) -> Self {
        Self::merge(vec![NodeTrace::new(logs, symbols)])
    }

    /// The same for nodes that have each looked their call sites up.
    pub fn merge(nodes: Vec<NodeTrace>) -> Self {
        let (logs, sites): (Vec<_>, Vec<_>) =
            nodes.into_iter().map(|it| (it.logs, it.sites)).unzip();
        let mut logs: Vec<_> = logs.into_iter().flatten().collect();
        logs.sort_by_key(|log| log.rank);
        let (mut trace, mut sites) = (Self::default(), Sites::new(sites.into_iter().flatten()));
        let mut starts = HashMap::new();
        for log in &logs {
            starts.insert(log.rank, (trace.events.len() as u32, log));
            trace.add(log, &mut sites);
        }
        let index = |rank, number: u32| {
            let &(start, log) = starts.get(&rank)?;
            let kept = number.wrapping_sub(log.dropped as u32);
            ((kept as usize) < log.records.len()).then(|| start + kept)
        };
        for (rank, link) in
            logs.iter().flat_map(|log| log.links.iter().map(|link| (log.rank, link)))
        {
            let (kind, bytes) = (link.kind, link.bytes);
            trace.arrows.extend(index(rank, link.call).and_then(|own| match kind {
                ArrowKind::Message => Some(Arrow {
                    kind,
                    from: index(link.peer, link.peer_call)?,
                    to: Some(own),
                    to_rank: rank,
                    bytes,
                }),
                _ => Some(Arrow { kind, from: own, to: None, to_rank: link.peer, bytes }),
            }));
        }
        let trace = Self { sites: sites.list, traffic: traffic(&logs), ..trace };
        Self { path: critical_path::find(&trace), ..trace }
    }

    /// What a job of so many ranks has spent its time on. A call transfers unless it is blocked.
    pub fn time_spent(&self, ranks: u32) -> TimeSpent {
        let in_mpi: f64 = self.totals.iter().map(|total| total.seconds).sum();
        let [in_mpi, waited] = [in_mpi, self.waited].map(|sum| sum / f64::from(ranks));
        TimeSpent::new(self.duration, self.duration - in_mpi, in_mpi - waited)
    }

    fn add(&mut self, log: &RankTrace, sites: &mut Sites) {
        let (rank, mut totals) = (log.rank, BTreeMap::new());
        let mut count = |site, calls, seconds, bytes| {
            let more = Total { rank, site, calls, seconds, bytes };
            totals.entry(site).or_insert(Total { rank, site, ..Total::default() }).add(&more);
        };
        for total in &log.totals {
            count(sites.number(total.site, total.call), total.calls, total.seconds, total.bytes);
        }
        for record in &log.records {
            let site = sites.number(record.site, record.call);
            let end = if record.blocked { log.end.max(record.end) } else { record.end };
            count(site, 0, end - record.end, 0);
            self.events.push(Event {
                rank,
                thread: record.thread,
                site,
                start: record.start,
                end,
                finished: !record.blocked,
                calls: record.calls,
                peer: record.peer,
                tag: record.tag,
                bytes: record.bytes,
            });
        }
        self.threads.extend((log.threads > 1).then_some((rank, log.threads)));
        self.waited += log.totals.iter().map(|total| total.waited).sum::<f64>();
        self.totals.extend(totals.into_values());
        (self.duration, self.dropped) =
            (self.duration.max(log.end), self.dropped.saturating_add(log.dropped));
    }
}

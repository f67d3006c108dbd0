//! Gathers a rank's imports into the MPI calls that they belong to, and writes those down.

use rustc_hash::FxHashMap;

use super::trace_buffer::TOTALS;
use super::{CallId, Link, LinkKind, PeerTraffic, Record, Site, Total, TraceBuffer};
use crate::rank::Rank;

/// Polls that find nothing are one record, as long as they are less than this many seconds apart.
const POLLING_GAP: f64 = 50e-6;
/// Only this many totals go by site. The rest are kept for calls from further sites, by kind alone.
const TOTALS_BY_SITE: usize = TOTALS as usize - 256;

pub struct Tracer {
    trace_buffer: TraceBuffer,
    /// The kind of call that each import stands for, by the import's index.
    kinds: Vec<Option<CallId>>,
    /// How many calls and links there have been, and the most threads.
    records: u64,
    /// A run of polls is one record, but many of these.
    pub calls_begun: u64,
    links: u64,
    threads: u32,
    totals: FxHashMap<(Site, CallId), (u64, Total)>,
    traffic: Vec<PeerTraffic>,
    pub thread: ThreadTracer,
}

/// The latest call of one thread.
#[derive(Default)]
pub struct ThreadTracer {
    record: Record,
    /// Which of the rank's calls it is.
    number: u64,
    /// The part of the record that has been added to the totals already.
    counted: Record,
    /// Whether the program has passed a site since the call began.
    pub passed_site: bool,
    /// Whether the present import is one that communicates.
    tracing: bool,
    /// Whether a wait that follows is still a part of the call.
    awaits: bool,
    /// Whether the call was a poll that found nothing.
    pub missed: bool,
}

impl ThreadTracer {
    pub fn new(thread: u32) -> Self {
        Self { record: Record { thread, ..Record::default() }, ..Self::default() }
    }
}

impl Tracer {
    pub fn new(trace_buffer: TraceBuffer) -> Self {
        let (records, calls_begun, links, threads, totals, thread) = Default::default();
        let (kinds, traffic) =
            (CallId::of_imports(), vec![PeerTraffic::default(); trace_buffer.peers as usize]);
        Self { trace_buffer, kinds, records, calls_begun, links, threads, totals, traffic, thread }
    }

    pub fn counts_traffic(&self) -> bool {
        !self.traffic.is_empty()
    }

    /// Counts a transfer to a peer or, for a get, from it.
    pub fn count_traffic(&mut self, rank: &Rank, peer: Option<u32>, bytes: u64, is_get: bool) {
        let peers = self.traffic.len() as u64;
        let Some((peer, traffic)) =
            peer.and_then(|it| Some((it, self.traffic.get_mut(it as usize)?)))
        else {
            return;
        };
        let [transfers, sum] = if is_get { &mut traffic.got } else { &mut traffic.sent };
        (*transfers, *sum) = (*transfers + 1, sum.saturating_add(bytes));
        self.trace_buffer.write(&*rank.host, rank.slot, (peer.into(), peers), traffic);
    }

    /// The number of the present call.
    pub fn number(&self) -> u32 {
        self.thread.number as u32
    }

    pub fn add_thread(&mut self, rank: &Rank, thread: u32) {
        self.threads = self.threads.max(thread + 1);
        self.trace_buffer.write_threads(&*rank.host, rank.slot, self.threads);
    }

    pub fn before(&mut self, rank: &Rank, site: Site, import: usize) {
        let own = &mut self.thread;
        own.tracing = self.kinds[import].is_some();
        let Some(call) = self.kinds[import] else { return };
        let passed_site = std::mem::take(&mut own.passed_site);
        let goes_on =
            if site.is_whole() { !passed_site } else { own.awaits && call.is("MPI_Wait") };
        if goes_on {
            return;
        }
        self.calls_begun += 1;
        let now = self.trace_buffer.time(&*rank.host, rank.host.now());
        let missed = std::mem::take(&mut own.missed);
        if missed && site == own.record.site && now - own.record.end < POLLING_GAP {
            own.record.calls = own.record.calls.saturating_add(1);
        } else {
            let thread = own.record.thread;
            own.record = Record { site, call, thread, start: now, calls: 1, ..Record::default() };
            (own.number, own.counted) = (self.records, Record::default());
            self.records += 1;
        }
        own.counted.end = now;
    }

    pub fn after(&mut self, rank: &Rank, blocked: bool, made_request: bool) {
        let own = &mut self.thread;
        if !own.tracing {
            return;
        }
        let record = &mut own.record;
        let has_waited = record.blocked || own.missed;
        (record.end, record.blocked) =
            (self.trace_buffer.time(&*rank.host, rank.host.now()), blocked);
        // A probe that finds nothing is followed by a wait, which lets other ranks run and is a part of
        // the same call.
        own.awaits = blocked
            || record.call.is_blocking()
                && (made_request || own.missed && own.counted.calls < record.calls);
        self.trace_buffer.write(&*rank.host, rank.slot, (own.number, self.records), record);

        let known = self.totals.len();
        let has_room =
            known < TOTALS_BY_SITE || self.totals.contains_key(&(record.site, record.call));
        let (site, call) = (if has_room { record.site } else { Site::UNKNOWN }, record.call);
        let empty = (known as u64, Total { site, call, ..Total::default() });
        let (number, total) = self.totals.entry((site, call)).or_insert(empty);
        total.calls += u64::from(record.calls - own.counted.calls);
        total.seconds += record.end - own.counted.end;
        total.waited += if has_waited { record.end - own.counted.end } else { 0.0 };
        total.bytes += record.bytes - own.counted.bytes;
        own.counted = *record;
        let count = (known as u64).max(*number + 1);
        self.trace_buffer.write(&*rank.host, rank.slot, (*number, count), total);
    }

    /// Says what the present call is, unless an earlier import of it has.
    pub fn name(&mut self, rename: impl FnOnce(CallId) -> CallId) {
        let ThreadTracer { record, counted, .. } = &mut self.thread;
        if counted.calls == 0 {
            record.call = rename(record.call);
        }
    }

    /// Counts bytes for the present call. Its first peer is the one that it shows.
    pub fn moves(&mut self, peer: Option<u32>, tag: Option<i32>, bytes: u64) {
        let record = &mut self.thread.record;
        if record.peer.is_none() || record.peer == peer && record.tag.is_none() {
            (record.peer, record.tag) = (peer, tag);
        }
        record.bytes += bytes;
    }

    pub fn link(&mut self, rank: &Rank, kind: LinkKind, peer: u32, peer_call: u32, bytes: u64) {
        let link = Link { kind, call: self.number(), peer, peer_call, bytes };
        self.links += 1;
        self.trace_buffer.write(&*rank.host, rank.slot, (self.links - 1, self.links), &link);
    }
}

//! Gathers a rank's imports into the MPI calls that they belong to, and writes those down.

use rustc_hash::FxHashMap;

use super::trace_buffer::TOTALS;
use super::{CallId, Link, LinkKind, Record, Site, Total, TraceBuffer};
use crate::rank::Rank;

/// Polls that find nothing are one record, as long as they are less than this many seconds apart.
const POLLING_GAP: f64 = 50e-6;
/// Only this many totals go by site. The rest are kept for calls from further sites, by kind alone.
const TOTALS_BY_SITE: usize = TOTALS as usize - 256;

pub struct Tracer {
    trace_buffer: TraceBuffer,
    /// The kind of call that each import stands for, by the import's index.
    kinds: Vec<Option<CallId>>,
    /// The latest call, and how many there have been.
    pub record: Record,
    records: u64,
    links: u64,
    totals: FxHashMap<(Site, CallId), (u64, Total)>,
    /// The part of the latest record that has been added to the totals already.
    counted: Record,
    /// Whether the program has passed a site since the latest call began.
    pub passed_site: bool,
    /// Whether the present import is one that communicates.
    tracing: bool,
    /// Whether a wait that follows is still a part of the latest call.
    awaits: bool,
    /// Whether the latest call was a poll that found nothing.
    pub missed: bool,
}

impl Tracer {
    pub fn new(trace_buffer: TraceBuffer) -> Self {
        Self {
            trace_buffer,
            kinds: CallId::of_imports(),
            record: Record::default(),
            records: 0,
            links: 0,
            totals: FxHashMap::default(),
            counted: Record::default(),
            passed_site: false,
            tracing: false,
            awaits: false,
            missed: false,
        }
    }

    /// The number of the present call.
    pub fn number(&self) -> u32 {
        self.records.wrapping_sub(1) as u32
    }

    pub fn before(&mut self, rank: &Rank, site: Site, import: usize) {
        self.tracing = self.kinds[import].is_some();
        let Some(call) = self.kinds[import] else { return };
        let passed_site = std::mem::take(&mut self.passed_site);
        let goes_on =
            if site.is_whole() { !passed_site } else { self.awaits && call.is("MPI_Wait") };
        if goes_on {
            return;
        }
        let (now, missed) = (rank.host.now(), std::mem::take(&mut self.missed));
        if missed && site == self.record.site && now - self.record.end < POLLING_GAP {
            self.record.calls = self.record.calls.saturating_add(1);
        } else {
            self.records += 1;
            self.record = Record { site, call, start: now, calls: 1, ..Record::default() };
            self.counted = Record::default();
        }
        self.counted.end = now;
    }

    pub fn after(&mut self, rank: &Rank, blocked: bool, made_request: bool) {
        if !self.tracing {
            return;
        }
        let record = &mut self.record;
        (record.end, record.blocked) = (rank.host.now(), blocked);
        // A probe that finds nothing is followed by a wait, which lets other ranks run and is a part of
        // the same call.
        self.awaits = blocked
            || record.call.is_blocking()
                && (made_request || self.missed && self.counted.calls < record.calls);
        self.trace_buffer.write(&*rank.host, rank.slot, (self.records - 1, self.records), record);

        let known = self.totals.len();
        let has_room =
            known < TOTALS_BY_SITE || self.totals.contains_key(&(record.site, record.call));
        let (site, call) = (if has_room { record.site } else { Site::UNKNOWN }, record.call);
        let empty = (known as u64, Total { site, call, ..Total::default() });
        let (number, total) = self.totals.entry((site, call)).or_insert(empty);
        total.calls += u64::from(record.calls - self.counted.calls);
        total.seconds += record.end - self.counted.end;
        total.bytes += record.bytes - self.counted.bytes;
        self.counted = *record;
        let count = (known as u64).max(*number + 1);
        self.trace_buffer.write(&*rank.host, rank.slot, (*number, count), total);
    }

    /// Says what the present call is, unless an earlier import of it has.
    pub fn name(&mut self, rename: impl FnOnce(CallId) -> CallId) {
        if self.counted.calls == 0 {
            self.record.call = rename(self.record.call);
        }
    }

    /// Counts bytes for the present call. Its first peer is the one that it shows.
    pub fn moves(&mut self, peer: Option<u32>, tag: Option<i32>, bytes: u64) {
        let record = &mut self.record;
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

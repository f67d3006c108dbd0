//! The buffers of operations under way: nothing may write to one that is being sent, and nothing else
//! may use one that is being received into.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::mem;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};
use slab::Slab;

use crate::buffer::Buffer;
use crate::debug::{Misuse, Observer, Participant, RawFinding, Site};
use crate::transport::Outcome;

/// Of a buffer with gaps, only this many runs of bytes are checked for overlap.
pub(in crate::debug) const MOST_SPANS: usize = 4096;

/// What MPI does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Fills it with one message.
    Receives,
    Writes,
    Reads,
}

/// The buffers that one request uses.
#[derive(Default)]
struct RequestBuffers {
    site: Site,
    /// The buffers that it reads, each with the hash of its contents at the start.
    read: Vec<(Buffer, u32)>,
    /// Its entries in `targets`.
    written: Vec<usize>,
}

/// A buffer that is being written. Programs give several receives the very same buffer for messages
/// that they ignore. That is allowed as long as those messages are equal, since the result then does
/// not depend on their order.
struct Target {
    spans: Vec<Range<u64>>,
    site: Site,
    kind: Use,
    users: usize,
    /// The hash of the last message that has filled it, and the site of its receive.
    filled: Option<(u32, Site)>,
}

#[derive(Default)]
pub struct BufferTracker {
    /// The present import's buffers.
    recorded: Vec<(Use, Buffer)>,
    /// Whether the program goes on while they are in use.
    pub outlasts_call: bool,
    /// The persistent request that they belong to.
    pub restarted: Option<u32>,
    by_request: FxHashMap<u32, RequestBuffers>,
    targets: Slab<Target>,
    /// The targets' ranges of bytes, which are disjoint: each one's end and target, by its start.
    written: BTreeMap<u64, (u64, usize)>,
}

impl BufferTracker {
    fn target_at(&self, span: &Range<u64>) -> Option<usize> {
        let (_, &(end, target)) = self.written.range(..span.end).next_back()?;
        (end > span.start).then_some(target)
    }

    /// Adds a target, without those of its spans that overlap earlier ones. False if there are any.
    fn add(&mut self, mut spans: Vec<Range<u64>>, kind: Use, used: &mut RequestBuffers) -> bool {
        let (all, target) = (spans.len(), self.targets.vacant_key());
        spans.retain(|span| {
            self.target_at(span).is_none()
                && self.written.insert(span.start, (span.end, target)).is_none()
        });
        let is_whole = spans.len() == all;
        used.written.push(self.targets.insert(Target {
            spans,
            site: used.site,
            kind,
            users: 1,
            filled: None,
        }));
        is_whole
    }

    fn release(&mut self, used: &RequestBuffers) {
        for &target in &used.written {
            self.targets[target].users -= 1;
            if self.targets[target].users == 0 {
                self.targets
                    .remove(target)
                    .spans
                    .iter()
                    .for_each(|it| _ = self.written.remove(&it.start));
            }
        }
    }
}

impl Observer {
    pub(in crate::debug) fn hash_of(&self, buffer: &Buffer) -> u32 {
        const PIECE: u64 = 8 << 10;
        let (mut hasher, mut piece) =
            (FxHasher::default(), vec![0; PIECE.min(buffer.len()) as usize]);
        for at in (0..buffer.len()).step_by(PIECE as usize) {
            let piece = &mut piece[..(buffer.len() - at).min(PIECE) as usize];
            buffer.read(&*self.rank.host, at, piece);
            hasher.write(piece);
        }
        hasher.finish() as u32
    }

    pub(in crate::debug) fn tracks_buffers(&self) -> bool {
        self.checks || self.has_sanitizer()
    }

    /// Notes a buffer of the present import.
    pub fn record_buffer(&self, buffer: &Buffer, kind: Use) {
        if self.tracks_buffers() && !buffer.is_empty() {
            self.buffers.borrow_mut().recorded.push((kind, buffer.clone()));
        }
    }

    /// Stops tracking a request's buffers. If it has an outcome, those that it read must be unchanged.
    pub fn release_buffers(&self, request: u32, outcome: Option<&Outcome>) {
        self.unwatch_request(request, outcome.is_some());
        let buffers = &mut *self.buffers.borrow_mut();
        let Some(used) = buffers.by_request.remove(&request) else { return };
        if let (Some(&target), Some(debug_header)) =
            (used.written.first(), outcome.and_then(|it| it.send_info.debug_header))
        {
            let earlier = buffers.targets[target].filled.replace((debug_header.hash, used.site));
            if let Some((_, site)) = earlier.filter(|&(hash, _)| hash != debug_header.hash) {
                let participants =
                    [site, used.site].map(|site| self.participant("started a receive", site));
                self.fail_with(overlap("two receives that were under way together filled one buffer with different data", participants));
            }
        }
        buffers.release(&used);
        if outcome.is_some() && used.read.iter().any(|(buffer, hash)| self.hash_of(buffer) != *hash)
        {
            self.fail_with(RawFinding {
                kind: Misuse::BufferChanged,
                message: "a send buffer was changed before its request was completed".into(),
                participants: vec![
                    self.participant("started the operation", used.site),
                    self.participant("completed it", self.site()),
                ],
            });
        }
    }

    /// Checks the buffers of the import that has just run, and tracks them until the request that it
    /// `made` completes.
    pub(in crate::debug) fn check_buffers(&self, made: Option<u32>) {
        let buffers = &mut *self.buffers.borrow_mut();
        let (request, outlasts) =
            (buffers.restarted.take().or(made), mem::take(&mut buffers.outlasts_call));
        let mut recorded = mem::take(&mut buffers.recorded);
        if let Some(request) = request.filter(|_| outlasts) {
            self.watch_request(request, &recorded);
        }
        if recorded.is_empty() {
            return;
        }
        // Written ones first, so that the call's own send buffers are compared with them.
        recorded.sort_by_key(|&(kind, _)| kind);
        let mut used = RequestBuffers { site: self.site(), ..RequestBuffers::default() };
        for (kind, buffer) in recorded {
            if let Err(finding) =
                self.check_buffer(buffers, &mut used, kind, buffer.spans(MOST_SPANS))
            {
                return self.fail_with(finding);
            }
            if kind == Use::Reads && outlasts && self.checks {
                used.read.push((buffer.clone(), self.hash_of(&buffer)));
            }
        }
        match request {
            Some(request) => _ = buffers.by_request.insert(request, used),
            None => buffers.release(&used),
        }
    }

    fn check_buffer(
        &self,
        buffers: &mut BufferTracker,
        used: &mut RequestBuffers,
        kind: Use,
        spans: Vec<Range<u64>>,
    ) -> Result<(), RawFinding> {
        let own = || [self.participant("gave the buffers", used.site)];
        let is_foreign = |target: &usize| kind == Use::Reads || !used.written.contains(target);
        let Some(met) = spans.iter().filter_map(|span| buffers.target_at(span)).find(is_foreign)
        else {
            let warning = own();
            if kind != Use::Reads
                && !buffers.add(spans, kind, used)
                && self.is_new_warning(used.site, Default::default())
            {
                self.rank.host.warn(overlap("the blocks of a receive buffer overlap", warning));
            }
            return Ok(());
        };
        let target = &mut buffers.targets[met];
        let both = [
            self.participant("started the receive", target.site),
            self.participant("used its bytes again", used.site),
        ];
        Err(match kind {
            Use::Receives if target.kind == kind && target.spans == spans => {
                target.users += 1;
                used.written.push(met);
                return Ok(());
            }
            Use::Reads if used.written.contains(&met) => overlap(
                "a call's send and receive buffers overlap; is each as large as its count?",
                own(),
            ),
            Use::Reads => {
                overlap("data is sent from a buffer that is still being received into", both)
            }
            _ => overlap("two receives that are under way have overlapping buffers", both),
        })
    }
}

fn overlap(message: &str, participants: impl Into<Vec<Participant>>) -> RawFinding {
    RawFinding {
        kind: Misuse::BuffersOverlap,
        message: message.into(),
        participants: participants.into(),
    }
}

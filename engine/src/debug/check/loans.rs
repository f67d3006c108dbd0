//! The buffers that a program has lent to MPI: nothing may write to one that is being sent, and
//! nothing else may use one that is being received into.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::mem;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};
use slab::Slab;

use crate::buffer::Buffer;
use crate::debug::{Misuse, Participant, RawFinding, Site};
use crate::rank::Rank;
use crate::request::Outcome;

/// Of a buffer with gaps, only so many runs of bytes are checked for overlap.
const MOST_SPANS: usize = 4096;

/// What MPI does with a buffer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Fills it with one message.
    Receives,
    Writes,
    Reads,
}

/// What one request has borrowed.
#[derive(Default)]
struct Loan {
    site: Site,
    /// Each with the hash of its contents.
    read: Vec<(Buffer, u32)>,
    /// Its entries in `targets`.
    written: Vec<usize>,
}

/// A buffer that is being written. Programs give several receives the very same one for messages
/// that they ignore, which leaves nothing to luck as long as those are equal.
struct Target {
    spans: Vec<Range<u64>>,
    site: Site,
    kind: Use,
    users: usize,
    /// The hash of the last message that has filled it, and the site of its receive.
    filled: Option<(u32, Site)>,
}

#[derive(Default)]
pub struct Loans {
    /// The present import's buffers.
    offered: Vec<(Use, Buffer)>,
    /// Whether the program goes on while they are in use.
    pub outlasts_call: bool,
    /// The persistent request that they belong to.
    pub restarted: Option<u32>,
    by_request: FxHashMap<u32, Loan>,
    targets: Slab<Target>,
    /// Their spans, which are disjoint: each one's end and target, by its start.
    written: BTreeMap<u64, (u64, usize)>,
}

impl Loans {
    fn target_at(&self, span: &Range<u64>) -> Option<usize> {
        let (_, &(end, target)) = self.written.range(..span.end).next_back()?;
        (end > span.start).then_some(target)
    }

    /// Adds a target, without those of its spans that overlap earlier ones. False if there are any.
    fn add(&mut self, mut spans: Vec<Range<u64>>, kind: Use, loan: &mut Loan) -> bool {
        let (all, target) = (spans.len(), self.targets.vacant_key());
        spans.retain(|span| {
            self.target_at(span).is_none()
                && self.written.insert(span.start, (span.end, target)).is_none()
        });
        let is_whole = spans.len() == all;
        loan.written.push(self.targets.insert(Target {
            spans,
            site: loan.site,
            kind,
            users: 1,
            filled: None,
        }));
        is_whole
    }

    fn release(&mut self, loan: &Loan) {
        for &target in &loan.written {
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

impl Rank {
    pub(in crate::debug) fn hash_of(&self, buffer: &Buffer) -> u32 {
        const PIECE: u64 = 8 << 10;
        let (mut hasher, mut piece) =
            (FxHasher::default(), vec![0; PIECE.min(buffer.len()) as usize]);
        for at in (0..buffer.len()).step_by(PIECE as usize) {
            let piece = &mut piece[..(buffer.len() - at).min(PIECE) as usize];
            buffer.read(&*self.seams, at, piece);
            hasher.write(piece);
        }
        hasher.finish() as u32
    }

    /// Notes a buffer of the present import.
    pub(crate) fn lend(&self, buffer: &Buffer, kind: Use) {
        if self.is_strict() && !buffer.is_empty() {
            self.observer.loans.borrow_mut().offered.push((kind, buffer.clone()));
        }
    }

    /// Gives a request's buffers back. If it has an outcome, they must be as they were.
    pub(crate) fn end_loans(&self, request: u32, outcome: Option<&Outcome>) {
        let loans = &mut *self.observer.loans.borrow_mut();
        let Some(loan) = loans.by_request.remove(&request) else { return };
        if let (Some(&target), Some(preface)) =
            (loan.written.first(), outcome.and_then(|it| it.stamp.preface))
        {
            let earlier = loans.targets[target].filled.replace((preface.hash, loan.site));
            if let Some((_, site)) = earlier.filter(|&(hash, _)| hash != preface.hash) {
                let participants =
                    [site, loan.site].map(|site| self.participant("started a receive", site));
                self.accuse(overlap("two receives that were under way together filled one buffer with different data", participants));
            }
        }
        loans.release(&loan);
        if outcome.is_some() && loan.read.iter().any(|(buffer, hash)| self.hash_of(buffer) != *hash)
        {
            self.accuse(RawFinding {
                kind: Misuse::BufferChanged,
                message: "a send buffer was changed before its request was completed".into(),
                participants: vec![
                    self.participant("started the operation", loan.site),
                    self.participant("completed it", self.site()),
                ],
            });
        }
    }

    /// Checks the buffers of the import that has just run, and books them on the request that it `made`.
    pub(in crate::debug) fn settle_loans(&self, made: Option<u32>) {
        let loans = &mut *self.observer.loans.borrow_mut();
        let (request, outlasts) =
            (loans.restarted.take().or(made), mem::take(&mut loans.outlasts_call));
        let mut offered = mem::take(&mut loans.offered);
        if offered.is_empty() {
            return;
        }
        // Written ones first, so that the call's own send buffers meet them.
        offered.sort_by_key(|&(kind, _)| kind);
        let mut loan = Loan { site: self.site(), ..Loan::default() };
        for (kind, buffer) in offered {
            if let Err(finding) = self.borrow_for(loans, &mut loan, kind, buffer.spans(MOST_SPANS))
            {
                return self.accuse(finding);
            }
            if kind == Use::Reads && outlasts {
                loan.read.push((buffer.clone(), self.hash_of(&buffer)));
            }
        }
        match request {
            Some(request) => _ = loans.by_request.insert(request, loan),
            None => loans.release(&loan),
        }
    }

    fn borrow_for(
        &self,
        loans: &mut Loans,
        loan: &mut Loan,
        kind: Use,
        spans: Vec<Range<u64>>,
    ) -> Result<(), RawFinding> {
        let own = || [self.participant("gave the buffers", loan.site)];
        let is_foreign = |target: &usize| kind == Use::Reads || !loan.written.contains(target);
        let Some(met) = spans.iter().filter_map(|span| loans.target_at(span)).find(is_foreign)
        else {
            let warning = own();
            if kind != Use::Reads
                && !loans.add(spans, kind, loan)
                && self.is_new_warning(loan.site, Default::default())
            {
                self.seams.warn(overlap("the blocks of a receive buffer overlap", warning));
            }
            return Ok(());
        };
        let target = &mut loans.targets[met];
        let both = [
            self.participant("started the receive", target.site),
            self.participant("used its bytes again", loan.site),
        ];
        Err(match kind {
            Use::Receives if target.kind == kind && target.spans == spans => {
                target.users += 1;
                loan.written.push(met);
                return Ok(());
            }
            Use::Reads if loan.written.contains(&met) => overlap(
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

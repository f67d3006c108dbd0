//! The buffers that a program has lent to MPI: nothing may write to one that is being sent, and
//! nothing else may use one that is being received into.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHasher};

use crate::Engine;
use crate::buffer::Buffer;
use crate::debug::{Accusation, Misuse, Site};
use crate::rank::Rank;

/// Of a buffer with gaps, only so many runs of bytes are checked for overlap.
const MOST_SPANS: usize = 4096;

/// What one request has borrowed.
#[derive(Default)]
struct Loan {
    site: Site,
    /// Each with the hash of its contents.
    read: Vec<(Buffer, u64)>,
    /// The starts of its spans in `written`.
    written: Vec<u64>,
}

#[derive(Default)]
pub struct Loans {
    /// The present import's buffers, each with whether MPI writes it.
    offered: Vec<(Buffer, bool)>,
    /// Whether the program goes on while they are in use.
    pub outlasts_call: bool,
    /// The persistent request that they belong to.
    pub restarted: Option<u32>,
    by_request: FxHashMap<u32, Loan>,
    /// The spans that are being received into, which are disjoint: their ends and sites by start.
    written: BTreeMap<u64, (u64, Site)>,
}

impl Loans {
    fn writer_of(&self, span: &Range<u64>) -> Option<Site> {
        let (_, &(end, site)) = self.written.range(..span.end).next_back()?;
        (end > span.start).then_some(site)
    }
}

impl Rank {
    pub(super) fn hash_of(&self, buffer: &Buffer) -> u64 {
        const PIECE: u64 = 8 << 10;
        let (mut hasher, mut piece) =
            (FxHasher::default(), vec![0; PIECE.min(buffer.len()) as usize]);
        for at in (0..buffer.len()).step_by(PIECE as usize) {
            let piece = &mut piece[..(buffer.len() - at).min(PIECE) as usize];
            buffer.read(&*self.seams, at, piece);
            hasher.write(piece);
        }
        hasher.finish()
    }

    /// Notes a buffer of the present import.
    pub(crate) fn lend(&self, buffer: &Buffer, written: bool) {
        if self.is_strict() && !buffer.is_empty() {
            self.observer.loans.borrow_mut().offered.push((buffer.clone(), written));
        }
    }

    /// Gives a request's buffers back, and if it has `completed` makes sure that they are as they were.
    pub(crate) fn end_loans(&self, request: u32, completed: bool) {
        let loans = &mut *self.observer.loans.borrow_mut();
        let Some(loan) = loans.by_request.remove(&request) else { return };
        loan.written.iter().for_each(|start| _ = loans.written.remove(start));
        if completed && loan.read.iter().any(|(buffer, hash)| self.hash_of(buffer) != *hash) {
            self.accuse(Accusation {
                kind: Misuse::BufferChanged,
                message: "a send buffer was changed before its request was completed".into(),
                charges: vec![
                    self.charge("started the operation", loan.site),
                    self.charge("completed it", self.site()),
                ],
            });
        }
    }
}

impl Engine {
    /// Checks the buffers of the import that has just run, and books them on the request that it `made`.
    pub(in crate::debug) fn settle_loans(&self, made: Option<u32>) {
        let (rank, site) = (&*self.rank, self.rank.site());
        let loans = &mut *rank.observer.loans.borrow_mut();
        let (request, outlasts) = (loans.restarted.take().or(made), loans.outlasts_call);
        let mut offered = std::mem::take(&mut loans.offered);
        loans.outlasts_call = false;
        if offered.is_empty() {
            return;
        }
        // Written ones first, so that the call's own send buffers meet them.
        offered.sort_by_key(|&(_, written)| !written);
        let mut loan = Loan { site, ..Loan::default() };
        for (buffer, written) in offered {
            for span in buffer.spans(MOST_SPANS) {
                if let Some(earlier) = loans.writer_of(&span) {
                    let is_own = loan
                        .written
                        .iter()
                        .any(|start| *start < span.end && loans.written[start].0 > span.start);
                    return rank.accuse(overlap(rank, (!is_own).then_some(earlier), written));
                }
                if written {
                    loans.written.insert(span.start, (span.end, site));
                    loan.written.push(span.start);
                }
            }
            if !written && outlasts {
                loan.read.push((buffer.clone(), rank.hash_of(&buffer)));
            }
        }
        match request {
            Some(request) => _ = loans.by_request.insert(request, loan),
            None => loan.written.iter().for_each(|start| _ = loans.written.remove(start)),
        }
    }
}

fn overlap(rank: &Rank, earlier: Option<Site>, written: bool) -> Accusation {
    let message = match (earlier, written) {
        (Some(_), true) => "two receives that are under way have overlapping buffers",
        (Some(_), false) => "data is sent from a buffer that is still being received into",
        (None, true) => "a receive buffer overlaps itself",
        (None, false) => {
            "a call's send and receive buffers overlap; is each as large as its count?"
        }
    };
    let first = earlier.map(|site| rank.charge("started the receive", site));
    let second = rank
        .charge(if first.is_some() { "used its bytes again" } else { "gave them" }, rank.site());
    let charges = first.into_iter().chain([second]).collect();
    Accusation { kind: Misuse::BuffersOverlap, message: message.into(), charges }
}

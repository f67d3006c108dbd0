//! Who waits for whom.

use std::collections::{BTreeMap, HashMap, HashSet};

use rmpi_engine::debug::{Awaited, WaitKind, WaitState};
use rmpi_loader::Symbols;

use super::{WaitSnapshot, folding};
use crate::Backtrace;

/// Of the ranks that one wait depends on, so many are followed.
const FOLLOWED: usize = 8;

/// A rank that waits, with its lines.
pub struct Waiter<'a> {
    pub facts: &'a WaitState,
    pub backtrace: Backtrace,
    pub call: String,
}

impl Waiter<'_> {
    pub fn is_finalizing(&self) -> bool {
        let ends = |it: &Awaited| matches!(&it.kind, WaitKind::Members { name, .. } if name == "MPI_Finalize");
        self.call.ends_with("shmem_finalize") || self.facts.awaited.iter().any(ends)
    }
}

pub struct Graph<'a> {
    pub waiters: BTreeMap<u32, Waiter<'a>>,
    pub unfinalized: &'a [u32],
    pub ranks: u32,
    /// "rank", or "PE" for OpenSHMEM.
    pub noun: &'static str,
    /// For each call that ranks wait in, the members that have not come to it.
    absent: HashMap<(u64, &'a WaitKind), Vec<u32>>,
    holders: HashMap<(u64, u32), Vec<u32>>,
}

impl<'a> Graph<'a> {
    pub fn new(all: &'a WaitSnapshot, ranks: u32, symbols: &Symbols) -> Self {
        let (mut backtraces, mut waiters) = (HashMap::new(), BTreeMap::new());
        let mut holders = HashMap::<_, Vec<_>>::new();
        for (facts, stack) in &all.stuck {
            let backtrace =
                backtraces.entry(stack).or_insert_with(|| symbols.backtrace(stack)).clone();
            let call = backtrace.c_call().map_or_else(|| usual_call(facts), Into::into);
            waiters.insert(facts.rank, Waiter { facts, backtrace, call });
            facts.locks.iter().for_each(|&lock| holders.entry(lock).or_default().push(facts.rank));
        }
        let mut absent = HashMap::new();
        for facts in waiters.values().map(|waiter| waiter.facts) {
            for it in facts.awaited.iter().filter(|it| matches!(it.kind, WaitKind::Members { .. }))
            {
                absent.entry((it.context, &it.kind)).or_insert_with(|| {
                    let members = all
                        .members
                        .iter()
                        .find(|(comm, _)| *comm == it.context)
                        .map(|it| it.1.clone());
                    let mut members = members.unwrap_or_else(|| (0..ranks).collect());
                    members.retain(|member| {
                        !waiters.get(member).is_some_and(|other| has_come(other, facts, it))
                    });
                    members.sort_unstable();
                    members
                });
            }
        }
        let noun = folding::noun(waiters.values().map(|waiter| &*waiter.call));
        Self { waiters, unfinalized: &all.unfinalized, ranks, noun, absent, holders }
    }

    /// The ranks that could bring one thing about, in order, as far as they are known.
    pub fn needed<'b>(&'b self, it: &'b Awaited) -> &'b [u32] {
        let several = match (&it.kind, it.peer) {
            (WaitKind::Members { .. }, _) => self.absent.get(&(it.context, &it.kind)),
            (WaitKind::Lock, Some(target)) => self.holders.get(&(it.context, target)),
            _ => return it.peer.as_slice(),
        };
        several.map_or(&[], Vec::as_slice)
    }

    pub fn awaited_ranks(&self, waiter: &Waiter) -> Vec<u32> {
        let mut ranks: Vec<_> = waiter
            .facts
            .awaited
            .iter()
            .flat_map(|it| self.needed(it).iter().take(FOLLOWED))
            .copied()
            .collect();
        ranks.sort_unstable();
        ranks.dedup();
        ranks
    }

    /// A cycle, from its lowest rank on. One that only waits to end is no part of any.
    pub fn cycle(&self) -> Vec<u32> {
        let next = |rank| {
            let waiter = self.waiters.get(&rank).filter(|waiter| !waiter.is_finalizing());
            waiter.map(|waiter| self.awaited_ranks(waiter)).unwrap_or_default().into_iter()
        };
        let (mut seen, mut on_path) = (HashSet::new(), HashSet::new());
        // The path begins outside the graph, with a step to every rank.
        let mut path = vec![(u32::MAX, Vec::from_iter(self.waiters.keys().copied()).into_iter())];
        while let Some((rank, steps)) = path.last_mut() {
            match steps.next() {
                Some(step) if on_path.contains(&step) => {
                    let ranks = path.iter().map(|&(rank, _)| rank);
                    let mut cycle: Vec<_> = ranks.skip_while(|&rank| rank != step).collect();
                    let lowest = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
                    cycle.rotate_left(lowest);
                    return cycle;
                }
                Some(step) if seen.insert(step) => {
                    on_path.insert(step);
                    path.push((step, next(step)));
                }
                Some(_) => {}
                None => {
                    on_path.remove(rank);
                    path.pop();
                }
            }
        }
        Vec::new()
    }
}

/// Whether `other` has come to the call that `facts` waits in.
fn has_come(other: &Waiter, facts: &WaitState, call: &Awaited) -> bool {
    let calls =
        |facts: &WaitState| facts.calls.iter().find(|it| it.0 == call.context).map(|it| it.1);
    let counted = matches!(call.kind, WaitKind::Members { counted: true, .. });
    match calls(facts).zip(calls(other.facts)).filter(|_| counted) {
        Some((ours, theirs)) => theirs >= ours,
        None => other
            .facts
            .awaited
            .iter()
            .any(|it| (it.context, &it.kind) == (call.context, &call.kind)),
    }
}

/// The C function in which a rank would wait for these things.
fn usual_call(facts: &WaitState) -> String {
    match &facts.awaited[..] {
        [Awaited { kind: WaitKind::Members { name, .. }, .. }] => name,
        [Awaited { kind: WaitKind::Lock, .. }] => "MPI_Win_lock",
        [Awaited { kind: WaitKind::Message, .. }] => "MPI_Recv",
        [Awaited { kind: WaitKind::Receiver, .. }] => "MPI_Send",
        _ => "MPI_Wait",
    }
    .into()
}

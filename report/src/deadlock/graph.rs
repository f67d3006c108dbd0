//! The wait-for graph of a deadlocked job.

use std::collections::{BTreeMap, HashMap, HashSet};

use rmpi_engine::debug::{Awaited, WaitKind, WaitState};
use rmpi_loader::Symbols;

use super::{WaitSnapshot, grouping, threads};
use crate::{Backtrace, Frame};

/// The most edges for one pending operation, since a collective may wait for thousands of ranks.
const MAX_EDGES: usize = 8;

/// A blocked rank or thread, with its backtrace resolved.
#[derive(Clone)]
pub struct Waiter<'a> {
    pub state: &'a WaitState,
    pub backtrace: Backtrace,
    pub call: String,
    /// If it waits for another thread of its rank: the words that follow "waits for".
    pub awaited_thread: Option<&'static str>,
}

impl<'a> Waiter<'a> {
    /// `None` for a thread that waits for work outside the program's code, as OpenMP's do.
    fn new(state: &'a WaitState, backtrace: Backtrace) -> Option<Self> {
        let awaits_thread = state.awaited.iter().any(|it| it.kind == WaitKind::Thread);
        let is_openmp_worker = backtrace.0.iter().any(|it| it.function.starts_with("__kmp_launch"));
        let (call, awaited_thread) = match backtrace.library_call() {
            _ if !awaits_thread => {
                (backtrace.c_call().map_or_else(|| inferred_call(state), Into::into), None)
            }
            None if is_openmp_worker => return None,
            called => {
                let (call, awaited) = threads::describe(called.map_or("a library", |it| it.0));
                (call, Some(awaited))
            }
        };
        Some(Self { state, backtrace, call, awaited_thread })
    }

    /// The program's calls that have led to the wait, the innermost first.
    pub fn calls(&self) -> &[Frame] {
        match self.awaited_thread {
            Some(_) => self.backtrace.library_call().map_or(&[], |(_, frames)| frames),
            None => self.backtrace.outside_mpi(),
        }
    }

    /// Its thread's number, if the rank has several.
    pub fn thread(&self) -> Option<u32> {
        (self.state.threads > 1 || self.state.thread != 0).then_some(self.state.thread)
    }

    pub fn is_finalizing(&self) -> bool {
        let ends = |it: &Awaited| matches!(&it.kind, WaitKind::Members { name, .. } if name == "MPI_Finalize");
        self.call.ends_with("shmem_finalize") || self.state.awaited.iter().any(ends)
    }
}

pub struct Graph<'a> {
    /// Every thread that waits, in order.
    pub threads: Vec<Waiter<'a>>,
    /// For each rank, the first of those that waits in MPI, or else the first.
    pub waiters: BTreeMap<u32, Waiter<'a>>,
    pub unfinalized: &'a [u32],
    pub ranks: u32,
    /// "rank", or "PE" for OpenSHMEM.
    pub noun: &'static str,
    /// For each collective that ranks wait in, by context id: the members that have not entered it.
    absent: HashMap<(u64, &'a WaitKind), Vec<u32>>,
    /// The ranks that hold a window lock, by the window's context id and the target rank.
    holders: HashMap<(u64, u32), Vec<u32>>,
}

impl<'a> Graph<'a> {
    pub fn new(all: &'a WaitSnapshot, ranks: u32, symbols: &Symbols) -> Self {
        let (mut backtraces, mut waiters) = (HashMap::new(), BTreeMap::<_, Waiter>::new());
        let mut threads = Vec::new();
        let mut holders = HashMap::<_, Vec<_>>::new();
        for (state, stack) in &all.blocked {
            let backtrace = backtraces.entry((stack, state.site));
            let backtrace =
                backtrace.or_insert_with(|| symbols.backtrace_in_call(stack, state.site)).clone();
            let Some(waiter) = Waiter::new(state, backtrace) else { continue };
            let is_in_mpi = waiter.awaited_thread.is_none();
            if waiters.get(&state.rank).is_none_or(|it| is_in_mpi && it.awaited_thread.is_some()) {
                waiters.insert(state.rank, waiter.clone());
            }
            threads.push(waiter);
        }
        for state in waiters.values().map(|waiter| waiter.state) {
            state.locks.iter().for_each(|&lock| holders.entry(lock).or_default().push(state.rank));
        }
        let mut absent = HashMap::new();
        for state in threads.iter().map(|waiter| waiter.state) {
            for it in state.awaited.iter().filter(|it| matches!(it.kind, WaitKind::Members { .. }))
            {
                absent.entry((it.context, &it.kind)).or_insert_with(|| {
                    let members = all
                        .members
                        .iter()
                        .find(|(comm, _)| *comm == it.context)
                        .map(|it| it.1.clone());
                    let mut members = members.unwrap_or_else(|| (0..ranks).collect());
                    members.retain(|member| {
                        !threads_of(&threads, *member)
                            .iter()
                            .any(|other| has_entered(other, state, it))
                    });
                    members.sort_unstable();
                    members
                });
            }
        }
        let noun = grouping::noun(waiters.values().map(|waiter| &*waiter.call));
        Self { threads, waiters, unfinalized: &all.unfinalized, ranks, noun, absent, holders }
    }

    /// The ranks that could complete a pending operation, in order, as far as they are known.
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
            .state
            .awaited
            .iter()
            .flat_map(|it| self.needed(it).iter().take(MAX_EDGES))
            .copied()
            .collect();
        ranks.sort_unstable();
        ranks.dedup();
        ranks
    }

    /// Cycles that have no rank in common, each starting at its lowest. Ranks that wait in
    /// `MPI_Finalize` are left out, since they wait for everyone.
    pub fn cycles(&self) -> Vec<Vec<u32>> {
        let next = |rank| {
            let waiters = threads_of(&self.threads, rank).iter().filter(|it| !it.is_finalizing());
            Vec::from_iter(waiters.flat_map(|waiter| self.awaited_ranks(waiter))).into_iter()
        };
        let (mut seen, mut on_path, mut cycles) = (HashSet::new(), HashSet::new(), Vec::new());
        // A depth-first search, from a virtual root with an edge to every rank.
        let mut path = vec![(u32::MAX, Vec::from_iter(self.waiters.keys().copied()).into_iter())];
        while let Some((rank, steps)) = path.last_mut() {
            match steps.next() {
                Some(step) if on_path.contains(&step) => {
                    let start =
                        path.iter().rposition(|it| it.0 == step).expect("it is on the path");
                    let mut cycle: Vec<_> = path.drain(start..).map(|(rank, _)| rank).collect();
                    cycle.iter().for_each(|rank| _ = on_path.remove(rank));
                    let lowest = (0..cycle.len()).min_by_key(|&at| cycle[at]).unwrap_or(0);
                    cycle.rotate_left(lowest);
                    cycles.push(cycle);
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
        cycles.sort_unstable();
        cycles
    }

    /// Forgets which ranks a collective waits for, where only some of the job's ranks are known.
    pub fn forget_absent(&mut self) {
        self.absent.clear();
    }
}

/// One rank's part of a list that is in the order of ranks.
fn threads_of<'a, 'b>(all: &'b [Waiter<'a>], rank: u32) -> &'b [Waiter<'a>] {
    let from = &all[all.partition_point(|it| it.state.rank < rank)..];
    &from[..from.partition_point(|it| it.state.rank == rank)]
}

/// Whether `other` has entered the collective `call`, in which the rank with `state` waits.
fn has_entered(other: &Waiter, state: &WaitState, call: &Awaited) -> bool {
    let calls =
        |state: &WaitState| state.calls.iter().find(|it| it.0 == call.context).map(|it| it.1);
    let counted = matches!(call.kind, WaitKind::Members { counted: true, .. });
    match calls(state).zip(calls(other.state)).filter(|_| counted) {
        Some((ours, theirs)) => theirs >= ours,
        None => other
            .state
            .awaited
            .iter()
            .any(|it| (it.context, &it.kind) == (call.context, &call.kind)),
    }
}

/// The C function that best names this wait, for a backtrace that has none, as in a Rust program.
fn inferred_call(state: &WaitState) -> String {
    match &state.awaited[..] {
        [Awaited { kind: WaitKind::Members { name, .. }, .. }] => name,
        [Awaited { kind: WaitKind::Lock, .. }] => "MPI_Win_lock",
        [Awaited { kind: WaitKind::Message, .. }] => "MPI_Recv",
        [Awaited { kind: WaitKind::Receiver, .. }] => "MPI_Send",
        _ => "MPI_Wait",
    }
    .into()
}

//! Explains a deadlock in two steps. Each node takes a [`WaitSnapshot`] of its own ranks. The
//! snapshots of all nodes are then joined, and analysed together.

mod graph;
mod grouping;
mod reasons;
mod threads;
mod whereabouts;

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display, Formatter};

use rmpi_engine::debug::{CollectiveCall, Misuse, Participant, RawFinding, Site, WaitState};
use rmpi_loader::{Stack, Symbols};
use serde::{Deserialize, Serialize};

use self::graph::Graph;
use crate::Escaped;
use crate::frames::{write_frames, write_text};
use crate::text::Ranks;
use crate::{Backtrace, Cause, Failure, Finding, Frame, Outcome};

/// The most groups that a report shows, and the most ranks at each end of a long cycle.
const SHOWN_GROUPS: usize = 6;
const SHOWN_STEPS: usize = 4;
/// So many cycles have a line each, and so many more share one. Of the others it lists only the ranks.
const CYCLES_IN_LINES: usize = 2;
const MORE_CYCLES: usize = 14;

/// The state of a job that can never go on. Ranks are those of `MPI_COMM_WORLD`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Deadlock {
    /// Every rank that waits, in order; one with threads once for each.
    pub waits: Vec<Wait>,
    /// The same ranks, grouped by their state.
    pub groups: Vec<Group>,
    /// Ranks of which each waits for the next, and the last for the first; or none.
    pub cycle: Vec<u32>,
    /// The other such cycles. No two have a rank in common.
    #[serde(default, rename = "moreCycles")]
    pub more_cycles: Vec<Vec<u32>>,
    /// The likely causes, the likeliest first.
    pub causes: Vec<Reason>,
    /// The ranks that exited without calling `MPI_Finalize`.
    pub unfinalized: Vec<u32>,
}

/// A rank that waits for ever.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Wait {
    /// Its rank.
    pub rank: u32,
    /// Which of the rank's threads, if it has several.
    pub thread: Option<u32>,
    /// The function that it waits in.
    pub call: String,
    /// What it waits for: "a message from rank 1 with tag 0".
    pub awaited: String,
    /// The source, destination or target of its first pending operation.
    pub peer: Option<u32>,
    /// That message's tag.
    pub tag: Option<i32>,
    /// The first few ranks that could end its wait.
    pub waits_for: Vec<u32>,
    /// The program's line that made the call.
    pub place: Option<Frame>,
    /// Its whole call stack.
    pub backtrace: Backtrace,
}

/// Ranks that wait at the same place for the same kind of thing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Group {
    /// The ranks.
    pub ranks: Vec<u32>,
    /// "ranks 0-7 wait in MPI_Recv for a message from the next rank with tag 0".
    pub text: String,
    /// The program's line that made the call, and the first few that led to it.
    pub calls: Vec<Frame>,
    /// The line that started the request that they wait for, if that is another line.
    pub started: Option<Frame>,
}

/// A likely cause of a deadlock.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Reason {
    /// Its kind.
    pub kind: ReasonKind,
    /// The ranks that it blames.
    pub ranks: Vec<u32>,
    /// Its description. Where the ranks differ, it is that of the first.
    pub text: String,
    /// The line that sent an unreceived message, if that is known.
    pub place: Option<Frame>,
}

/// The kinds of [`Reason`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ReasonKind {
    /// An unexpected message differs from a posted receive in only its tag, source or communicator.
    NearMiss,
    /// A rank has exited without `MPI_Finalize`.
    Unfinalized,
    /// A rank that is waited for has ended, or has reached `MPI_Finalize`.
    Ended,
    /// Only some of the members have called a collective.
    Absent,
    /// Each rank of the cycle receives before it sends.
    AllReceive,
    /// Each rank of the cycle sends before it receives.
    AllSend,
    /// Another rank holds a lock.
    LockHeld,
    /// Nobody is left who could send to a wildcard receive.
    NoSender,
}

/// The wait states of one node's blocked ranks, or of several nodes' once joined.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WaitSnapshot {
    blocked: Vec<(WaitState, Stack)>,
    /// Each communicator's members by context id, stored once and not for every blocked rank.
    members: Vec<(u64, Vec<u32>)>,
    /// The threads of each rank that have been added.
    #[serde(skip)]
    threads: HashMap<u32, HashSet<u32>>,
    /// How many ranks have been added with all of their threads.
    #[serde(skip)]
    whole_ranks: usize,
    /// The node's ranks that exited without calling `MPI_Finalize`.
    pub unfinalized: Vec<u32>,
}

impl WaitSnapshot {
    /// Adds a rank or a thread that waits, unless it has been added before. Tells which.
    pub fn add(&mut self, mut blocked: WaitState, stack: Stack) -> bool {
        let added = self.threads.entry(blocked.rank).or_default();
        if !added.insert(blocked.thread) {
            return false;
        }
        self.whole_ranks += usize::from(added.len() == blocked.threads as usize);
        for (comm, members) in std::mem::take(&mut blocked.members) {
            if self.members.iter().all(|(known, _)| *known != comm) {
                self.members.push((comm, members));
            }
        }
        self.blocked.push((blocked, stack));
        true
    }

    /// How many ranks have been added, with all of their threads.
    pub fn waiting(&self) -> usize {
        self.whole_ranks
    }

    /// Adds the snapshot of the next node.
    pub fn join(mut self, other: Self) -> Self {
        self.blocked.extend(other.blocked);
        self.members.extend(other.members);
        self.unfinalized.extend(other.unfinalized);
        self
    }

    /// The outcome of a job of size `ranks`, from the joined snapshots of all its nodes. A rank
    /// that is not listed has exited. The outcome is a failure if the members of a collective
    /// disagree, and else a deadlock.
    pub fn diagnose(self, ranks: u32, symbols: &Symbols) -> Outcome {
        let mut all = self;
        all.blocked.sort_by_key(|(blocked, _)| (blocked.rank, blocked.thread));
        all.unfinalized.sort_unstable();
        if let Some(failure) = all.disagreement(symbols) {
            return Outcome::Failed(failure);
        }
        let graph = Graph::new(&all, ranks, symbols);
        let (waits, groups) = grouping::describe(&graph, symbols);
        let cycles = graph.cycles();
        let causes = reasons::find(&graph, &cycles, symbols);
        let (mut cycles, unfinalized) = (cycles.into_iter(), all.unfinalized);
        let (cycle, more_cycles) = (cycles.next().unwrap_or_default(), cycles.collect());
        Outcome::Deadlock(Deadlock { waits, groups, cycle, more_cycles, causes, unfinalized })
    }

    /// The earliest collective call whose members are known to disagree.
    fn disagreement(&self, symbols: &Symbols) -> Option<Failure> {
        let mut calls: Vec<_> =
            self.blocked.iter().flat_map(|(blocked, _)| &blocked.collective_calls).collect();
        // Prefer a rank's own record of a call, which has its call site, to a peer's record of it.
        calls.sort_by_key(|call| (call.number, symbols.lacks(call.site), call.rank));
        let mut firsts = HashMap::<_, &CollectiveCall>::new();
        let mut mismatches = calls
            .iter()
            .map(|&call| firsts.entry((call.context, call.number)).or_insert(call).mismatch(call));
        let finding =
            mismatches.find_map(|mismatch| mismatch).or_else(|| self.abandoned(&calls))?;
        let rank = finding.participants[0].rank;
        let cause = Cause::Misuse(Finding::new(finding, symbols));
        Some(Failure { rank, thread: 0, cause, backtrace: Backtrace::default() })
    }

    /// A collective that has sent data to a rank which finalized without making the matching call.
    fn abandoned(&self, calls: &[&CollectiveCall]) -> Option<RawFinding> {
        let (blocked, (rank, number)) =
            self.blocked.iter().find_map(|(blocked, _)| Some((blocked, blocked.abandoned?)))?;
        let is_matched = |call: &CollectiveCall| {
            calls
                .iter()
                .any(|it| (it.rank, it.context, it.number) == (blocked.rank, call.context, number))
        };
        let call = calls
            .iter()
            .find(|call| (call.rank, call.number) == (rank, number) && !is_matched(call));
        let (name, site) =
            call.map_or(("a collective", Site::UNKNOWN), |call| (&call.name, call.site));
        Some(RawFinding {
            kind: Misuse::CollectiveMismatch,
            message: format!("not all members called {name}, or not in the same way"),
            participants: vec![
                Participant { rank, did: "called it".into(), site },
                Participant {
                    rank: blocked.rank,
                    did: "ended MPI without a call to match".into(),
                    site: blocked.site,
                },
            ],
        })
    }
}

impl Display for Deadlock {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let noun = grouping::noun(self.waits.iter().map(|wait| &*wait.call));
        write!(
            f,
            "deadlock: every {noun} that is still running waits for something that cannot happen"
        )?;
        write_groups(f, &self.groups, noun, ["waits", "wait"])?;
        let mut cycles =
            [&self.cycle].into_iter().chain(&self.more_cycles).filter(|it| !it.is_empty());
        for cycle in cycles.by_ref().take(CYCLES_IN_LINES) {
            write!(f, "\n  cycle: {noun} {}", steps_of(cycle))?;
        }
        let more = Vec::from_iter(cycles.by_ref().take(MORE_CYCLES).map(|it| steps_of(it)));
        if !more.is_empty() {
            write!(f, "\n  more cycles: {}", more.join("; "))?;
        }
        let (count, mut rest) = (cycles.clone().count(), Vec::from_iter(cycles.flatten().copied()));
        if count > 0 {
            rest.sort_unstable();
            write!(f, "; and {count} more, among {}", Ranks { noun, ranks: &rest })?;
        }
        for reason in &self.causes {
            write!(f, "\n  likely cause: {}", Escaped(&reason.text))?;
            write_frames(f, reason.place.as_slice())?;
        }
        Ok(())
    }
}

fn steps_of(cycle: &[u32]) -> String {
    let mut steps: Vec<_> = cycle.iter().chain(&cycle[..1]).map(u32::to_string).collect();
    if steps.len() > 2 * SHOWN_STEPS + 1 {
        steps.splice(SHOWN_STEPS..steps.len() - SHOWN_STEPS, ["...".into()]);
    }
    steps.join(" -> ")
}

/// Writes the first groups, and who else `is` somewhere.
pub(crate) fn write_groups(
    f: &mut Formatter,
    groups: &[Group],
    noun: &'static str,
    is: [&'static str; 2],
) -> fmt::Result {
    for group in groups.iter().take(SHOWN_GROUPS) {
        write!(f, "\n  {}", Escaped(&group.text))?;
        write_frames(f, &group.calls)?;
        if let Some(started) = &group.started {
            write!(f, "\n    started in {started}")?;
            write_text(f, started)?;
        }
    }
    let mut rest: Vec<_> =
        groups.iter().skip(SHOWN_GROUPS).flat_map(|it| it.ranks.clone()).collect();
    if rest.is_empty() {
        return Ok(());
    }
    rest.sort_unstable();
    let rest = Ranks { noun, ranks: &rest };
    write!(f, "\n  {rest} {} elsewhere", rest.verb(is))
}

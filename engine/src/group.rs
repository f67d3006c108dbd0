//! Ordered sets of processes, stored as arithmetic runs so that the usual ones take constant space.

use std::cell::OnceCell;
use std::rc::Rc;

use rmpi_wire::{JobId, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::budget::{Budget, Charge};
use crate::context::derive_context;
use crate::error::Result;
use crate::node::{Process, SLOT_LIMIT};
use crate::{DataModels, Node, WorkingSet, abi};

/// Beyond this many runs, looking a process up builds an index.
const SHORT_SCAN: usize = 8;

/// The most processes in a group that another process describes.
const SIZE_LIMIT: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Run {
    /// The rank of `first` in the group.
    rank: u32,
    first: Process,
    stride: i32,
    len: u32,
}

impl Run {
    #[inline]
    fn member(&self, offset: u32) -> Process {
        Process {
            slot: self.first.slot.wrapping_add_signed(self.stride.wrapping_mul(offset as i32)),
            ..self.first
        }
    }

    fn rank_of(&self, process: Process) -> Option<u32> {
        let distance = i64::from(process.slot) - i64::from(self.first.slot);
        let offset = u32::try_from(distance / i64::from(self.stride)).ok()?;
        (offset < self.len && self.member(offset) == process).then_some(self.rank + offset)
    }
}

#[derive(Debug)]
pub struct Group {
    /// Built greedily, so equal groups have equal runs.
    runs: Vec<Run>,
    size: u32,
    /// The job of all its members, if they have the same.
    job: Option<JobId>,
    index: OnceCell<FxHashMap<Process, u32>>,
    _charge: Option<Charge>,
}

impl Group {
    fn of_runs(runs: Vec<Run>, size: u32, charge: Option<Charge>) -> Rc<Self> {
        let mut jobs = runs.iter().map(|run| run.first.node.job());
        let job = jobs.next().filter(|&first| jobs.all(|job| job == first));
        Rc::new(Self { runs, size, job, index: OnceCell::new(), _charge: charge })
    }

    pub fn add_to(&self, set: &mut WorkingSet) {
        set.add(self);
        set.add_first(&self.runs);
    }

    /// `len` processes of one node, from `first` on.
    pub fn range(first: Process, len: u32) -> Rc<Self> {
        let runs = if len == 0 { Vec::new() } else { vec![Run { rank: 0, first, stride: 1, len }] };
        Self::of_runs(runs, len, None)
    }

    /// All processes of a node's job.
    pub fn world(node: &Node) -> Rc<Self> {
        let run = |id| {
            let (ranks, first) = (node.ranks_on(id), Process { node: id, slot: 0 });
            Run { rank: ranks.start, first, stride: 1, len: ranks.len() as u32 }
        };
        let runs = node.job_nodes().map(run).collect();
        Self::of_runs(runs, node.world_size, None)
    }

    /// The members must be distinct.
    pub fn new(
        members: impl IntoIterator<Item = Process>,
        budget: &Rc<Budget>,
    ) -> Result<Rc<Self>> {
        let (mut runs, mut size) = (Vec::<Run>::new(), 0);
        for member in members {
            match runs.last_mut() {
                Some(run) if run.len == 1 && run.first.node == member.node => {
                    (run.stride, run.len) = (member.slot.wrapping_sub(run.first.slot) as i32, 2);
                }
                Some(run) if run.member(run.len) == member => run.len += 1,
                _ => runs.push(Run { rank: size, first: member, stride: 1, len: 1 }),
            }
            size += 1;
        }
        let charge = budget.charge_for::<Run>(if runs.len() > SHORT_SCAN {
            2 * size as usize
        } else {
            runs.len()
        })?;
        Ok(Self::of_runs(runs, size, Some(charge)))
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The process of a rank below the size.
    #[inline(always)]
    pub fn member(&self, rank: u32) -> Process {
        let run = match &self.runs[..] {
            [only] => only,
            _ => self.run_of(rank),
        };
        run.member(rank - run.rank)
    }

    #[inline(never)]
    fn run_of(&self, rank: u32) -> &Run {
        &self.runs[self.runs.partition_point(|run| run.rank <= rank) - 1]
    }

    pub fn members(&self) -> impl Iterator<Item = Process> + '_ {
        self.runs.iter().flat_map(|run| (0..run.len).map(|offset| run.member(offset)))
    }

    /// The members' nodes, in the order of their ranks. One may come again after others.
    pub fn node_changes(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.runs.chunk_by(|a, b| a.first.node == b.first.node).map(|runs| runs[0].first.node)
    }

    pub fn is_on_one_node(&self) -> bool {
        self.node_changes().nth(1).is_none()
    }

    /// The members' jobs; one may come several times.
    pub fn jobs(&self) -> impl Iterator<Item = JobId> + '_ {
        self.node_changes().map(NodeId::job)
    }

    #[inline]
    pub fn is_within_job(&self, job: JobId) -> bool {
        self.job == Some(job)
    }

    pub fn rank_of(&self, process: Process) -> Option<u32> {
        if self.runs.len() <= SHORT_SCAN {
            return self.runs.iter().find_map(|run| run.rank_of(process));
        }
        self.index.get_or_init(|| self.members().zip(0..).collect()).get(&process).copied()
    }

    pub fn contains(&self, process: Process) -> bool {
        self.rank_of(process).is_some()
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.runs == other.runs || self.members().all(|member| other.contains(member))
    }

    /// `MPI_IDENT`, `MPI_SIMILAR` or `MPI_UNEQUAL`.
    pub fn compare(&self, other: &Self) -> i32 {
        if self.runs == other.runs {
            abi::IDENT
        } else if self.size == other.size && self.is_within(other) {
            abi::SIMILAR
        } else {
            abi::UNEQUAL
        }
    }

    pub fn check_rank(&self, rank: i32) -> Result<u32> {
        ensure!(
            (0..self.size as i32).contains(&rank),
            Rank,
            "rank {rank} is not in a group of {}",
            self.size
        );
        Ok(rank as u32)
    }

    /// The listed ranks in their order, or all others. Stops at the first that is bad or repeated.
    pub fn select(
        &self,
        ranks: impl Iterator<Item = i32>,
        exclude: bool,
        budget: &Rc<Budget>,
    ) -> Result<Rc<Self>> {
        let mut listed = vec![false; self.size as usize];
        let mut members = Vec::new();
        for rank in ranks {
            let rank = self.check_rank(rank)?;
            ensure!(
                !std::mem::replace(&mut listed[rank as usize], true),
                Rank,
                "rank {rank} is listed twice"
            );
            members.push(self.member(rank));
        }
        if exclude {
            members = self
                .members()
                .zip(listed)
                .filter(|(_, listed)| !listed)
                .map(|(member, _)| member)
                .collect();
        }
        Self::new(members, budget)
    }

    /// `len` of its members, `stride` ranks apart, or `None` if it lacks any. For a group of one run
    /// this takes constant time.
    pub fn strided(
        &self,
        first: u32,
        stride: i32,
        len: u32,
        budget: &Rc<Budget>,
    ) -> Option<Result<Rc<Self>>> {
        let rank = |offset: u32| i64::from(first) + i64::from(stride) * i64::from(offset);
        let are_ends_in =
            [0, len.checked_sub(1)?].map(|it| (0..self.size.into()).contains(&rank(it)));
        (are_ends_in == [true; 2] && stride != 0).then(|| match &self.runs[..] {
            [only] if len > 1 => {
                let run =
                    Run { rank: 0, first: only.member(first), stride: stride * only.stride, len };
                Ok(Self::of_runs(vec![run], len, Some(budget.charge_for::<Run>(1)?)))
            }
            _ => Self::new((0..len).map(|offset| self.member(rank(offset) as u32)), budget),
        })
    }

    /// A number that is equal for equal groups on every process.
    pub fn fingerprint(&self) -> u64 {
        self.runs.iter().fold(0, |hash, run| {
            derive_context(
                hash,
                &[run.first.node.0, run.first.slot.into(), run.stride as u64, run.len.into()],
            )
        })
    }

    /// The group as words for another process, which also tell it the data models of the jobs.
    pub fn encode(&self, models_of: impl Fn(JobId) -> DataModels) -> Vec<u64> {
        let words = self.runs.iter().flat_map(|&Run { first, stride, len, .. }| {
            let last = models_of(first.node.job()).bits() << 32 | u64::from(stride as u32);
            [first.node.0, u64::from(first.slot) << 32 | u64::from(len), last]
        });
        words.collect()
    }

    /// The job of each run in a group's words, with its data models.
    pub fn encoded_models(words: &[u64]) -> impl Iterator<Item = (JobId, DataModels)> + '_ {
        let runs = words.as_chunks().0.iter();
        runs.map(|&[node, _, last]| (NodeId(node).job(), DataModels::from_bits(last >> 32)))
    }

    /// The first process, the stride and the length of each run in a group's words.
    pub fn encoded_runs(words: &[u64]) -> impl Iterator<Item = (Process, i32, u32)> + '_ {
        words.as_chunks().0.iter().map(|&[node, extent, stride]| {
            (
                Process { node: NodeId(node), slot: (extent >> 32) as u32 },
                stride as i32,
                extent as u32,
            )
        })
    }

    /// The inverse of `encode`. It checks the words, since another job, or a program whose collectives
    /// are out of step, may supply any.
    pub fn decode(words: &[u64], node: &Node, budget: &Rc<Budget>) -> Result<Rc<Self>> {
        let members = || {
            Self::encoded_runs(words).flat_map(|(first, stride, len)| {
                (0..len).map(move |offset| Run { rank: 0, first, stride, len }.member(offset))
            })
        };
        let exists = |member: Process| match member.node.job() == node.id().job() {
            true => node.world_rank_of(member).is_some(),
            false => member.slot < SLOT_LIMIT,
        };
        let mut seen = FxHashSet::default();
        let valid = members()
            .all(|member| exists(member) && seen.insert(member) && seen.len() <= SIZE_LIMIT);
        ensure!(valid && !seen.is_empty(), Group, "the remote group is not valid");
        Self::new(members(), budget)
    }
}

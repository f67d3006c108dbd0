//! Ordered sets of processes, stored as arithmetic runs so that the usual ones take constant space.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::abi;
use crate::budget::{Budget, Charge};
use crate::comm::derive_context;
use crate::error::Result;
use crate::node::Process;
use crate::rank::Rank;

/// Beyond this many runs, looking a process up builds an index.
const SHORT_SCAN: usize = 8;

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
            index: self.first.index.wrapping_add_signed(self.stride.wrapping_mul(offset as i32)),
            ..self.first
        }
    }

    fn rank_of(&self, process: Process) -> Option<u32> {
        let distance = i64::from(process.index) - i64::from(self.first.index);
        let offset = u32::try_from(distance / i64::from(self.stride)).ok()?;
        (offset < self.len && self.member(offset) == process).then_some(self.rank + offset)
    }
}

#[derive(Debug)]
pub struct Group {
    /// Built greedily, so equal groups have equal runs.
    runs: Vec<Run>,
    size: u32,
    index: OnceCell<FxHashMap<Process, u32>>,
    _charge: Option<Charge>,
}

impl Group {
    /// `len` processes of one job, from `first` on.
    pub fn range(first: Process, len: u32) -> Rc<Self> {
        let runs = if len == 0 { Vec::new() } else { vec![Run { rank: 0, first, stride: 1, len }] };
        Rc::new(Self { runs, size: len, index: OnceCell::new(), _charge: None })
    }

    /// The members must be distinct.
    pub fn new(
        members: impl IntoIterator<Item = Process>,
        budget: &Rc<Budget>,
    ) -> Result<Rc<Self>> {
        let (mut runs, mut size) = (Vec::<Run>::new(), 0);
        for member in members {
            match runs.last_mut() {
                Some(run) if run.len == 1 && run.first.job == member.job => {
                    (run.stride, run.len) = (member.index.wrapping_sub(run.first.index) as i32, 2);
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
        Ok(Rc::new(Self { runs, size, index: OnceCell::new(), _charge: Some(charge) }))
    }

    #[inline]
    pub fn size(&self) -> u32 {
        self.size
    }

    /// The process of a rank below the size.
    #[inline]
    pub fn member(&self, rank: u32) -> Process {
        let run = match &self.runs[..] {
            [only] => only,
            runs => &runs[runs.partition_point(|run| run.rank <= rank) - 1],
        };
        run.member(rank - run.rank)
    }

    pub fn members(&self) -> impl Iterator<Item = Process> + '_ {
        self.runs.iter().flat_map(|run| (0..run.len).map(|offset| run.member(offset)))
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

    /// A number that is equal for equal groups on every process.
    pub fn fingerprint(&self) -> u64 {
        self.runs.iter().fold(0, |hash, run| {
            derive_context(
                hash,
                &[run.first.job, run.first.index.into(), run.stride as u64, run.len.into()],
            )
        })
    }

    pub fn encode(&self) -> impl Iterator<Item = u64> + '_ {
        self.members().flat_map(|member| [member.job, member.index.into()])
    }

    /// Checks the words, since a program whose collectives are out of step may supply any.
    pub fn decode(words: &[u64], rank: &Rank) -> Result<Rc<Self>> {
        let everyone = Self::range(rank.node.process(0), rank.node.ranks);
        let ranks = words.as_chunks().0.iter().map(|&[job, index]| {
            everyone
                .rank_of(Process { job, index: index as u32 })
                .map_or(abi::UNDEFINED, |rank| rank as i32)
        });
        let group = everyone.select(ranks, false, &rank.budget)?;
        ensure!(group.size > 0, Group, "the remote group is empty");
        Ok(group)
    }
}

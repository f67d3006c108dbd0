//! The interface `groups`.

use std::rc::Rc;

use crate::error::Result;
use crate::group::Group;
use crate::guest::{Address, List};
use crate::wit::{Combination, Groups, Membership, ProcessSet, RankRange};
use crate::{Engine, abi};

impl Engine {
    /// A group, and the session that it derives from.
    pub(super) fn group(&self, handle: u32) -> Result<(Rc<Group>, u32)> {
        self.lifecycle.ensure_open()?;
        if handle == abi::GROUP_EMPTY {
            return Ok((Group::range(self.rank.process(), 0), 0));
        }
        self.groups.get(handle).cloned()
    }

    pub(super) fn add_group(&mut self, group: Rc<Group>, session: u32) -> Result<u32> {
        if group.size() == 0 { Ok(abi::GROUP_EMPTY) } else { self.groups.insert((group, session)) }
    }
}

fn rank_or_undefined(rank: Option<u32>) -> i32 {
    rank.map_or(abi::UNDEFINED, |rank| rank as i32)
}

impl Groups for Engine {
    fn of_comm(&mut self, comm: u32, remote: bool) -> Result<u32> {
        let comm = self.comm(comm)?;
        let group = if remote { comm.remote_group()? } else { &comm.group };
        self.add_group(group.clone(), comm.session)
    }

    fn of_set(&mut self, session: u32, set: ProcessSet) -> Result<u32> {
        self.lifecycle.ensure_session(session)?;
        let comm = if set == ProcessSet::Everyone { &self.world } else { &self.comm_self };
        self.add_group(comm.group.clone(), session)
    }

    fn describe(&mut self, group: u32) -> Result<Membership> {
        let (group, session) = self.group(group)?;
        Ok(Membership {
            rank: rank_or_undefined(group.rank_of(self.rank.process())),
            size: group.size() as i32,
            session,
        })
    }

    fn select(&mut self, group: u32, ranks: List<i32>, exclude: bool) -> Result<u32> {
        let (group, session) = self.group(group)?;
        ensure!(
            ranks.len() <= group.size() as usize,
            Arg,
            "{} ranks are listed of a group of {}",
            ranks.len(),
            group.size()
        );
        let selected =
            group.select(self.rank.read_list(ranks)?.into_iter(), exclude, &self.rank.budget)?;
        self.add_group(selected, session)
    }

    fn select_ranges(&mut self, group: u32, ranges: List<RankRange>, exclude: bool) -> Result<u32> {
        let (group, session) = self.group(group)?;
        let ranges = self.rank.read_list(ranges)?;
        for &RankRange { first, last, stride } in &ranges {
            let reaches = stride != 0 && (first == last || (first < last) == (stride > 0));
            ensure!(reaches, Arg, "steps of {stride} do not lead from rank {first} to {last}");
        }
        let ranks = ranges.iter().flat_map(|range| {
            let (first, stride) = (i64::from(range.first), i64::from(range.stride));
            (0..=(i64::from(range.last) - first) / stride)
                .map(move |step| (first + step * stride) as i32)
        });
        let selected = group.select(ranks, exclude, &self.rank.budget)?;
        self.add_group(selected, session)
    }

    fn combine(&mut self, first: u32, second: u32, how: Combination) -> Result<u32> {
        let ((first, session), (second, other_session)) = (self.group(first)?, self.group(second)?);
        let budget = &self.rank.budget;
        let combined = match how {
            Combination::Union => Group::new(
                first.members().chain(second.members().filter(|&member| !first.contains(member))),
                budget,
            ),
            Combination::Intersection => {
                Group::new(first.members().filter(|&member| second.contains(member)), budget)
            }
            Combination::Difference => {
                Group::new(first.members().filter(|&member| !second.contains(member)), budget)
            }
        };
        self.add_group(combined?, if first.size() > 0 { session } else { other_session })
    }

    fn translate(
        &mut self,
        source: u32,
        ranks: List<i32>,
        target: u32,
        into: Address,
    ) -> Result<()> {
        let ((source, _), (target, _)) = (self.group(source)?, self.group(target)?);
        let mut ranks = self.rank.read_list(ranks)?;
        for rank in ranks.iter_mut().filter(|rank| **rank != abi::PROC_NULL) {
            *rank = rank_or_undefined(target.rank_of(source.member(source.check_rank(*rank)?)));
        }
        self.rank.write_list(into, &ranks)
    }

    fn compare(&mut self, first: u32, second: u32) -> Result<i32> {
        Ok(self.group(first)?.0.compare(&self.group(second)?.0))
    }

    fn free(&mut self, group: u32) -> Result<()> {
        self.lifecycle.ensure_open()?;
        if group == abi::GROUP_EMPTY { Ok(()) } else { self.groups.remove(group).map(drop) }
    }
}

//! Agreement among a communicator's survivors, whoever fails meanwhile.
//!
//! The *coordinator* is the first member that has not failed. Each member sends it a contribution, and
//! sends that again whenever the coordinator changes. The coordinator decides once it has those of all
//! survivors, and answers each with the decision. It costs 2(p − 1) messages.
//!
//! A coordinator may fail when it has answered only some. So a successor also asks all members, and
//! adopts a decision that any of them has. A member has either decided or contributes, never both, and
//! hears of a failure only after the failed one's last answer. So no two survivors decide differently.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{Notice, Recovery};
use crate::Slot;
use crate::comm::Comm;
use crate::context::derive_context;
use crate::error::Result;
use crate::group::Group;
use crate::node::Process;

/// A contribution has two bits for each member, and must fit an eager message.
const MOST_MEMBERS: u32 = 60_000;

/// Some of a communicator's members, as bits.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Set(Vec<u8>);

impl Set {
    fn has(&self, index: u32) -> bool {
        self.0.get(index as usize / 8).is_some_and(|bits| bits >> (index % 8) & 1 != 0)
    }

    fn add_all(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(own, bits)| *own |= bits);
    }

    fn is_within(&self, other: &Self) -> bool {
        (self.0.iter().enumerate()).all(|(at, bits)| bits & !other.0.get(at).unwrap_or(&0) == 0)
    }
}

impl FromIterator<u32> for Set {
    fn from_iter<T: IntoIterator<Item = u32>>(indices: T) -> Self {
        let mut bytes = Vec::new();
        for index in indices {
            bytes.resize(bytes.len().max(index as usize / 8 + 1), 0);
            bytes[index as usize / 8] |= 1 << (index % 8);
        }
        Self(bytes)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Contribution {
    flag: i32,
    /// The members that it knows to have failed, and those whose failure it need not be told of again.
    failed: Set,
    acknowledged: Set,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Decision {
    /// The bitwise and of each group's flags.
    flags: [i32; 2],
    failed: Set,
    /// Whether every survivor had acknowledged all of those.
    is_acknowledged: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Step {
    Contribute(Contribution),
    /// From a successor: answer with the decision, if you ever get it from another.
    Ask,
    Decide(Decision),
}

/// A communicator's agreements, which run one after another.
#[derive(Default)]
pub struct Agreements {
    started: u64,
    finished: u64,
    /// The latest, with its number. All survivors have taken part, so none needs an earlier one.
    decision: Option<(u64, Decision)>,
    /// For the agreement after that one, and for the next, which others may have begun already.
    contributions: [FxHashMap<Slot, Contribution>; 2],
    askers: [FxHashSet<Slot>; 2],
}

impl Agreements {
    pub fn is_unused(&self) -> bool {
        self.started == 0
    }

    fn undecided(&self) -> u64 {
        self.decision.as_ref().map_or(0, |(number, _)| number + 1)
    }
}

/// A communicator's members in an order that all have alike, also those of two groups.
struct Members<'a> {
    groups: Vec<&'a Rc<Group>>,
}

impl<'a> Members<'a> {
    fn of(comm: &'a Comm) -> Self {
        let mut groups = Vec::from_iter([&comm.group].into_iter().chain(&comm.remote));
        groups.sort_by_key(|group| group.member(0));
        Self { groups }
    }

    /// Each with its index, and that of its group.
    fn all(&self) -> impl Iterator<Item = (u32, (usize, Process))> {
        let each =
            |(side, group): (usize, &&'a Rc<Group>)| group.members().map(move |it| (side, it));
        (0..).zip(self.groups.iter().enumerate().flat_map(each))
    }

    /// One of the two groups' index, and that of its first member.
    fn place_of(&self, group: &Rc<Group>) -> (usize, u32) {
        if Rc::ptr_eq(self.groups[0], group) { (0, 0) } else { (1, self.groups[0].size()) }
    }
}

impl Recovery {
    pub(super) fn take_step(&self, from: Slot, context: u64, number: u64, step: Step) {
        let record = self.record(context);
        let agreements = &mut *record.agreements.borrow_mut();
        match (number.checked_sub(agreements.undecided()), step) {
            (Some(ahead @ 0..2), Step::Contribute(it)) => {
                _ = agreements.contributions[ahead as usize].insert(from, it)
            }
            (Some(ahead @ 0..2), Step::Ask) => _ = agreements.askers[ahead as usize].insert(from),
            (Some(0), Step::Decide(decision)) if number < agreements.started => {
                self.decide(agreements, context, decision)
            }
            (None, Step::Contribute(_) | Step::Ask) => {
                if let Some((_, decision)) =
                    agreements.decision.as_ref().filter(|it| it.0 == number)
                {
                    self.send(
                        from,
                        context,
                        &Notice::Agreement(number, Step::Decide(decision.clone())),
                    );
                }
            }
            _ => {}
        }
    }

    /// Records a decision, and tells it to those who wait for it from this rank.
    fn decide(&self, agreements: &mut Agreements, context: u64, decision: Decision) {
        let number = agreements.undecided();
        let contributors = std::mem::take(&mut agreements.contributions[0]).into_keys();
        let mut waiting =
            Vec::from_iter(contributors.chain(std::mem::take(&mut agreements.askers[0])));
        agreements.contributions.swap(0, 1);
        agreements.askers.swap(0, 1);
        // In order, so that a seed gives the same run on every host.
        waiting.sort_unstable();
        let notice = Notice::Agreement(number, Step::Decide(decision.clone()));
        waiting.into_iter().for_each(|slot| self.send(slot, context, &notice));
        agreements.decision = Some((number, decision));
    }

    fn is_gone(&self, process: Process) -> bool {
        self.rank.loss_of_process(process).is_some()
    }

    fn gone_among(&self, members: &Members) -> Set {
        members.all().filter(|(_, (_, it))| self.is_gone(*it)).map(|(index, _)| index).collect()
    }

    /// The decision of a coordinator that has every survivor's contribution.
    fn combine(
        &self,
        members: &Members,
        contributions: &FxHashMap<Slot, Contribution>,
    ) -> Decision {
        let (mut flags, mut failed) = ([!0; 2], self.gone_among(members));
        let of = |process| contributions.get(&self.rank.slot_of(process));
        let given = || members.all().filter_map(|(_, (side, process))| Some((side, of(process)?)));
        for (side, contribution) in given() {
            flags[side] &= contribution.flag;
            failed.add_all(&contribution.failed);
        }
        let is_acknowledged = given().all(|(_, it)| failed.is_within(&it.acknowledged));
        Decision { flags, failed, is_acknowledged }
    }

    fn contribution(&self, comm: &Comm, flag: i32) -> Contribution {
        let (members, failures) = (Members::of(comm), self.failures());
        let (_, first_peer) = members.place_of(comm.peers());
        let peers =
            failures.failed_in(comm.peers()).into_iter().take(failures.acknowledged(comm.context));
        // A program cannot acknowledge the failures in an intercommunicator's local group.
        let (_, first_local) = members.place_of(&comm.group);
        let local = comm.remote.iter().flat_map(|_| failures.failed_in(&comm.group));
        let acknowledged =
            peers.map(|rank| first_peer + rank).chain(local.map(|rank| first_local + rank));
        Contribution {
            flag,
            failed: self.gone_among(&members),
            acknowledged: acknowledged.collect(),
        }
    }

    /// Takes part in the communicator's next agreement. Gives its number and its decision.
    async fn reach_decision(&self, comm: &Comm, flag: i32) -> Result<(u64, Decision)> {
        let (rank, record, members) = (&*self.rank, self.record(comm.context), Members::of(comm));
        let size: u32 = members.groups.iter().map(|group| group.size()).sum();
        ensure!(
            size <= MOST_MEMBERS,
            UnsupportedOperation,
            "an agreement may have {MOST_MEMBERS} members"
        );
        let (agreements, own) = (&record.agreements, self.contribution(comm, flag));
        let number = agreements.borrow().started;
        agreements.borrow_mut().started += 1;
        rank.traffic
            .until(&rank.ready, || (agreements.borrow().finished == number).then_some(()))
            .await;

        let tell =
            |to, step| self.send(rank.slot_of(to), comm.context, &Notice::Agreement(number, step));
        let mut candidates = members.all().map(|(index, (_, process))| (index, process));
        let (mut coordinator, mut unheard) = (None, members.all().peekable());
        let advance = || {
            // An answer must count before the news of its sender's failure does.
            if self.take_notices() {
                rank.traffic.raise(&rank.ready);
            }
            let agreements = &mut *agreements.borrow_mut();
            if agreements.undecided() == number && coordinator.is_none_or(|it| self.is_gone(it)) {
                let is_alive =
                    |&(_, it): &(u32, Process)| it == rank.process() || !self.is_gone(it);
                let (index, next) = candidates.find(is_alive).expect("the rank itself is a member");
                coordinator = Some(next);
                if next != rank.process() {
                    tell(next, Step::Contribute(own.clone()));
                } else {
                    agreements.contributions[0].insert(rank.slot, own.clone());
                    let later = members.all().skip(index as usize + 1).filter(|_| index > 0);
                    later.for_each(|(_, (_, member))| tell(member, Step::Ask));
                }
            }
            if agreements.undecided() == number && coordinator == Some(rank.process()) {
                let given = &agreements.contributions[0];
                let is_settled = |it: &(u32, (usize, Process))| {
                    given.contains_key(&rank.slot_of(it.1.1)) || self.is_gone(it.1.1)
                };
                while unheard.next_if(is_settled).is_some() {}
                if unheard.peek().is_none() {
                    let decision = self.combine(&members, given);
                    agreements.contributions[0].remove(&rank.slot);
                    self.decide(agreements, comm.context, decision);
                }
            }
            agreements.decision.clone().filter(|(decided, _)| *decided == number)
        };
        let (_, decision) = rank.traffic.until(&rank.ready, advance).await;

        // The program may ask next who has failed.
        let knows_all = || decision.failed.is_within(&self.gone_among(&members)).then_some(());
        rank.traffic.until(&rank.ready, knows_all).await;
        agreements.borrow_mut().finished += 1;
        rank.traffic.raise(&rank.ready);
        Ok((number, decision))
    }

    /// `MPIX_Comm_agree`: the bitwise and of the peers' flags, and whether all failures were acknowledged.
    pub async fn agree(&self, comm: &Comm, flag: i32) -> Result<(i32, bool)> {
        let (_, decision) = self.reach_decision(comm, flag).await?;
        let (side, _) = Members::of(comm).place_of(comm.peers());
        Ok((decision.flags[side], decision.is_acknowledged))
    }

    /// `MPIX_Comm_shrink`.
    pub async fn shrink(&self, comm: &Comm) -> Result<Option<Comm>> {
        let ((number, decision), members) =
            (self.reach_decision(comm, 0).await?, Members::of(comm));
        let survivors = |group: &Rc<Group>| {
            let indices = members.place_of(group).1..;
            let alive =
                indices.zip(group.members()).filter(|&(index, _)| !decision.failed.has(index));
            Group::new(alive.map(|(_, member)| member), &self.rank.budget)
        };
        let remote = comm.remote.as_ref().map(survivors).transpose()?;
        ensure!(
            remote.as_ref().is_none_or(|it| it.size() > 0),
            ProcFailed,
            "all of the remote group has failed"
        );
        let context = derive_context(comm.context, &[u64::MAX - 3, number]);
        let shrunk = Comm::new(&self.rank, context, survivors(&comm.group)?, comm.session);
        Ok(shrunk.map(|it| it.with_remote(remote)))
    }
}

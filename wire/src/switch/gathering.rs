//! The nodes of a job that has not started.

use std::collections::BTreeSet;

use super::Connection;
use crate::words::inert;
use crate::{Team, WAITING_LIMIT};

pub struct Member {
    pub connection: Connection,
    pub label: String,
    pub index: Option<u32>,
}

pub struct Gathering {
    team: Team,
    /// In the order of their coming.
    pub members: Vec<Member>,
    /// What the members were last told.
    pub announced: Vec<u32>,
}

impl Gathering {
    pub fn new(team: Team) -> Self {
        Self { team, members: Vec::new(), announced: Vec::new() }
    }

    /// Says how a newcomer disagrees with those who wait, if it does.
    pub fn objection(&self, new: &Team) -> Option<String> {
        let (old, first) = (&self.team, &self.members.first()?.label);
        let hash = |team: &Team| u32::from_be_bytes(std::array::from_fn(|at| team.module[at]));
        let (what, ours, theirs) = if new.module != old.module {
            ("the module", format!("hash {:08x}", hash(new)), format!("hash {:08x}", hash(old)))
        } else if new.ranks != old.ranks {
            ("the number of ranks", new.ranks.to_string(), old.ranks.to_string())
        } else if new.nodes != old.nodes {
            ("the number of nodes", new.nodes.to_string(), old.nodes.to_string())
        } else if new.settings != old.settings {
            ("the settings", format!("{:?}", new.settings), format!("{:?}", old.settings))
        } else {
            let index = new.index?;
            let holder = &self.members.iter().find(|member| member.index == Some(index))?.label;
            return Some(format!("job {} has a node {index} already ({holder})", inert(&old.name)));
        };
        let job = inert(&old.name);
        Some(format!("the nodes of job {job} disagree on {what}: {ours} here, {theirs} on {first}"))
    }

    /// The indices that no member asks for. The members that ask for none take the first of them.
    fn unclaimed(&self) -> impl Iterator<Item = u32> + use<> {
        let claimed: BTreeSet<_> = self.members.iter().filter_map(|member| member.index).collect();
        (0..self.team.nodes).filter(move |index| !claimed.contains(index))
    }

    pub fn missing(&self) -> Vec<u32> {
        let undecided = self.members.iter().filter(|member| member.index.is_none()).count();
        self.unclaimed().skip(undecided).take(WAITING_LIMIT).collect()
    }

    /// The members, by index.
    pub fn seated(mut self) -> Vec<Member> {
        let mut unclaimed = self.unclaimed();
        for member in &mut self.members {
            member.index = member.index.or_else(|| unclaimed.next());
        }
        self.members.sort_by_key(|member| member.index);
        self.members
    }
}

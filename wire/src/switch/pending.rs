//! A job whose nodes have not all connected yet.

use std::collections::BTreeSet;

use super::Connection;
use crate::text::escaped;
use crate::{JobInfo, WAITING_LIMIT};

pub struct Member {
    pub connection: Connection,
    pub label: String,
    pub index: Option<u32>,
}

pub struct PendingJob {
    job_info: JobInfo,
    /// In the order of arrival.
    pub members: Vec<Member>,
    /// The missing indices that the members were last told.
    pub announced: Vec<u32>,
}

impl PendingJob {
    pub fn new(job_info: JobInfo) -> Self {
        Self { job_info, members: Vec::new(), announced: Vec::new() }
    }

    pub fn survives(&self) -> bool {
        self.job_info.survives
    }

    /// How a new node's description of the job conflicts with that of the waiting nodes, if it
    /// does.
    pub fn conflict(&self, new: &JobInfo) -> Option<String> {
        let (old, first) = (&self.job_info, &self.members.first()?.label);
        let hash =
            |job_info: &JobInfo| u32::from_be_bytes(std::array::from_fn(|at| job_info.module[at]));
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
            return Some(format!(
                "job {} has a node {index} already ({holder})",
                escaped(&old.name)
            ));
        };
        let job = escaped(&old.name);
        Some(format!("the nodes of job {job} disagree on {what}: {ours} here, {theirs} on {first}"))
    }

    /// The indices that no member asks for. The members that ask for none take the first of them.
    fn unclaimed(&self) -> impl Iterator<Item = u32> + use<> {
        let claimed: BTreeSet<_> = self.members.iter().filter_map(|member| member.index).collect();
        (0..self.job_info.nodes).filter(move |index| !claimed.contains(index))
    }

    pub fn missing(&self) -> Vec<u32> {
        let undecided = self.members.iter().filter(|member| member.index.is_none()).count();
        self.unclaimed().skip(undecided).take(WAITING_LIMIT).collect()
    }

    /// The members in the order of their indices, once all have arrived.
    pub fn into_members(mut self) -> Vec<Member> {
        let mut unclaimed = self.unclaimed();
        for member in &mut self.members {
            member.index = member.index.or_else(|| unclaimed.next());
        }
        self.members.sort_by_key(|member| member.index);
        self.members
    }
}

//! What an endpoint knows of processes on other nodes, which it reaches through its node's agent.
//!
//! Such a process gets a slot beyond the agent's when it is first named, so that the rest of the
//! engine names all peers alike.

use std::cell::RefCell;
use std::rc::Rc;

use rmpi_wire::{JobId, NodeId};
use rustc_hash::FxHashMap;

use super::{Endpoint, Failed, Rule, Scope};
use crate::budget::Charge;
use crate::error::Result;
use crate::group::Group;
use crate::node::Process;
use crate::{DataModels, Error, Slot, abi};

/// What is charged to the budget for each query under way, and for each other job that is watched.
pub const REMOTE_OVERHEAD: u64 = 512;

/// What has become of another job.
enum JobState {
    Running,
    Finished,
    Failed(String),
}

#[derive(Default)]
pub struct RemotePeers {
    processes: RefCell<Vec<Process>>,
    slots: RefCell<FxHashMap<Process, Slot>>,
    jobs: RefCell<FxHashMap<JobId, JobState>>,
    /// The data models that the ranks of each watched job may have.
    models: RefCell<FxHashMap<JobId, DataModels>>,
    charges: RefCell<Vec<Charge>>,
}

/// Who may send what a receive waits for. It is set only if they can fail without ending this job.
pub type Senders = Option<Rc<Scope>>;

impl Endpoint {
    /// The slot of the node's agent. Those of processes on other nodes follow it.
    #[inline]
    pub fn agent(&self) -> Slot {
        self.map.ranks
    }

    #[inline(always)]
    pub fn slot_of(&self, process: Process) -> Slot {
        if process.node == self.node.id() { process.slot } else { self.remote_slot(process) }
    }

    #[cold]
    #[inline(never)]
    pub fn remote_slot(&self, process: Process) -> Slot {
        *self.remote.slots.borrow_mut().entry(process).or_insert_with(|| {
            let mut processes = self.remote.processes.borrow_mut();
            processes.push(process);
            self.agent() + processes.len() as Slot
        })
    }

    pub fn process_in(&self, slot: Slot) -> Process {
        match slot.checked_sub(self.agent() + 1) {
            Some(index) => self.remote.processes.borrow()[index as usize],
            None => self.node.process(slot),
        }
    }

    /// The rank in `MPI_COMM_WORLD` of the process in a slot, unless it is of another job.
    pub fn world_rank_in(&self, slot: Slot) -> Option<u32> {
        self.node.world_rank_of(self.process_in(slot))
    }

    /// The nodes that a group is on, one for each run of members that share it.
    pub fn locations(&self, group: &Group) -> Vec<(NodeId, u32)> {
        if self.simulation.is_none() {
            return group.node_changes().map(|node| (node, 0)).collect();
        }
        let mut all: Vec<_> = group.members().map(|member| self.node.location_of(member)).collect();
        all.dedup();
        all
    }

    /// Whose mailbox takes the packets for a peer: its own, or the agent's if it is on another node.
    #[inline]
    pub fn route(&self, peer: Slot) -> Slot {
        peer.min(self.agent())
    }

    /// Whether this is another job, and the agent has not been asked to report its end.
    pub fn is_unwatched(&self, job: JobId) -> bool {
        job != self.node.id().job() && !self.remote.jobs.borrow().contains_key(&job)
    }

    /// Records that the agent will report a job's end, as it does after any query to that job.
    pub fn note_watched(&self, job: JobId) -> Result<()> {
        if self.is_unwatched(job) {
            self.remote.charges.borrow_mut().push(self.budget.charge(REMOTE_OVERHEAD)?);
            self.remote.jobs.borrow_mut().insert(job, JobState::Running);
        }
        Ok(())
    }

    /// Records that a job has ended, with the cause if it has failed.
    pub fn note_ended(&self, job: JobId, failure: Option<String>) {
        if let (Some(failures), Some(_)) = (&self.failures, &failure) {
            failures.note(Failed::Job(job), Vec::new());
        }
        let state = failure.map_or(JobState::Finished, JobState::Failed);
        self.remote.jobs.borrow_mut().insert(job, state);
    }

    /// The data models that a job's ranks may have, as all connected jobs know them. An agent does
    /// not learn which modules it has spawned, so a spawned job counts all that it might have been.
    pub fn models_of(&self, job: JobId) -> DataModels {
        match (job == self.node.id().job(), &self.node.parent) {
            (true, None) => self.node.models,
            (true, Some(_)) => self.node.spawnable_models,
            (false, _) => self.remote.models.borrow().get(&job).copied().unwrap_or_default(),
        }
    }

    pub fn encode_group(&self, group: &Group) -> Vec<u64> {
        group.encode(|job| self.models_of(job))
    }

    /// Records what an encoded group says of the data models of the jobs that are watched.
    pub fn note_models(&self, group: &[u64]) {
        for (job, models) in Group::encoded_models(group).filter(|it| !self.is_unwatched(it.0)) {
            self.remote.models.borrow_mut().entry(job).or_insert(models);
        }
    }

    /// Whether some of `peers` are of another job, whose end would fail a receive from them.
    #[inline]
    pub fn reaches_other_jobs(&self, peers: &Group) -> bool {
        !peers.is_within_job(self.node.id().job())
    }

    /// The scope of a receive from `source`, which is a rank of `peers` or a wildcard.
    #[inline]
    pub fn senders(&self, context: u64, peers: &Rc<Group>, source: i32) -> Senders {
        let may_fail = self.failures.is_some() || self.reaches_other_jobs(peers);
        (may_fail && source != abi::PROC_NULL).then(|| {
            let (peers, rule) = match u32::try_from(source) {
                Ok(source) => (Group::range(peers.member(source), 1), Rule::Source),
                Err(_) => (peers.clone(), Rule::AnySource),
            };
            Rc::new(Scope { peers, context, rule })
        })
    }

    /// Why nothing more can be exchanged with a job, if it has ended.
    pub fn loss_of(&self, job: JobId) -> Option<Error> {
        match self.remote.jobs.borrow().get(&job)? {
            JobState::Running => None,
            JobState::Finished => Some(error!(ProcAborted, "the connected job has ended")),
            JobState::Failed(cause) => {
                Some(error!(ProcAborted, "the connected job has failed: {cause}"))
            }
        }
    }

    /// Why a message from a group is not worth waiting for: one of its jobs has failed, or all have ended.
    /// In a job that survives failures, the scope's own rule decides about those.
    pub fn loss_among(&self, scope: &Scope) -> Option<Error> {
        let senders = &scope.peers;
        let have_all_ended =
            || senders.jobs().map(|job| self.loss_of(job)).collect::<Option<Vec<_>>>()?.pop();
        if let Some(failures) = &self.failures {
            return failures.loss_in(scope).or_else(have_all_ended);
        }
        let failed =
            |job: &JobId| matches!(self.remote.jobs.borrow().get(job), Some(JobState::Failed(_)));
        match senders.jobs().find(failed) {
            Some(job) => self.loss_of(job),
            None => have_all_ended(),
        }
    }

    /// The same for a node.
    pub fn loss_of_node(&self, node: NodeId) -> Option<Error> {
        self.loss_of_process(Process { node, slot: Slot::MAX })
    }

    /// The same for a process.
    pub fn loss_of_process(&self, process: Process) -> Option<Error> {
        let has_failed = self.failures.as_ref().is_some_and(|it| it.has_failed(process));
        has_failed
            .then(|| error!(ProcFailed, "the peer has failed"))
            .or_else(|| self.loss_of(process.node.job()))
    }

    /// The error for the communicator with this context, if it has been revoked.
    pub fn revocation(&self, context: u64) -> Option<Error> {
        self.failures.as_ref()?.revocation(context)
    }

    /// Fails if the peer has failed, or its job has ended.
    #[inline]
    pub fn ensure_alive(&self, peer: Slot) -> Result<()> {
        if peer < self.agent() && self.failures.is_none() {
            return Ok(());
        }
        self.loss_of_process(self.process_in(peer)).map_or(Ok(()), Err)
    }
}

//! What a rank knows of processes on other nodes, which it reaches through its node's agent.
//!
//! Such a process gets a slot beyond the agent's when the rank first meets it, so that the rest of
//! the engine names all peers alike.

mod questions;
pub mod talk;

use std::cell::RefCell;
use std::rc::Rc;

use rmpi_wire::{JobId, decode};
use rustc_hash::FxHashMap;

use questions::Questions;
pub use questions::Tally;
use talk::{Question, Tidings};

use crate::budget::Charge;
use crate::error::Result;
use crate::group::Group;
use crate::node::Process;
use crate::rank::Rank;
use crate::{Error, Slot};

/// What a question, or the memory of another job, costs the rank and its agent.
const BOOKKEEPING: u64 = 512;

/// What has become of another job.
enum Fate {
    Running,
    Finished,
    Failed(String),
}

#[derive(Default)]
pub struct Far {
    processes: RefCell<Vec<Process>>,
    slots: RefCell<FxHashMap<Process, Slot>>,
    jobs: RefCell<FxHashMap<JobId, Fate>>,
    charges: RefCell<Vec<Charge>>,
    pub questions: Questions,
}

/// Those who may send what a receive waits for, if the end of another job could leave it waiting.
pub type Senders = Option<Rc<Group>>;

impl Rank {
    /// The slot of the node's agent. Those of processes on other nodes follow it.
    #[inline]
    pub fn agent(&self) -> Slot {
        self.map.ranks
    }

    #[inline(always)]
    pub fn slot_of(&self, process: Process) -> Slot {
        if process.node == self.node.id() { process.slot } else { self.far_slot(process) }
    }

    #[cold]
    #[inline(never)]
    pub fn far_slot(&self, process: Process) -> Slot {
        *self.far.slots.borrow_mut().entry(process).or_insert_with(|| {
            let mut processes = self.far.processes.borrow_mut();
            processes.push(process);
            self.agent() + processes.len() as Slot
        })
    }

    pub fn process_in(&self, slot: Slot) -> Process {
        match slot.checked_sub(self.agent() + 1) {
            Some(far) => self.far.processes.borrow()[far as usize],
            None => self.node.process(slot),
        }
    }

    /// The rank in `MPI_COMM_WORLD` of the process in a slot, unless it is of another job.
    pub fn world_rank_in(&self, slot: Slot) -> Option<u32> {
        self.node.world_rank_of(self.process_in(slot))
    }

    /// Asks to be told when the other jobs in a group end.
    pub fn watch(&self, group: &Group) -> Result<()> {
        for job in group.jobs().filter(|&job| job != self.node.id().job()) {
            if !self.far.jobs.borrow().contains_key(&job) {
                self.tell(self.node.id(), 0, &Question::Watch(job), &[])?;
                self.expect_tidings(job)?;
            }
        }
        Ok(())
    }

    /// Notes that the agent will tell of a job's end, as it does after any question to that job.
    fn expect_tidings(&self, job: JobId) -> Result<()> {
        if job != self.node.id().job() && !self.far.jobs.borrow().contains_key(&job) {
            self.far.charges.borrow_mut().push(self.budget.charge(BOOKKEEPING)?);
            self.far.jobs.borrow_mut().insert(job, Fate::Running);
        }
        Ok(())
    }

    /// Whether some of `peers` are of another job, whose end would fail a receive from them.
    #[inline]
    pub fn reaches_other_jobs(&self, peers: &Group) -> bool {
        !peers.is_within_job(self.node.id().job())
    }

    /// The senders for a receive from `source`, which is a rank of `peers` or a wildcard.
    #[inline]
    pub fn senders(&self, peers: &Rc<Group>, source: i32) -> Senders {
        self.reaches_other_jobs(peers).then(|| match u32::try_from(source) {
            Ok(source) => Group::range(peers.member(source), 1),
            Err(_) => peers.clone(),
        })
    }

    /// Why nothing more can be exchanged with a job, if it has ended.
    pub fn loss_of(&self, job: JobId) -> Option<Error> {
        match self.far.jobs.borrow().get(&job)? {
            Fate::Running => None,
            Fate::Finished => Some(error!(ProcAborted, "the connected job has ended")),
            Fate::Failed(cause) => {
                Some(error!(ProcAborted, "the connected job has failed: {cause}"))
            }
        }
    }

    /// Why a message from a group is not worth waiting for: one of its jobs has failed, or all have ended.
    pub fn loss_among(&self, senders: &Group) -> Option<Error> {
        let failed = |job: &JobId| matches!(self.far.jobs.borrow().get(job), Some(Fate::Failed(_)));
        match senders.jobs().find(failed) {
            Some(job) => self.loss_of(job),
            None => senders.jobs().map(|job| self.loss_of(job)).collect::<Option<Vec<_>>>()?.pop(),
        }
    }

    /// Takes in a note from the agent.
    #[cold]
    pub fn hear(&self, note: &[u8]) {
        match decode(note).expect("the agent writes tidings") {
            (Tidings::Answer(from), answer) => self.far.questions.take_answer(self, from, answer),
            (Tidings::Ended { job, failure }, _) => {
                self.far
                    .jobs
                    .borrow_mut()
                    .insert(job, failure.map_or(Fate::Finished, Fate::Failed));
                self.transport.borrow_mut().fail_lost(self);
                self.far.questions.fail_lost(self);
            }
        }
    }
}

//! The interface `failures`, and how a rank of a job that survives them fails or finalizes.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::ExitState;
use crate::arena::failures::{self, MOST_LISTED};
use crate::collective::Channel;
use crate::comm::Comm;
use crate::error::Result;
use crate::group::Group;
use crate::guest::Address;
use crate::request::{Purpose, State};
use crate::wit::Failures;
use crate::{Engine, Stop, abi};

/// The status of a process that `SIGKILL` has ended.
const KILLED: i32 = 128 + 9;

/// A failure to inject. As text it is `RANK@CALL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Kill {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// It fails as it begins this one of its calls that a trace would show, counted from 1.
    pub call: u64,
}

impl std::str::FromStr for Kill {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let parse = |(rank, call): (&str, &str)| {
            Some(Self { rank: rank.parse().ok()?, call: call.parse().ok().filter(|&it| it > 0)? })
        };
        text.split_once('@').and_then(parse).ok_or_else(|| {
            format!("{text:?} is not RANK@CALL, such as 2@5 for rank 2's fifth call; MPI_Init is the first")
        })
    }
}

impl TryFrom<String> for Kill {
    type Error = String;

    fn try_from(text: String) -> std::result::Result<Self, String> {
        text.parse()
    }
}

impl From<Kill> for String {
    fn from(kill: Kill) -> Self {
        format!("{}@{}", kill.rank, kill.call)
    }
}

impl Engine {
    /// Before each import of an observed rank. One that is to be killed is traced, which counts its calls.
    pub(super) fn kill_if_due(&self) -> std::result::Result<(), Stop> {
        let Some(call) = self.killed_at.filter(|&call| self.observer.calls_begun() >= call) else {
            return Ok(());
        };
        self.observer.explained.set(self.observer.site());
        let message = format!("it was killed at its call {call}, as was asked");
        Err(Stop::Fatal { code: KILLED, message })
    }

    /// Whether the job goes on when a rank fails.
    pub fn survives(&self) -> bool {
        self.rank.node.survives
    }

    /// In such a job, in place of [`leave`](Self::leave): tells the other ranks that this one has failed.
    pub fn fail(&mut self) -> ExitState {
        let is_collective = |state: &State| match state {
            State::Task(task, Purpose::Collective(_) | Purpose::OtherCollective(..)) => {
                !self.tasks.is_finished(*task)
            }
            _ => false,
        };
        let is_in_collective =
            self.requests.iter().any(|(_, request)| is_collective(&request.state));
        let comms = self.all_comms().filter(|_| !is_in_collective).take(MOST_LISTED);
        let finished = Vec::from_iter(comms.map(|comm| [comm.context, comm.calls()]));
        // In this order, the job never seems deadlocked in between.
        failures::announce(&self.rank.host, &self.rank.map, self.rank.slot, &finished);
        self.enter_finalize();
        self.leave();
        ExitState::Failed
    }

    /// In such a job: says, once, that the other ranks' `MPI_Finalize` need not wait for this one.
    pub(super) fn enter_finalize(&mut self) {
        if self.survives() && !std::mem::replace(&mut self.has_entered_finalize, true) {
            failures::enter_finalize(&self.rank.host, &self.rank.map, self.rank.node.has_agent());
        }
    }

    /// `MPI_Finalize` in such a job. A barrier would fail with any rank, so the nodes count theirs.
    pub(super) fn finalize_among_survivors(&mut self, purpose: Purpose) -> Result<u32> {
        self.enter_finalize();
        let rank = self.rank.clone();
        self.spawn(abi::COMM_NULL, purpose, async move {
            rank.changed(failures::release_word(&rank.map), 0, None).await;
            let may_be_unreceived = || rank.failures.as_ref().is_some_and(|it| it.has_had_any());
            let is_over =
                || (may_be_unreceived() || rank.transport.borrow().is_drained()).then_some(());
            rank.traffic.until(&rank.ready, is_over).await;
            Ok(())
        })
    }

    /// Gives a new communicator its handle.
    pub(super) fn insert_comm(&mut self, comm: Rc<Comm>) -> Result<u32> {
        let handle = self.comms.insert(comm.clone())?;
        self.recovery.iter().for_each(|recovery| recovery.register(&comm));
        Ok(handle)
    }

    fn failed_peers(&mut self, handle: u32) -> Result<(Rc<Comm>, Vec<u32>)> {
        let comm = self.comm(handle)?.clone();
        self.progress();
        let failed = self.rank.failures.as_ref().map(|it| it.failed_in(comm.peers()));
        Ok((comm, failed.unwrap_or_default()))
    }
}

/// What shrinking gives where nobody can fail, and what an agreement runs on there.
fn with_all_members(comm: &Comm) -> Comm {
    Comm::with_rank(comm.rank, comm.next_agreement(), comm.group.clone(), comm.session)
        .with_remote(comm.remote.clone())
}

/// An agreement where nobody can fail.
async fn and_of_peers(channel: Channel, flag: i32) -> Result<i32> {
    let mut flags = channel.local().allgather_words(flag as u64).await?;
    if channel.is_inter() {
        flags = channel.remote_leader_words(&flags).await?;
    }
    Ok(flags.into_iter().fold(!0, |all, flag| all & flag as i32))
}

impl Failures for Engine {
    fn revoke(&mut self, comm: u32) -> Result<()> {
        let comm = self.comm(comm)?;
        let recovery = self.recovery.as_ref().ok_or_else(|| {
            error!(
                UnsupportedOperation,
                "only a job that survives failures can revoke; run it with --survive"
            )
        })?;
        recovery.revoke(comm);
        Ok(())
    }

    fn is_revoked(&mut self, comm: u32) -> Result<bool> {
        let context = self.comm(comm)?.context;
        self.progress();
        Ok(self.rank.revocation(context).is_some())
    }

    fn failed(&mut self, comm: u32, most: u32) -> Result<u32> {
        let (comm, failed) = self.failed_peers(comm)?;
        let members = failed.into_iter().take(most as usize).map(|rank| comm.peers().member(rank));
        self.add_group(Group::new(members, &self.rank.budget)?, comm.session)
    }

    fn acknowledge(&mut self, comm: u32, count: u32) -> Result<u32> {
        let (comm, failed) = self.failed_peers(comm)?;
        let Some(failures) = &self.rank.failures else { return Ok(0) };
        failures.acknowledge(comm.context, failed.len().min(count as usize));
        self.rank.reconsider();
        Ok(failures.acknowledged(comm.context) as u32)
    }

    fn agree(&mut self, handle: u32, flag: Address) -> Result<u32> {
        let (comm, place) = (self.comm(handle)?.clone(), self.rank.guest_bytes(flag, 4)?);
        self.requests.ensure_room()?;
        let (rank, recovery, mut own) = (self.rank.clone(), self.recovery.clone(), [0; 4]);
        place.read(&*rank.host, 0, &mut own);
        let own = i32::from_le_bytes(own);
        let channel = Channel::open(&self.collectives, Rc::new(with_all_members(&comm)));
        self.spawn(
            handle,
            Purpose::Local("the other survivors to call MPIX_Comm_agree"),
            async move {
                let (agreed, is_acknowledged) = match recovery {
                    Some(recovery) => recovery.agree(&comm, own).await?,
                    None => (and_of_peers(channel, own).await?, true),
                };
                place.write(&*rank.host, 0, &agreed.to_le_bytes());
                ensure!(
                    is_acknowledged,
                    ProcFailed,
                    "a member has failed, which not all had acknowledged"
                );
                Ok(())
            },
        )
    }

    fn shrink(&mut self, handle: u32) -> Result<u32> {
        let (comm, recovery) = (self.comm(handle)?.clone(), self.recovery.clone());
        let whole = with_all_members(&comm);
        self.spawn(
            handle,
            Purpose::Local("the other survivors to call MPIX_Comm_shrink"),
            async move {
                let Some(recovery) = recovery else { return Ok(Some(whole)) };
                recovery.shrink(&comm).await
            },
        )
    }
}

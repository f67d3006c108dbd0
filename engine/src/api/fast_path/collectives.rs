//! Attempts at small blocking collectives. `collective/small.rs` carries them out.

use crate::collective::small::{Route, SmallCall, Started};
use crate::collective::{NO_TASK, PendingCollective};
use crate::comm::Comm;
use crate::error::Result;
use crate::op::Predefined;
use crate::request::{Purpose, State};
use crate::transport::SimpleStatus;
use crate::wit::{Buffer, Operation};
use crate::{Arena, Engine, abi};

impl Engine {
    /// Gives the call's request, which is null if it is complete. `buffers` are those to send and to receive.
    #[inline(always)]
    pub(in crate::api) fn try_collective(
        &mut self,
        operation: Operation,
        handle: u32,
        buffers: [Buffer; 2],
        root: i32,
        op: u32,
    ) -> Option<Result<u32>> {
        let comm = self.comm(handle).ok().filter(|_| self.requests.has_room())?;
        let route = self.route(comm, operation).filter(|_| !comm.may_mix_models(&self.rank))?;
        let call = self.small_call(operation, comm, buffers, root, op)?;
        let remember = |key, bytes| self.observer.remember_collective(comm, key, bytes);
        let purpose = Purpose::Collective(operation);
        Some(match call.start(&self.collectives, comm, route, remember)? {
            Started::Done => Ok(abi::REQUEST_NULL),
            Started::Task(work) => self.start_blocking(handle, purpose, work),
            Started::Pending(pending) => self.await_round(handle, pending, purpose),
        })
    }

    /// A rank has at most one pending collective. Only a guest that does not wait for a blocking call
    /// can find that it has one already.
    #[inline(always)]
    pub(super) fn route(&self, comm: &Comm, operation: Operation) -> Option<Route> {
        Route::of(comm, operation).filter(|_| self.pending_collective.is_none())
    }

    /// Whether buffers that overlap are an error is for the general path to say.
    #[inline(always)]
    fn small_call(
        &self,
        operation: Operation,
        comm: &Comm,
        [send, receive]: [Buffer; 2],
        root: i32,
        op: u32,
    ) -> Option<SmallCall> {
        match operation {
            Operation::Barrier => Some(SmallCall::Barrier),
            Operation::Bcast => {
                comm.check_root(root).ok()?;
                Some(SmallCall::Bcast { data: self.plain_buffer(receive)?.0, root: root as u32 })
            }
            Operation::Allreduce => {
                let (total, datatype) = self.plain_buffer(receive)?;
                let kernel = Predefined::find(op)?.kernel(datatype.uniform?)?;
                if send.address == abi::IN_PLACE {
                    return Some(SmallCall::Allreduce { operand: total, total, kernel });
                }
                let (operand, _) =
                    self.plain_buffer(Buffer { address: send.address, ..receive })?;
                (!operand.overlaps(total)).then_some(SmallCall::Allreduce {
                    operand,
                    total,
                    kernel,
                })
            }
            Operation::Allgather | Operation::Alltoall
                if comm.size() == 2
                    && (send.count, send.datatype) == (receive.count, receive.datatype) =>
            {
                let both = Buffer { count: receive.count.saturating_mul(2), ..receive };
                let count = if operation == Operation::Allgather { send.count } else { both.count };
                let (send, _) = self.plain_buffer(Buffer { count, ..send })?;
                let (receive, _) = self.plain_buffer(both)?;
                (!send.overlaps(receive)).then_some(SmallCall::Blocks { operation, send, receive })
            }
            _ => None,
        }
    }

    /// Spins for the end of a pending collective's round for as long as the host has nothing else to
    /// run, and then gives a request that the guest must wait for.
    #[inline(always)]
    pub(super) fn await_round(
        &mut self,
        handle: u32,
        pending: PendingCollective,
        purpose: Purpose,
    ) -> Result<u32> {
        let (rank, end) = (&*self.rank, pending.end);
        let has_ended = || rank.host.load(end.word) != end.value;
        if has_ended() || rank.host.spin_until(&|| has_ended() || rank.has_work()) && has_ended() {
            return pending
                .leave()
                .map_or(Ok(abi::REQUEST_NULL), |work| self.start_blocking(handle, purpose, work));
        }
        rank.collective_word.set(Some(end));
        let request = self.add_request(handle, State::Task(NO_TASK, purpose))?;
        self.pending_collective = Some((pending, request));
        Ok(request)
    }

    /// Completes that request, once the round has ended.
    #[inline(never)]
    pub(in crate::api) fn finish_pending_collective(&mut self) {
        self.rank.collective_word.set(None);
        let (pending, request) = self.pending_collective.take().expect("the rank has one");
        let request = self.requests.get_mut(request).expect("an active collective cannot be freed");
        match (pending.leave(), &mut request.state) {
            (Some(work), State::Task(task, _)) => *task = self.tasks.spawn(&self.rank.ready, work),
            (_, state) => *state = State::Succeeded(SimpleStatus::NOTHING),
        }
    }
}

//! A barrier or a tiny allreduce that joins a round at the control block with neither a
//! [`Call`](crate::collective::Call) nor a task. It writes the descriptor that the general path would.

use std::rc::Rc;

use super::control_block::{Agreement, ControlBlock, SharedState};
use super::descriptor::{Data, Descriptor, INLINE};
use super::reducing::reduce_inline;
use crate::Sleep;
use crate::buffer::{AnyBuffer, OwnBytes};
use crate::collective::{Operation, State};
use crate::comm::Comm;
use crate::guest::Address;
use crate::op::Kernel;
use crate::tasks::{TaskId, Work};

/// Stands for a task's number where a [`PendingCollective`] has none.
pub const NO_TASK: TaskId = TaskId::MAX;

/// Such a call, from its arrival at the round until it leaves. It holds the control block's mutex.
pub struct PendingCollective {
    /// Changes when the round has ended.
    pub end: Sleep,
    comm: Rc<Comm>,
    result: OwnBytes,
}

#[inline(always)]
fn control_block(comm: &Comm) -> (&SharedState, &ControlBlock) {
    let shared = &State::of(comm).shared;
    (shared, shared.existing().expect("the fast path is taken only once the block exists"))
}

impl PendingCollective {
    #[inline(always)]
    pub fn barrier(comm: &Rc<Comm>) -> Self {
        let nothing = Data::Buffers { send: Address::NULL, receive: Address::NULL };
        let descriptor = Descriptor::rootless(Operation::Barrier, 0, 0, nothing);
        Self::arrive(comm, &descriptor, None, OwnBytes::EMPTY)
    }

    /// `operand` starts with as many bytes as `result` has.
    #[inline(always)]
    pub fn allreduce(
        comm: &Rc<Comm>,
        (kernel, identity): (Kernel, u32),
        operand: [u8; INLINE],
        result: OwnBytes,
    ) -> Self {
        let data = Data::Inline(operand);
        let descriptor = Descriptor::rootless(Operation::Allreduce, identity, result.size(), data);
        Self::arrive(comm, &descriptor, Some(kernel), result)
    }

    #[inline(always)]
    fn arrive(
        comm: &Rc<Comm>,
        call: &Descriptor,
        kernel: Option<Kernel>,
        result: OwnBytes,
    ) -> Self {
        let (shared, block) = control_block(comm);
        comm.next_call();
        shared.mutex.enqueue(NO_TASK);
        block.post(comm, call, |descriptors| {
            if let Some(kernel) = kernel {
                block.write_result(&reduce_inline(kernel, result.size(), descriptors));
            }
        });
        Self { end: block.completion_word(), comm: comm.clone(), result }
    }

    /// Finishes the call once its round has ended. If the members have disagreed, this gives a task
    /// that must be run to find the error.
    #[inline(always)]
    pub fn leave<T>(self) -> Option<Work<T>> {
        let (shared, block) = control_block(&self.comm);
        if block.take_agreement() == Agreement::Disagreed {
            return Some(explain(self.comm));
        }
        if self.result.len > 0 {
            block.read_result(&self.result.to_buffer(&block.rank.host));
        }
        shared.mutex.unlock(&block.rank.ready);
        None
    }
}

#[cold]
fn explain<T>(comm: Rc<Comm>) -> Work<T> {
    Box::pin(async move {
        let (shared, block) = control_block(&comm);
        let error = block.explain(&comm).await;
        shared.mutex.unlock(&block.rank.ready);
        Err(error)
    })
}

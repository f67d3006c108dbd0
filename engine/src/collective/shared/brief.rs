//! Barriers and allreduces of a number or two, which programs repeat the most. Where the table
//! leads to a meeting anyway, a blocking one goes to the board with neither a [`Call`] nor a task.
//!
//! [`Call`]: crate::collective::Call

use std::rc::Rc;

use super::board::Verdict;
use super::notice::{Data, ENCLOSED, Notice};
use super::reducing::total_enclosed;
use crate::Sleep;
use crate::buffer::Buffer;
use crate::collective::Operation;
use crate::comm::Comm;
use crate::debug::Terms;
use crate::op::Kernel;
use crate::tasks::{TaskId, Work};

/// One rank's part in such a call.
pub struct Brief {
    notice: Notice,
    kernel: Option<Kernel>,
    terms: Terms,
    into: Buffer,
}

impl Comm {
    /// Whether a brief call of this operation would be a meeting at a board that exists and is free.
    #[inline]
    pub fn meets_briefly(&self, operation: Operation) -> bool {
        self.size() > 2
            && self.collectives.venue.existing().is_some()
            && self.collectives.venue.turnstile.is_free()
            && self.collectives.table.borrow().leads_to_meeting(operation)
    }
}

impl Brief {
    pub const LONGEST: u64 = ENCLOSED as u64;

    #[inline]
    pub fn barrier() -> Self {
        let notice = Notice::brief(Operation::Barrier, 0, 0, Data::Lent { send: 0, receive: 0 });
        Self { notice, kernel: None, terms: Terms::plain(Operation::Barrier), into: Buffer::EMPTY }
    }

    /// `operand` starts with as many bytes as `into` has.
    #[inline]
    pub fn allreduce(
        (kernel, identity): (Kernel, u32),
        operand: [u8; ENCLOSED],
        into: Buffer,
    ) -> Self {
        let notice =
            Notice::brief(Operation::Allreduce, identity, into.len(), Data::Enclosed(operand));
        let terms = Terms::plain(Operation::Allreduce).with_kernel(identity);
        Self { notice, kernel: Some(kernel), terms, into }
    }

    /// What the members must agree on.
    #[inline]
    pub(crate) fn terms(&self) -> (Terms, Option<u64>) {
        (self.terms, self.kernel.map(|_| self.into.len()))
    }

    /// Arrives at the meeting. The communicator [`meets_briefly`](Comm::meets_briefly), and the rank
    /// attends no other.
    #[inline(always)]
    pub fn arrive(self, comm: &Rc<Comm>) -> Attendance {
        let (venue, Self { notice, kernel, into, .. }) = (&comm.collectives.venue, self);
        let board = venue.existing().expect("the board exists");
        comm.next_call();
        venue.turnstile.occupy(ATTENDANT);
        board.post(comm, &notice, |notices| {
            if let Some(kernel) = kernel {
                board.leave_answer(&total_enclosed(kernel, into.len(), notices));
            }
        });
        Attendance { end: board.sign_of_end(), comm: comm.clone(), into }
    }
}

/// Stands where a task would, for a rank that attends a meeting.
pub const ATTENDANT: TaskId = TaskId::MAX;

/// A brief call that has arrived. It holds the board's turnstile until it leaves.
pub struct Attendance {
    /// Changes when the meeting has ended.
    pub end: Sleep,
    comm: Rc<Comm>,
    into: Buffer,
}

impl Attendance {
    /// After the end. If the members have disagreed, a task must find the error.
    #[inline(always)]
    pub fn leave(self) -> Option<Work> {
        let venue = &self.comm.collectives.venue;
        let board = venue.existing().expect("the board exists");
        if board.take_verdict() == Verdict::Disagreed {
            return Some(explain(self.comm));
        }
        if !self.into.is_empty() {
            board.take_answer(&self.into);
        }
        venue.turnstile.vacate(&board.rank.ready);
        None
    }
}

#[cold]
fn explain(comm: Rc<Comm>) -> Work {
    Box::pin(async move {
        let venue = &comm.collectives.venue;
        let board = venue.existing().expect("the board exists");
        let error = board.explain(&comm).await;
        venue.turnstile.vacate(&board.rank.ready);
        Err(error)
    })
}

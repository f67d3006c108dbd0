//! Barriers and allreduces of a number or two, which programs repeat the most. Where the table
//! leads to a meeting anyway, they go to the board without first being made into a [`Call`].
//!
//! [`Call`]: crate::collective::Call

use std::rc::Rc;

use super::board::Verdict;
use super::notice::{Data, ENCLOSED, Notice};
use super::reducing::total_enclosed;
use crate::buffer::Buffer;
use crate::collective::Operation;
use crate::comm::Comm;
use crate::debug::Terms;
use crate::error::Result;
use crate::op::Kernel;
use crate::request::Outcome;

/// One rank's part in such a call.
pub struct Brief {
    notice: Notice,
    kernel: Option<Kernel>,
    terms: Terms,
    into: Buffer,
}

impl Comm {
    /// Whether a brief call of this operation would be a meeting at a board that exists.
    #[inline]
    pub fn meets_briefly(&self, operation: Operation) -> bool {
        self.size() > 2
            && self.collectives.venue.existing().is_some()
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

    /// The communicator [`meets_briefly`](Comm::meets_briefly).
    #[inline]
    pub fn run(self, comm: Rc<Comm>) -> impl Future<Output = Result<Outcome>> {
        comm.next_call();
        async move {
            let venue = &comm.collectives.venue;
            let board = venue.existing().expect("the board exists");
            let _turn = venue.turnstile.enter(&board.rank.ready).await;
            let last = |notices: &[Notice]| {
                if let Some(kernel) = self.kernel {
                    board.leave_answer(&total_enclosed(kernel, self.into.len(), notices));
                }
            };
            if board.meet(&comm, &self.notice, last).await == Verdict::Disagreed {
                return Err(Box::pin(board.explain(&comm)).await);
            }
            board.take_answer(&self.into);
            Ok(Outcome::EMPTY)
        }
    }
}

//! Short broadcasts, and short collectives of two ranks, in few steps. They send the very messages
//! that the algorithms of `tuned` and `basic` would, so members need not agree on taking this way,
//! but make no [`Call`](super::Call), and no task unless something must be waited for.

use std::rc::Rc;

use smallvec::SmallVec;

use super::tuned::{bcast_binomial, tree::Tree};
use super::{Buffer, Channel, Operation, Result};
use crate::comm::Comm;
use crate::datatype::Signature;
use crate::debug::Terms;
use crate::op::Kernel;
use crate::rank::{Pending, Rank};
use crate::request::Outcome;
use crate::tasks::Work;
use crate::transport::{Delivery, Label, Ticket};

/// The longest operand of an allreduce, which is kept on the stack.
pub const OPERAND: usize = 128;

impl Comm {
    /// Whether a short call of this operation would be carried out as this module does it.
    #[inline]
    pub fn takes_short_way(&self, operation: Operation) -> bool {
        (operation == Operation::Bcast || self.size() == 2)
            && self.collectives.table.borrow().is_built_in(operation)
    }
}

/// How far a call has got.
pub enum Progress {
    Done,
    /// A task must do the rest.
    Begun(Work),
}

/// One rank's part in a blocking call on a communicator that [takes the short way](Comm::takes_short_way).
pub struct Short<'a> {
    rank: &'a Rc<Rank>,
    comm: &'a Rc<Comm>,
    terms: Terms,
    /// The size that all members must give, if there is one.
    bytes: Option<u64>,
    /// Of the messages that this rank sends.
    label: Label,
}

impl<'a> Short<'a> {
    #[inline(always)]
    pub fn new(rank: &'a Rc<Rank>, comm: &'a Rc<Comm>, terms: Terms, bytes: Option<u64>) -> Self {
        Self { rank, comm, terms, bytes, label: Channel::next_label(comm, terms) }
    }

    /// Receives a message of the right length, if it needs no waiting but a spin.
    #[inline]
    fn take(&self, from: u32, into: &Buffer) -> bool {
        let (rank, pattern) = (&**self.rank, Label { source: from as i32, ..self.label });
        let fits = |len, _| len == into.len();
        let spins = rank.awaits_only_mail();
        rank.transport.borrow_mut().receive_at_once(rank, pattern, into, fits, spins).is_some()
    }

    #[inline]
    fn remember(&self) {
        self.rank.remember_collective(self.comm, self.terms, self.bytes);
    }

    #[inline]
    fn done(&self) -> Progress {
        self.comm.next_call();
        Progress::Done
    }

    #[inline(never)]
    fn go_on(&self, rest: impl AsyncFnOnce(&Channel) + 'static) -> Progress {
        let channel = Channel::open(self.rank.clone(), self.comm.clone()).on_terms(self.terms);
        Progress::Begun(Box::pin(async move {
            rest(&channel).await;
            channel.verdict().map(|()| Outcome::EMPTY)
        }))
    }

    /// Sends `data` to the other of two ranks, and receives `into`. `then` follows the receive, and
    /// `meanwhile` runs while the messages travel. `None`, with nothing done, if the send must wait.
    #[inline(always)]
    pub fn swap(
        &self,
        data: &Buffer,
        into: Buffer,
        meanwhile: impl FnOnce(),
        then: impl FnOnce(&Rank, &Buffer) + 'static,
    ) -> Option<Progress> {
        let (rank, peer) = (&**self.rank, 1 - self.comm.rank);
        let to = self.comm.slot_of(rank, peer);
        if !rank.transport.borrow().send_at_once(
            rank,
            to,
            self.label,
            data,
            (Ticket::NONE, Signature::ANY),
        ) {
            return None;
        }
        self.remember();
        meanwhile();
        if self.take(peer, &into) {
            then(rank, &into);
            return Some(self.done());
        }
        Some(self.go_on(async move |channel| {
            channel.receive(peer, &into).done().await;
            then(channel.owner(), &into);
        }))
    }

    /// Of two ranks, and at most [`OPERAND`] bytes. The buffers may be the same.
    #[inline(always)]
    pub fn allreduce(&self, kernel: Kernel, operand: &Buffer, total: Buffer) -> Option<Progress> {
        let (len, comes_first) = (total.len() as usize, self.comm.rank == 0);
        let mut mine = [0; OPERAND];
        operand.read_near(&self.rank.seams, &mut mine[..len]);
        let combine = move |rank: &Rank, total: &Buffer| {
            let (mine, theirs) = (&mut mine[..len], &mut [0; OPERAND][..len]);
            total.read_near(&rank.seams, theirs);
            let (left, right) = if comes_first { (mine, theirs) } else { (theirs, mine) };
            kernel(left, right);
            total.write_near(&rank.seams, right);
        };
        self.swap(operand, total, || (), combine)
    }

    #[inline(always)]
    pub fn bcast(&self, data: Buffer, root: u32) -> Progress {
        let (rank, tree) = (&**self.rank, Tree::of(self.comm.rank, self.comm.size(), root));
        self.remember();
        if tree.parent().is_some_and(|parent| !self.take(parent, &data)) {
            return self
                .go_on(async move |channel| bcast_binomial::bcast(channel, &data, root).await);
        }
        let mut unsent = SmallVec::<[Result<_>; 2]>::new();
        for child in tree.children().rev() {
            let to = self.comm.slot_of(rank, child.rank);
            match rank.transport.borrow_mut().send(rank, to, self.label, &data, Delivery::STANDARD)
            {
                Ok(None) => {}
                sending => unsent.push(sending),
            }
        }
        if unsent.is_empty() {
            return self.done();
        }
        self.go_on(async move |channel| {
            for sending in unsent {
                let outcome = Pending::new(channel.owner(), sending).outcome().await;
                outcome.error.into_iter().for_each(|error| channel.report(error));
            }
        })
    }
}

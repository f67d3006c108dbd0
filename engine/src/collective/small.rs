//! The fast path's way through small blocking collectives: with no [`Call`](super::Call), and with no
//! task unless something must be waited for.
//!
//! It sends the very messages, or writes the very descriptor, that the algorithm chosen by the general
//! path would. So the members of one call need not agree on taking it.

use std::rc::Rc;

use smallvec::SmallVec;

use super::shared::INLINE;
use super::tuned::{bcast_binomial, tree::Tree};
use super::{Channel, Framework, MatchKey, Operation, PendingCollective, Result, State};
use crate::buffer::{AnyBuffer, OwnBytes};
use crate::comm::Comm;
use crate::op::Kernel;
use crate::rank::Rank;
use crate::tasks::Work;
use crate::transport::{EAGER_LIMIT, Envelope};

/// The longest operand of an allreduce by messages, which is kept on the stack.
const LONGEST_OPERAND: usize = 128;

/// How the general path would carry out a small call.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    /// By eager messages: down a binomial tree for a broadcast, or one each way between two ranks.
    Messages,
    /// In one round at the control block of `shared`.
    ControlBlock,
}

impl Route {
    /// `None` until the general path has carried the operation out once on this communicator, if the
    /// job has changed the modules' priorities, or while another call has the control block.
    #[inline(always)]
    pub fn of(comm: &Comm, operation: Operation) -> Option<Self> {
        let State { table, shared, .. } = State::of(comm);
        if operation == Operation::Bcast || comm.size() == 2 {
            return table.borrow().is_built_in(operation).then_some(Self::Messages);
        }
        let is_free = shared.existing().is_some() && shared.mutex.is_free();
        (is_free && table.borrow().prefers_shared(operation)).then_some(Self::ControlBlock)
    }
}

/// A legal call whose buffers have no gaps.
#[derive(Clone, Copy)]
pub enum SmallCall {
    Barrier,
    Bcast {
        data: OwnBytes,
        root: u32,
    },
    /// The buffers may be the same. The kernel comes with its identity.
    Allreduce {
        operand: OwnBytes,
        total: OwnBytes,
        kernel: (Kernel, u32),
    },
    /// An allgather or an all-to-all of two ranks, whose buffers do not overlap.
    Blocks {
        operation: Operation,
        send: OwnBytes,
        receive: OwnBytes,
    },
}

/// How far a call has got. A task that does the rest gives a `T`.
pub enum Started<T> {
    Done,
    Task(Work<T>),
    Pending(PendingCollective),
}

impl SmallCall {
    /// Starts the call. `None`, with nothing done, if it is too large or cannot start right now.
    /// Otherwise `on_start` is told what the members must agree on: the key, and the size if any.
    #[inline(always)]
    pub fn start<T: From<()>>(
        self,
        framework: &Rc<Framework>,
        comm: &Rc<Comm>,
        route: Route,
        on_start: impl FnOnce(MatchKey, Option<u64>),
    ) -> Option<Started<T>> {
        let host = &framework.rank.host;
        let messages = |key| Messages::new(framework, comm, key);
        match self {
            Self::Barrier => {
                let (key, nothing) = (MatchKey::plain(Operation::Barrier), OwnBytes::EMPTY);
                if route == Route::ControlBlock {
                    on_start(key, None);
                    return Some(Started::Pending(PendingCollective::barrier(comm)));
                }
                messages(key).sendrecv(nothing, nothing, || on_start(key, None), |_, _| ())
            }
            Self::Bcast { data, root } if data.size() <= EAGER_LIMIT => {
                let key = MatchKey::plain(Operation::Bcast).rooted(root);
                on_start(key, Some(data.size()));
                Some(messages(key).bcast(data, root))
            }
            Self::Allreduce { operand, total, kernel } => {
                let (key, len) = (MatchKey::plain(Operation::Allreduce), total.size());
                let key = key.with_kernel(kernel.1);
                if route == Route::Messages {
                    return messages(key)
                        .allreduce(kernel.0, operand, total, || on_start(key, Some(len)));
                }
                let mut bytes = [0; INLINE];
                operand.read(host, bytes.get_mut(..len as usize)?);
                on_start(key, Some(len));
                Some(Started::Pending(PendingCollective::allreduce(comm, kernel, bytes, total)))
            }
            Self::Blocks { operation, send, receive } if receive.size() <= EAGER_LIMIT => {
                let (key, len) = (MatchKey::plain(operation), receive.len / 2);
                let (me, other) = (comm.rank, 1 - comm.rank);
                let block_for = |peer| {
                    if operation == Operation::Allgather { send } else { send.block(peer, len) }
                };
                let (own, kept) = (block_for(me), receive.block(me, len));
                let keep_own = || {
                    on_start(key, Some(len.into()));
                    let place = |it: OwnBytes| host.own_place(it.address.offset());
                    host.copy(place(kept), place(own), len as usize);
                };
                let into = receive.block(other, len);
                messages(key).sendrecv(block_for(other), into, keep_own, |_, _| ())
            }
            Self::Bcast { .. } | Self::Blocks { .. } => None,
        }
    }
}

#[inline(never)]
fn task<T: From<()>>(
    framework: &Rc<Framework>,
    comm: &Rc<Comm>,
    key: MatchKey,
    rest: impl AsyncFnOnce(&Channel) + 'static,
) -> Work<T> {
    let channel = Channel::open(framework, comm.clone()).with_key(key);
    Box::pin(async move {
        rest(&channel).await;
        channel.take_error().map(T::from)
    })
}

/// The messages of one call that takes [`Route::Messages`].
#[derive(Clone, Copy)]
struct Messages<'a> {
    framework: &'a Rc<Framework>,
    comm: &'a Rc<Comm>,
    key: MatchKey,
    /// Of the messages that this rank sends.
    envelope: Envelope,
}

impl<'a> Messages<'a> {
    #[inline(always)]
    fn new(framework: &'a Rc<Framework>, comm: &'a Rc<Comm>, key: MatchKey) -> Self {
        Self { framework, comm, key, envelope: Channel::next_envelope(comm, key) }
    }

    #[inline(always)]
    fn try_receive(&self, from: u32, into: OwnBytes) -> bool {
        self.framework.rank.try_receive(Envelope { source: from as i32, ..self.envelope }, into)
    }

    #[inline(always)]
    fn done<T>(&self) -> Started<T> {
        self.comm.next_call();
        Started::Done
    }

    /// Leaves the rest to a task, with the channel that the general path would have opened.
    #[inline(always)]
    fn continue_with<T: From<()>>(&self, rest: impl AsyncFnOnce(&Channel) + 'static) -> Started<T> {
        Started::Task(task(self.framework, self.comm, self.key, rest))
    }

    /// Sends `data` to the other of two ranks, and receives `into`. `meanwhile` runs while the messages
    /// travel, and `then` follows the receive. `None`, with nothing done, if the send must wait.
    #[inline(always)]
    fn sendrecv<T: From<()>>(
        &self,
        data: OwnBytes,
        into: OwnBytes,
        meanwhile: impl FnOnce(),
        then: impl FnOnce(&Rank, OwnBytes) + 'static,
    ) -> Option<Started<T>> {
        let (rank, peer) = (&*self.framework.rank, 1 - self.comm.rank);
        if !rank.try_send(self.comm.slot_of(rank, peer), self.envelope, data) {
            return None;
        }
        meanwhile();
        if self.try_receive(peer, into) {
            then(rank, into);
            return Some(self.done());
        }
        Some(self.continue_with(async move |channel| {
            channel.receive(peer, &into.to_buffer(&channel.owner().host)).done().await;
            then(channel.owner(), into);
        }))
    }

    /// Of two ranks. Rank 0's operand goes on the left on both, so that they get the same bits.
    #[inline(always)]
    fn allreduce<T: From<()>>(
        &self,
        kernel: Kernel,
        operand: OwnBytes,
        total: OwnBytes,
        meanwhile: impl FnOnce(),
    ) -> Option<Started<T>> {
        let (len, comes_first) = (total.size() as usize, self.comm.rank == 0);
        let mut mine = [0; LONGEST_OPERAND];
        operand.read(&self.framework.rank.host, mine.get_mut(..len)?);
        let combine = move |rank: &Rank, total: OwnBytes| {
            let (mine, theirs) = (&mut mine[..len], &mut [0; LONGEST_OPERAND][..len]);
            total.read(&rank.host, theirs);
            let (left, right) = if comes_first { (mine, theirs) } else { (theirs, mine) };
            kernel(left, right);
            total.write(&rank.host, right);
        };
        self.sendrecv(operand, total, meanwhile, combine)
    }

    #[inline(always)]
    fn bcast<T: From<()>>(&self, data: OwnBytes, root: u32) -> Started<T> {
        let (rank, tree) =
            (&*self.framework.rank, Tree::of(self.comm.rank, self.comm.size(), root));
        if let Some(parent) = tree.parent()
            && !self.try_receive(parent, data)
        {
            let data = data.to_buffer(&rank.host);
            return self
                .continue_with(async move |it| bcast_binomial::bcast(it, &data, root).await);
        }
        let mut unsent = SmallVec::<[Result<_>; 2]>::new();
        for child in tree.children().rev() {
            let to = self.comm.slot_of(rank, child.rank);
            if !rank.try_send(to, self.envelope, data) {
                unsent.push(rank.send(to, self.envelope, &data.to_buffer(&rank.host)));
            }
        }
        if unsent.is_empty() {
            return self.done();
        }
        self.continue_with(async move |channel| {
            for sending in unsent {
                let outcome = channel.owner().pending(sending).outcome().await;
                outcome.error.into_iter().for_each(|error| channel.report(error));
            }
        })
    }
}

//! A rank's progress engine: its endpoint and its transport, and all that its tasks can wait for.
//!
//! Every task of the rank holds a reference to this. The rank's handles are not here but in
//! `api::Engine`, since only entry points need them.

mod queries;

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::ops::Deref;
use std::pin::pin;
use std::task::Poll;

use slab::Slab;

pub use queries::Replies;

use crate::arena::control;
use crate::buffer::{AnyBuffer, Buffer};
use crate::endpoint::{Endpoint, Senders};
use crate::error::Result;
use crate::op::UserOpCalls;
use crate::tasks::{Signal, TaskId};
use crate::transport::{Envelope, Outcome, SendOptions, TransferId, Transport};
use crate::{Arena, Sleep, Slot, WorkingSet, sleep};

/// A task that waits for an arena word to differ from a value.
struct Watch {
    word: u64,
    value: u64,
    task: TaskId,
    /// Set if the word's writer cannot know that this rank waits, and so wakes everyone on a list of
    /// waiters instead: the rank whose list that is.
    waiters_of: Option<Slot>,
}

pub struct Rank {
    endpoint: Endpoint,
    pub transport: RefCell<Transport>,
    pub user_op_calls: UserOpCalls,
    /// Which of the rank's window entries in the arena are in use.
    pub entries: RefCell<Slab<()>>,
    queries: queries::Queries,
    /// Raised whenever a packet has come or gone.
    pub traffic: Signal,
    watches: RefCell<Vec<Watch>>,
    /// While the rank is in a collective that has no task: the word that changes when it ends.
    pub collective_word: Cell<Option<Sleep>>,
    /// Set while a blocking call starts its task. The task may then spin for a message, since the
    /// caller has nothing to do but wait for it.
    pub may_spin: Cell<bool>,
}

/// A rank is an endpoint with more to it, and nearly every user needs both.
impl Deref for Rank {
    type Target = Endpoint;

    #[inline(always)]
    fn deref(&self) -> &Endpoint {
        &self.endpoint
    }
}

impl Rank {
    pub fn new(endpoint: Endpoint, transport: Transport) -> Self {
        let (user_op_calls, entries, queries, traffic, watches, collective_word, may_spin) =
            Default::default();
        let transport = RefCell::new(transport);
        Self {
            endpoint,
            transport,
            user_op_calls,
            entries,
            queries,
            traffic,
            watches,
            collective_word,
            may_spin,
        }
    }

    pub fn add_to(&self, set: &mut WorkingSet) {
        set.add(self);
        set.add(&*self.host);
        self.simulation.as_deref().inspect(|&simulation| set.add(simulation));
        self.simulator().inspect(|simulator| simulator.add_to(self.slot, set));
        let arena = self.host.arena_words();
        let control = self.map.control(self.slot, control::SLEEP);
        arena.get(control as usize / 8).inspect(|&word| set.add(word));
        self.transport.borrow().add_to(self, set);
    }

    /// Waits until an arena word differs from `value`. Its writer must either wake this rank, or wake
    /// the list of waiters of the rank `waiters_of`.
    #[inline]
    pub fn changed(
        &self,
        word: u64,
        value: u64,
        waiters_of: Option<Slot>,
    ) -> impl Future<Output = u64> {
        poll_fn(move |_| match self.host.load(word) {
            now if now != value => Poll::Ready(now),
            _ => {
                self.watches.borrow_mut().push(Watch {
                    word,
                    value,
                    task: self.ready.current(),
                    waiters_of,
                });
                Poll::Pending
            }
        })
    }

    #[inline]
    pub fn wake_words(&self) -> Option<[Sleep; 2]> {
        let mail = self.transport.borrow().next_packet_word(self)?;
        match (&self.watches.borrow()[..], self.collective_word.get()) {
            ([], collective_word) => Some([collective_word.unwrap_or(mail), mail]),
            (&[Watch { word, value, .. }], None) => Some([Sleep { word, value }, mail]),
            _ => None,
        }
    }

    /// Whether only a packet can give the rank something to do.
    #[inline]
    pub fn awaits_only_packets(&self) -> bool {
        self.ready.is_empty()
            && self.watches.borrow().is_empty()
            && self.collective_word.get().is_none()
            && self.user_op_calls.scratch_needed().is_none()
    }

    /// Tells peers that the rank sleeps. `None` if it has work after all.
    pub fn prepare_to_sleep(&self) -> Option<Sleep> {
        sleep::begin(&self.host, &self.map, self.slot, || {
            self.join_waiter_lists();
            self.transport.borrow().has_packet_being_written(self) || self.has_work()
        })
    }

    /// Asks to be woken when a full mailbox gets room, or a watched word changes.
    fn join_waiter_lists(&self) {
        let (transport, watches) = (self.transport.borrow(), self.watches.borrow());
        for owner in
            transport.full_peers().chain(watches.iter().filter_map(|watch| watch.waiters_of))
        {
            sleep::join_waiters(&*self.host, &self.map, owner, self.slot);
        }
    }

    #[inline(always)]
    pub fn collective_has_ended(&self) -> bool {
        self.collective_word.get().is_some_and(|end| self.host.load(end.word) != end.value)
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        self.collective_has_ended()
            || self.transport.borrow().has_work(self)
            || self.watches.borrow().iter().any(|watch| self.host.load(watch.word) != watch.value)
            || !self.ready.is_empty()
    }

    /// Takes in the packets, and wakes the tasks that they concern.
    #[inline(always)]
    pub fn poll_mailbox(&self) {
        if self.transport.borrow().has_work(self) {
            self.progress_transport();
        }
    }

    /// Wakes the tasks whose words have changed.
    #[inline(always)]
    pub fn check_watches(&self) {
        if !self.watches.borrow().is_empty() {
            self.end_watches();
        }
    }

    #[inline(never)]
    fn progress_transport(&self) {
        if self.transport.borrow_mut().progress(self) {
            while let Some(control) = { self.transport.borrow_mut().take_control() } {
                self.handle_agent_event(&control);
            }
            self.traffic.raise(&self.ready);
        }
    }

    #[inline(never)]
    fn end_watches(&self) {
        self.watches.borrow_mut().retain(|watch| {
            let unchanged = self.host.load(watch.word) == watch.value;
            if !unchanged {
                self.ready.wake(watch.task);
            }
            unchanged
        });
    }

    /// Lets all that waits look again, after a failure, a revocation or an acknowledgement.
    pub fn reconsider(&self) {
        self.transport.borrow_mut().fail_lost(self);
        self.traffic.raise(&self.ready);
    }

    /// Runs `work`, but drops it and fails once the scope has met a failure or a revocation.
    pub async fn unless_lost<T>(
        &self,
        scope: Senders,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let Some(scope) = scope else { return work.await };
        let (mut work, mut loss) =
            (pin!(work), pin!(self.traffic.until(&self.ready, || self.loss_among(&scope))));
        poll_fn(|context| match loss.as_mut().poll(context) {
            Poll::Ready(loss) => Poll::Ready(Err(loss)),
            Poll::Pending => work.as_mut().poll(context),
        })
        .await
    }

    /// Starts a standard send. `None` if it is done already.
    pub fn send(&self, to: Slot, envelope: Envelope, data: &Buffer) -> Result<Option<TransferId>> {
        self.transport.borrow_mut().send(self, to, envelope, data, SendOptions::STANDARD)
    }

    /// A standard send to a rank of this node that leaves at once. False, with nothing done, if it cannot.
    #[inline(always)]
    pub fn try_send(&self, to: Slot, envelope: Envelope, data: impl AnyBuffer) -> bool {
        let options = SendOptions::STANDARD;
        to < self.agent()
            && self.failures.is_none()
            && self.transport.borrow().send_immediate(self, to, envelope, data, options)
    }

    /// Receives a message of exactly the buffer's length, if it is eager and comes within a short spin.
    #[inline(always)]
    pub fn try_receive(&self, pattern: Envelope, into: impl AnyBuffer) -> bool {
        let (fits, spins) = (|len, _| len == into.size(), self.awaits_only_packets());
        self.transport.borrow_mut().receive_immediate(self, pattern, into, fits, spins).is_some()
    }

    pub fn receive(&self, pattern: Envelope, senders: Senders, into: Buffer) -> Result<TransferId> {
        self.transport.borrow_mut().receive(self, pattern, senders, into)
    }

    /// Lets a task wait for what [`send`](Self::send) or [`receive`](Self::receive) has given.
    pub fn pending(&self, started: Result<impl Into<Option<TransferId>>>) -> PendingTransfer<'_> {
        PendingTransfer { rank: self, transfer: started.map(Into::into) }
    }

    pub async fn wait(&self, transfer: impl Into<Option<TransferId>>) -> Outcome {
        self.pending(Ok(transfer)).outcome().await
    }

    /// Lets a transfer finish with nobody waiting for it.
    pub fn detach(&self, transfer: Option<TransferId>) {
        transfer.into_iter().for_each(|id| self.transport.borrow_mut().detach(id));
    }
}

/// A transfer that a task has started. It goes on unobserved if this is dropped.
#[must_use]
pub struct PendingTransfer<'a> {
    rank: &'a Rank,
    transfer: Result<Option<TransferId>>,
}

impl PendingTransfer<'_> {
    pub async fn outcome(mut self) -> Outcome {
        let id = match &self.transfer {
            Ok(Some(id)) => *id,
            Ok(None) => return Outcome::EMPTY,
            Err(error) => return Outcome::failed(error.clone()),
        };
        poll_fn(|_| {
            let mut transport = self.rank.transport.borrow_mut();
            if transport.is_done(id) {
                self.transfer = Ok(None);
                return Poll::Ready(transport.take(id));
            }
            transport.wake_when_done(id, self.rank.ready.current());
            Poll::Pending
        })
        .await
    }
}

impl Drop for PendingTransfer<'_> {
    fn drop(&mut self) {
        if let Ok(Some(id)) = self.transfer {
            self.rank.transport.borrow_mut().detach(id);
        }
    }
}

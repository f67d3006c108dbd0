//! A rank's queries to agents, from their sending to their replies, and the events that agents report.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rmpi_wire::{NodeId, decode, encode};
use rustc_hash::FxHashMap;

use super::Rank;
use crate::Error;
use crate::budget::Charge;
use crate::buffer::Buffer;
use crate::endpoint::{Failed, REMOTE_OVERHEAD};
use crate::error::Result;
use crate::group::Group;
use crate::node::Process;
use crate::query::{AgentEvent, Query, Reply};
use crate::tasks::Signal;

/// A rank's bulk queries and their replies have at most about this many bytes in flight.
const CREDIT: u64 = 512 << 10;

/// The most bytes in a query, which must fit a frame.
const QUERY_LIMIT: usize = 768 << 10;

/// The outstanding replies of one operation.
#[derive(Default)]
pub struct Replies {
    open: Cell<usize>,
    failure: Cell<Option<Error>>,
    /// The reply to a query that named no buffer for it.
    data: Cell<Vec<u8>>,
}

struct Expected {
    from: NodeId,
    into: Option<Buffer>,
    cost: u64,
    /// For the memory that the query takes in the agents, until its reply has come.
    _charge: Charge,
    replies: Rc<Replies>,
}

#[derive(Default)]
pub struct Queries {
    expected: RefCell<FxHashMap<u64, Expected>>,
    asked: Cell<u64>,
    in_flight: Cell<u64>,
    replied: Signal,
}

impl Queries {
    fn handle_reply(&self, rank: &Rank, from: NodeId, reply: &[u8]) {
        // A reply that is malformed, or matches no query, concerns no operation and is ignored.
        let Ok((Reply { number, failure }, data)) = decode(reply) else { return };
        let mut all = self.expected.borrow_mut();
        if all.get(&number).is_none_or(|expected| expected.from != from) {
            return;
        }
        let expected = all.remove(&number).expect("it was just found");
        let failure = match (failure, &expected.into) {
            (Some((class, cause)), _) => Some(Error::from_parts(class.into(), cause)),
            (None, None) => {
                expected.replies.data.set(data.into());
                None
            }
            (None, Some(into)) if data.len() as u64 == into.len() => {
                into.write(&*rank.host, 0, data);
                None
            }
            (None, Some(into)) => Some(error!(
                Intern,
                "another node answered with {} bytes, not {}",
                data.len(),
                into.len()
            )),
        };
        self.finish(rank, &expected, failure);
    }

    fn fail_lost(&self, rank: &Rank) {
        self.expected.borrow_mut().retain(|_, expected| {
            let Some(loss) = rank.loss_of_node(expected.from) else { return true };
            self.finish(rank, expected, Some(loss));
            false
        });
    }

    fn finish(
        &self,
        rank: &Rank,
        Expected { cost, replies, .. }: &Expected,
        failure: Option<Error>,
    ) {
        replies.fail(failure);
        replies.open.set(replies.open.get() - 1);
        self.in_flight.set(self.in_flight.get() - cost);
        self.replied.raise(&rank.ready);
    }
}

impl Replies {
    fn fail(&self, failure: Option<Error>) {
        self.failure.set(self.failure.take().or(failure));
    }
}

impl Rank {
    /// Asks the node's agent to report when the other jobs in a group end, or their ranks fail.
    pub fn watch(&self, group: &Group) -> Result<()> {
        for job in group.jobs().filter(|&job| self.is_unwatched(job)) {
            self.post_query(self.node.id(), 0, &Query::Watch(job), &[])?;
            self.note_watched(job)?;
        }
        let others = group.node_changes().filter(|node| node.job() != self.node.id().job());
        for node in others.filter(|_| self.node.survives) {
            self.post_query(self.node.id(), 0, &Query::WatchRanks(node), &[])?;
        }
        Ok(())
    }

    /// Handles a control message from the node's agent.
    #[cold]
    pub(super) fn handle_agent_event(&self, message: &[u8]) {
        match decode(message).expect("the agent writes events") {
            (AgentEvent::Reply(from), reply) => self.queries.handle_reply(self, from, reply),
            (AgentEvent::Ended { job, failure }, _) => {
                self.note_ended(job, failure);
                self.fail_lost();
            }
            (AgentEvent::Failed { node, slot, finished }, _) => {
                let failed =
                    slot.map_or(Failed::Node(node), |slot| Failed::Process(Process { node, slot }));
                self.failures.iter().for_each(|it| it.note(failed, finished.clone()));
                self.fail_lost();
            }
        }
    }

    fn fail_lost(&self) {
        self.reconsider();
        self.queries.fail_lost(self);
    }

    /// Sends a query, and gives its length and its charge to the budget.
    fn post_query(
        &self,
        to: NodeId,
        number: u64,
        query: &Query,
        data: &[u8],
    ) -> Result<(u64, Charge)> {
        ensure!(self.node.has_agent(), UnsupportedOperation, "this job cannot reach others");
        self.loss_of_node(to).map_or(Ok(()), Err)?;
        let mut control = encode(&(number, query), Vec::new());
        control.extend_from_slice(data);
        let len = control.len();
        ensure!(
            len <= QUERY_LIMIT,
            Arg,
            "the call has {len} bytes to say; the limit is {QUERY_LIMIT}"
        );
        let charge = self.budget.charge(len as u64 + REMOTE_OVERHEAD)?;
        self.note_watched(to.job())?;
        self.transport.borrow_mut().send_control(self, to, self.buffer_of(&control)?)?;
        Ok((len as u64, charge))
    }

    /// Sends a query that has no reply.
    pub fn tell(&self, node: NodeId, query: &Query, data: &[u8]) -> Result<()> {
        self.post_query(node, 0, query, data).map(drop)
    }

    fn send_query(
        &self,
        from: NodeId,
        query: &Query,
        data: &[u8],
        into: Option<Buffer>,
        replies: &Rc<Replies>,
    ) {
        let queries = &self.queries;
        let number = queries.asked.replace(queries.asked.get() + 1);
        let (cost, charge) = match self.post_query(from, number, query, data) {
            Ok((len, charge)) => (into.as_ref().map_or(0, |into| len + into.len()), charge),
            Err(error) => return replies.fail(Some(error)),
        };
        queries.in_flight.set(queries.in_flight.get() + cost);
        let expected = Expected { from, into, cost, _charge: charge, replies: replies.clone() };
        queries.expected.borrow_mut().insert(number, expected);
        replies.open.set(replies.open.get() + 1);
    }

    /// Sends one of many queries that move data, once there is credit for it.
    pub async fn query_in_bulk(
        &self,
        node: NodeId,
        query: &Query,
        data: &[u8],
        into: Buffer,
        replies: &Rc<Replies>,
    ) {
        let queries = &self.queries;
        let has_credit = || (queries.in_flight.get() < CREDIT).then_some(());
        queries.replied.until(&self.ready, has_credit).await;
        self.send_query(node, query, data, Some(into), replies);
    }

    /// Waits for all replies, and gives the first failure.
    pub async fn await_replies(&self, replies: &Replies) -> Result<()> {
        let completed = || (replies.open.get() == 0).then_some(());
        self.queries.replied.until(&self.ready, completed).await;
        replies.failure.take().map_or(Ok(()), Err)
    }

    /// Sends one query to a node's agent, and waits for the reply. It takes no credit, since the reply
    /// may be long in coming.
    pub async fn query(&self, node: NodeId, query: Query, data: &[u8]) -> Result<Vec<u8>> {
        let replies = Rc::default();
        self.send_query(node, &query, data, None, &replies);
        self.await_replies(&replies).await.map(|()| replies.data.take())
    }
}

//! Routes the ranks' queries, and replies to those that are for this node.

use rmpi_wire::{JobId, NodeId, ToRelay, decode, encode};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::message::Message;
use super::ports::Caller;
use super::{Agent, Event};
use crate::error::Result;
use crate::group::Group;
use crate::node::{Process, SLOT_LIMIT};
use crate::query::{AgentEvent, AppContext, Query, Reply};
use crate::{Class, Error, IntercommInfo, Slot};

/// A rank's request, from `MPI_Comm_spawn`, for a new job of one node.
#[derive(Debug, Serialize, Deserialize)]
pub struct SpawnRequest {
    /// Names it in [`Agent::spawned`].
    pub number: u32,
    /// What its ranks run, in order.
    pub programs: Vec<AppContext>,
    /// For the new job's [`Node`](crate::Node).
    pub parent: IntercommInfo,
}

/// A rank that waits for the relay or the host.
struct Waiter {
    slot: Slot,
    number: u64,
    /// The class of its error, if it fails.
    class: Class,
    /// For a spawn: the new intercommunicator's context, and how many ranks are asked for.
    spawn: Option<(u64, u32)>,
}

#[derive(Default)]
pub struct PendingQueries {
    waiters: FxHashMap<u32, Waiter>,
    last_number: u32,
}

impl PendingQueries {
    fn add(&mut self, waiter: Waiter) -> u32 {
        self.last_number = self.last_number.wrapping_add(1);
        self.waiters.insert(self.last_number, waiter);
        self.last_number
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }
}

impl Agent {
    /// Takes a local rank's query for the agent of `node`.
    pub(super) fn take_query(&mut self, slot: Slot, node: NodeId, control: &[u8]) {
        if node != self.id() {
            if self.watch_job(node.job(), Some(slot)) {
                let message = Message::Query { from: slot };
                match decode::<(u64, Query)>(control) {
                    Ok(((_, Query::FencedAccess), _)) => {
                        self.peers.send_later(node, &message, control)
                    }
                    _ => self.peers.send(node, &message, control),
                }
            }
            return;
        }
        let origin = self.local.node.process(slot);
        let ((number, query), data) = decode(control).expect("engines write queries");
        let mut wait = |class, spawn| self.pending.add(Waiter { slot, number, class, spawn });
        let request = match query {
            Query::Publish { service, port } => {
                ToRelay::Publish { request: wait(Class::Service, None), service, port }
            }
            Query::Unpublish { service, port } => {
                ToRelay::Unpublish { request: wait(Class::Service, None), service, port }
            }
            Query::Lookup { service } => {
                ToRelay::Lookup { request: wait(Class::Name, None), service }
            }
            Query::Spawn { programs, group } => {
                let parent = IntercommInfo { context: self.local.fresh_context(), remote: group };
                let ranks = programs.iter().map(|program| program.ranks).sum();
                let number = wait(Class::Spawn, Some((parent.context, ranks)));
                return self.events.push_back(Event::Spawn(SpawnRequest {
                    number,
                    programs,
                    parent,
                }));
            }
            Query::Watch(job) => {
                self.watch_job(job, Some(slot));
                return;
            }
            Query::WatchRanks(node) => return self.subscribe(node),
            Query::OpenPort => {
                let name = self.ports.open(&self.local, origin.slot).map(String::into_bytes);
                return self.reply(origin, number, name);
            }
            query => return self.serve_query(origin, number, query, data),
        };
        self.peers.tell_relay(&request);
    }

    /// Takes a query from another node.
    pub(super) fn serve(&mut self, origin: Process, control: &[u8]) -> Result<()> {
        ensure!(
            origin.slot < SLOT_LIMIT && origin.node != self.id(),
            Intern,
            "it names a rank that it lacks"
        );
        let ((number, query), data) = decode(control).map_err(|fault| error!(Intern, "{fault}"))?;
        if let Query::FencedAccess = query {
            // Its origin has checked it. A failure could not be told, and the fence would succeed.
            return self.windows.serve_batch(&self.local, origin, data).map(drop);
        }
        self.serve_query(origin, number, query, data);
        Ok(())
    }

    /// Serves a query that a process on any node may make. The reply may come later, as for a lock.
    fn serve_query(&mut self, origin: Process, number: u64, query: Query, data: &[u8]) {
        let reply = match query {
            Query::Window => self.windows.serve_one(&self.local, origin, number, data),
            Query::Accesses => self.windows.serve_batch(&self.local, origin, data).map(Some),
            Query::Cancel { token } => Ok(Some(vec![1; self.cancel(origin, token).into()])),
            Query::ClosePort(port) => self.ports.close(port).map(|callers| {
                for Caller { process, number, .. } in callers {
                    self.reply(process, number, Err(error!(Port, "the port has been closed")));
                }
                Some(Vec::new())
            }),
            Query::Connect { port, accepting, seconds, group } => {
                let until = seconds.map(|seconds| self.local.host.now() + seconds);
                let caller = Caller { process: origin, number, accepting, until, group };
                self.ports.call(port, caller, self.local.host.now()).map(|pair| {
                    pair.into_iter().for_each(|pair| self.connect_callers(pair));
                    None
                })
            }
            _ => Err(error!(Intern, "only a node's own ranks may ask that")),
        };
        if let Some(reply) = reply.transpose() {
            self.reply(origin, number, reply);
        }
    }

    fn connect_callers(&mut self, [first, second]: [Caller; 2]) {
        let context = self.local.fresh_context();
        for (caller, other) in [(&first, &second), (&second, &first)] {
            let info = IntercommInfo { context, remote: other.group.clone() };
            self.reply(caller.process, caller.number, Ok(encode(&info, Vec::new())));
        }
    }

    pub(super) fn reply(&mut self, to: Process, number: u64, result: Result<Vec<u8>>) {
        let failure = result.as_ref().err().map(|error| (error.class() as u8, error.to_string()));
        let mut reply = encode(&Reply { number, failure }, Vec::new());
        reply.extend(result.unwrap_or_default());
        if to.node == self.id() {
            self.backlog.send_event(&self.local, to.slot, &AgentEvent::Reply(to.node), &reply);
        } else {
            self.peers.send(to.node, &Message::Reply { to: to.slot }, &reply);
        }
    }

    fn end_wait(&mut self, waiter: &Waiter, result: std::result::Result<Vec<u8>, String>) {
        let result = result.map_err(|cause| Error::new(waiter.class, cause));
        self.reply(self.local.node.process(waiter.slot), waiter.number, result);
    }

    pub(super) fn take_relay_answer(
        &mut self,
        request: u32,
        result: std::result::Result<String, String>,
    ) {
        if let Some(waiter) = self.pending.waiters.remove(&request) {
            self.end_wait(&waiter, result.map(String::into_bytes));
        }
    }

    /// Completes a [`SpawnRequest`], with the job that has been started or the reason why none has.
    pub fn spawned(&mut self, request: u32, result: std::result::Result<JobId, String>) {
        let Some(waiter @ Waiter { spawn: Some((context, ranks)), .. }) =
            self.pending.waiters.remove(&request)
        else {
            return;
        };
        let info = result.map(|job| {
            self.watch_job(job, None);
            let children = Group::range(Process { node: job.node(0), slot: 0 }, ranks);
            let remote = children.encode(|_| self.local.node.spawnable_models);
            encode(&IntercommInfo { context, remote }, Vec::new())
        });
        self.end_wait(&waiter, info);
    }
}

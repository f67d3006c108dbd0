//! Routes the ranks' questions, and answers those that are for this node.

use rmpi_wire::{JobId, NodeId, ToRelay, decode, encode};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::message::Message;
use super::ports::Caller;
use super::{Agent, Event};
use crate::error::Result;
use crate::far::talk::{Answer, AppContext, IntercommInfo, Question, Tidings};
use crate::group::Group;
use crate::node::{Process, SLOT_LIMIT};
use crate::{Class, Error, Slot};

/// A rank's wish for a new job of one node.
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
    /// Of a spawn: the context, and how many ranks it asks for.
    spawn: Option<(u64, u32)>,
}

#[derive(Default)]
pub struct Pending {
    waiters: FxHashMap<u32, Waiter>,
    asked: u32,
}

impl Pending {
    fn add(&mut self, waiter: Waiter) -> u32 {
        self.asked = self.asked.wrapping_add(1);
        self.waiters.insert(self.asked, waiter);
        self.asked
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }
}

impl Agent {
    /// Takes a rank's question for the agent of `node`.
    pub(super) fn take_question(&mut self, slot: Slot, node: NodeId, note: &[u8]) {
        if node != self.id() {
            if self.meet(node.job(), Some(slot)) {
                self.peers.send(node, &Message::Question { from: slot }, note);
            }
            return;
        }
        let asker = self.rank.node.process(slot);
        let ((number, question), data) = decode(note).expect("engines write questions");
        let mut wait = |class, spawn| self.pending.add(Waiter { slot, number, class, spawn });
        let request = match question {
            Question::Publish { service, port } => {
                ToRelay::Publish { ask: wait(Class::Service, None), service, port }
            }
            Question::Unpublish { service, port } => {
                ToRelay::Unpublish { ask: wait(Class::Service, None), service, port }
            }
            Question::Lookup { service } => {
                ToRelay::Lookup { ask: wait(Class::Name, None), service }
            }
            Question::Spawn { programs, group } => {
                let parent = IntercommInfo { context: self.rank.fresh_context(), remote: group };
                let ranks = programs.iter().map(|program| program.ranks).sum();
                let number = wait(Class::Spawn, Some((parent.context, ranks)));
                return self.events.push_back(Event::Spawn(SpawnRequest {
                    number,
                    programs,
                    parent,
                }));
            }
            Question::Watch(job) => {
                self.meet(job, Some(slot));
                return;
            }
            Question::OpenPort => {
                let name = self.ports.open(&self.rank).map(String::into_bytes);
                return self.answer(asker, number, name);
            }
            question => return self.grant(asker, number, question, data),
        };
        self.peers.tell_relay(&request);
    }

    /// Takes a question from another node.
    pub(super) fn serve(&mut self, asker: Process, note: &[u8]) -> Result<()> {
        ensure!(
            asker.slot < SLOT_LIMIT && asker.node != self.id(),
            Intern,
            "it names a rank that it lacks"
        );
        let ((number, question), data) = decode(note).map_err(|fault| error!(Intern, "{fault}"))?;
        self.grant(asker, number, question, data);
        Ok(())
    }

    /// Answers a question that anyone may ask, now or when the answer is due.
    fn grant(&mut self, asker: Process, number: u64, question: Question, data: &[u8]) {
        let answer = match question {
            Question::Window(wish) => self.windows.grant(&self.rank, asker, number, wish, data),
            Question::Accesses => self.windows.grant_batch(&self.rank, asker, data).map(Some),
            Question::Cancel { ticket } => Ok(Some(vec![1; self.cancel(asker, ticket).into()])),
            Question::ClosePort(port) => self.ports.close(port).map(|callers| {
                for Caller { process, number, .. } in callers {
                    self.answer(process, number, Err(error!(Port, "the port has been closed")));
                }
                Some(Vec::new())
            }),
            Question::Meet { port, accepting, seconds, group } => {
                let until = seconds.map(|seconds| self.rank.seams.now() + seconds);
                let caller = Caller { process: asker, number, accepting, until, group };
                self.ports.call(port, caller, self.rank.seams.now()).map(|pair| {
                    pair.into_iter().for_each(|pair| self.introduce(pair));
                    None
                })
            }
            _ => Err(error!(Intern, "only a node's own ranks may ask that")),
        };
        if let Some(answer) = answer.transpose() {
            self.answer(asker, number, answer);
        }
    }

    fn introduce(&mut self, [first, second]: [Caller; 2]) {
        let context = self.rank.fresh_context();
        for (caller, other) in [(&first, &second), (&second, &first)] {
            let meeting = IntercommInfo { context, remote: other.group.clone() };
            self.answer(caller.process, caller.number, Ok(encode(&meeting, Vec::new())));
        }
    }

    pub(super) fn answer(&mut self, to: Process, number: u64, result: Result<Vec<u8>>) {
        let failure = result.as_ref().err().map(|error| (error.class() as u8, error.to_string()));
        let mut answer = encode(&Answer { number, failure }, Vec::new());
        answer.extend(result.unwrap_or_default());
        if to.node == self.id() {
            self.mail.tell(&self.rank, to.slot, &Tidings::Answer(to.node), &answer);
        } else {
            self.peers.send(to.node, &Message::Answer { to: to.slot }, &answer);
        }
    }

    fn end_wait(&mut self, waiter: &Waiter, result: std::result::Result<Vec<u8>, String>) {
        let result = result.map_err(|cause| Error::new(waiter.class, cause));
        self.answer(self.rank.node.process(waiter.slot), waiter.number, result);
    }

    pub(super) fn take_relay_answer(
        &mut self,
        ask: u32,
        result: std::result::Result<String, String>,
    ) {
        if let Some(waiter) = self.pending.waiters.remove(&ask) {
            self.end_wait(&waiter, result.map(String::into_bytes));
        }
    }

    /// Ends an [`SpawnRequest`], with the job that has been started or the reason why none has.
    pub fn spawned(&mut self, order: u32, result: std::result::Result<JobId, String>) {
        let Some(waiter @ Waiter { spawn: Some((context, ranks)), .. }) =
            self.pending.waiters.remove(&order)
        else {
            return;
        };
        let meeting = result.map(|job| {
            self.meet(job, None);
            let children = Group::range(Process { node: job.node(0), slot: 0 }, ranks);
            encode(&IntercommInfo { context, remote: children.encode().collect() }, Vec::new())
        });
        self.end_wait(&waiter, meeting);
    }
}

//! Describes what a rank that can never go on is waiting for, for the deadlock report.

use std::rc::Rc;

use crate::comm::Comm;
use crate::context::ContextKind;
use crate::debug::{Awaited, UnexpectedMessage, WaitKind, WaitState};
use crate::request::{Purpose, Request, State};
use crate::transport::Unfinished;
use crate::{Engine, abi};

/// A rank lists at most this many things of each kind.
const LISTED: usize = 8;
const COUNTED_COMMS: usize = 256;

impl Engine {
    /// The communicators that the rank has, those of its windows included.
    pub(in crate::api) fn all_comms(&self) -> impl Iterator<Item = &Rc<Comm>> {
        let windows = self.windows.iter().map(|(_, window)| &window.comm);
        let made = self.comms.iter().map(|(_, comm)| comm);
        [&self.world, &self.comm_self].into_iter().chain(windows).chain(made)
    }

    pub(crate) fn contexts(&self) -> Vec<[u64; 2]> {
        self.all_comms().take(COUNTED_COMMS).map(|comm| [comm.context, comm.identity()]).collect()
    }

    /// The facts about a parked rank that can never go on. For one with threads, call it
    /// [for each](Self::as_thread).
    pub fn wait_state(&self) -> WaitState {
        let (rank, observer) = (&*self.rank, &self.observer);
        let unposted = self.waiting.blocking_receive.map(|(comm, pattern)| Request {
            site: observer.site(),
            ..Request::new(comm, State::Task(0, Purpose::Probe(pattern)))
        });
        let awaits_thread = self.threads.as_ref().is_some_and(|it| !it.caller_awaits_requests());
        let pending = self.awaited_requests().chain(&unposted).filter(|_| !awaits_thread);
        let pending: Vec<_> = pending.collect();
        let listed = &pending[..pending.len().min(LISTED)];
        let unmatched_calls = observer
            .unmatched_calls(&self.contexts())
            .into_iter()
            .filter_map(|unmatched| unmatched.call);
        let unreceived =
            rank.transport.borrow_mut().unreceived(rank, ContextKind::Messages, LISTED);
        let unreceived = unreceived.into_iter().filter_map(|(envelope, send_info)| {
            let site = send_info.site();
            let from = rank.world_rank_in(send_info.from)?;
            Some(UnexpectedMessage { from, tag: envelope.tag, context: envelope.context, site })
        });
        let mut awaited: Vec<_> = listed.iter().flat_map(|it| self.awaited_by(it)).collect();
        if awaits_thread {
            let (peer, tag, context, site) = Default::default();
            awaited.push(Awaited { kind: WaitKind::Thread, peer, tag, context, site });
        }
        let calls =
            self.all_comms().take(COUNTED_COMMS).map(|comm| (comm.identity(), comm.calls()));
        WaitState {
            rank: rank.world_rank(),
            thread: self.threads.as_ref().map_or(0, |threads| threads.caller),
            threads: self.threads.as_ref().map_or(1, |threads| threads.count()),
            site: observer.site(),
            more: (pending.len() - listed.len()) as u32,
            unreceived: unreceived.collect(),
            collective_calls: observer.own_calls().into_iter().chain(unmatched_calls).collect(),
            calls: calls.collect(),
            members: listed.iter().filter_map(|request| self.members_awaited_by(request)).collect(),
            locks: self.locks_but(&awaited),
            abandoned: observer.abandoned.get(),
            awaited,
        }
    }

    fn comm_of_request<'a>(&'a self, request: &'a Request) -> Option<&'a Rc<Comm>> {
        match (&request.state, request.comm) {
            (State::Task(_, Purpose::OtherCollective(_, Some(comm))), _) => Some(comm),
            (_, abi::COMM_WORLD) => Some(&self.world),
            (_, abi::COMM_SELF) => Some(&self.comm_self),
            (_, handle) => {
                let window = self.windows.get(handle).map(|window| &window.comm);
                self.comms.get(handle).or(window).ok()
            }
        }
    }

    fn members_awaited_by(&self, request: &Request) -> Option<(u64, Vec<u32>)> {
        let State::Task(_, Purpose::Collective(_) | Purpose::OtherCollective(..)) = request.state
        else {
            return None;
        };
        let comm = self.comm_of_request(request)?;
        let members = comm.group.members().chain(comm.remote.iter().flat_map(|it| it.members()));
        let members = members.filter_map(|member| self.rank.node.world_rank_of(member));
        (comm.size() != self.world.size()).then(|| (comm.identity(), members.collect()))
    }

    fn awaited_by(&self, request: &Request) -> Vec<Awaited> {
        let (rank, comm) = (&*self.rank, self.comm_of_request(request));
        let (context, site) = (comm.map_or(0, |comm| comm.identity()), request.site);
        let plain = |kind| Awaited { kind, peer: None, tag: None, context, site };
        let peer = |member: i32| comm?.world_rank_of(rank, u32::try_from(member).ok()?);
        let transfer = |Unfinished { envelope, to, .. }| {
            let peer = to.map_or_else(|| peer(envelope.source), |to| rank.world_rank_in(to));
            let kind = match (to, peer) {
                (Some(_), Some(_)) => WaitKind::Receiver,
                (Some(_), None) => WaitKind::Other("another job to receive its message".into()),
                (None, None) if envelope.source >= 0 => WaitKind::Other(format!(
                    "a message from rank {} of another job or of a freed communicator",
                    envelope.source
                )),
                (None, _) => WaitKind::Message,
            };
            Awaited {
                kind,
                peer,
                tag: (envelope.tag != abi::ANY_TAG).then_some(envelope.tag),
                context: envelope.context,
                site,
            }
        };
        let transport = rank.transport.borrow();
        let State::Task(task, purpose) = &request.state else {
            return vec![match request.state {
                State::Transfer(id) => transfer(transport.unfinished(id)),
                _ if let Some(envelope) = self.unposted_pattern(request) => {
                    transfer(Unfinished { envelope, to: None, waiter: None })
                }
                _ => plain(WaitKind::Other("a generalized request".into())),
            }];
        };
        let members = |name, counted| plain(WaitKind::Members { name, counted });
        match purpose {
            Purpose::Collective(operation) => vec![members(operation.name(), true)],
            // `MPI_Finalize` also waits for the sends whose requests the program has freed.
            Purpose::OtherCollective(name, _) if !self.lifecycle.is_open() => {
                let sends =
                    transport.all_unfinished(ContextKind::Messages).filter(|it| it.to.is_some());
                let sends = sends.take(LISTED).map(transfer);
                sends.chain([members((*name).into(), false)]).collect()
            }
            Purpose::OtherCollective(name, _) => vec![members((*name).into(), false)],
            Purpose::Probe(envelope) => {
                vec![transfer(Unfinished { envelope: *envelope, to: None, waiter: None })]
            }
            Purpose::Lock(member) => {
                vec![Awaited { peer: peer(*member as i32), ..plain(WaitKind::Lock) }]
            }
            Purpose::Backlog => vec![plain(WaitKind::Other("its accesses to complete".into()))],
            Purpose::Local(what) => {
                let other = plain(WaitKind::Other((*what).into()));
                let mut transfers = transport.all_unfinished(ContextKind::Messages);
                vec![match transfers.find(|it| it.waiter == Some(*task)).map(transfer) {
                    // A window's synchronisation messages are not the program's, so the report names
                    // only their peer.
                    Some(signal) if self.windows.get(request.comm).is_ok() => {
                        Awaited { peer: signal.peer, ..other }
                    }
                    found => found.unwrap_or(other),
                }]
            }
        }
    }

    /// The locks that the rank holds: those that it has asked for, without those that it is waiting
    /// for.
    fn locks_but(&self, awaited: &[Awaited]) -> Vec<(u64, u32)> {
        let mut locks = Vec::new();
        for (_, window) in self.windows.iter() {
            let (comm, epochs) = (&window.comm, window.epochs.borrow());
            let targets = (0..comm.size()).filter(|&member| epochs.has_taken_lock(member));
            let targets = targets.filter_map(|member| comm.world_rank_of(&self.rank, member));
            locks.extend(targets.take(LISTED).map(|target| (comm.identity(), target)));
        }
        locks.retain(|&(context, target)| {
            let lock = (&WaitKind::Lock, context, Some(target));
            awaited.iter().all(|it| (&it.kind, it.context, it.peer) != lock)
        });
        locks
    }
}

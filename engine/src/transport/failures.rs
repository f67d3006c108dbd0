//! Ends the transfers that a failure, a revocation or another job's end has made hopeless.
//!
//! A transfer with a peer that still runs cannot simply be dropped, since that peer may yet answer it.
//! So in a job that survives failures an RTS names no memory, and a sender that has given up answers
//! a late CTS by saying so.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::mailbox::Mailbox;
use super::packet::Packet;
use super::{Envelope, Outcome, SendOptions, Step, Transfer, TransferId, Transport};
use crate::arena::failures;
use crate::buffer::Buffer;
use crate::context::ContextKind;
use crate::endpoint::{Endpoint, Failed, Rule, Scope};
use crate::error::Result;
use crate::{Class, Error, Slot};

/// The next rank of this node that has failed, of which the endpoint has yet to learn.
pub(super) fn next_failure(local: &Endpoint) -> Option<Slot> {
    failures::logged(&local.host, &local.map, local.failures.as_ref()?.logged.get())
}

/// Why a send to a peer that still runs is given up.
fn loss_of_send(local: &Endpoint, envelope: Envelope, scope: Option<&Scope>) -> Option<Error> {
    let failures = local.failures.as_ref()?;
    match scope {
        Some(scope) => failures.loss_in(scope),
        None if ContextKind::Collectives.includes(envelope.context) => None,
        None => failures.revocation(envelope.context & !3),
    }
}

impl Transport {
    /// Reads the node's log of failures. True if it had news.
    #[cold]
    pub(super) fn take_failures(&mut self, local: &Endpoint) -> bool {
        let (Some(known), Some(_)) = (&local.failures, next_failure(local)) else { return false };
        while let Some(slot) = next_failure(local) {
            // Its last packets may lie behind one that another rank is still writing.
            let end = Mailbox::own(local).end();
            while !self.reader.has_reached(end) {
                self.read_mailbox(local);
                local.host.relax();
            }
            let finished = failures::finished_calls(&local.host, &local.map, slot);
            known.note(Failed::Process(local.node.process(slot)), finished);
            known.logged.update(|count| count + 1);
        }
        self.fail_lost(local);
        true
    }

    /// A send that has failed at once, if it must. Its request reports that, and not its call.
    #[cold]
    pub(super) fn refused_send(
        &mut self,
        local: &Endpoint,
        to: Slot,
        envelope: Envelope,
    ) -> Option<Result<TransferId>> {
        let loss = loss_of_send(local, envelope, None).or(local.ensure_alive(to).err())?;
        Some(self.begin(Step::Failed(loss), Buffer::EMPTY, to, envelope))
    }

    /// As [`send`](Self::send), for a standard send that is a part of a collective call.
    #[cold]
    pub fn send_in_scope(
        &mut self,
        local: &Endpoint,
        to: Slot,
        envelope: Envelope,
        data: &Buffer,
        scope: &Rc<Scope>,
    ) -> Result<Option<TransferId>> {
        loss_of_send(local, envelope, Some(scope)).map_or(Ok(()), Err)?;
        let started = self.send(local, to, envelope, data, SendOptions::STANDARD)?;
        Ok(started.inspect(|&id| self.transfers[id].senders = Some(scope.clone())))
    }

    /// What becomes of a receive that no message has matched, unless it goes on waiting. `entry` is its
    /// place among the posted ones.
    pub(super) fn fate_of_receive(local: &Endpoint, scope: &Scope, entry: usize) -> Option<Step> {
        let loss = local.loss_among(scope)?;
        let may_resume =
            matches!((&scope.rule, loss.class()), (Rule::AnySource, Class::ProcFailed));
        Some(if may_resume { Step::Suspended(entry, loss) } else { Step::Failed(loss) })
    }

    fn fate_of(local: &Endpoint, transfer: &Transfer) -> Option<Step> {
        let scope = transfer.senders.as_deref();
        let (peer_loss, send_loss) = (
            || local.ensure_alive(transfer.peer).err(),
            || loss_of_send(local, transfer.envelope, scope),
        );
        match transfer.step {
            // The agent drops a control message for a job that has ended.
            Step::Stream { receive: None, .. } => None,
            Step::Done | Step::Cancelled | Step::Failed(_) | Step::Held | Step::InNetwork(_) => {
                None
            }
            Step::Post(Packet::Fin { .. } | Packet::Abandon { .. }) => {
                peer_loss().map(|_| Step::Done)
            }
            Step::Posted(entry) => Self::fate_of_receive(local, scope?, entry),
            Step::Suspended(entry, _) => {
                Self::fate_of_receive(local, scope?, entry).or(Some(Step::Posted(entry)))
            }
            Step::Unsent(_) => peer_loss().or_else(send_loss).map(Step::Failed),
            Step::AwaitingMatch(_) => {
                peer_loss().map(Step::Failed).or_else(|| send_loss().map(Step::Abandoned))
            }
            _ => peer_loss().map(Step::Failed),
        }
    }

    /// Looks at every transfer again, after a failure, a revocation or an acknowledgement.
    pub fn fail_lost(&mut self, local: &Endpoint) {
        let all = self.transfers.iter();
        let fates: Vec<_> =
            all.filter_map(|(id, it)| Some((id, Self::fate_of(local, it)?))).collect();
        let ended: FxHashSet<_> = fates.iter().map(|&(id, _)| id).collect();
        for owner in self.full_peers().collect::<Vec<_>>() {
            self.withdraw(owner, |id| ended.contains(&id));
        }
        for (id, fate) in fates {
            self.meet_fate(local, id, fate);
        }
    }

    pub(super) fn meet_fate(&mut self, local: &Endpoint, id: TransferId, fate: Step) {
        let transfer = &mut self.transfers[id];
        match (&transfer.step, fate) {
            // Nobody would ever resume it.
            (_, Step::Suspended(..)) if transfer.detached => {}
            (_, fate @ (Step::Posted(_) | Step::Suspended(..) | Step::Abandoned(_))) => {
                let is_send = matches!(fate, Step::Abandoned(_));
                transfer.step = fate;
                transfer.waiter.inspect(|&waiter| local.ready.wake(waiter));
                if is_send && transfer.detached {
                    self.detached_sends -= usize::from(std::mem::take(&mut transfer.sending));
                }
            }
            (&(Step::Posted(entry) | Step::Suspended(entry, _)), fate) => {
                self.posted.remove(entry);
                self.end(local, id, fate);
            }
            (_, fate) => self.end(local, id, fate),
        }
    }

    /// The failure that a wildcard receive has met, if that is all that has ended it. It is still posted.
    pub fn suspension(&self, id: TransferId) -> Option<&Error> {
        if let Step::Suspended(_, loss) = &self.transfers[id].step { Some(loss) } else { None }
    }

    /// For [`take`](Self::take) and [`detach`](Self::detach): deals with a transfer that counts as done
    /// but is still in use, if this is one.
    #[inline]
    pub(super) fn take_unfinished(&mut self, id: TransferId) -> Option<Outcome> {
        let transfer = &mut self.transfers[id];
        let (Step::Suspended(_, loss) | Step::Abandoned(loss)) = &transfer.step else {
            return None;
        };
        let outcome = Outcome::failed(loss.clone());
        if let Step::Suspended(entry, _) = transfer.step {
            self.posted.remove(entry);
            self.transfers.remove(id);
        } else {
            (transfer.detached, transfer.sending, transfer.waiter) = (true, false, None);
            transfer.buffer = Buffer::EMPTY;
        }
        Some(outcome)
    }

    /// Answers the CTS for a send that has been given up.
    #[cold]
    pub(super) fn refuse_cts(
        &mut self,
        local: &Endpoint,
        id: TransferId,
        receive: u32,
        loss: Error,
    ) {
        let Transfer { peer, envelope, .. } = self.transfers[id];
        let packet = Packet::Abandon { receive, is_revoked: loss.class() == Class::Revoked };
        self.end(local, id, Step::Failed(loss));
        // The limit on transfers does not hold for this one, which the receiver cannot do without.
        let answer =
            self.transfers.insert(Transfer::new(Step::Post(packet), Buffer::EMPTY, peer, envelope));
        self.transfers[answer].detached = true;
        self.post_or_queue(local, answer);
    }

    /// The next notice, with the slot of the process that has sent it.
    pub fn take_notice(&mut self) -> Option<(Slot, Vec<u8>)> {
        self.notices.pop_front()
    }
}

/// The error of a receive whose sender has given up.
pub(super) fn abandoned(is_revoked: bool) -> Error {
    match is_revoked {
        true => error!(Revoked, "the communicator has been revoked"),
        false => error!(ProcFailed, "a member has failed, so the sender has given up"),
    }
}

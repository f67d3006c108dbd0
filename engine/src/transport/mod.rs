//! Moves messages between ranks: matching, flow control, and the steps of a transfer.
//!
//! A short message is *eager*: it travels whole, and its send is then complete. Any other goes by
//! *rendezvous*: its envelope travels as a request to send (RTS), and its data stays with the sender
//! until a receive matches. Then one of three things happens.
//!
//! - If the receiver can reach the sender's buffer, it copies the data and answers with FIN.
//! - Otherwise it answers with a clear to send (CTS). If the sender can reach the receiver's buffer,
//!   it copies the data there and says so with a `PutFin`.
//! - If neither can, the data follows the CTS in packets, through the mailbox.
//!
//! Eager and RTS packets pass through the same queue, so messages never overtake each other.

mod cancel;
mod failures;
mod held;
mod immediate;
mod inbound;
mod mailbox;
mod matching;
mod outbound;
mod outcome;
mod packet;
mod remote;
mod shared_copy;
mod simulated;
mod variables;

use std::cell::Cell;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use slab::Slab;

pub use cancel::CancelToken;
use held::HeldReceives;
pub use immediate::fits;
pub use inbound::Dequeued;
use inbound::Unexpected;
pub use mailbox::{Mailbox, PAYLOAD_LIMIT, Payload, Reader};
pub use matching::Envelope;
use matching::{Messages, Receives};
use outbound::Backlog;
pub use outbound::{CancelHandle, SendOptions};
pub use outcome::{Outcome, SendInfo, SimpleStatus};
pub use packet::{DebugHeader, Header, Inline, Packet, Rts};
pub use remote::throttle_word;
use simulated::SimulatedTransfers;

use self::variables::Sent;
use crate::buffer::Buffer;
use crate::context::ContextKind;
use crate::datatype::Signature;
use crate::endpoint::{Endpoint, Senders};
use crate::error::Result;
use crate::tasks::TaskId;
use crate::working_set::{FIRST_ITEMS, WorkingSet};
use crate::{Arena, Error, Sleep, Slot};

/// The largest eager message.
pub const EAGER_LIMIT: u64 = 16 << 10;

/// A rank that holds this many bytes of unexpected eager messages asks its senders to use rendezvous,
/// which bounds its memory.
const CREDIT: u64 = 32 << 20;

/// The most sends and receives that a rank may have under way, those of collectives included.
const TRANSFER_LIMIT: usize = 1 << 21;

pub type TransferId = usize;

#[derive(Debug)]
enum Step {
    /// A send whose envelope has not left yet.
    Unsent(SendOptions),
    /// A send whose RTS has left, and that waits for its receiver.
    AwaitingMatch(CancelToken),
    /// A send that has streamed `at` of `end` bytes, to a receive or else as a control message.
    Stream {
        receive: Option<u32>,
        at: u64,
        end: u64,
    },
    /// A receive in the queue of posted ones.
    Posted(usize),
    /// A receive among the [`HeldReceives`].
    Held,
    /// A receive that has sent its CTS, and has `at` bytes of the data.
    Receiving {
        at: u64,
    },
    /// In a simulated job: waits for the time that its data takes, and then goes on with this rendezvous.
    InNetwork(Option<Rts>),
    /// Has one packet to post. After `Cts` the data follows; after any other it is done.
    Post(Packet),
    Done,
    Cancelled,
    /// The other end has failed, or its job has ended.
    Failed(Error),
    /// A wildcard receive that is still posted, but counts as failed until that is acknowledged.
    Suspended(usize, Error),
    /// A send that counts as failed, but whose RTS its receiver may still answer.
    Abandoned(Error),
}

/// A transfer that is not done.
pub struct Unfinished {
    pub envelope: Envelope,
    /// `None` for a receive.
    pub to: Option<Slot>,
    pub waiter: Option<TaskId>,
}

struct Transfer {
    step: Step,
    buffer: Buffer,
    /// The other end's slot, and the message's envelope and length, once they are known.
    peer: Slot,
    envelope: Envelope,
    len: u64,
    send_info: SendInfo,
    sending: bool,
    senders: Senders,
    waiter: Option<TaskId>,
    /// Nobody will ask for its outcome.
    detached: bool,
}

impl Transfer {
    #[inline(always)]
    fn new(step: Step, buffer: Buffer, peer: Slot, envelope: Envelope) -> Self {
        let (sending, len) = (matches!(step, Step::Unsent(_)), buffer.len());
        let (send_info, senders, waiter, detached) = (SendInfo::NONE, None, None, false);
        Self { step, buffer, peer, envelope, len, send_info, sending, senders, waiter, detached }
    }
}

#[cold]
fn has_other_event(local: &Endpoint) -> bool {
    local.simulator().is_some_and(|simulator| simulator.has_arrival(local.slot))
        || failures::next_failure(local).is_some()
}

pub struct Transport {
    reader: Reader,
    transfers: Slab<Transfer>,
    posted: Receives<TransferId>,
    unexpected: Messages<Unexpected>,
    /// `None` unless the job is told how to match its wildcard receives.
    held: Option<Box<HeldReceives>>,
    simulated: Option<Box<SimulatedTransfers>>,
    /// Transfers that wait for room in a peer's mailbox.
    backlogs: FxHashMap<Slot, Backlog>,
    /// The memory that the unexpected eager messages take, and how much they may.
    unexpected_bytes: u64,
    credit: u64,
    most_credit: u64,
    congested: bool,
    /// Cancelled messages are dropped when the queue is this long.
    sweep_at: usize,
    last_token: CancelToken,
    detached_sends: usize,
    /// The control messages from the agent: the one that is still coming, and those that are whole.
    partial_control: Vec<u8>,
    controls: VecDeque<Vec<u8>>,
    notices: VecDeque<(Slot, Vec<u8>)>,
    /// Each sender's debug header for its next message.
    debug_headers: FxHashMap<Slot, DebugHeader>,
    /// `None` sends every message by rendezvous.
    pub eager_limit: Option<u64>,
    /// Whether the program cannot call `MPI_Cancel`, so that its sends need no cancel tokens.
    never_cancels: bool,
    sent_eagerly: Cell<Sent>,
    sent_by_rendezvous: Cell<Sent>,
}

impl Transport {
    pub fn add_to(&self, local: &Endpoint, set: &mut WorkingSet) {
        let (next_cell, _) = self.reader.next_sequence(Mailbox::own(local));
        local.host.arena_words().get(next_cell as usize / 8).inspect(|&word| set.add(word));
        for transfer in (0..FIRST_ITEMS).filter_map(|id| self.transfers.get(id)) {
            set.add(transfer);
        }
        self.posted.add_to(set);
        self.simulated.as_ref().inspect(|simulated| simulated.add_to(set));
    }

    pub fn new(memory_limit: u64, never_cancels: bool) -> Self {
        let credit = CREDIT.min(memory_limit / 4);
        Self {
            reader: Reader::default(),
            transfers: Slab::new(),
            posted: Receives::default(),
            unexpected: Messages::default(),
            held: None,
            simulated: None,
            backlogs: FxHashMap::default(),
            unexpected_bytes: 0,
            credit,
            most_credit: credit,
            congested: false,
            sweep_at: 0,
            last_token: CancelToken::NONE,
            detached_sends: 0,
            partial_control: Vec::new(),
            controls: VecDeque::new(),
            notices: VecDeque::new(),
            debug_headers: FxHashMap::default(),
            eager_limit: Some(EAGER_LIMIT),
            never_cancels,
            sent_eagerly: Cell::default(),
            sent_by_rendezvous: Cell::default(),
        }
    }

    #[inline]
    pub fn has_room_for(&self, transfers: usize) -> bool {
        self.transfers.len() + transfers <= TRANSFER_LIMIT
    }

    #[inline(always)]
    fn begin(
        &mut self,
        step: Step,
        buffer: Buffer,
        peer: Slot,
        envelope: Envelope,
    ) -> Result<TransferId> {
        ensure!(
            self.has_room_for(1),
            NoMem,
            "a rank may have {TRANSFER_LIMIT} sends and receives under way"
        );
        Ok(self.transfers.insert(Transfer::new(step, buffer, peer, envelope)))
    }

    #[inline]
    fn end(&mut self, local: &Endpoint, id: TransferId, last: Step) {
        let transfer = &mut self.transfers[id];
        transfer.step = last;
        if let Some(waiter) = transfer.waiter {
            local.ready.wake(waiter);
        }
        if transfer.detached {
            self.detached_sends -= usize::from(self.transfers.remove(id).sending);
        }
    }

    #[inline]
    pub fn is_done(&self, id: TransferId) -> bool {
        matches!(
            self.transfers[id].step,
            Step::Done
                | Step::Cancelled
                | Step::Failed(_)
                | Step::Suspended(..)
                | Step::Abandoned(_)
        )
    }

    pub fn wake_when_done(&mut self, id: TransferId, task: TaskId) {
        self.transfers[id].waiter = Some(task);
    }

    /// Removes a finished transfer, and gives its outcome.
    #[inline]
    pub fn take(&mut self, id: TransferId) -> Outcome {
        if let Some(outcome) = self.take_unfinished(id) {
            return outcome;
        }
        let Transfer { step, buffer, envelope, len, send_info, sending, .. } =
            self.transfers.remove(id);
        match step {
            Step::Cancelled => return Outcome { cancelled: true, ..Outcome::EMPTY },
            Step::Failed(error) => return Outcome::failed(error),
            _ if sending => return Outcome::EMPTY,
            _ => {}
        }
        let (source, room) = (envelope.source, buffer.len());
        let error = (len > room).then(|| {
            error!(Truncate, "rank {source} sent {len} bytes, but the receive has room for {room}")
        });
        Outcome {
            source,
            tag: envelope.tag,
            bytes: len.min(room),
            error,
            send_info,
            ..Outcome::EMPTY
        }
    }

    /// The status of a transfer that has succeeded with nothing else to report. `expects` is the
    /// signature of a receive.
    #[inline(always)]
    pub fn simple_status(&self, id: TransferId, expects: Signature) -> Option<SimpleStatus> {
        let Transfer { step: Step::Done, buffer, envelope, len, send_info, sending, .. } =
            &self.transfers[id]
        else {
            return None;
        };
        if *sending {
            return Some(SimpleStatus::NOTHING);
        }
        fits((*len, send_info.signature), (buffer.len(), expects))
            .then(|| SimpleStatus::of(*envelope, *len))
    }

    /// Removes a transfer that has such a status.
    #[inline(always)]
    pub fn forget(&mut self, id: TransferId) {
        self.transfers.remove(id);
    }

    /// Gives that status, and if there is one removes the transfer.
    #[inline(always)]
    pub fn take_simple(&mut self, id: TransferId, expects: Signature) -> Option<SimpleStatus> {
        self.simple_status(id, expects).inspect(|_| self.forget(id))
    }

    /// Lets a transfer finish unobserved.
    pub fn detach(&mut self, id: TransferId) {
        if self.is_done(id) {
            self.take(id);
        } else {
            let transfer = &mut self.transfers[id];
            (transfer.detached, transfer.waiter) = (true, None);
            self.detached_sends += usize::from(transfer.sending);
        }
    }

    /// Cancels a receive unless it has been matched.
    pub fn cancel_receive(&mut self, local: &Endpoint, id: TransferId) {
        if let Step::Posted(entry) | Step::Suspended(entry, _) = self.transfers[id].step {
            self.posted.remove(entry);
            self.end(local, id, Step::Cancelled);
        } else if let Step::Held = self.transfers[id].step {
            self.forget_held(id);
            self.end(local, id, Step::Cancelled);
        }
    }

    /// Whether it is a receive that has not been cancelled.
    pub fn fills_buffer(&self, id: TransferId) -> bool {
        !self.transfers[id].sending && !matches!(self.transfers[id].step, Step::Cancelled)
    }

    /// Whether no peer still needs this rank: every detached send is done, and no packet waits for
    /// room.
    pub fn is_drained(&self) -> bool {
        self.detached_sends == 0 && self.backlogs.is_empty()
    }

    #[inline(always)]
    pub fn has_work(&self, local: &Endpoint) -> bool {
        self.reader.has_packet(Mailbox::own(local))
            || !self.backlogs.is_empty() && self.has_room(local)
            || local.has_other_events && has_other_event(local)
    }

    /// See [`Reader::is_being_written`].
    pub fn has_packet_being_written(&self, local: &Endpoint) -> bool {
        self.reader.is_being_written(Mailbox::own(local))
    }

    /// The word that changes when the next packet comes. `None` if one has come, or if the transport
    /// also waits for room in a peer's mailbox.
    #[inline]
    pub fn next_packet_word(&self, local: &Endpoint) -> Option<Sleep> {
        let (word, sequence) = self.reader.next_sequence(Mailbox::own(local));
        let value = local.host.load(word);
        (value != sequence && self.backlogs.is_empty()).then_some(Sleep { word, value })
    }

    /// Handles what has arrived and posts what now fits. True if anything happened.
    #[inline]
    pub fn progress(&mut self, local: &Endpoint) -> bool {
        let received = self.reader.has_packet(Mailbox::own(local));
        if received {
            self.fill_posted(local);
            self.read_mailbox(local);
        }
        let arrived =
            local.has_other_events && (self.take_arrivals(local) | self.take_failures(local));
        let posted = !self.backlogs.is_empty() && self.post_backlogs(local);
        received || arrived || posted
    }

    pub fn unfinished(&self, id: TransferId) -> Unfinished {
        let Transfer { envelope, peer, sending, waiter, .. } = self.transfers[id];
        Unfinished { envelope, to: sending.then_some(peer), waiter }
    }

    pub fn all_unfinished(&self, kind: ContextKind) -> impl Iterator<Item = Unfinished> {
        let ids = self.transfers.iter().map(|(id, _)| id).filter(|&id| !self.is_done(id));
        ids.map(|id| self.unfinished(id))
            .filter(move |transfer| kind.includes(transfer.envelope.context))
    }
}

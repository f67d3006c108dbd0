//! Moves messages between ranks: matching, flow control, and the steps of a transfer.
//!
//! A small message is *eager*: it travels whole, and its send is done. Any other is *offered*, and
//! stays with its sender until a receive matches. Then whichever side can reach the other's memory
//! copies it once; if neither can, it streams through the mailbox. Both kinds of envelope pass
//! through the same queue, so messages never overtake.

mod at_once;
mod far;
mod inbound;
mod mailbox;
mod matching;
mod outbound;
mod packet;
mod sharing;
mod ticket;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use slab::Slab;

pub use inbound::Arrival;
pub use mailbox::{Mailbox, PAYLOAD_LIMIT, Payload, Reader};
pub use matching::Label;
use matching::{Messages, Receives};
use outbound::Backlog;
pub use outbound::{Delivery, Receipt};
pub use packet::{Inline, Offer, Packet, Preface};
pub use ticket::Ticket;

use crate::buffer::Buffer;
use crate::comm::Lane;
use crate::datatype::Signature;
use crate::error::Result;
use crate::far::Senders;
use crate::rank::Rank;
use crate::request::{Moved, Outcome};
use crate::tasks::TaskId;
use crate::{Arena, Error, Sleep, Slot};

/// The largest eager message.
pub const EAGER_LIMIT: u64 = 16 << 10;

/// A rank that holds this much of unexpected eager messages asks for offers instead.
const CREDIT: u64 = 32 << 20;

/// The most sends and receives that a rank may have under way, those of collectives included.
const TRANSFER_LIMIT: usize = 1 << 21;

pub type TransferId = usize;

#[derive(Debug)]
enum Step {
    /// A send whose envelope has not left yet.
    Announce(Delivery),
    /// A send that waits for its receiver.
    Offered(Ticket),
    /// A send that has streamed `at` of `end` bytes.
    Stream {
        receive: u32,
        at: u64,
        end: u64,
    },
    /// A receive in the queue of posted ones.
    Posted(usize),
    /// A receive that has accepted an offer, and has `at` bytes of it.
    Filling {
        at: u64,
    },
    /// Has one packet to post. After `Accept` the data follows; after any other it is done.
    Tell(Packet),
    /// A note for an agent, of which `at` bytes are posted.
    Note {
        at: u64,
    },
    Done,
    Cancelled,
    /// The other end's job has ended.
    Failed(Error),
}

/// What a message says of its sending.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub from: Slot,
    pub signature: Signature,
    pub preface: Option<Preface>,
}

impl Stamp {
    pub const NONE: Self = Self { from: 0, signature: Signature::ANY, preface: None };
}

/// A transfer that is not done.
pub struct Unfinished {
    pub label: Label,
    /// `None` for a receive.
    pub to: Option<Slot>,
    pub waiter: Option<TaskId>,
}

struct Transfer {
    step: Step,
    buffer: Buffer,
    /// The other end's slot and the message's label and length, once they are known.
    peer: Slot,
    label: Label,
    len: u64,
    stamp: Stamp,
    sending: bool,
    senders: Senders,
    waiter: Option<TaskId>,
    /// Nobody will ask for its outcome.
    detached: bool,
}

pub struct Transport {
    reader: Reader,
    transfers: Slab<Transfer>,
    posted: Receives<TransferId>,
    unexpected: Messages<Arrival>,
    /// Transfers that wait for room in a peer's mailbox.
    backlogs: FxHashMap<Slot, Backlog>,
    /// What the unexpected eager messages take, and how much they may.
    held: u64,
    credit: u64,
    congested: bool,
    /// Cancelled messages are dropped when the queue is this long.
    sweep_at: usize,
    last_ticket: Ticket,
    detached_sends: usize,
    /// The notes from the agent: the one that it is sending, and those that are whole.
    partial_note: Vec<u8>,
    notes: VecDeque<Vec<u8>>,
    /// Each sender's preface to its next envelope.
    prefaces: FxHashMap<Slot, Preface>,
    pub eager_limit: Option<u64>,
}

impl Transport {
    pub fn new(memory_limit: u64) -> Self {
        Self {
            reader: Reader::default(),
            transfers: Slab::new(),
            posted: Receives::default(),
            unexpected: Messages::default(),
            backlogs: FxHashMap::default(),
            held: 0,
            credit: CREDIT.min(memory_limit / 4),
            congested: false,
            sweep_at: 0,
            last_ticket: Ticket::NONE,
            detached_sends: 0,
            partial_note: Vec::new(),
            notes: VecDeque::new(),
            prefaces: FxHashMap::default(),
            eager_limit: Some(EAGER_LIMIT),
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
        label: Label,
    ) -> Result<TransferId> {
        ensure!(
            self.has_room_for(1),
            NoMem,
            "a rank may have {TRANSFER_LIMIT} sends and receives under way"
        );
        let sending = matches!(step, Step::Announce(_));
        let len = buffer.len();
        Ok(self.transfers.insert(Transfer {
            step,
            buffer,
            peer,
            label,
            len,
            stamp: Stamp::NONE,
            sending,
            senders: None,
            waiter: None,
            detached: false,
        }))
    }

    #[inline]
    fn end(&mut self, rank: &Rank, id: TransferId, last: Step) {
        let transfer = &mut self.transfers[id];
        transfer.step = last;
        if let Some(waiter) = transfer.waiter {
            rank.ready.wake(waiter);
        }
        if transfer.detached {
            self.detached_sends -= usize::from(self.transfers.remove(id).sending);
        }
    }

    #[inline]
    pub fn is_done(&self, id: TransferId) -> bool {
        matches!(self.transfers[id].step, Step::Done | Step::Cancelled | Step::Failed(_))
    }

    pub fn wake_when_done(&mut self, id: TransferId, task: TaskId) {
        self.transfers[id].waiter = Some(task);
    }

    /// Forgets a finished transfer.
    #[inline]
    pub fn take(&mut self, id: TransferId) -> Outcome {
        let Transfer { step, buffer, label, len, stamp, sending, .. } = self.transfers.remove(id);
        match step {
            Step::Cancelled => return Outcome { cancelled: true, ..Outcome::EMPTY },
            Step::Failed(error) => return Outcome::failed(error),
            _ if sending => return Outcome::EMPTY,
            _ => {}
        }
        let (source, room) = (label.source, buffer.len());
        let error = (len > room).then(|| {
            error!(Truncate, "rank {source} sent {len} bytes, but the receive has room for {room}")
        });
        Outcome { source, tag: label.tag, bytes: len.min(room), error, stamp, ..Outcome::EMPTY }
    }

    /// Forgets a transfer that has succeeded, unless its outcome needs a closer look. `expects` is the
    /// signature of a receive.
    #[inline(always)]
    pub fn take_plain(&mut self, id: TransferId, expects: Signature) -> Option<Moved> {
        let Transfer { step: Step::Done, buffer, label, len, stamp, sending, .. } =
            &self.transfers[id]
        else {
            return None;
        };
        let moved = match sending {
            true => Moved::NOTHING,
            false if *len <= buffer.len() && stamp.signature.suits(expects) => {
                Moved::of(*label, *len)
            }
            false => return None,
        };
        self.transfers.remove(id);
        Some(moved)
    }

    /// Lets a transfer finish unobserved.
    pub fn detach(&mut self, id: TransferId) {
        if self.is_done(id) {
            self.transfers.remove(id);
        } else {
            let transfer = &mut self.transfers[id];
            (transfer.detached, transfer.waiter) = (true, None);
            self.detached_sends += usize::from(transfer.sending);
        }
    }

    /// Cancels a receive unless it has been matched.
    pub fn cancel_receive(&mut self, rank: &Rank, id: TransferId) {
        if let Step::Posted(entry) = self.transfers[id].step {
            self.posted.remove(entry);
            self.end(rank, id, Step::Cancelled);
        }
    }

    /// Whether no peer waits for anything that this rank has promised.
    pub fn is_drained(&self) -> bool {
        self.detached_sends == 0 && self.backlogs.is_empty()
    }

    #[inline(always)]
    pub fn has_work(&self, rank: &Rank) -> bool {
        self.reader.has_packet(rank.mailbox(rank.slot))
            || !self.backlogs.is_empty() && self.has_room(rank)
    }

    /// A word that changes when there is news, if one word can tell and there is none yet.
    #[inline]
    pub fn sign_of_mail(&self, rank: &Rank) -> Option<Sleep> {
        let (word, stamp) = self.reader.next_stamp(rank.mailbox(rank.slot));
        let value = rank.seams.load(word);
        (value != stamp && self.backlogs.is_empty()).then_some(Sleep { word, value })
    }

    /// Handles what has arrived and posts what now fits. True if anything happened.
    #[inline]
    pub fn progress(&mut self, rank: &Rank) -> bool {
        let received = self.reader.has_packet(rank.mailbox(rank.slot));
        if received {
            self.fill_posted(rank);
            self.read_mailbox(rank);
        }
        let posted = !self.backlogs.is_empty() && self.post_backlogs(rank);
        received || posted
    }

    pub fn unfinished(&self, id: TransferId) -> Unfinished {
        let Transfer { label, peer, sending, waiter, .. } = self.transfers[id];
        Unfinished { label, to: sending.then_some(peer), waiter }
    }

    pub fn all_unfinished(&self, lane: Lane) -> impl Iterator<Item = Unfinished> {
        let ids = self.transfers.iter().map(|(id, _)| id).filter(|&id| !self.is_done(id));
        ids.map(|id| self.unfinished(id)).filter(move |transfer| lane.carries(transfer.label))
    }
}

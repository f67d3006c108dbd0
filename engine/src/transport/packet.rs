//! What ranks tell each other, and its 56 bytes in a mailbox cell.

use serde::{Deserialize, Serialize};

use super::{Label, Ticket};
use crate::buffer::Buffer;
use crate::datatype::{Runs, Signature};
use crate::debug::Site;
use crate::{Slot, Space};

/// A payload of up to this many bytes travels in the cell itself.
pub const INLINE: usize = 24;
pub type Inline = [u8; INLINE];
pub const HEADER_WORDS: usize = 4;
/// A header, and then a body or such a payload.
pub type Words = [u64; HEADER_WORDS + INLINE / 8];

/// Blocks of a guest's memory that its own engine has checked, and lends to one peer for one
/// transfer. Only a mailbox can carry one, and only engines of the node write to mailboxes.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    address: u32,
    block: u32,
    stride: i64,
}

impl Region {
    pub fn of(buffer: &Buffer) -> Option<Self> {
        let (_, runs) = buffer.runs().filter(|_| !buffer.is_empty())?;
        Some(Self { address: runs.offset as u32, block: runs.block as u32, stride: runs.stride })
    }

    /// The buffer of `len` bytes that `owner` lent.
    pub fn buffer(self, owner: Slot, len: u32) -> Buffer {
        let (block, count) = (self.block.into(), (len / self.block).into());
        Buffer::of_runs(
            Space::Guest(owner),
            Runs { offset: self.address.into(), block, stride: self.stride, count },
        )
    }
}

/// A message whose data is still with its sender.
#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub len: u32,
    /// The sender's transfer.
    pub send: u32,
    pub region: Option<Region>,
}

/// Where a message was sent, and the number of that call in its sender's trace.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Preface {
    pub site: Site,
    pub call: u32,
    /// Of its data, in a strict job. A clash only hides a mistake.
    pub hash: u32,
}

/// A cell's first word holds the payload's length, above that a signature, and then the kind.
const SIGNATURE_SHIFT: u32 = 16;
const KIND_SHIFT: u32 = SIGNATURE_SHIFT + Signature::BITS;

#[derive(Clone, Copy, Debug)]
pub enum Packet {
    /// A whole message, in the payload.
    Eager(Label, Ticket, Signature),
    Offer(Label, Ticket, Signature, Offer),
    /// In a job that is checked or traced, this comes before each of the program's messages.
    Preface(Preface),
    /// The receiver has copied what it wants of an offer.
    Taken {
        send: u32,
    },
    /// The receiver cannot reach the data, and asks for its first `len` bytes.
    Accept {
        send: u32,
        receive: u32,
        len: u32,
        region: Option<Region>,
    },
    /// The receiver is copying the first `len` bytes of an offer, in pieces of so many, and the
    /// sender may join in.
    Invitation {
        send: u32,
        piece: u32,
        len: u32,
        region: Option<Region>,
    },
    /// The next bytes of an accepted offer, in the payload.
    Data {
        receive: u32,
    },
    /// The sender has copied an accepted offer into the receiver's region.
    Delivered {
        receive: u32,
    },
    /// The next bytes of a note between a rank and its agent, in the payload.
    Note {
        last: bool,
    },
}

/// An eager message that cannot be cancelled.
#[derive(Clone, Copy)]
pub struct Usual {
    pub label: Label,
    pub signature: Signature,
    pub from: Slot,
    pub len: u64,
}

#[inline(always)]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn halves(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

#[inline]
fn encode_body(len: u32, send: u32, region: Option<Region>) -> [u64; 3] {
    let Region { address, block, stride } =
        region.unwrap_or(Region { address: 0, block: 0, stride: 0 });
    [pair(len, send), pair(address, block), stride as u64]
}

#[inline]
fn decode_body([first, second, stride]: [u64; 3]) -> (u32, u32, Option<Region>) {
    let ((len, send), (address, block)) = (halves(first), halves(second));
    (len, send, (block != 0).then_some(Region { address, block, stride: stride as i64 }))
}

impl Packet {
    /// The cell. `payload` is a length, and `inline` counts only for a packet that has no body.
    #[inline(always)]
    pub fn encode(&self, from: Slot, payload: u32, inline: [u64; 3]) -> Words {
        let naming = |transfer: u32| Label { tag: transfer as i32, ..Label::NONE };
        let mut rest = inline;
        let mut sealed = (Ticket::NONE, Signature::ANY);
        let (kind, label) = match *self {
            Self::Eager(label, ticket, signature) => {
                sealed = (ticket, signature);
                (0, label)
            }
            Self::Offer(label, ticket, signature, offer) => {
                sealed = (ticket, signature);
                rest = encode_body(offer.len, offer.send, offer.region);
                (1, label)
            }
            Self::Taken { send } => (2, naming(send)),
            Self::Accept { send, receive, len, region } => {
                rest = encode_body(len, send, region);
                (3, naming(receive))
            }
            // The kinds have run out, so a source tells it from an `Accept`.
            Self::Invitation { send, piece, len, region } => {
                rest = encode_body(len, send, region);
                (3, Label { source: 1, ..naming(piece) })
            }
            Self::Data { receive } => (4, naming(receive)),
            Self::Delivered { receive } => (5, naming(receive)),
            Self::Note { last } => (6, naming(last.into())),
            Self::Preface(Preface { site, call, hash }) => {
                (7, Label { context: hash.into(), source: site.0 as i32, tag: call as i32 })
            }
        };
        let (ticket, signature) = sealed;
        let first = pair(kind << KIND_SHIFT | signature.bits() << SIGNATURE_SHIFT | payload, from);
        let envelope = pair(label.source as u32, label.tag as u32);
        [first, label.context, envelope, ticket.0, rest[0], rest[1], rest[2]]
    }

    /// A faster [`decode`](Self::decode) for the usual packet, and `None` for any other.
    #[inline(always)]
    pub fn decode_usual(header: [u64; HEADER_WORDS]) -> Option<Usual> {
        let [first, context, envelope, ticket] = header;
        let ((first, from), (source, tag)) = (halves(first), halves(envelope));
        (first >> KIND_SHIFT == 0 && Ticket(ticket) == Ticket::NONE).then(|| Usual {
            label: Label { context, source: source as i32, tag: tag as i32 },
            signature: Signature::from_bits(first >> SIGNATURE_SHIFT),
            from,
            len: (first % (1 << SIGNATURE_SHIFT)).into(),
        })
    }

    /// The packet, its sender and the length of its payload, which is left in `inline` if it fits.
    #[inline(always)]
    pub fn decode(words: Words, inline: &mut Inline) -> (Self, Slot, u32) {
        let [first, context, envelope, ticket, rest @ ..] = words;
        inline.copy_from_slice(rest.map(u64::to_le_bytes).as_flattened());
        let ((first, from), (source, transfer)) = (halves(first), halves(envelope));
        let (label, ticket) =
            (Label { context, source: source as i32, tag: transfer as i32 }, Ticket(ticket));
        let signature = Signature::from_bits(first >> SIGNATURE_SHIFT);
        let (len, send, region) = decode_body(rest);
        let packet = match first >> KIND_SHIFT {
            0 => Self::Eager(label, ticket, signature),
            1 => Self::Offer(label, ticket, signature, Offer { len, send, region }),
            2 => Self::Taken { send: transfer },
            3 if source == 0 => Self::Accept { send, receive: transfer, len, region },
            3 => Self::Invitation { send, piece: transfer, len, region },
            4 => Self::Data { receive: transfer },
            5 => Self::Delivered { receive: transfer },
            6 => Self::Note { last: transfer != 0 },
            _ => {
                Self::Preface(Preface { site: Site(source), call: transfer, hash: context as u32 })
            }
        };
        (packet, from, first % (1 << SIGNATURE_SHIFT))
    }
}

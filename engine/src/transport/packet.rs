//! What ranks tell each other, and its 56 bytes in a mailbox cell.

use serde::{Deserialize, Serialize};

use super::{Label, Ticket};
use crate::buffer::Buffer;
use crate::datatype::{Runs, Signature};
use crate::debug::Site;
use crate::{Slot, Space};

/// A payload of up to this many bytes travels in the cell itself.
pub const INLINE: usize = 24;
pub const HEADER: usize = 32;
pub type Bytes = [u8; HEADER + INLINE];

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

#[inline]
fn put<const N: usize>(bytes: &mut Bytes, at: usize, value: [u8; N]) {
    bytes[at..at + N].copy_from_slice(&value);
}

#[inline]
fn get<const N: usize>(bytes: &Bytes, at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("fields lie within the cell")
}

fn put_body(bytes: &mut Bytes, len: u32, send: u32, region: Option<Region>) {
    put(bytes, HEADER, len.to_le_bytes());
    put(bytes, HEADER + 4, send.to_le_bytes());
    if let Some(region) = region {
        put(bytes, HEADER + 8, region.address.to_le_bytes());
        put(bytes, HEADER + 12, region.block.to_le_bytes());
        put(bytes, HEADER + 16, region.stride.to_le_bytes());
    }
}

fn get_body(bytes: &Bytes) -> (u32, u32, Option<Region>) {
    let word = |at| u32::from_le_bytes(get(bytes, HEADER + at));
    let region = Region {
        address: word(8),
        block: word(12),
        stride: i64::from_le_bytes(get(bytes, HEADER + 16)),
    };
    (word(0), word(4), (region.block != 0).then_some(region))
}

impl Packet {
    /// The cell, less any inline payload.
    #[inline]
    pub fn encode(&self, from: Slot, payload: u32) -> Bytes {
        let mut bytes = [0; HEADER + INLINE];
        let naming = |transfer: u32| Label { tag: transfer as i32, ..Label::NONE };
        let mut signed = Signature::ANY;
        let (kind, label) = match *self {
            Self::Eager(label, ticket, signature) => {
                signed = signature;
                put(&mut bytes, 24, ticket.0.to_le_bytes());
                (0, label)
            }
            Self::Offer(label, ticket, signature, offer) => {
                signed = signature;
                put(&mut bytes, 24, ticket.0.to_le_bytes());
                put_body(&mut bytes, offer.len, offer.send, offer.region);
                (1, label)
            }
            Self::Taken { send } => (2, naming(send)),
            Self::Accept { send, receive, len, region } => {
                put_body(&mut bytes, len, send, region);
                (3, naming(receive))
            }
            Self::Data { receive } => (4, naming(receive)),
            Self::Delivered { receive } => (5, naming(receive)),
            Self::Note { last } => (6, naming(last.into())),
            Self::Preface(Preface { site, call, hash }) => {
                (7, Label { context: hash.into(), source: site.0 as i32, tag: call as i32 })
            }
        };
        put(
            &mut bytes,
            0,
            (kind << KIND_SHIFT | signed.bits() << SIGNATURE_SHIFT | payload).to_le_bytes(),
        );
        put(&mut bytes, 4, from.to_le_bytes());
        put(&mut bytes, 8, label.context.to_le_bytes());
        put(&mut bytes, 16, label.source.to_le_bytes());
        put(&mut bytes, 20, label.tag.to_le_bytes());
        bytes
    }

    /// The packet, its sender and the length of its payload.
    #[inline]
    pub fn decode(bytes: &Bytes) -> (Self, Slot, u32) {
        let first = u32::from_le_bytes(get(bytes, 0));
        let label = Label {
            context: u64::from_le_bytes(get(bytes, 8)),
            source: i32::from_le_bytes(get(bytes, 16)),
            tag: i32::from_le_bytes(get(bytes, 20)),
        };
        let (transfer, ticket) = (label.tag as u32, Ticket(u64::from_le_bytes(get(bytes, 24))));
        let signature = Signature::from_bits(first >> SIGNATURE_SHIFT);
        let packet = match first >> KIND_SHIFT {
            0 => Self::Eager(label, ticket, signature),
            1 => {
                let (len, send, region) = get_body(bytes);
                Self::Offer(label, ticket, signature, Offer { len, send, region })
            }
            2 => Self::Taken { send: transfer },
            3 => {
                let (len, send, region) = get_body(bytes);
                Self::Accept { send, receive: transfer, len, region }
            }
            4 => Self::Data { receive: transfer },
            5 => Self::Delivered { receive: transfer },
            6 => Self::Note { last: transfer != 0 },
            _ => Self::Preface(Preface {
                site: Site(label.source as u32),
                call: transfer,
                hash: label.context as u32,
            }),
        };
        (packet, u32::from_le_bytes(get(bytes, 4)), first % (1 << SIGNATURE_SHIFT))
    }
}

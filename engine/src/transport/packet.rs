//! The packets that ranks send each other, and their 56 bytes in a mailbox cell.

use serde::{Deserialize, Serialize};

use super::{CancelToken, Envelope};
use crate::buffer::{Buffer, Runs};
use crate::datatype::Signature;
use crate::finding::Site;
use crate::guest::Address;
use crate::{Slot, Space};

/// A payload of up to this many bytes travels in the cell itself.
pub const INLINE: usize = 24;
pub type Inline = [u8; INLINE];
pub const HEADER_WORDS: usize = 4;
/// A header, and then a body or such a payload.
pub type Words = [u64; HEADER_WORDS + INLINE / 8];

/// Blocks of a guest's memory that its own engine has checked, and that one peer may copy for one
/// transfer. Only a packet can carry one, and only the node's engines write to mailboxes, so no such
/// address ever comes from a guest or from another job.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    address: Address,
    block: u32,
    stride: i64,
}

impl Region {
    pub fn of(buffer: &Buffer) -> Option<Self> {
        let (_, runs) = buffer.runs().filter(|_| !buffer.is_empty())?;
        let address = Address::NULL.shifted(runs.offset);
        Some(Self { address, block: runs.block as u32, stride: runs.stride })
    }

    /// The buffer of `len` bytes that it names in the memory of `owner`.
    pub fn buffer(self, owner: Slot, len: u32) -> Buffer {
        let (block, count) = (self.block.into(), (len / self.block).into());
        Buffer::of_runs(
            Space::Guest(owner),
            Runs { offset: self.address.offset() as i64, block, stride: self.stride, count },
        )
    }
}

/// What both an eager packet and an RTS say of their message.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Header {
    pub envelope: Envelope,
    pub token: CancelToken,
    pub signature: Signature,
}

/// A request to send: the start of a rendezvous, whose data is still with its sender. It has a region
/// if the receiver can copy the data itself.
#[derive(Clone, Copy, Debug)]
pub struct Rts {
    pub len: u32,
    /// The sender's transfer.
    pub send: u32,
    pub region: Option<Region>,
}

/// Where a message was sent, and the number of that call in its sender's trace.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct DebugHeader {
    pub site: Site,
    pub call: u32,
    /// Under `--check`, a hash of the message's data. A collision only hides a mistake.
    pub hash: u32,
}

/// A cell's first word holds the payload's length, above that a signature, and then the kind.
const SIGNATURE_SHIFT: u32 = 16;
const KIND_SHIFT: u32 = SIGNATURE_SHIFT + Signature::BITS;

#[derive(Clone, Copy, Debug)]
pub enum Packet {
    /// A whole message, in the payload.
    Eager(Header),
    Rts(Header, Rts),
    /// In a job that is checked or traced, this comes before each of the program's messages.
    DebugHeader(DebugHeader),
    /// The receiver has copied all that it wants of a rendezvous message.
    Fin {
        send: u32,
    },
    /// Clear to send: the receiver cannot reach the data, and asks for its first `len` bytes. It gives
    /// its region if the sender can copy into that.
    Cts {
        send: u32,
        receive: u32,
        len: u32,
        region: Option<Region>,
    },
    /// The receiver is copying the first `len` bytes of a rendezvous message, in pieces of `piece`
    /// bytes, and the sender may help.
    ShareCopy {
        send: u32,
        piece: u32,
        len: u32,
        region: Option<Region>,
    },
    /// The next bytes of a rendezvous message, in the payload.
    Data {
        receive: u32,
    },
    /// The sender has copied a rendezvous message into the region that the CTS gave.
    PutFin {
        receive: u32,
    },
    /// Answers a CTS: the sender has given up, because of a revocation or else a failure.
    Abandon {
        receive: u32,
        is_revoked: bool,
    },
    /// The next bytes of a control message between a rank and its agent, in the payload.
    Control {
        last: bool,
    },
}

/// The header of a *plain* eager message: one that cannot be cancelled.
#[derive(Clone, Copy)]
pub struct EagerHeader {
    pub envelope: Envelope,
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
        region.unwrap_or(Region { address: Address::NULL, block: 0, stride: 0 });
    [pair(len, send), pair(address.bits(), block), stride as u64]
}

#[inline]
fn decode_body([first, second, stride]: [u64; 3]) -> (u32, u32, Option<Region>) {
    let ((len, send), (address, block)) = (halves(first), halves(second));
    let address = Address::from_bits(address);
    (len, send, (block != 0).then_some(Region { address, block, stride: stride as i64 }))
}

impl Packet {
    /// The cell. `payload` is a length, and `inline` counts only for a packet that has no body.
    #[inline(always)]
    pub fn encode(&self, from: Slot, payload: u32, inline: [u64; 3]) -> Words {
        let of =
            |envelope| Header { envelope, token: CancelToken::NONE, signature: Signature::ANY };
        // A packet that is not a message has its numbers in the envelope's fields.
        let naming = |source, tag: u32| of(Envelope { context: 0, source, tag: tag as i32 });
        let (kind, Header { envelope, token, signature }, rest) = match *self {
            Self::Eager(header) => (0, header, inline),
            Self::Rts(header, rts) => (1, header, encode_body(rts.len, rts.send, rts.region)),
            Self::Fin { send } => (2, naming(0, send), inline),
            Self::Cts { send, receive, len, region } => {
                (3, naming(0, receive), encode_body(len, send, region))
            }
            // All eight kinds are taken, so this shares one with `Cts`, and its source tells them apart.
            Self::ShareCopy { send, piece, len, region } => {
                (3, naming(1, piece), encode_body(len, send, region))
            }
            Self::Data { receive } => (4, naming(0, receive), inline),
            Self::PutFin { receive } => (5, naming(0, receive), inline),
            Self::Abandon { receive, is_revoked } => {
                (5, naming(1 + i32::from(is_revoked), receive), inline)
            }
            Self::Control { last } => (6, naming(0, last.into()), inline),
            Self::DebugHeader(DebugHeader { site, call, hash }) => {
                let (context, source, tag) = (hash.into(), site.0 as i32, call as i32);
                (7, of(Envelope { context, source, tag }), inline)
            }
        };
        let first = pair(kind << KIND_SHIFT | signature.bits() << SIGNATURE_SHIFT | payload, from);
        let source_and_tag = pair(envelope.source as u32, envelope.tag as u32);
        [first, envelope.context, source_and_tag, token.0, rest[0], rest[1], rest[2]]
    }

    /// A faster [`decode`](Self::decode) for a plain eager message, and `None` for any other packet.
    #[inline(always)]
    pub fn decode_eager(header: [u64; HEADER_WORDS]) -> Option<EagerHeader> {
        let [first, context, source_and_tag, token] = header;
        let ((first, from), (source, tag)) = (halves(first), halves(source_and_tag));
        (first >> KIND_SHIFT == 0 && CancelToken(token) == CancelToken::NONE).then(|| EagerHeader {
            envelope: Envelope { context, source: source as i32, tag: tag as i32 },
            signature: Signature::from_bits(first >> SIGNATURE_SHIFT),
            from,
            len: (first % (1 << SIGNATURE_SHIFT)).into(),
        })
    }

    /// The packet, its sender and the length of its payload, which is left in `inline` if it fits.
    #[inline(always)]
    pub fn decode(words: Words, inline: &mut Inline) -> (Self, Slot, u32) {
        let [first, context, source_and_tag, token, rest @ ..] = words;
        inline.copy_from_slice(rest.map(u64::to_le_bytes).as_flattened());
        let ((first, from), (source, transfer)) = (halves(first), halves(source_and_tag));
        let envelope = Envelope { context, source: source as i32, tag: transfer as i32 };
        let signature = Signature::from_bits(first >> SIGNATURE_SHIFT);
        let header = Header { envelope, token: CancelToken(token), signature };
        let (len, send, region) = decode_body(rest);
        let packet = match first >> KIND_SHIFT {
            0 => Self::Eager(header),
            1 => Self::Rts(header, Rts { len, send, region }),
            2 => Self::Fin { send: transfer },
            3 if source == 0 => Self::Cts { send, receive: transfer, len, region },
            3 => Self::ShareCopy { send, piece: transfer, len, region },
            4 => Self::Data { receive: transfer },
            5 if source == 0 => Self::PutFin { receive: transfer },
            5 => Self::Abandon { receive: transfer, is_revoked: source == 2 },
            6 => Self::Control { last: transfer != 0 },
            _ => Self::DebugHeader(DebugHeader {
                site: Site(source),
                call: transfer,
                hash: context as u32,
            }),
        };
        (packet, from, first % (1 << SIGNATURE_SHIFT))
    }
}

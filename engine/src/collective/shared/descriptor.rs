//! A descriptor is what a member posts in the control block: the call that it has made, and its data.

use crate::Error;
use crate::collective::{Buffer, Call, Operation};
use crate::guest::Address;

/// The operand of an allreduce of up to this many bytes travels in the descriptor, which saves cache
/// misses.
pub const INLINE: usize = 16;

/// Set beside the operation of a nonblocking call, which matches no blocking one.
const NONBLOCKING: u8 = 0x80;

/// What all members must agree on.
#[derive(Clone, Copy, PartialEq)]
pub struct Arguments {
    operation: u8,
    root: u32,
    reduction: u32,
    bytes: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Data {
    /// The addresses of buffers that the member's own engine has checked.
    Buffers {
        send: Address,
        receive: Address,
    },
    Inline([u8; INLINE]),
    /// The data is not one run of bytes in the guest, so the call must use messages.
    Unreachable,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Descriptor {
    pub arguments: Arguments,
    pub data: Data,
}

impl Data {
    #[inline]
    fn of(call: &Call) -> Self {
        let (send, receive) = (call.send.whole(), call.receive.whole());
        let reachable = match call.operation {
            Operation::Allreduce if send.len() <= INLINE as u64 => {
                let mut operand = [0; INLINE];
                send.read(&*call.channel.owner().host, 0, &mut operand[..send.len() as usize]);
                return Self::Inline(operand);
            }
            // Lengths that do not fit each other are reported by the algorithms that use messages.
            Operation::Allgather => send.len() * u64::from(call.channel.size()) == receive.len(),
            Operation::Alltoall => send.len() == receive.len(),
            // In place, a result would overwrite the block that rank 0 is still reading.
            Operation::ReduceScatterBlock => !call.in_place,
            _ => true,
        };
        let address = |buffer: &Buffer| buffer.start().map(Address::of);
        match (address(send), address(receive)) {
            (Some(send), Some(receive)) if reachable => Self::Buffers { send, receive },
            _ => Self::Unreachable,
        }
    }
}

impl Descriptor {
    pub const BYTES: usize = 16 + INLINE;

    #[inline]
    pub fn of(call: &Call, bytes: u64) -> Self {
        let kernel = call.reduction.as_ref().and_then(|reduction| reduction.kernel());
        let arguments = Arguments {
            operation: call.operation as u8 | if call.is_nonblocking { NONBLOCKING } else { 0 },
            root: call.root as u32,
            reduction: kernel.map_or(0, |(_, identity)| identity),
            bytes: bytes as u32,
        };
        Self { arguments, data: Data::of(call) }
    }

    /// The descriptor that [`of`](Self::of) would give for a blocking call with no root.
    #[inline]
    pub fn rootless(operation: Operation, reduction: u32, bytes: u64, data: Data) -> Self {
        Self {
            arguments: Arguments {
                operation: operation as u8,
                root: 0,
                reduction,
                bytes: bytes as u32,
            },
            data,
        }
    }

    #[inline]
    pub fn encode(&self) -> [u8; Self::BYTES] {
        let (kind, data) = match self.data {
            Data::Buffers { send, receive } => {
                (0, (u128::from(receive.bits()) << 32 | u128::from(send.bits())).to_le_bytes())
            }
            Data::Inline(operand) => (1, operand),
            Data::Unreachable => (2, [0; INLINE]),
        };
        let Arguments { operation, root, reduction, bytes } = self.arguments;
        let words =
            [kind << 8 | u32::from(operation), root, reduction, bytes].map(u32::to_le_bytes);
        let mut encoded = [0; Self::BYTES];
        encoded[..16].copy_from_slice(words.as_flattened());
        encoded[16..].copy_from_slice(&data);
        encoded
    }

    #[inline]
    pub fn decode(encoded: &[u8; Self::BYTES]) -> Self {
        let [first, root, reduction, bytes, send, receive] =
            std::array::from_fn(|word| u32::from_le_bytes(encoded.as_chunks().0[word]));
        let [send, receive] = [send, receive].map(Address::from_bits);
        let data = match first >> 8 {
            0 => Data::Buffers { send, receive },
            1 => Data::Inline(*encoded.last_chunk().expect("a descriptor ends with its data")),
            _ => Data::Unreachable,
        };
        Self { arguments: Arguments { operation: first as u8, root, reduction, bytes }, data }
    }

    /// The error that says how another member's call differs from that of rank `me`. One must differ.
    pub fn explain(descriptors: &[Self], me: u32) -> Error {
        let mine = descriptors[me as usize].arguments;
        let differing = descriptors
            .iter()
            .map(|descriptor| descriptor.arguments)
            .enumerate()
            .find(|(_, theirs)| *theirs != mine);
        let (peer, theirs) = differing.expect("the last to arrive saw a difference");
        if theirs.operation ^ mine.operation == NONBLOCKING {
            let form = if theirs.operation & NONBLOCKING == 0 { "blocking" } else { "nonblocking" };
            error!(
                NotSame,
                "rank {peer} called the {form} form instead, which does not match this one"
            )
        } else if theirs.operation != mine.operation {
            let name = Operation::from_index((theirs.operation & !NONBLOCKING).into())
                .map(Operation::name)
                .unwrap_or_default();
            error!(NotSame, "rank {peer} called {name} instead")
        } else if theirs.root != mine.root {
            error!(Root, "rank {peer} gave the root {}, and this rank {}", theirs.root, mine.root)
        } else if theirs.reduction != mine.reduction {
            error!(Op, "rank {peer} gave another op or another type of element")
        } else {
            error!(
                Truncate,
                "rank {peer} gave {} bytes, and this rank {}", theirs.bytes, mine.bytes
            )
        }
    }
}

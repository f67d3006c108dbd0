//! Lets a sender that is waiting anyway copy a part of its long message.
//!
//! The receiver describes the copy in its control words, tells the sender, and starts. Both claim
//! pieces from one word, one from each end. The receiver waits only for a piece that the sender is
//! copying at that moment, so a sender that computes delays nobody: it later finds nothing left to
//! claim.

use super::packet::{Packet, Region};
use super::remote::post_to;
use crate::arena::control::{CLAIMS, MESSAGE, SENDER_PIECES};
use crate::buffer::Buffer;
use crate::endpoint::Endpoint;
use crate::{Arena, Slot, sleep};

/// A piece takes about a microsecond, which is worth the cache miss of its claim.
const PIECE: u64 = 16 << 10;
/// The shortest message that is worth asking the sender for help.
const SHARED_FROM: u64 = 4 * PIECE;

/// The claims word holds two counts of pieces, each wide enough for the longest message. Above them is
/// a number for the copy, so that a claim that was meant for one copy cannot succeed in the next.
const COUNT_BITS: u32 = 19;
const NUMBERS: u32 = 1 << (64 - 2 * COUNT_BITS);

/// A receiver spins this many times for the sender's last piece before it lets other threads run.
const SPINS_BEFORE_YIELD: u64 = 1 << 12;

/// The pieces that nobody has claimed.
#[derive(Clone, Copy)]
struct Claims {
    number: u32,
    first: u64,
    end: u64,
}

impl Claims {
    fn from_word(word: u64) -> Self {
        let count = |shift: u32| (word >> shift) % (1 << COUNT_BITS);
        Self { number: (word >> (2 * COUNT_BITS)) as u32, first: count(COUNT_BITS), end: count(0) }
    }

    fn word(self) -> u64 {
        (u64::from(self.number) << COUNT_BITS | self.first) << COUNT_BITS | self.end
    }
}

/// Copies a rendezvous message from its sender's memory, with the help of a sender that is awake.
pub fn fetch(local: &Endpoint, into: &Buffer, data: &Buffer, sender: Slot, send: u32) {
    let is_worth_sharing = into.len() >= SHARED_FROM
        && sender != local.slot
        && local.node.cores > 1
        && sleep::can_run(&*local.host, &local.map, sender);
    let region @ Some(_) = is_worth_sharing.then(|| Region::of(into)).flatten() else {
        return into.copy_from(&*local.host, data);
    };
    // Whole blocks of the sender's, unless those are longer than a piece.
    let block = data.runs().map_or(1, |(_, runs)| runs.block);
    let piece = if block < PIECE { PIECE.next_multiple_of(block) } else { PIECE };
    let share_copy =
        Packet::ShareCopy { send, piece: piece as u32, len: into.len() as u32, region };
    SharedCopy { local, sender, send, receiver: local.slot, into, data, piece }.lead(&share_copy);
}

/// One long message, as either end sees it.
pub struct SharedCopy<'a> {
    pub local: &'a Endpoint,
    pub sender: Slot,
    /// The sender's transfer, whose number is not used again until it has read the copy's `Fin`.
    pub send: u32,
    pub receiver: Slot,
    pub into: &'a Buffer,
    /// At least as long as `into`.
    pub data: &'a Buffer,
    pub piece: u64,
}

impl SharedCopy<'_> {
    fn word(&self, word: u64) -> u64 {
        self.local.map.control(self.receiver, word)
    }

    fn name(&self) -> u64 {
        u64::from(self.sender) << 32 | u64::from(self.send)
    }

    fn lead(&self, share_copy: &Packet) {
        let (host, pieces) = (&self.local.host, self.into.len().div_ceil(self.piece));
        let number = (Claims::from_word(host.load(self.word(CLAIMS))).number + 1) % NUMBERS;
        host.release(self.word(SENDER_PIECES), 0);
        host.release(self.word(MESSAGE), self.name());
        host.release(self.word(CLAIMS), Claims { number, first: 0, end: pieces }.word());
        // If the sender's mailbox is full, the sender is not polling and would not help anyway.
        post_to(self.local, self.sender, share_copy, &Buffer::EMPTY);
        let theirs = pieces - self.copy_pieces(|_| ());
        let mut spins = 0u64;
        while host.load(self.word(SENDER_PIECES)) != theirs {
            spins += 1;
            if spins < SPINS_BEFORE_YIELD { std::hint::spin_loop() } else { host.relax() }
        }
    }

    /// The sender's part. The receiver's buffer is valid for as long as there is a piece to claim.
    pub fn help(&self) {
        self.copy_pieces(|pieces| _ = self.local.host.fetch_add(self.word(SENDER_PIECES), pieces));
    }

    /// Claims and copies until nothing is left, and returns how many pieces that was.
    fn copy_pieces(&self, copied: impl Fn(u64)) -> u64 {
        let (host, piece) = (&self.local.host, self.piece);
        // A rank takes the same end whichever way the data goes, so data that comes back is still in
        // its cache.
        let from_front = self.local.slot == self.sender.min(self.receiver);
        let mut total = 0;
        loop {
            let word = host.load(self.word(CLAIMS));
            let mut left = Claims::from_word(word);
            if left.first == left.end || host.load(self.word(MESSAGE)) != self.name() {
                return total;
            }
            // Claims shrink, so that there are few of them and both ranks end together.
            let count = (left.end - left.first).div_ceil(4);
            let first = if from_front { left.first } else { left.end - count };
            if from_front {
                left.first += count
            } else {
                left.end -= count
            }
            if host.compare_exchange(self.word(CLAIMS), word, left.word()) == word {
                let start = first * piece;
                let len = (count * piece).min(self.into.len() - start);
                self.into.slice(start, len).copy_from(&**host, &self.data.slice(start, len));
                copied(count);
                total += count;
            }
        }
    }
}

//! The agent's packets for its ranks, which wait here while a rank's mailbox is full.

use std::collections::VecDeque;

use rmpi_wire::encode;
use rustc_hash::FxHashMap;

use crate::buffer::Buffer;
use crate::far::talk::Tidings;
use crate::node::Process;
use crate::rank::Rank;
use crate::transport::{PAYLOAD_LIMIT, Packet};
use crate::{Slot, sleep};

/// With this much waiting for one rank, its senders are asked to offer.
const CROWDED: u64 = 8 << 20;
/// With this much waiting for all, other nodes get no more credit.
const LIMIT: u64 = 64 << 20;

struct Letter {
    from: Process,
    packet: Packet,
    payload: Vec<u8>,
}

impl Letter {
    fn cost(&self) -> u64 {
        (size_of::<Self>() + self.payload.len()) as u64
    }
}

#[derive(Default)]
struct Pile {
    letters: VecDeque<Letter>,
    bytes: u64,
    /// The mailbox's head before the last attempt.
    tried_at: Option<u64>,
}

#[derive(Default)]
pub struct Mail {
    piles: FxHashMap<Slot, Pile>,
    bytes: u64,
}

fn try_post(rank: &Rank, to: Slot, from: Process, packet: &Packet, payload: &[u8]) -> bool {
    let fill = |part: &Buffer, at: u64| {
        part.write(&*rank.seams, 0, &payload[at as usize..][..part.len() as usize]);
    };
    rank.mailbox(to).post_about(from, rank.slot, packet, payload.len() as u64, fill)
}

impl Mail {
    /// The payload is at most [`PAYLOAD_LIMIT`] bytes long.
    pub fn post(&mut self, rank: &Rank, to: Slot, from: Process, packet: Packet, payload: &[u8]) {
        if self.piles.contains_key(&to) || !try_post(rank, to, from, &packet, payload) {
            let letter = Letter { from, packet, payload: payload.into() };
            let pile = self.piles.entry(to).or_default();
            pile.bytes += letter.cost();
            self.bytes += letter.cost();
            pile.letters.push_back(letter);
        }
    }

    pub fn tell(&mut self, rank: &Rank, to: Slot, tidings: &Tidings, data: &[u8]) {
        let mut note = encode(tidings, Vec::with_capacity(data.len() + 16));
        note.extend_from_slice(data);
        let mut pieces = note.chunks(PAYLOAD_LIMIT as usize).peekable();
        while let Some(piece) = pieces.next() {
            let packet = Packet::Note { last: pieces.peek().is_none() };
            self.post(rank, to, rank.process(), packet, piece);
        }
    }

    pub fn flush(&mut self, rank: &Rank) {
        self.piles.retain(|&to, pile| {
            pile.tried_at = Some(rank.mailbox(to).head());
            let has_left = sleep::has_left(&*rank.seams, &rank.map, to);
            while let Some(letter) = pile.letters.pop_front_if(|letter| {
                has_left || try_post(rank, to, letter.from, &letter.packet, &letter.payload)
            }) {
                pile.bytes -= letter.cost();
                self.bytes -= letter.cost();
            }
            !pile.letters.is_empty()
        });
    }

    pub fn has_room(&self, rank: &Rank) -> bool {
        self.piles.iter().any(|(&to, pile)| pile.tried_at != Some(rank.mailbox(to).head()))
    }

    pub fn full_ranks(&self) -> impl Iterator<Item = Slot> {
        self.piles.keys().copied()
    }

    pub fn is_crowded(&self, rank: Slot) -> bool {
        self.piles.get(&rank).is_some_and(|pile| pile.bytes >= CROWDED)
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= LIMIT
    }

    pub fn is_empty(&self) -> bool {
        self.piles.is_empty()
    }
}

//! Decides between matching a send and cancelling it, with one compare-and-swap and no help from
//! the other side.
//!
//! A sender's tickets count up, and each is put in one of a ring of words. Its receiver turns the
//! word to 0, and its sender marks it void; whoever comes first wins. A receiver that finds a
//! later ticket there wins too, so only a rank's latest sends can be cancelled.

use crate::node::{Section, TICKETS_BYTES};
use crate::rank::Rank;
use crate::{Arena, Slot};

const VOID: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Ticket(pub u64);

impl Ticket {
    /// Of a send that cannot be cancelled.
    pub const NONE: Self = Self(0);

    fn word(self, rank: &Rank, sender: Slot) -> u64 {
        rank.map.find(Section::Tickets, rank.route(sender)) + 8 * self.0 % TICKETS_BYTES
    }

    /// Moves on to the next ticket, and gives it out unless its word is still needed.
    pub fn draw(&mut self, rank: &Rank) -> Self {
        self.0 += 1;
        let word = self.word(rank, rank.slot);
        if rank.seams.load(word) & VOID != 0 {
            return Self::NONE;
        }
        rank.seams.store(word, self.0);
        *self
    }

    /// The sender's move. True if the send will never be received.
    pub fn void(self, rank: &Rank) -> bool {
        self != Self::NONE
            && rank.seams.compare_exchange(self.word(rank, rank.slot), self.0, self.0 | VOID)
                == self.0
    }

    /// The receiver's move. False if the send was cancelled, and must be dropped.
    #[inline]
    pub fn redeem(self, rank: &Rank, sender: Slot) -> bool {
        if self != Self::NONE {
            rank.seams.compare_exchange(self.word(rank, sender), self.0, 0);
        }
        !self.discard_if_void(rank, sender)
    }

    /// True if the send was cancelled. Its word is then free again, so it must be dropped.
    #[inline]
    pub(super) fn discard_if_void(self, rank: &Rank, sender: Slot) -> bool {
        let void = self != Self::NONE && rank.seams.load(self.word(rank, sender)) == self.0 | VOID;
        if void {
            rank.seams.store(self.word(rank, sender), 0);
        }
        void
    }
}

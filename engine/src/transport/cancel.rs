//! Decides between matching a send and cancelling it, with one compare-and-swap and no help from the
//! other side.
//!
//! A send that may be cancelled gets a *token*: the next number of its sender, which is stored in one
//! of a ring of arena words. The receiver matches it by swapping the word to 0, and the sender cancels
//! it by setting a bit; whoever comes first wins. A receiver that finds a later token there wins too,
//! so only a rank's latest sends can be cancelled.

use serde::{Deserialize, Serialize};

use crate::arena::{CANCEL_TOKENS_BYTES, Section};
use crate::endpoint::Endpoint;
use crate::{Arena, Slot};

const CANCELLED: u64 = 1 << 63;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CancelToken(pub u64);

impl CancelToken {
    /// Of a send that cannot be cancelled.
    pub const NONE: Self = Self(0);

    fn word(self, local: &Endpoint, sender: Slot) -> u64 {
        local.map.find(Section::CancelTokens, local.route(sender))
            + 8 * self.0 % CANCEL_TOKENS_BYTES
    }

    /// Moves on to the next token, and gives it out unless its word still marks a cancelled send.
    pub fn issue(&mut self, local: &Endpoint) -> Self {
        self.0 += 1;
        let word = self.word(local, local.slot);
        if local.host.load(word) & CANCELLED != 0 {
            return Self::NONE;
        }
        local.host.release(word, self.0);
        *self
    }

    /// For the sender. True if the send will never be received.
    pub fn try_cancel(self, local: &Endpoint) -> bool {
        self != Self::NONE
            && local.host.compare_exchange(self.word(local, local.slot), self.0, self.0 | CANCELLED)
                == self.0
    }

    /// For the receiver. False if the send was cancelled, and must be dropped.
    #[inline]
    pub fn try_match(self, local: &Endpoint, sender: Slot) -> bool {
        if self != Self::NONE {
            local.host.compare_exchange(self.word(local, sender), self.0, 0);
        }
        !self.discard_if_cancelled(local, sender)
    }

    /// True if the send was cancelled. Its word is then free again, so the caller must drop the
    /// message.
    #[inline]
    pub(super) fn discard_if_cancelled(self, local: &Endpoint, sender: Slot) -> bool {
        let try_cancel =
            self != Self::NONE && local.host.load(self.word(local, sender)) == self.0 | CANCELLED;
        if try_cancel {
            local.host.store(self.word(local, sender), 0);
        }
        try_cancel
    }
}

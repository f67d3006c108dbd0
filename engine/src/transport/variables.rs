//! The limits that a tool may change, and the counts that it may read.

use std::cell::Cell;

use super::{EAGER_LIMIT, Transport};
use crate::endpoint::Endpoint;
use crate::error::Result;

/// The messages that have left by one protocol.
#[derive(Clone, Copy, Default)]
pub struct Sent {
    pub messages: u64,
    pub bytes: u64,
}

impl Sent {
    /// Counts a message if it has left, and gives that back.
    #[inline(always)]
    pub(super) fn count(sent: &Cell<Self>, len: u64, has_left: bool) -> bool {
        if has_left {
            sent.update(|it| Self { messages: it.messages + 1, bytes: it.bytes.wrapping_add(len) });
        }
        has_left
    }
}

pub struct Counts {
    pub posted: u64,
    pub unexpected: u64,
    pub unexpected_bytes: u64,
    pub unexpected_arrivals: u64,
    pub eager: Sent,
    pub rendezvous: Sent,
}

impl Transport {
    pub fn counts(&self) -> Counts {
        Counts {
            posted: (self.posted.len() + self.held.as_ref().map_or(0, |it| it.len())) as u64,
            unexpected: self.unexpected.len() as u64,
            unexpected_bytes: self.unexpected_bytes,
            unexpected_arrivals: self.unexpected.arrivals(),
            eager: self.sent_eagerly.get(),
            rendezvous: self.sent_by_rendezvous.get(),
        }
    }

    pub fn set_eager_limit(&mut self, limit: Option<u64>) -> Result<()> {
        ensure!(limit <= Some(EAGER_LIMIT), Arg, "a mailbox takes {EAGER_LIMIT} bytes at most");
        self.eager_limit = limit;
        Ok(())
    }

    pub fn credit(&self) -> u64 {
        self.credit
    }

    /// It cannot rise above its first value, which bounds the host's memory.
    pub fn set_credit(&mut self, local: &Endpoint, credit: u64) -> Result<()> {
        let most = self.most_credit;
        ensure!(credit <= most, Arg, "a rank may hold {most} unexpected bytes at most");
        self.credit = credit;
        self.set_unexpected_bytes(local, self.unexpected_bytes);
        Ok(())
    }
}

//! Tells when a loop that only polls has become a wait. The loader finds such loops, and marks their
//! later rounds with [`Site::REPEATED`](super::Site::REPEATED).

use std::cell::Cell;

use crate::transport::Envelope;

/// The first failed poll may change the loop's flag and status, and the second shows that they stay.
const ROUNDS: u32 = 2;

#[derive(Default)]
pub struct Polling {
    /// How often the present loop has gone round since it began, or last waited.
    repeats: Cell<u32>,
    /// The communicator and the pattern of the present call, if it is a probe that has failed.
    pub missed_probe: Cell<Option<(u32, Envelope)>>,
}

impl Polling {
    pub(super) fn begin_call(&self, is_repeated: bool) {
        self.repeats.set(if is_repeated { self.repeats.get() + 1 } else { 0 });
        self.missed_probe.set(None);
    }

    /// Whether the poll that has just failed should wait until the rank has work. It then fails all
    /// the same, and the loop goes round again.
    pub fn begins_to_wait(&self) -> bool {
        let is_due = self.repeats.get() >= ROUNDS;
        if is_due {
            self.repeats.set(0);
        }
        is_due
    }
}

//! Decides how long a blocked rank spins before it sleeps. A worker cannot yield its core, only
//! sleep, so spinning is harmful when the awaited rank needs that core.

/// How often a rank polls before it sleeps: a few tenths of a millisecond.
const SPINS: u32 = 12_000;
/// The same after a spin that found nothing. It lasts long enough for the system to move one of two
/// ranks that share a core.
const SPINS_AFTER_FAILURE: u32 = 50 * SPINS;
/// The most waits that go straight to sleep after a spin that found nothing.
const MOST_SKIPPED: u32 = 1024;
/// Where ranks outnumber cores, one that polls takes a nap after this many polls.
const POLLS_PER_NAP: u32 = 64;

#[derive(Default)]
pub struct SpinBackoff {
    has_a_core: bool,
    polls: u32,
    /// How many waits the last failed spin made the rank skip, and how many of those are left.
    skipped: u32,
    skipping: u32,
}

impl SpinBackoff {
    pub fn new(has_a_core: bool) -> Self {
        Self { has_a_core, ..Self::default() }
    }

    /// False means that the rank should sleep. On a busy machine the awaited rank may be queued for
    /// this very core, so the rank backs off exponentially while its spins fail.
    #[inline]
    pub fn spin_until(&mut self, ready: impl Fn() -> bool) -> bool {
        if !self.has_a_core || self.skipping > 0 {
            self.skipping = self.skipping.saturating_sub(1);
            return false;
        }
        let spins = if self.skipped == 0 { SPINS } else { SPINS_AFTER_FAILURE };
        let came = (0..spins).any(|_| ready());
        self.skipped = if came { 0 } else { (4 * self.skipped + 1).min(MOST_SKIPPED) };
        self.skipping = self.skipped;
        came
    }

    /// Counts a poll that found nothing.
    pub fn is_time_to_nap(&mut self) -> bool {
        self.polls = (self.polls + 1) % POLLS_PER_NAP;
        !self.has_a_core && self.polls == 0
    }
}

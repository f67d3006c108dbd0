//! The parts of debugging that need the rank's handles, which `debug` cannot see.

mod leftovers;
mod polling;
mod thread_level;
mod wait_state;

pub use thread_level::RequiredLevel;

use crate::wit::FUNCTIONS;
use crate::{Engine, Stop};

impl Engine {
    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.observer.is_active()
    }

    /// Runs an import between the hooks of `--check`, `--seed` or a trace.
    #[cold]
    #[inline(never)]
    pub(crate) fn observe_import<T>(
        &mut self,
        index: usize,
        blocks: bool,
        run: impl FnOnce(&mut Self) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        match &mut self.threads {
            _ if !blocks => {}
            None => self.observer.await_turn()?,
            Some(threads) => threads.await_turn(&self.observer)?,
        }
        self.observer.before_import(index);
        self.kill_if_due()?;
        self.check_thread_level(FUNCTIONS[index])?;
        self.observer.match_wildcards();
        let answer = run(self);
        self.observer.offer_wildcards();
        let request = self.requests.take_latest();
        self.note_creation_sites(request);
        if let (Err(Stop::Yield), Some(simulator)) = (&answer, self.rank.simulator()) {
            simulator.note_poll(self.rank.slot);
        }
        let parks = matches!(answer, Err(Stop::Park));
        self.observer.after_import(parks, request)?;
        if parks && self.threads.is_none() {
            self.observer.pass_turn();
        }
        answer
    }
}

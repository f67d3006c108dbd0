//! The parts of debugging that need the rank's handles, which `debug` cannot see.

mod leftovers;
mod wait_state;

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
        self.observer.before_import(index, blocks)?;
        let answer = run(self);
        let request = self.requests.take_latest();
        self.note_creation_sites(request);
        self.observer.after_import(matches!(answer, Err(Stop::Park)), request)?;
        answer
    }
}

//! Whether MPI is initialized, in the world model or through sessions.

use rustc_hash::FxHashSet;

use crate::Error;
use crate::error::Result;
use crate::handles::CAPACITY;

/// How far a rank had got with MPI when it exited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitState {
    /// It never used MPI.
    NeverOpened,
    /// It has finalized the world model and every session that it initialized.
    Finalized,
    /// It did not call `MPI_Finalize`, so others may be waiting for it.
    StillOpen,
    /// It has failed in a job that survives that, and the other ranks have been told.
    Failed,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum World {
    #[default]
    Unopened,
    Open,
    Closed,
}

#[derive(Default)]
pub struct Lifecycle {
    world: World,
    sessions: FxHashSet<u32>,
    had_session: bool,
}

impl Lifecycle {
    pub fn initialized(&self) -> bool {
        self.world != World::Unopened
    }

    pub fn finalized(&self) -> bool {
        self.world == World::Closed
    }

    pub fn is_open(&self) -> bool {
        self.world == World::Open || !self.sessions.is_empty()
    }

    #[cold]
    fn refusal(&self) -> Error {
        match self.world {
            World::Closed => error!(Other, "MPI_Finalize has been called already"),
            _ => error!(Other, "MPI_Init has not been called"),
        }
    }

    #[inline]
    pub fn ensure_world(&self) -> Result<()> {
        if self.world == World::Open { Ok(()) } else { Err(self.refusal()) }
    }

    #[inline]
    pub fn ensure_open(&self) -> Result<()> {
        if self.is_open() { Ok(()) } else { Err(self.refusal()) }
    }

    pub fn ensure_session(&self, session: u32) -> Result<()> {
        if session == 0 {
            return self.ensure_world();
        }
        ensure!(self.sessions.contains(&session), Session, "the session is not open");
        Ok(())
    }

    pub fn open(&mut self, session: u32) -> Result<()> {
        if session == 0 {
            ensure!(!self.initialized(), Other, "MPI_Init has been called already");
            self.world = World::Open;
            return Ok(());
        }
        ensure!(self.sessions.len() < CAPACITY, NoMem, "a rank may have {CAPACITY} sessions");
        let valid = (4096..1 << 28).contains(&session) && self.sessions.insert(session);
        ensure!(valid, Session, "{session} is not a number for a new session");
        self.had_session = true;
        Ok(())
    }

    pub fn close(&mut self, session: u32) -> Result<()> {
        self.ensure_session(session)?;
        if !self.sessions.remove(&session) {
            self.world = World::Closed;
        }
        Ok(())
    }

    pub fn exit_state(&self) -> ExitState {
        if self.is_open() {
            ExitState::StillOpen
        } else if self.initialized() || self.had_session {
            ExitState::Finalized
        } else {
            ExitState::NeverOpened
        }
    }
}

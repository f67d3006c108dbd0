//! Initializing, finalizing and aborting MPI.

use std::cell::Cell;
use std::io::Write;
use std::marker::PhantomData;

use rmpi_sys::abi::{MPI_BUFFER_AUTOMATIC, MPI_COMM_SELF, MPI_COMM_WORLD};
use rmpi_sys::messages::{self, Attachment};
use rmpi_sys::{PROCESS, WORLD_MODEL, communicators, environment, groups, types};

use crate::error::host;
use crate::{Comm, Error, ErrorKind, Group, Result, progress};

/// MPI, from initialization to finalization. Communicators, groups and requests borrow it.
///
/// Dropping it finalizes MPI, which waits for all ranks. A rank that meets an error while the
/// others go on should call [`abort`] instead, as [`run`] does.
#[derive(Debug)]
pub struct Universe {
    pub(crate) gave_parent: Cell<bool>,
    thread: PhantomData<*const ()>,
}

/// With it, buffered sends need no buffer from the program.
const AUTOMATIC_BUFFER: Attachment = Attachment { address: MPI_BUFFER_AUTOMATIC, size: 0 };

/// Initializes MPI (`MPI_Init`, section 11.2.1). A second call fails, even after finalizing.
pub fn init() -> Result<Universe> {
    host(environment::open(WORLD_MODEL))?;
    let universe = Universe { gave_parent: Cell::new(false), thread: PhantomData };
    host(messages::attach(PROCESS, AUTOMATIC_BUFFER))?;
    Ok(universe)
}

/// Initializes MPI, calls `program` with `MPI_COMM_WORLD`, and finalizes.
///
/// An error on any rank ends the whole job with its message, so that no rank is left waiting.
///
/// It may be called again, as by each `#[test]` of a file. `program` then gets a new communicator of
/// all ranks, in a session of its own (section 11.3).
pub fn run(program: impl FnOnce(&Comm) -> std::result::Result<(), Box<dyn std::error::Error>>) {
    let program = |world: &Comm| program(world).unwrap_or_else(|error| fail(&*error));
    if environment::locate().finalized {
        in_session(program).unwrap_or_else(|error| fail(&error));
    } else {
        program(&init().unwrap_or_else(|error| fail(&error)).world());
    }
}

/// The lowest number that the host takes for a session. Only one is open at a time.
const SESSION: types::Session = 0x1000;

fn in_session(program: impl FnOnce(&Comm)) -> Result {
    host(environment::open(SESSION))?;
    host(messages::attach(SESSION, AUTOMATIC_BUFFER))?;
    let everyone = Group::adopt(groups::of_set(SESSION, groups::ProcessSet::Everyone))?;
    let made = progress::wait_for(communicators::from_group(everyone.handle, "rmpi::run"))?.made;
    drop(everyone);
    program(&Comm::adopt(made)?);
    close(SESSION)
}

impl Universe {
    /// All the ranks of the job (`MPI_COMM_WORLD`).
    pub fn world(&self) -> Comm<'_> {
        Comm::adopt(MPI_COMM_WORLD).expect("MPI is open")
    }

    /// This rank by itself (`MPI_COMM_SELF`).
    pub fn alone(&self) -> Comm<'_> {
        Comm::adopt(MPI_COMM_SELF).expect("MPI is open")
    }

    /// Finalizes now (`MPI_Finalize`, section 11.2.2). A failure is returned, where dropping would
    /// end the job.
    pub fn finalize(self) -> Result {
        std::mem::forget(self);
        close(WORLD_MODEL)
    }
}

impl Drop for Universe {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            close(WORLD_MODEL).unwrap_or_else(|error| fail(&error));
        }
    }
}

fn close(session: types::Session) -> Result {
    crate::window::reclaim(true);
    progress::wait_for(environment::close(session)).map(drop)
}

/// Ends the whole job with an error's message and this rank's backtrace.
pub(crate) fn fail(error: &(dyn std::error::Error + 'static)) -> ! {
    let kind = error.downcast_ref().map_or(ErrorKind::Other, Error::kind);
    _ = std::io::stdout().flush();
    environment::fail(kind as i32, &error.to_string());
    unreachable!("the host has ended the job")
}

/// Ends the whole job with this exit status (`MPI_Abort`).
pub fn abort(status: i32) -> ! {
    _ = std::io::stdout().flush();
    environment::abort(status);
    unreachable!("the host has ended the job")
}

/// Seconds since the job began (`MPI_Wtime`).
pub fn time() -> f64 {
    environment::time()
}

/// This rank's share of its machine's cores: how many threads are worth starting. It is 1 unless the
/// program is built for `wasm32-wasip1-threads`.
pub fn cores() -> usize {
    rmpi_sys::threads::cores() as usize
}

/// The name of this rank's node (`MPI_Get_processor_name`).
pub fn processor_name() -> String {
    rmpi_sys::text(environment::processor_name).expect("the room for the name is valid")
}

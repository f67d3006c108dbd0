//! Initializing and finalizing OpenSHMEM. It uses an MPI session of its own, so `MPI_Init` and
//! `MPI_Finalize` may be called before, between or after.

use rmpi_sys::environment;
use rmpi_sys::threads::{self, ThreadLevel};

use super::prelude::*;
use super::{heap, settings, teams};
use crate::libc;
use crate::objects::SESSIONS;

unsafe extern "C" {
    safe fn atexit(function: extern "C" fn()) -> i32;
    /// The shim of [`finalize`], which reports its errors.
    safe fn pshmem_finalize();
}

const THREAD_SINGLE: i32 = 0;
/// In the order of OpenSHMEM's numbers.
const THREAD_LEVELS: [ThreadLevel; 4] =
    [ThreadLevel::Single, ThreadLevel::Funneled, ThreadLevel::Serialized, ThreadLevel::Multiple];

static SESSION: Global<Option<Session>> = Global::new(None);
static THREAD_LEVEL: Global<i32> = Global::new(THREAD_SINGLE);

/// Does nothing if OpenSHMEM is already initialized.
pub fn init(thread_level: i32) -> Result {
    let level = THREAD_LEVELS.get(thread_level as usize);
    let level =
        *level.ok_or_else(|| error!(MPI_ERR_ARG, "{thread_level} is not a thread level"))?;
    if SESSION.with(|session| session.is_some()) {
        return Ok(());
    }
    let (size, session) = (settings::symmetric_size()?, SESSIONS.add(()));
    environment::open(session)?;
    SESSION.with(|open| *open = Some(session));
    threads::require(level)?;
    THREAD_LEVEL.with(|level| *level = thread_level);
    teams::open(session)?;
    settings::announce(&teams::world()?);
    heap::open(size)
}

/// `start_pes`, after which OpenSHMEM is finalized implicitly at exit.
pub fn init_until_exit() -> Result {
    extern "C" fn at_exit() {
        pshmem_finalize();
    }
    ensure!(atexit(at_exit) == 0, MPI_ERR_NO_MEM, "there is no room for an exit handler");
    init(THREAD_SINGLE)
}

pub fn query_thread(provided: Out<i32>) -> Result {
    provided.set(THREAD_LEVEL.with(|level| *level));
    Ok(())
}

/// Does nothing unless OpenSHMEM is initialized.
pub fn finalize() -> Result {
    let Some(session) = SESSION.with(Option::take) else { return Ok(()) };
    heap::close()?;
    teams::close()?;
    SESSIONS.with(|sessions| sessions.remove(&session));
    wait_if_active(environment::close(session)?)
}

pub fn global_exit(status: i32) -> Result {
    libc::flush_output();
    environment::abort(status);
    unreachable!("the host has ended the job")
}

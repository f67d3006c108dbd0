//! The sessions model (MPI-5 section 11.3).

use alloc::string::ToString;

use rmpi_sys::environment;
use rmpi_sys::groups::{self, ProcessSet};
use rmpi_sys::threads::{self, ThreadLevel};

use super::prelude::*;
use crate::errhandlers;
use crate::info::{self, Pairs};
use crate::objects::SESSIONS;

const PROCESS_SETS: [(&str, ProcessSet); 2] =
    [("mpi://WORLD", ProcessSet::Everyone), ("mpi://SELF", ProcessSet::Alone)];

const THREAD_LEVELS: [(&str, ThreadLevel); 4] = [
    ("MPI_THREAD_SINGLE", ThreadLevel::Single),
    ("MPI_THREAD_FUNNELED", ThreadLevel::Funneled),
    ("MPI_THREAD_SERIALIZED", ThreadLevel::Serialized),
    ("MPI_THREAD_MULTIPLE", ThreadLevel::Multiple),
];

pub fn process_set(name: &[u8]) -> Result<ProcessSet> {
    let set = PROCESS_SETS.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name));
    set.map(|(_, set)| *set)
        .ok_or_else(|| error!(MPI_ERR_ARG, "there is no process set \"{}\"", name.escape_ascii()))
}

/// The level that is provided for these hints, and its name.
fn thread_level(hints: &Pairs) -> Result<(&'static str, ThreadLevel)> {
    let asked = hints.get("thread_level").unwrap_or(b"MPI_THREAD_MULTIPLE");
    let is_too_high = asked == b"MPI_THREAD_MULTIPLE" && !crate::libc::HAS_LOCK;
    let asked = if is_too_high { b"MPI_THREAD_SERIALIZED" } else { asked };
    let known = THREAD_LEVELS.into_iter().find(|(name, _)| asked == name.as_bytes());
    known.ok_or_else(|| error!(MPI_ERR_ARG, "\"{}\" is not a thread level", asked.escape_ascii()))
}

pub fn MPI_Session_init(info: Info, errhandler: Errhandler, session: Out<Session>) -> Result {
    let (handler, hints) = (errhandlers::find(Kind::Session, errhandler)?, info::hints(info)?);
    let (name, level) = thread_level(&hints)?;
    let handle = SESSIONS.add(());
    environment::open(handle)
        .inspect_err(|_| _ = SESSIONS.with(|sessions| sessions.remove(&handle)))?;
    threads::require(level)?;
    Object { kind: Kind::Session, handle }.edit(|metadata| {
        metadata.handler = Some(handler);
        metadata.hints.set("thread_level", name);
    });
    store(session, handle)
}

pub fn MPI_Session_finalize(session: Out<Session>) -> Result {
    let object = Object::new(Kind::Session, session.get())?;
    let close = || wait(environment::close(object.handle)?, None);
    close().map_err(|error| error.on(RaisedOn::Session(object.handle)))?;
    SESSIONS.with(|sessions| sessions.remove(&object.handle));
    object.forget();
    store(session, MPI_SESSION_NULL)
}

pub fn MPI_Session_get_num_psets(session: Session, info: Info, npset_names: Out<i32>) -> Result {
    Object::new(Kind::Session, session)?;
    info::check_hints(info)?;
    store(npset_names, PROCESS_SETS.len() as i32)
}

pub fn MPI_Session_get_nth_pset(
    session: Session,
    info: Info,
    n: i32,
    pset_len: Out<i32>,
    pset_name: TextOut,
) -> Result {
    Object::new(Kind::Session, session)?;
    info::check_hints(info)?;
    let (name, _) = PROCESS_SETS
        .get(n as usize)
        .ok_or_else(|| error!(MPI_ERR_ARG, "there is no process set {n}"))?;
    pset_name.write_with_length(name.as_bytes(), pset_len)
}

pub fn MPI_Session_get_pset_info(session: Session, pset_name: Text, info: Out<Info>) -> Result {
    Object::new(Kind::Session, session)?;
    let size = match process_set(pset_name.get()?)? {
        ProcessSet::Everyone => environment::locate().size,
        ProcessSet::Alone => 1,
    };
    store(info, info::create(Pairs::from(&[("mpi_size", size.to_string().as_str())][..])))
}

pub fn MPI_Group_from_session_pset(
    session: Session,
    pset_name: Text,
    newgroup: Out<Group>,
) -> Result {
    Object::new(Kind::Session, session)?;
    store(newgroup, groups::of_set(session, process_set(pset_name.get()?)?)?)
}

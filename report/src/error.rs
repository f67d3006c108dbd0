//! Why a job could not start.

use std::io;
use std::path::PathBuf;

use crate::{Escaped, Flaw, Size};

/// Why a program could not be loaded or a job could not start. Each message gives the cause and
/// what to do about it. What goes wrong in a running job is an [`Outcome`](crate::Outcome) instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(
        "cannot read {path}: {cause}\nName a module that `rmpi-wasm cc` or `cargo build --target wasm32-wasip1` made."
    )]
    Unreadable { path: PathBuf, cause: io::Error },

    #[error("{} {flaw}", Escaped(name))]
    Unfit { name: String, flaw: Flaw },

    #[error("a job needs at least one rank: use -n 1 or more")]
    NoRanks,

    #[error("{asked} ranks do not fit: {limit} has room for {room}\nUse fewer ranks{remedy}.")]
    TooManyRanks { asked: u32, room: u32, limit: &'static str, remedy: &'static str },

    #[error(
        "the system has no room for {asked} ranks: {cause}\nUse fewer ranks, or lift the process's limits (see `ulimit -a`)."
    )]
    NoRoom { asked: u32, cause: String },

    #[error(
        "the program starts with {} of memory, and the limit for a rank is {}\nRaise --max-memory.",
        Size(*needed), Size(*limit)
    )]
    TooLittleMemory { needed: u64, limit: u64 },

    #[error("cannot grant the folder {path}: {cause}\n--dir takes a folder that exists.")]
    BadGrant { path: PathBuf, cause: io::Error },

    #[error("WebAssembly cannot run on this machine: {0}")]
    Unsupported(String),

    #[error("{0}")]
    Browser(String),

    #[error("{0}")]
    Debugger(String),

    #[error("{0}")]
    Network(String),
}

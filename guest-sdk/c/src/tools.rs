//! The tool information interface (MPI-5 section 15.3): its variables and categories, and the handles
//! that a tool holds.

use rmpi_sys::abi::*;
use rmpi_sys::tools::{self, Control, Measure};

use crate::arguments::{Nullable, TextOut};
use crate::c_cell::InC;
use crate::error::{Error, Result};
use crate::global::Global;
use crate::table::Table;

/// What variables and categories have in common.
pub struct Entry<T> {
    pub name: &'static str,
    pub description: &'static str,
    pub what: T,
}

const fn entry<T>(name: &'static str, what: T, description: &'static str) -> Entry<T> {
    Entry { name, description, what }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Category {
    Messages,
    Collectives,
}

pub const CATEGORIES: &[Entry<Category>] = &[
    entry("messages", Category::Messages, "The protocols and queues of point-to-point messages"),
    entry("collectives", Category::Collectives, "The choice among the collective modules"),
];

/// Each is an `int`. Those of collectives are bound to a communicator.
pub const CONTROL_VARIABLES: &[Entry<(Control, Category)>] = &[
    entry(
        "eager_limit",
        (Control::EagerLimit, Category::Messages),
        "The longest message that this rank sends eagerly, in bytes; -1 sends all by rendezvous",
    ),
    entry(
        "unexpected_limit",
        (Control::UnexpectedLimit, Category::Messages),
        "While unexpected_recvq_bytes is above this, messages come to this rank by rendezvous",
    ),
    entry(
        "coll_basic_priority",
        (Control::BasicPriority, Category::Collectives),
        "The priority of the linear algorithms, which take all that no other module does",
    ),
    entry(
        "coll_shared_priority",
        (Control::SharedPriority, Category::Collectives),
        "The priority of the algorithms in shared memory; 0 turns them off",
    ),
    entry(
        "coll_tuned_priority",
        (Control::TunedPriority, Category::Collectives),
        "The priority of the trees, rings and exchanges; 0 turns them off",
    ),
    entry(
        "coll_hierarchical_priority",
        (Control::HierarchicalPriority, Category::Collectives),
        "The priority of the algorithms with a leader on each node; 0 turns them off",
    ),
];

/// Each is an `unsigned long long` of the given class, in the category of messages.
pub const PERFORMANCE_VARIABLES: &[Entry<(Measure, i32)>] = &[
    entry(
        "posted_recvq_length",
        (Measure::PostedReceives, MPI_T_PVAR_CLASS_LEVEL),
        "The receives that wait for a message",
    ),
    entry(
        "unexpected_recvq_length",
        (Measure::UnexpectedMessages, MPI_T_PVAR_CLASS_LEVEL),
        "The messages that wait for a receive",
    ),
    entry(
        "unexpected_recvq_bytes",
        (Measure::UnexpectedBytes, MPI_T_PVAR_CLASS_LEVEL),
        "The memory that unexpected eager messages take, with their envelopes",
    ),
    entry(
        "unexpected_recvq_arrivals",
        (Measure::UnexpectedArrivals, MPI_T_PVAR_CLASS_COUNTER),
        "The messages that have had to wait for a receive",
    ),
    entry(
        "eager_messages_sent",
        (Measure::EagerSends, MPI_T_PVAR_CLASS_COUNTER),
        "The messages sent eagerly",
    ),
    entry(
        "eager_bytes_sent",
        (Measure::EagerBytes, MPI_T_PVAR_CLASS_AGGREGATE),
        "The bytes of the messages sent eagerly",
    ),
    entry(
        "rendezvous_messages_sent",
        (Measure::RendezvousSends, MPI_T_PVAR_CLASS_COUNTER),
        "The messages sent by rendezvous",
    ),
    entry(
        "rendezvous_bytes_sent",
        (Measure::RendezvousBytes, MPI_T_PVAR_CLASS_AGGREGATE),
        "The bytes of the messages sent by rendezvous",
    ),
];

/// A performance variable as one session sees it.
pub struct Reading {
    pub session: T_pvar_session,
    measure: Measure,
    /// A level is always started, and cannot be written.
    pub is_level: bool,
    /// Its value, without what has been counted `since`.
    base: i64,
    /// While it is started, the host's count when it was last started or written.
    since: Option<i64>,
}

impl Reading {
    pub fn new(session: T_pvar_session, (measure, class): (Measure, i32)) -> Self {
        let is_level = class == MPI_T_PVAR_CLASS_LEVEL;
        Self { session, measure, is_level, base: 0, since: is_level.then_some(0) }
    }

    pub fn value(&self) -> Result<i64> {
        let Some(since) = self.since else { return Ok(self.base) };
        Ok(self.base.wrapping_add(tools::read_measure(self.measure)?.wrapping_sub(since)))
    }

    fn set(&mut self, value: i64, is_started: bool) -> Result {
        self.since = is_started.then(|| tools::read_measure(self.measure)).transpose()?;
        self.base = value;
        Ok(())
    }

    pub fn write(&mut self, value: i64) -> Result {
        self.set(value, self.since.is_some())
    }

    pub fn start(&mut self) -> Result {
        self.set(self.value()?, true)
    }

    pub fn stop(&mut self) -> Result {
        self.set(self.value()?, false)
    }

    /// Gives its value and resets it, with one reading of the host's count so that nothing is lost.
    pub fn take(&mut self) -> Result<i64> {
        let value = self.value()?;
        self.base = self.base.wrapping_sub(value);
        Ok(value)
    }

    pub fn reset(&mut self) -> Result {
        self.take().map(drop)
    }
}

pub static CONTROL_HANDLES: Table<(Control, Comm)> = Table::empty();
pub static SESSIONS: Table<()> = Table::empty();
pub static READINGS: Table<Reading> = Table::empty();

/// How many more times the interface has been initialized than finalized.
pub static USERS: Global<u32> = Global::new(0);

/// Runs an entry point. The interface has codes of its own, and invokes no error handler.
pub fn enter(function: &str, body: impl FnOnce() -> Result) -> i32 {
    crate::libc::around_call(|| {
        if function != "MPI_T_init_thread" && USERS.with(|users| *users == 0) {
            return MPI_T_ERR_NOT_INITIALIZED;
        }
        match body() {
            Ok(()) => MPI_SUCCESS,
            Err(Error { code: code @ MPI_T_ERR_CANNOT_INIT.., .. }) => code,
            Err(Error { code: MPI_ERR_COMM, .. }) => MPI_T_ERR_INVALID_HANDLE,
            Err(_) => MPI_T_ERR_INVALID,
        }
    })
}

pub fn at<T>(table: &[T], index: i32) -> Result<&T> {
    Ok(table.get(index as usize).ok_or(MPI_T_ERR_INVALID_INDEX)?)
}

pub fn index_of<T>(table: &[Entry<T>], name: &[u8]) -> Result<i32> {
    let index = table.iter().position(|entry| entry.name.as_bytes() == name);
    Ok(index.ok_or(MPI_T_ERR_INVALID_NAME)? as i32)
}

/// The inquiries skip each result for which they are given a null pointer.
pub fn tell<T: InC>(into: Nullable<T>, value: T) {
    into.into_iter().for_each(|into| into.set(value));
}

/// Returns a string by the convention of section 15.3.3.
pub fn tell_text(into: TextOut, length: Nullable<i32>, text: &str) -> Result {
    let Some(length) = length else { return Ok(()) };
    let is_wanted = into.address() != 0 && length.get() > 0;
    let written = is_wanted.then(|| into.write(text.as_bytes(), length.get())).transpose()?;
    length.set(written.unwrap_or(text.len() as i32) + 1);
    Ok(())
}

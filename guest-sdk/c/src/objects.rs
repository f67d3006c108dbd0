//! The metadata of communicators, datatypes, files, sessions and windows: an object's name, hints,
//! attributes and error handler. The host knows none of these.

use alloc::collections::BTreeMap;
use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::{communicators, datatypes};

use crate::arguments::{Out, Text, TextOut};
use crate::attribute_value::Value;
use crate::callbacks::HandleError;
use crate::error::{Result, ensure};
use crate::global::Global;
use crate::info::{self, Pairs};
use crate::ordered_map::OrderedMap;
use crate::table::Table;

const DATATYPE_NAMES: &[(Datatype, &str)] =
    include!(concat!(env!("OUT_DIR"), "/datatype_names.rs"));
const COMM_NAMES: &[(Comm, &str)] = &[
    (MPI_COMM_NULL, "MPI_COMM_NULL"),
    (MPI_COMM_WORLD, "MPI_COMM_WORLD"),
    (MPI_COMM_SELF, "MPI_COMM_SELF"),
];

/// The assertions that a program may make about a communicator, with their defaults.
const COMM_HINTS: &[(&str, &str)] = &[
    ("mpi_assert_no_any_tag", "false"),
    ("mpi_assert_no_any_source", "false"),
    ("mpi_assert_exact_length", "false"),
    ("mpi_assert_allow_overtaking", "false"),
    ("mpi_assert_strict_persistent_collective_ordering", "false"),
];

const WINDOW_HINTS: &[(&str, &str)] = &[
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
    ("alloc_shared_noncontig", "false"),
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Comm,
    Datatype,
    File,
    Session,
    Win,
}

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Comm => "communicator",
            Self::Datatype => "datatype",
            Self::File => "file",
            Self::Session => "session",
            Self::Win => "window",
        }
    }

    /// The null handle and the predefined ones, in that order, with their names.
    fn predefined(self) -> &'static [(u32, &'static str)] {
        match self {
            Self::Comm => COMM_NAMES,
            Self::Datatype => DATATYPE_NAMES,
            Self::File => &[(MPI_FILE_NULL, "MPI_FILE_NULL")],
            Self::Session => &[(MPI_SESSION_NULL, "MPI_SESSION_NULL")],
            Self::Win => &[(MPI_WIN_NULL, "MPI_WIN_NULL")],
        }
    }

    pub fn null(self) -> u32 {
        self.predefined()[0].0
    }

    fn hints(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Comm => COMM_HINTS,
            Self::Win => WINDOW_HINTS,
            Self::Datatype | Self::File | Self::Session => &[],
        }
    }
}

/// An error handler. Each object holds a copy, so it outlives the program's references to it.
#[derive(Clone, Copy)]
pub struct Handler {
    pub handle: Errhandler,
    /// The user's function, and the kind of object that it is for. `None` if predefined.
    pub user: Option<(Kind, HandleError)>,
}

#[derive(Default)]
pub struct Metadata {
    handle: u32,
    /// Whether the program has freed the object. Its handler still applies to pending operations.
    pub freed: bool,
    name: Option<Vec<u8>>,
    pub hints: Pairs,
    /// By keyval, in the order in which they were set.
    pub attributes: OrderedMap<i32, Value>,
    /// `None` is the initial handler.
    pub handler: Option<Handler>,
}

static METADATA: Global<BTreeMap<(Kind, u32), Metadata>> = Global::new(BTreeMap::new());

/// The sessions that are initialized. The host has no import that only validates a session.
pub static SESSIONS: Table<()> = Table::empty();

#[derive(Clone, Copy)]
pub struct Object {
    pub kind: Kind,
    pub handle: u32,
}

impl Object {
    pub const WORLD: Self = Self { kind: Kind::Comm, handle: MPI_COMM_WORLD };
    pub const SELF: Self = Self { kind: Kind::Comm, handle: MPI_COMM_SELF };
    /// `MPI_FILE_NULL`, which holds the error handler that new files inherit.
    pub const NO_FILE: Self = Self { kind: Kind::File, handle: MPI_FILE_NULL };

    /// The object, if the handle is a live one of that kind.
    pub fn new(kind: Kind, handle: u32) -> Result<Self> {
        match kind {
            Kind::Comm => _ = communicators::describe(handle)?,
            Kind::Datatype => _ = datatypes::describe(handle)?,
            Kind::File => _ = crate::file::find(handle)?,
            Kind::Win => crate::window::check(handle)?,
            Kind::Session => {
                let open = SESSIONS.with(|sessions| sessions.contains_key(&handle));
                ensure!(open, MPI_ERR_SESSION, "{handle:#x} is not an open session");
            }
        }
        Ok(Self { kind, handle })
    }

    /// The host reuses the low 20 bits of a freed handle. With those as the key, a new object
    /// replaces the metadata that a freed one left behind, so the table does not grow without
    /// bound.
    fn key(self) -> (Kind, u32) {
        const FIRST_OF_HOST: u32 = 0x1000_0000;
        let is_hosts = self.handle >= FIRST_OF_HOST;
        (self.kind, if is_hosts { FIRST_OF_HOST | self.handle & 0xf_ffff } else { self.handle })
    }

    pub fn read<R>(self, work: impl FnOnce(&Metadata) -> Option<R>) -> Option<R> {
        METADATA.with(|all| {
            all.get(&self.key()).filter(|metadata| metadata.handle == self.handle).and_then(work)
        })
    }

    /// Creates the metadata if the object has none yet.
    pub fn edit<R>(self, work: impl FnOnce(&mut Metadata) -> R) -> R {
        METADATA.with(|all| {
            let metadata = all.entry(self.key()).or_default();
            if metadata.handle != self.handle {
                *metadata = Metadata { handle: self.handle, ..Metadata::default() };
            }
            work(metadata)
        })
    }

    /// Drops the metadata except for the error handler, which pending operations may still need.
    pub fn mark_freed(self) {
        self.edit(|metadata| {
            let Metadata { handle, handler, .. } = *metadata;
            *metadata = Metadata { handle, handler, freed: true, ..Metadata::default() }
        });
    }

    pub fn forget(self) {
        METADATA.with(|all| all.remove(&self.key()));
    }

    pub fn is_predefined(self) -> bool {
        self.predefined_name().is_some()
    }

    fn predefined_name(self) -> Option<&'static str> {
        let entry = self.kind.predefined().iter().find(|(handle, _)| *handle == self.handle);
        entry.map(|(_, name)| *name)
    }

    pub fn set_name(self, name: Text) -> Result {
        let name = name.get()?;
        self.rename(name[..name.len().min(MPI_MAX_OBJECT_NAME as usize - 1)].trim_ascii_end());
        Ok(())
    }

    pub fn rename(self, name: &[u8]) {
        self.edit(|metadata| metadata.name = Some(name.into()));
    }

    /// Takes the hints that this kind of object knows, and ignores the rest.
    pub fn set_hints(self, hints: Info) -> Result {
        let given = info::hints(hints)?;
        for (key, _) in self.kind.hints() {
            if let Some(value) = given.get(key) {
                self.edit(|metadata| metadata.hints.set(key, value));
            }
        }
        Ok(())
    }

    /// A new Info object with the hints in use.
    pub fn hints(self) -> Info {
        let mut pairs = Pairs::from(self.kind.hints());
        pairs.set(info::MEMORY_KINDS.0, info::MEMORY_KINDS.1);
        self.edit(|metadata| metadata.hints.iter().for_each(|(key, value)| pairs.set(key, value)));
        info::create(pairs)
    }
}

/// `MPI_*_get_name`, which accepts null handles too.
pub fn get_name(kind: Kind, handle: u32, into: TextOut, length: Out<i32>) -> Result {
    let object =
        if handle == kind.null() { Object { kind, handle } } else { Object::new(kind, handle)? };
    let name = object.read(|metadata| metadata.name.clone());
    let name = name.as_deref().unwrap_or(object.predefined_name().unwrap_or("").as_bytes());
    length.set(into.write(name, MPI_MAX_OBJECT_NAME)?);
    Ok(())
}

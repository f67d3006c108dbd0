//! Info objects (MPI-5 chapter 10).

use alloc::string::ToString;
use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::environment;

use crate::error::{Result, ensure, error};
use crate::libc;
use crate::ordered_map::OrderedMap;
use crate::table::Table;

/// The hint that lists the memory allocation kinds that the library supports.
pub const MEMORY_KINDS: (&str, &str) = ("mpi_memory_alloc_kinds", "mpi,system");

/// Keys and values, in the order in which the keys were first set.
#[derive(Clone, Default)]
pub struct Pairs(OrderedMap<Vec<u8>, Vec<u8>>);

impl Pairs {
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.0.get(key.as_ref()).map(Vec::as_slice)
    }

    pub fn set(&mut self, key: impl AsRef<[u8]>, value: impl AsRef<[u8]>) {
        self.0.insert(key.as_ref().into(), value.as_ref().into());
    }

    /// Returns whether the key was there.
    pub fn remove(&mut self, key: &[u8]) -> bool {
        self.0.remove(key)
    }

    pub fn key_at(&self, index: usize) -> Option<&[u8]> {
        self.0.key_at(index).map(Vec::as_slice)
    }

    /// The alignment that these hints ask of new memory.
    pub fn alignment(&self) -> usize {
        let bytes = self.get("mpi_minimum_memory_alignment");
        let bytes = bytes.and_then(|text| str::from_utf8(text).ok()?.parse().ok());
        bytes.filter(|bytes: &usize| bytes.is_power_of_two()).unwrap_or(1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(key, value)| (&key[..], &value[..]))
    }
}

impl From<&[(&str, &str)]> for Pairs {
    fn from(pairs: &[(&str, &str)]) -> Self {
        let mut all = Self::default();
        pairs.iter().for_each(|(key, value)| all.set(key, value));
        all
    }
}

static OBJECTS: Table<Pairs> = Table::empty();

pub fn create(pairs: Pairs) -> Info {
    OBJECTS.add(pairs)
}

pub fn free(info: Info) -> Result {
    edit(info, |_| Ok(()))?;
    OBJECTS.with(|objects| objects.remove(&info));
    Ok(())
}

pub fn edit<R>(info: Info, work: impl FnOnce(&mut Pairs) -> Result<R>) -> Result<R> {
    ensure!(info != MPI_INFO_ENV, MPI_ERR_INFO, "MPI_INFO_ENV cannot be changed or freed");
    let unknown = || error!(MPI_ERR_INFO, "{info:#x} is not an Info object");
    OBJECTS.with(|objects| work(objects.get_mut(&info).ok_or_else(unknown)?))
}

pub fn read<R>(info: Info, work: impl FnOnce(&Pairs) -> Result<R>) -> Result<R> {
    if info == MPI_INFO_ENV { work(&of_environment()) } else { edit(info, |pairs| work(pairs)) }
}

/// The contents of an argument that may be `MPI_INFO_NULL`.
pub fn hints(info: Info) -> Result<Pairs> {
    if info == MPI_INFO_NULL { Ok(Pairs::default()) } else { read(info, |pairs| Ok(pairs.clone())) }
}

/// Checks an argument that may be `MPI_INFO_NULL`, for a function that reads no hint from it.
pub fn check_hints(info: Info) -> Result {
    if matches!(info, MPI_INFO_NULL | MPI_INFO_ENV) { Ok(()) } else { edit(info, |_| Ok(())) }
}

/// The contents of `MPI_INFO_ENV`.
pub fn of_environment() -> Pairs {
    let arch = if cfg!(target_arch = "wasm32") { "wasm32" } else { "wasm64" };
    let mut pairs = Pairs::from(
        &[("arch", arch), ("mpi_initial_errhandler", "mpi_errors_are_fatal"), MEMORY_KINDS][..],
    );
    pairs.set("maxprocs", environment::locate().size.to_string());
    if let Some((command, arguments)) = libc::command_line().split_first() {
        for (key, value) in [("command", command), ("argv", &arguments.join(&b' '))] {
            if (1..MPI_MAX_INFO_VAL as usize).contains(&value.len()) {
                pairs.set(key, value);
            }
        }
    }
    pairs
}

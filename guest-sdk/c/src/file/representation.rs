//! Data representations: native, external32 and user-defined ones (MPI-5 section 14.5).

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use rmpi_sys::abi::*;
use rmpi_sys::datatypes::{self, Conversion};

use super::datatypes::OwnedType;
use crate::arguments::Opaque;
use crate::callbacks::{Convert, MPI_Datarep_extent_function};
use crate::error::{Result, ensure, error};
use crate::global::Global;
use crate::pair_types::members_of_pair;

/// The functions of `MPI_Register_datarep`.
#[derive(Clone, Copy)]
pub struct Registered {
    pub read: Convert,
    pub write: Convert,
    pub extent: MPI_Datarep_extent_function,
    pub state: Opaque,
}

#[derive(Clone, Copy)]
pub enum Format {
    Native,
    External,
    Registered(Registered),
}

pub struct Representation {
    pub name: Vec<u8>,
    pub format: Format,
}

static REGISTERED: Global<BTreeMap<Vec<u8>, Registered>> = Global::new(BTreeMap::new());

fn format_of(name: &[u8]) -> Option<Format> {
    match name {
        // Every rank of a job has the same C types, so the native form suits them all.
        b"native" | b"internal" => Some(Format::Native),
        b"external32" => Some(Format::External),
        _ => REGISTERED.with(|all| all.get(name).copied()).map(Format::Registered),
    }
}

pub fn register(name: &[u8], functions: Registered) -> Result {
    let (is_new, text) = (format_of(name).is_none(), String::from_utf8_lossy(name));
    ensure!(is_new, MPI_ERR_DUP_DATAREP, "there is a data representation \"{text}\" already");
    REGISTERED.with(|all| all.insert(name.into(), functions));
    Ok(())
}

impl Format {
    /// The bytes that a predefined datatype takes in the file.
    pub fn size_of(self, datatype: Datatype) -> Result<i64> {
        Ok(match (self, members_of_pair(datatype)) {
            (_, Some([value, index])) => self.size_of(value)? + self.size_of(index)?,
            (Self::Native, _) => datatypes::convert(datatype, Conversion::ItemsToBytes, 1)?,
            (Self::External, _) => {
                datatypes::convert(datatype, Conversion::ItemsToExternalBytes, 1)?
            }
            (Self::Registered(functions), _) => functions.extent.of(datatype, functions.state)?,
        })
    }

    /// Repeats a datatype's constructors, with each basic type replaced by as many bytes as it
    /// takes in the file. As the standard requires, displacements in extents are thus scaled, and
    /// those in bytes are not.
    fn rebuild(self, datatype: &OwnedType) -> Result<OwnedType> {
        if datatype.is_predefined() {
            let size = self.size_of(datatype.handle)?;
            return OwnedType::create(MPI_COMBINER_CONTIGUOUS, &[size], &[MPI_BYTE]);
        }
        let (numbers, parts) = datatype.contents()?;
        let parts = parts.iter().map(|part| self.rebuild(part)).collect::<Result<Vec<_>>>()?;
        let handles = Vec::from_iter(parts.iter().map(|part| part.handle));
        OwnedType::create(datatype.outline.combiner, &numbers, &handles)
    }
}

impl Representation {
    pub fn find(name: &[u8]) -> Result<Self> {
        let format = format_of(name).ok_or_else(|| {
            let name = String::from_utf8_lossy(name);
            error!(MPI_ERR_UNSUPPORTED_DATAREP, "there is no data representation \"{name}\"")
        })?;
        Ok(Self { name: name.into(), format })
    }

    /// A datatype with the layout that `datatype` has in the file.
    pub fn stored(&self, datatype: Datatype) -> Result<OwnedType> {
        let native = OwnedType::copy_of(datatype)?;
        match self.format {
            Format::Native => Ok(native),
            format => format.rebuild(&native),
        }
    }
}

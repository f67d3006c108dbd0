//! A WebAssembly module that has been found fit to run as a rank.

use std::sync::Arc;

use rmpi_loader::executable::module_in;
use rmpi_loader::python::Script;
use rmpi_loader::validate::{self, ModuleInfo};
use rmpi_report::Error;

/// A checked module. Clones share its bytes.
#[derive(Clone)]
pub struct Module {
    /// The name by which messages and `MPI_Comm_spawn` refer to it.
    pub name: String,
    /// The file, without an executable's script and before any rewriting.
    pub bytes: Arc<[u8]>,
    /// What its ranks run: the same bytes, or for a Python script its interpreter's.
    pub code: Arc<[u8]>,
    /// What the check has found out about it.
    pub info: ModuleInfo,
}

impl Module {
    /// Takes a module or an executable. Fails if it cannot run as a rank.
    pub fn check(name: String, file: Vec<u8>) -> Result<Self, Error> {
        let bytes = module_in(&file);
        match validate::check(bytes) {
            Ok(info) => {
                let code = Arc::<[u8]>::from(bytes);
                Ok(Self { name, bytes: code.clone(), code, info })
            }
            Err(flaw) => Err(Error::Unfit { name, flaw }),
        }
    }

    /// Pairs a Python script with [the interpreter that it needs](Script::interpreter).
    pub fn script(name: String, script: Vec<u8>, interpreter: Vec<u8>) -> Result<Self, Error> {
        let Self { name, code, info, .. } = Self::check(name, interpreter)?;
        let is_dynamic = Script::read(&script).is_some_and(|it| it.is_dynamic());
        // The interpreter stores the script's sites itself.
        let info = ModuleInfo { is_dynamic, can_store_sites: true, ..info };
        Ok(Self { name, bytes: script.into(), code, info })
    }

    /// Refuses a rank count or a memory limit with which no host could run it.
    pub fn admit(&self, ranks: u32, max_memory: u64) -> Result<(), Error> {
        match self.info.initial_memory {
            _ if ranks == 0 => Err(Error::NoRanks),
            needed if needed > max_memory => {
                Err(Error::TooLittleMemory { needed, limit: max_memory })
            }
            _ => Ok(()),
        }
    }
}

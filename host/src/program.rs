//! A checked module, and its machine code once a job has needed it.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use rmpi_loader::python::Script;
use rmpi_loader::validate::MAX_MODULE_BYTES;
use rmpi_loader::{Variant, executable};
use rmpi_node::Module;

use crate::native::Code;
use crate::{CodeCache, Error};

/// An MPI program, checked and ready for any number of [`Job`](crate::Job)s, on any threads.
///
/// The first job compiles it, and later ones reuse the code.
pub struct Program {
    pub(crate) module: Module,
    pub(crate) cache: Option<CodeCache>,
    pub(crate) code: Code,
}

impl Program {
    /// Reads a module from a file, which may be an executable of `rmpi-wasm cc`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let read = || {
            let mut file = File::open(path)?.take(executable::SIGNATURE.len() as u64);
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            // The first bytes are enough to refuse any other file, however long.
            if bytes.starts_with(b"\0asm") || bytes == executable::SIGNATURE {
                file.set_limit(MAX_MODULE_BYTES);
                file.read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        };
        let bytes = read().map_err(|cause| Error::Unreadable { path: path.into(), cause })?;
        Self::new(path.to_string_lossy(), bytes)
    }

    /// Takes a module from memory. `name` is the ranks' `argv[0]`, and stands in messages.
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        let module = Module::check(name.into(), bytes.into())?;
        Ok(Self { module, cache: None, code: Code::default() })
    }

    /// Takes a Python script, as [`PythonScript::pack`](crate::PythonScript::pack) gives it. `interpreters`
    /// is the folder `share/rmpi-wasm/python`. A job's arguments are then those of the command `python`.
    pub fn python(
        name: impl Into<String>,
        script: Vec<u8>,
        interpreters: &Path,
    ) -> Result<Self, Error> {
        let Some(file) = Script::read(&script).map(|it| it.interpreter()) else {
            return Self::new(name, script);
        };
        let path = interpreters.join(file);
        let interpreter = fs::read(&path).map_err(|cause| Error::Unreadable { path, cause })?;
        let module = Module::script(name.into(), script, interpreter)?;
        Ok(Self { module, cache: None, code: Code::default() })
    }

    /// Keeps the machine code on disk for later processes. By default nothing is written.
    #[must_use]
    pub fn cached_in(self, cache: CodeCache) -> Self {
        Self { cache: Some(cache), ..self }
    }

    /// Compiles it now, for jobs that have no time-out or canceller, or that
    /// [run before an exit](crate::Job::run_before_exit). A module with threads is compiled again for a
    /// job with a seed or with only one thread; [`Job::compile`](crate::Job::compile) knows of those.
    pub fn compile(&self) -> Result<(), Error> {
        Code::prepare(self, Variant::default())
    }

    /// Whether its ranks can start threads.
    pub fn has_threads(&self) -> bool {
        self.module.info.has_threads
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.module.name
    }

    /// Whether it can open ports, use names or spawn.
    pub fn is_dynamic(&self) -> bool {
        self.module.info.is_dynamic
    }

    /// A file that a Unix system can run as a job of one rank, with the `rmpi-wasm` at `command` or else
    /// the one on `PATH`.
    pub fn to_executable(&self, command: &Path) -> Vec<u8> {
        executable::of_module(&self.module.bytes, command.as_os_str().as_encoded_bytes())
    }

    /// Its `argv[0]`, and its module.
    pub fn into_parts(self) -> (String, Vec<u8>) {
        (self.module.name, self.module.bytes.to_vec())
    }
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Program").field("name", &self.module.name).finish_non_exhaustive()
    }
}

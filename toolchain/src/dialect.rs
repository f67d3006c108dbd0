//! Turns arguments that were written for gcc on Linux into clang's for WebAssembly.

use std::ffi::{OsStr, OsString};

use crate::linker_options::LinkerOptions;
use crate::sanitizers;

/// These say how to build for a machine or a system that a module does not run on, or ask for what
/// every program gets.
const DROPPED: &[&str] = &[
    "-m64",
    "-pthread",
    "-pthreads",
    "-rdynamic",
    "-pie",
    "-no-pie",
    "-pg",
    "-fPIC",
    "-fpic",
    "-fPIE",
    "-fpie",
    "-lc",
    "-ldl",
    "-lgcc",
    "-lgomp",
    "-lomp",
    "-liomp5",
    "-lmpi",
    "-lmpich",
    "-lmpi_cxx",
    "-lmpicxx",
    "-loshmem",
    "-static-libgcc",
    "-static-libstdc++",
    "-lasan",
    "-lubsan",
    "-static-libasan",
    "-static-libubsan",
    "-fsanitize-address-use-after-scope",
];
const DROPPED_PREFIXES: &[&str] =
    &["-march=", "-mtune=", "-mcmodel=", "-mfpmath=", "-fcf-protection", "-flto"];
const FORTRAN_LIBRARIES: &[&str] = &[
    "-lgfortran",
    "-lquadmath",
    "-lflang_rt",
    "-lmpifort",
    "-lmpi_mpifh",
    "-lmpi_usempif08",
    "-lmpi_usempi_ignore_tkr",
];
const SANITIZER_LISTS: &[&str] = &["-fsanitize=", "-fno-sanitize=", "-fno-sanitize-recover="];
/// The argument after each of these is its value, and must not be read as an option.
const TAKE_VALUES: &[&str] = &["-o", "-MF", "-MT", "-MQ", "-Xclang", "-mllvm"];

/// The user's arguments, as clang takes them.
#[derive(Default)]
pub struct Arguments {
    /// All that are passed on.
    pub args: Vec<OsString>,
    pub(crate) has_openmp: bool,
    pub(crate) has_address_sanitizer: bool,
    /// Whether they name the C++ library, which must come after ours.
    pub(crate) has_cxx_library: bool,
    /// Whether they name one of Fortran's, for a link of Fortran objects by `cc` or `c++`.
    pub(crate) has_fortran_library: bool,
}

impl Arguments {
    /// Takes arguments as gcc would.
    pub fn translate(given: Vec<OsString>) -> Self {
        let (mut all, mut given) = (Self::default(), given.into_iter());
        let mut linker = LinkerOptions::default();
        while let Some(arg) = given.next() {
            match arg.to_str().unwrap_or_default() {
                option if TAKE_VALUES.contains(&option) => {
                    all.args.extend([arg].into_iter().chain(given.next()))
                }
                "-fopenmp" | "-qopenmp" | "-fopenmp=libomp" | "-fopenmp=libgomp" => {
                    all.has_openmp = true
                }
                "-fno-openmp" => all.has_openmp = false,
                "-lstdc++" | "-lc++" => all.has_cxx_library = true,
                option if FORTRAN_LIBRARIES.contains(&option) => all.has_fortran_library = true,
                "-Xlinker" => match given.next().map(OsString::into_string) {
                    Some(Ok(word)) => {
                        let words = linker.translate(&word).into_iter();
                        all.args.extend(words.flat_map(|word| [arg.clone(), word.into()]));
                    }
                    other => all.args.extend([arg].into_iter().chain(other.and_then(Result::err))),
                },
                option if option.starts_with("-Wl,") => {
                    let words = option.split(',').skip(1).flat_map(|word| linker.translate(word));
                    let list = Vec::from_iter(words).join(",");
                    all.args.extend((!list.is_empty()).then(|| format!("-Wl,{list}").into()));
                }
                option if SANITIZER_LISTS.iter().any(|start| option.starts_with(start)) => {
                    let rest = sanitizers::take_address(option, &mut all.has_address_sanitizer);
                    all.args.extend(rest.map(Into::into));
                }
                option if DROPPED.contains(&option) => {}
                option if DROPPED_PREFIXES.iter().any(|start| option.starts_with(start)) => {}
                option if option.starts_with("-mcpu=") && !names_wasm_features(option) => {}
                _ => all.args.push(arg),
            }
        }
        if all.has_address_sanitizer {
            all.args.extend(sanitizers::without_pointer_checks(&all.args));
        }
        all
    }

    /// Other arguments, for the same kind of program.
    pub(crate) fn with(&self, args: Vec<OsString>) -> Self {
        Self { args, ..*self }
    }

    /// Why nothing can be built with these arguments.
    pub(crate) fn refusal(&self) -> Option<String> {
        if self.has("-shared") && !["-c", "-S", "-E"].iter().any(|step| self.has(step)) {
            return Some("-shared is not supported: make a static library, with ar".into());
        }
        let narrow = ["-m32", "-mx32"].into_iter().find(|option| self.has(option));
        narrow.map(|option| format!("{option} is not supported: long and pointers have 64 bits"))
    }

    /// Whether this is one of them.
    pub fn has(&self, arg: &str) -> bool {
        self.args.iter().any(|other| other == arg)
    }

    /// Whether a link may have static libraries of the user's.
    pub(crate) fn has_libraries(&self) -> bool {
        let mut args = self.args.iter().map(|arg| arg.as_encoded_bytes());
        args.any(|arg| arg.ends_with(b".a") || arg.starts_with(b"-L"))
    }

    pub(crate) fn has_input(&self) -> bool {
        let is_input = |arg: &OsStr| arg == "-" || !arg.as_encoded_bytes().starts_with(b"-");
        self.args.iter().any(|arg| is_input(arg))
    }
}

fn names_wasm_features(option: &str) -> bool {
    ["=mvp", "=generic", "=lime1", "=bleeding-edge"].iter().any(|name| option.ends_with(name))
}

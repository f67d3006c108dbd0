//! The flags that go before and after the user's.

use std::ffi::OsString;
use std::path::Path;

use crate::{Arguments, sanitizers};

pub const TARGET: &str = "--target=wasm64-wasip1";

const COMPILE: &[&str] = &[
    "-O2",
    // Reports name source lines.
    "-gline-tables-only",
    "-fno-sanitize-merge",
    "-msimd128",
    // Any object may end up in a program with threads.
    "-matomics",
    // C++'s exceptions and `setjmp`, in the form that wasmtime and current browsers have.
    "-fwasm-exceptions",
    "-mllvm=-wasm-enable-sjlj",
    "-mllvm=-wasm-use-legacy-eh=false",
    // gcc's code survives a forgotten `return` or loop step. Clang's would be removed.
    "-fno-strict-return",
    "-fno-finite-loops",
    // Clang would remove a path that stores through a null pointer, and the program would succeed.
    "-fno-delete-null-pointer-checks",
    // gcc 12 only warns of these, or says nothing.
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=incompatible-function-pointer-types",
    "-Wno-error=return-mismatch",
    "-Wno-error=c++11-narrowing",
    "-Wno-error=register",
    "-Wno-error=reserved-user-defined-literal",
    "-Wno-error=non-pod-varargs",
    "-Wno-error=type-safety",
    "-Wno-deprecated-non-prototype",
    "-Wno-vla-cxx-extension",
    "-Wno-unknown-warning-option",
    "-Wno-ignored-optimization-argument",
    "-Wno-deprecated-ofast",
    "-mllvm=-force-vector-interleave=2",
    // Programs ask these which system they are on, and the C library is Linux's.
    "-U__wasi__",
    "-D__linux__",
    "-D__linux",
    "-D__unix__",
    "-D__unix",
];

/// gcc's code survives a forgotten initial value too.
const ZEROED_VARIABLES: &[&str] =
    &["-ftrivial-auto-var-init=zero", "-ftrivial-auto-var-init-max-size=8"];

/// For a plain `-fopenmp`, the driver would look for the runtime where ours is not.
const OPENMP: &str = "-Xclang=-fopenmp";

const LINK: &[&str] = &[
    "--no-wasm-opt",
    // The stack comes first, so that an overflow traps. It has Linux's 8 MiB above the first 64 KiB,
    // where the loader makes every access trap.
    "-Wl,--stack-first",
    "-Wl,-z,stack-size=8454144",
    "-Wl,--export=__stack_pointer",
    // No function may have the address of `SIG_IGN`, `SIG_HOLD` or `MPI_COMM_DUP_FN`.
    "-Wl,--table-base=3",
    // To remember the line of each `throw`.
    "-Wl,--wrap=__cxa_throw",
];

/// Which compiler the user has called.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    /// `cc`.
    C,
    /// `c++`, which also links the C++ library.
    Cxx,
    /// `fortran`, which also links Fortran's libraries.
    Fortran,
}

/// Clang's arguments, without the user's.
pub struct Defaults {
    /// Those that choose the target and its libraries, for compiling and for linking.
    pub target: Vec<OsString>,
    /// The others for compiling.
    pub compile: Vec<OsString>,
    /// For linking, before the user's.
    pub link: Vec<OsString>,
    /// For linking, after the user's.
    pub libraries: Vec<OsString>,
}

impl Defaults {
    /// `share` has the folders `include` and `lib`.
    pub fn new(share: &Path, sysroot: &Path, language: Language, arguments: &Arguments) -> Self {
        let words = |flags: &[&str]| flags.iter().map(OsString::from).collect::<Vec<_>>();
        // Build systems that read these flags take each word by itself.
        let joined =
            |flag: &str, path: &Path| OsString::from_iter([flag.as_ref(), path.as_os_str()]);
        let path = |flag, folder| vec![joined(flag, &share.join(folder))];
        let only_if = |is_wanted, flags| if is_wanted { words(flags) } else { Vec::new() };
        let mode = only_if(language == Language::Cxx, &["--driver-mode=g++"]);
        let sysroot = vec![joined("--sysroot=", sysroot), joined("-resource-dir=", sysroot)];
        let openmp = only_if(arguments.has_openmp, &[OPENMP]);
        let cxx = only_if(arguments.has_cxx_library, &["-lc++", "-lc++abi"]);
        let has_fortran = language == Language::Fortran || arguments.has_fortran_library;
        let fortran = only_if(has_fortran, &["-lmpifort", "-lflang_rt"]);
        let fortran_folder = if has_fortran { path("-L", "fortran/lib") } else { Vec::new() };
        let sanitizer = |flags| only_if(arguments.has_address_sanitizer, flags);
        Self {
            target: [mode, words(&[TARGET]), sysroot].concat(),
            compile: [
                words(COMPILE),
                only_if(!arguments.has("-ftrivial-auto-var-init=uninitialized"), ZEROED_VARIABLES),
                path("-isystem", "include"),
                openmp,
                sanitizer(sanitizers::COMPILE),
            ]
            .concat(),
            link: [words(LINK), path("-L", "lib"), fortran_folder, sanitizer(sanitizers::LINK)]
                .concat(),
            // Ours comes before the C and C++ libraries, some of whose functions it replaces.
            libraries: [words(&["-lmpi", "-lomp"]), fortran, cxx].concat(),
        }
    }

    /// The whole argument list. Clang counts linker flags as inputs, so without `may_link` they are
    /// left out: a bare `-v` would otherwise try to link.
    pub fn around(&self, args: Vec<OsString>, may_link: bool) -> Vec<OsString> {
        let quietly = |flags: &[OsString]| {
            let (start, end) = ("--start-no-unused-arguments", "--end-no-unused-arguments");
            [&[start.into()], flags, &[end.into()]].concat()
        };
        let if_linking = |flags| if may_link { quietly(flags) } else { Vec::new() };
        let compile = quietly(&[&self.target[..], &self.compile].concat());
        [compile, if_linking(&self.link), args, if_linking(&self.libraries)].concat()
    }
}

//! Stack frames, and how to tell the user's frames from those of MPI and the language runtime.

use std::fmt::{self, Display, Formatter};

use serde::{Deserialize, Serialize};

use crate::Escaped;

/// A longer source line is cut short.
pub const MAX_LINE_CHARS: usize = 160;

/// A rank's calls, innermost first, inlined ones included.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Backtrace(pub Vec<Frame>);

/// One stack frame in a [`Backtrace`], or the source location of an MPI call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Frame {
    /// The function's name, or its number if the module has no names.
    pub function: String,
    /// The source file, if the module has line tables.
    pub file: Option<String>,
    /// The line in that file.
    pub line: Option<u32>,
    /// What that line says, if the job was given its sources.
    pub text: Option<String>,
}

impl Backtrace {
    /// The frames without the language's start-up code, Rust's panic handling, and the calls that
    /// the innermost function of a library has made.
    pub fn inside_main(&self) -> &[Frame] {
        let all = &self.0[..];
        let frames = &all[..self.start_up()];
        let panic = frames.iter().rposition(Frame::is_panicking).map_or(0, |last| last + 1);
        match frames.iter().rposition(|frame| !frame.is_rust_library()) {
            Some(main) if main >= panic => from_library_call(&frames[panic..=main]),
            _ => all,
        }
    }

    /// The index of the innermost frame of the start-up code.
    pub(crate) fn start_up(&self) -> usize {
        let all = &self.0;
        let Some(first) = all.iter().position(Frame::starts_the_program) else { return all.len() };
        // The C library's `run` calls constructors and `exit`. A program may have its own `run`.
        let is_library_run = |frame: &Frame| {
            frame.function == "run" && (frame.file.is_none() || frame.lies_in(&["/crt1.c"]))
        };
        first - usize::from(all[..first].last().is_some_and(is_library_run))
    }

    /// Those of [`inside_main`](Self::inside_main) that lie outside the MPI library, starting with
    /// the one that called it.
    pub fn outside_mpi(&self) -> &[Frame] {
        let frames = self.inside_main();
        // Frames of Rust's standard library may lie between those of the MPI library.
        let users = frames.iter().position(Frame::is_user_code);
        let leading = &frames[..users.unwrap_or(frames.len())];
        if leading.iter().any(Frame::is_mpi) { &frames[leading.len()..] } else { frames }
    }

    /// The function of a library that the program has called, and the calls that led to it. `None` if
    /// the thread is in no code of the program's, as OpenMP's are between regions.
    pub fn library_call(&self) -> Option<(&str, &[Frame])> {
        let frames = &self.0[..self.start_up()];
        let caller =
            frames.iter().position(|frame| frame.file.is_some() && frame.is_user_code())?;
        Some((&frames[..caller].last()?.function, &frames[caller..]))
    }

    /// The function of `mpi.h` or `shmem.h` that the program has called.
    pub fn c_call(&self) -> Option<&str> {
        let library = self.0.iter().take_while(|frame| !frame.is_user_code());
        library.filter(|frame| frame.is_c_call()).last().map(|frame| &*frame.function)
    }
}

/// Of the innermost frames that have no source file, keeps only the function that the program called.
fn from_library_call(frames: &[Frame]) -> &[Frame] {
    match frames.iter().position(|frame| frame.file.is_some()) {
        None | Some(0) => frames,
        Some(caller) if frames[caller - 1].is_hidden() => &frames[caller..],
        Some(caller) => &frames[caller - 1..],
    }
}

impl Frame {
    pub(crate) fn named(function: String) -> Self {
        Self { function, file: None, line: None, text: None }
    }

    fn path_starts_with(&self, prefixes: &[&str]) -> bool {
        let path = self.function.trim_start_matches(['<', '&']);
        prefixes.iter().any(|prefix| path.starts_with(prefix))
    }

    /// Line tables give an inlined Rust function only the last part of its name.
    fn lies_in(&self, folders: &[&str]) -> bool {
        self.file.as_ref().is_some_and(|file| folders.iter().any(|folder| file.contains(folder)))
    }

    pub(crate) fn is_c_call(&self) -> bool {
        // A user's own `MPI_My_bcast` has a source file, and the C library's functions have none.
        self.file.is_none()
            && self.path_starts_with(&["MPI_", "PMPI_", "MPIX_", "PMPIX_", "shmem_"])
    }

    pub(crate) fn is_mpi(&self) -> bool {
        self.is_c_call()
            || self.path_starts_with(&[
                "rmpi::",
                "rmpi_c::",
                "rmpi_sys::",
                "rmpi_shmem_",
                "rmpi_fortran_",
            ])
            || self.serves_libc()
            || self.path_starts_with(&[
                "__cxa_throw",
                "__wrap___cxa_throw",
                "std::terminate",
                "std::__terminate",
                "demangling_terminate",
            ])
            || self.function.contains(" as rmpi::")
            || self.is_rust_library() && self.function.contains("<rmpi::")
            || self.lies_in(&[
                "guest-sdk/rust/src/",
                "guest-sdk/sys/src/",
                "/rmpi-0.",
                "/rmpi-sys-0.",
            ])
    }

    /// Whether it is one of libmpi's functions for the C library, which are not MPI calls.
    pub(crate) fn serves_libc(&self) -> bool {
        self.function.starts_with("rmpi_libc_")
    }

    /// Whether a call to it may throw a C++ exception that is not the program's own `throw`.
    pub(crate) fn throws(&self) -> bool {
        self.path_starts_with(&["__cxa_throw", "__wrap___cxa_throw"]) || self.is_cxx_library()
    }

    /// The name of a template's instance starts with its result's type.
    fn is_cxx_library(&self) -> bool {
        let before_parameters = self.function.split('(').next().unwrap_or_default();
        let has_namespace = |word: &str| word.starts_with("std::__2::");
        self.lies_in(&["/include/c++/v1/"])
            || self.file.is_none() && before_parameters.split(' ').any(has_namespace)
    }

    /// Whether it is a function of the C library that no program's source calls, so that reports
    /// leave it out.
    pub fn is_hidden(&self) -> bool {
        self.serves_libc()
            || self.path_starts_with(&[
                "__stack_chk_fail",
                "__assert_fail",
                "__sys_",
                "__kmp",
                "__asan_",
                "__ubsan_",
                "_FortranA",
                "rmpi_fortran_",
            ])
    }

    /// Whether it stands in for a call whose types are not those of the function.
    pub fn is_mismatched_call(&self) -> bool {
        crate::adapters::is_stub(&self.function)
    }

    fn is_rust_library(&self) -> bool {
        self.path_starts_with(&["core::", "alloc::", "std::", "_$LT$"])
            || self.lies_in(&["/rustc/", "/rustlib/src/"])
    }

    /// Whether it is the user's own code, and not that of MPI or of a standard library.
    pub fn is_user_code(&self) -> bool {
        !self.is_mpi()
            && !self.is_rust_library()
            && !self.is_cxx_library()
            && !self.path_starts_with(&["__kmp"])
    }

    /// Whether it is a part of Rust's panic handling.
    pub fn is_panicking(&self) -> bool {
        self.path_starts_with(&["core::panicking::", "std::panicking::begin_panic"])
    }

    /// Whether it starts the program or a thread.
    fn starts_the_program(&self) -> bool {
        matches!(
            self.function.as_str(),
            "_start" | "__main_void" | "__wrap___main_void" | "rmpi_libc_guard"
        ) || self.path_starts_with(&["__kmp_launch_", "__sys_call_thread"])
            || self.function.contains("__thread_proxy")
            || self.function.contains("__rust_begin_short_backtrace")
    }
}

impl Display for Frame {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Escaped(&self.function).fmt(f)?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " at {}:{line}", Escaped(file)),
            (Some(file), None) => write!(f, " at {}", Escaped(file)),
            (None, _) => Ok(()),
        }
    }
}

//! OpenSHMEM's environment variables.

use alloc::format;
use core::ffi::{CStr, c_char};
use core::fmt::Arguments;

use super::prelude::*;
use super::teams::Team;
use crate::libc::print_to_stderr;

unsafe extern "C" {
    fn __sys_getenv(name: *const c_char) -> *const c_char;
}

const HELP: &str = "\
SHMEM_VERSION         if set, print the library's version at start-up
SHMEM_INFO            if set, print this text at start-up
SHMEM_SYMMETRIC_SIZE  bytes of symmetric heap to reserve at start-up, such as 64M; it grows past them
SHMEM_DEBUG           if set, report each growth of the symmetric heap";

/// The value of `SHMEM_name`, or else of the deprecated `SMA_name`.
fn variable(name: &str) -> Option<&'static [u8]> {
    ["SHMEM", "SMA"].into_iter().find_map(|prefix| {
        // SAFETY: the name is terminated, and so is a value. Callers keep none past their own call.
        unsafe {
            let value = __sys_getenv(format!("{prefix}_{name}\0").as_ptr().cast());
            (!value.is_null()).then(|| CStr::from_ptr(value).to_bytes())
        }
    })
}

fn print_if(name: &str, world: &Team, text: Arguments) {
    if world.me == 0 && variable(name).is_some() {
        print_to_stderr(text);
    }
}

pub(super) fn debug(world: &Team, text: Arguments) {
    print_if("DEBUG", world, format_args!("OpenSHMEM: {text}"));
}

pub(super) fn announce(world: &Team) {
    let version = env!("CARGO_PKG_VERSION");
    print_if("VERSION", world, format_args!("OpenSHMEM 1.5, rmpi-wasm {version}"));
    print_if("INFO", world, format_args!("{HELP}"));
}

/// A number, and perhaps a letter for a power of 1024. What follows that letter is ignored.
fn parse_size(text: &str) -> Option<u64> {
    let unit = text.find(|letter: char| "kmgtKMGT".contains(letter)).unwrap_or(text.len());
    let (number, unit) = text.split_at(unit);
    let power = unit.bytes().next().and_then(|letter| "kmgt".find(char::from(letter | 0x20)));
    let number = number.trim().parse::<f64>().ok().filter(|&number| number >= 0.0)?;
    let bytes = number * (1u64 << power.map_or(0, |power| 10 * (power + 1))) as f64;
    Some((bytes as u64).saturating_add(((bytes as u64 as f64) < bytes).into()))
}

pub(super) fn symmetric_size() -> Result<u64> {
    let Some(text) = variable("SYMMETRIC_SIZE") else { return Ok(0) };
    str::from_utf8(text).ok().and_then(parse_size).ok_or_else(|| {
        let text = text.escape_ascii();
        error!(MPI_ERR_ARG, "SHMEM_SYMMETRIC_SIZE is \"{text}\", not a size such as 64M or 1.5G")
    })
}

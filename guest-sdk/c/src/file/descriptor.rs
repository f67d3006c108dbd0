//! A file descriptor, with its errors mapped to MPI's error classes.

use alloc::ffi::CString;
use alloc::string::String;
use core::ffi::{CStr, c_char};

use rmpi_sys::abi::*;

use crate::error::{Result, ensure, error};

/// `struct stat`, of which only two fields are read.
#[derive(Default)]
#[repr(C)]
struct Stat {
    before_mode: [u64; 3],
    mode: u32,
    before_size: [u32; 5],
    size: i64,
    rest: [u64; 11],
}

// A program may use POSIX's names for its own things, so these are the system calls themselves, from
// `guest-sdk/libc/syscalls`. Each returns a negated `errno` if it fails.
unsafe extern "C" {
    safe fn strerror(errno: i32) -> *const c_char;
    fn __sys_getcwd(into: *mut u8, capacity: usize) -> i64;
    fn __sys_unlinkat(folder: i32, path: *const c_char, flags: i32) -> i64;
    fn __sys_openat(folder: i32, path: *const c_char, flags: i32) -> i64;
    fn __sys_pread64(fd: i32, into: *mut u8, length: usize, at: i64) -> i64;
    fn __sys_pwrite64(fd: i32, from: *const u8, length: usize, at: i64) -> i64;
    safe fn __sys_fstat(fd: i32, into: &mut Stat) -> i64;
    safe fn __sys_ftruncate(fd: i32, size: i64) -> i64;
    safe fn __sys_fsync(fd: i32) -> i64;
    safe fn __sys_close(fd: i32) -> i64;
}

/// The flag of `open` for each of MPI's modes that has one.
const OPEN_FLAGS: [(i32, i32); 4] =
    [(MPI_MODE_WRONLY, 1), (MPI_MODE_RDWR, 2), (MPI_MODE_CREATE, 0o100), (MPI_MODE_EXCL, 0o200)];
const AT_FDCWD: i32 = -100;
const PATH_MAX: usize = 4096;
const S_IFMT: u32 = 0o170000;
const S_IFDIR: u32 = 0o040000;

mod errno {
    pub const PERM: i64 = 1;
    pub const NOENT: i64 = 2;
    pub const NOMEM: i64 = 12;
    pub const ACCES: i64 = 13;
    pub const BUSY: i64 = 16;
    pub const EXIST: i64 = 17;
    pub const NOTDIR: i64 = 20;
    pub const ISDIR: i64 = 21;
    pub const INVAL: i64 = 22;
    pub const TXTBSY: i64 = 26;
    pub const FBIG: i64 = 27;
    pub const NOSPC: i64 = 28;
    pub const ROFS: i64 = 30;
    pub const NAMETOOLONG: i64 = 36;
    pub const LOOP: i64 = 40;
    pub const ILSEQ: i64 = 84;
    pub const DQUOT: i64 = 122;
}

/// The result of a system call that was to `verb` the file `name`.
fn check(result: i64, verb: &str, name: &CStr) -> Result<usize> {
    use errno::*;
    let class = match -result {
        ..=0 => return Ok(result as usize),
        ACCES | PERM => MPI_ERR_ACCESS,
        BUSY | TXTBSY => MPI_ERR_FILE_IN_USE,
        DQUOT => MPI_ERR_QUOTA,
        EXIST => MPI_ERR_FILE_EXISTS,
        FBIG | NOSPC => MPI_ERR_NO_SPACE,
        ILSEQ | ISDIR | LOOP | NAMETOOLONG | NOTDIR => MPI_ERR_BAD_FILE,
        NOENT => MPI_ERR_NO_SUCH_FILE,
        NOMEM => MPI_ERR_NO_MEM,
        ROFS => MPI_ERR_READ_ONLY,
        _ => MPI_ERR_IO,
    };
    // SAFETY: `strerror` gives a C string for any number.
    let cause = unsafe { CStr::from_ptr(strerror(-result as i32)) }.to_string_lossy();
    Err(error!(class, "cannot {verb} \"{}\": {cause}", String::from_utf8_lossy(name.to_bytes())))
}

pub fn delete(name: &CStr) -> Result {
    // SAFETY: the name is a C string.
    check(unsafe { __sys_unlinkat(AT_FDCWD, name.as_ptr(), 0) }, "delete", name).map(drop)
}

/// A path that still names the same file after the program has changed its working directory.
pub fn absolute_path(name: &CStr) -> CString {
    if name.to_bytes().starts_with(b"/") {
        return name.into();
    }
    let mut buffer = [0; PATH_MAX];
    // SAFETY: the buffer has that capacity.
    unsafe { __sys_getcwd(buffer.as_mut_ptr(), PATH_MAX) };
    let folder = CStr::from_bytes_until_nul(&buffer).unwrap_or_default();
    CString::new([folder.to_bytes(), b"/", name.to_bytes()].concat()).expect("both are C strings")
}

/// An open file, which is closed when dropped. Its name is kept for error messages.
pub struct Descriptor {
    fd: i32,
    name: CString,
}

impl Descriptor {
    /// `mode` holds `MPI_MODE_*` bits.
    pub fn open(name: &CStr, mode: i32) -> Result<Self> {
        let flags =
            OPEN_FLAGS.iter().filter(|(bit, _)| mode & bit != 0).map(|(_, flag)| flag).sum();
        // SAFETY: the name is a C string.
        let fd = check(unsafe { __sys_openat(AT_FDCWD, name.as_ptr(), flags) }, "open", name)?;
        let opened = Self { fd: fd as i32, name: name.into() };
        if opened.stat()?.mode & S_IFMT == S_IFDIR {
            check(-errno::ISDIR, "open", name)?;
        }
        Ok(opened)
    }

    fn stat(&self) -> Result<Stat> {
        let mut stat = Stat::default();
        check(__sys_fstat(self.fd, &mut stat), "examine", &self.name)?;
        Ok(stat)
    }

    pub fn size(&self) -> Result<i64> {
        Ok(self.stat()?.size)
    }

    pub fn resize(&self, size: i64) -> Result {
        check(__sys_ftruncate(self.fd, size), "resize", &self.name).map(drop)
    }

    pub fn sync(&self) -> Result {
        match __sys_fsync(self.fd) {
            // The file is a device, which cannot be synced and needs no sync.
            result if result == -errno::INVAL => Ok(()),
            result => check(result, "store", &self.name).map(drop),
        }
    }

    /// Fills `into`, unless the file ends first. Returns how many bytes it read.
    pub fn read(&self, at: i64, into: &mut [u8]) -> Result<usize> {
        let mut total = 0;
        while total < into.len() {
            let (rest, at) = (&mut into[total..], at + total as i64);
            // SAFETY: the bytes are those of `rest`.
            let result = unsafe { __sys_pread64(self.fd, rest.as_mut_ptr(), rest.len(), at) };
            match check(result, "read", &self.name)? {
                0 => break,
                done => total += done,
            }
        }
        Ok(total)
    }

    pub fn write(&self, mut at: i64, mut rest: &[u8]) -> Result {
        while !rest.is_empty() {
            // SAFETY: the bytes are those of `rest`.
            let result = unsafe { __sys_pwrite64(self.fd, rest.as_ptr(), rest.len(), at) };
            let done = check(result, "write", &self.name)?;
            ensure!(done > 0, MPI_ERR_NO_SPACE, "the file takes no bytes from byte {at} on");
            (at, rest) = (at + done as i64, &rest[done..]);
        }
        Ok(())
    }
}

// The build for wasm32 opens no file, and has no such call to link.
#[cfg(target_arch = "wasm64")]
impl Drop for Descriptor {
    fn drop(&mut self) {
        // Closing a file syncs it first, and a failed write is reported there.
        __sys_close(self.fd);
    }
}

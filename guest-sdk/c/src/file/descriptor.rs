//! A WASI file descriptor, with its errors mapped to MPI's error classes.

use alloc::ffi::CString;
use alloc::string::String;
use core::ffi::{CStr, c_char};

use rmpi_sys::abi::*;

use super::CHUNK;
use crate::error::{Error, Result, ensure, error};

#[repr(C)]
struct Iovec {
    start: *const u8,
    len: usize,
}

#[derive(Default)]
#[repr(C)]
struct Filestat {
    device_and_inode: [u64; 2],
    filetype: u8,
    links: u64,
    size: i64,
    times: [u64; 3],
}

// A program may use POSIX's names for its own things, so these are libc's reserved names, and
// functions of `runtime/system.c`.
unsafe extern "C" {
    safe fn __errno_location() -> *const i32;
    safe fn strerror(errno: i32) -> *const c_char;
    safe fn rmpi_libc_getcwd() -> *const c_char;
    fn rmpi_libc_unlink(path: *const c_char) -> i32;
    fn rmpi_libc_open(path: *const c_char, flags: i32) -> i32;
    fn __wasi_fd_pread(fd: i32, into: &Iovec, iovecs: usize, at: i64, done: &mut usize) -> u16;
    fn __wasi_fd_pwrite(fd: i32, from: &Iovec, iovecs: usize, at: i64, done: &mut usize) -> u16;
    safe fn __wasi_fd_filestat_get(fd: i32, into: &mut Filestat) -> u16;
    safe fn __wasi_fd_filestat_set_size(fd: i32, size: i64) -> u16;
    safe fn __wasi_fd_sync(fd: i32) -> u16;
    safe fn __wasi_fd_close(fd: i32) -> u16;
}

/// The flag of libc's `open` for each of MPI's modes that has one.
const OPEN_FLAGS: [(i32, i32); 5] = [
    (MPI_MODE_CREATE, 0x1000),
    (MPI_MODE_EXCL, 0x4000),
    (MPI_MODE_RDONLY, 0x0400_0000),
    (MPI_MODE_WRONLY, 0x1000_0000),
    (MPI_MODE_RDWR, 0x1400_0000),
];
const DIRECTORY: u8 = 3;

mod errno {
    pub const ACCES: u16 = 2;
    pub const BUSY: u16 = 10;
    pub const DQUOT: u16 = 19;
    pub const EXIST: u16 = 20;
    pub const FBIG: u16 = 22;
    pub const ILSEQ: u16 = 25;
    pub const INVAL: u16 = 28;
    pub const ISDIR: u16 = 31;
    pub const LOOP: u16 = 32;
    pub const NAMETOOLONG: u16 = 37;
    pub const NOENT: u16 = 44;
    pub const NOMEM: u16 = 48;
    pub const NOSPC: u16 = 51;
    pub const NOTDIR: u16 = 54;
    pub const PERM: u16 = 63;
    pub const ROFS: u16 = 69;
    pub const TXTBSY: u16 = 74;
    pub const NOTCAPABLE: u16 = 76;
}

#[cold]
fn failure(errno: u16, verb: &str, name: &CStr) -> Error {
    use errno::*;
    let class = match errno {
        ACCES | PERM | NOTCAPABLE => MPI_ERR_ACCESS,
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
    let cause = unsafe { CStr::from_ptr(strerror(errno.into())) }.to_string_lossy();
    error!(class, "cannot {verb} \"{}\": {cause}", String::from_utf8_lossy(name.to_bytes()))
}

fn latest_failure(verb: &str, name: &CStr) -> Error {
    // SAFETY: it points to libc's `errno`.
    failure(unsafe { *__errno_location() } as u16, verb, name)
}

pub fn delete(name: &CStr) -> Result {
    // SAFETY: the name is a C string.
    if unsafe { rmpi_libc_unlink(name.as_ptr()) } == 0 {
        Ok(())
    } else {
        Err(latest_failure("delete", name))
    }
}

/// A path that still names the same file after the program has changed its working directory.
pub fn absolute_path(name: &CStr) -> CString {
    if name.to_bytes().starts_with(b"/") {
        return name.into();
    }
    // SAFETY: it is a C string, which lasts until the program changes its working directory.
    let folder = unsafe { CStr::from_ptr(rmpi_libc_getcwd()) };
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
        let fd = unsafe { rmpi_libc_open(name.as_ptr(), flags) };
        if fd < 0 {
            return Err(latest_failure("open", name));
        }
        let opened = Self { fd, name: name.into() };
        let is_folder = opened.stat()?.filetype == DIRECTORY;
        if is_folder { Err(failure(errno::ISDIR, "open", name)) } else { Ok(opened) }
    }

    fn check(&self, verb: &str, errno: u16) -> Result {
        if errno == 0 { Ok(()) } else { Err(failure(errno, verb, &self.name)) }
    }

    fn stat(&self) -> Result<Filestat> {
        let mut stat = Filestat::default();
        self.check("examine", __wasi_fd_filestat_get(self.fd, &mut stat))?;
        Ok(stat)
    }

    pub fn size(&self) -> Result<i64> {
        Ok(self.stat()?.size)
    }

    pub fn resize(&self, size: i64) -> Result {
        self.check("resize", __wasi_fd_filestat_set_size(self.fd, size))
    }

    pub fn sync(&self) -> Result {
        match __wasi_fd_sync(self.fd) {
            // The file is a device, which cannot be synced and needs no sync.
            errno::INVAL => Ok(()),
            errno => self.check("store", errno),
        }
    }

    /// Fills `into`, unless the file ends first. Returns how many bytes it read.
    pub fn read(&self, at: i64, into: &mut [u8]) -> Result<usize> {
        let mut total = 0;
        while total < into.len() {
            let (rest, mut done) = (&mut into[total..], 0);
            let bytes = Iovec { start: rest.as_mut_ptr(), len: rest.len().min(CHUNK) };
            // SAFETY: the bytes lie in `into`.
            let errno =
                unsafe { __wasi_fd_pread(self.fd, &bytes, 1, at + total as i64, &mut done) };
            self.check("read", errno)?;
            if done == 0 {
                break;
            }
            total += done;
        }
        Ok(total)
    }

    pub fn write(&self, mut at: i64, mut rest: &[u8]) -> Result {
        while !rest.is_empty() {
            let (bytes, mut done) = (Iovec { start: rest.as_ptr(), len: rest.len().min(CHUNK) }, 0);
            // SAFETY: the bytes lie in `rest`.
            self.check("write", unsafe { __wasi_fd_pwrite(self.fd, &bytes, 1, at, &mut done) })?;
            ensure!(done > 0, MPI_ERR_NO_SPACE, "the file takes no bytes from byte {at} on");
            (at, rest) = (at + done as i64, &rest[done..]);
        }
        Ok(())
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // Closing a file syncs it first, and a failed write is reported there.
        __wasi_fd_close(self.fd);
    }
}

//! A rank's file locks, as real locks on the real files.
//!
//! The system's own record locks belong to the process, and so to all ranks at once. A rank therefore
//! takes open-file-description locks, all of those for one file through one description.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use rustix::fs::{FlockOperation, flock};
use wasmtime_wasi::OpenMode;
use wasmtime_wasi::p1::types::Errno;

/// With the values of a guest's `F_RDLCK`, `F_WRLCK` and `F_UNLCK`.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Read,
    Write,
    Unlock,
}

impl Kind {
    pub fn of(number: u32) -> Result<Self, Errno> {
        [Self::Read, Self::Write, Self::Unlock].get(number as usize).copied().ok_or(Errno::Inval)
    }

    /// How a file must be open for a record lock.
    pub fn mode(self) -> OpenMode {
        [OpenMode::READ, OpenMode::WRITE, OpenMode::empty()][self as usize]
    }
}

/// A lock on some bytes. A length of 0 reaches to the end of the file.
#[derive(Clone, Copy)]
pub struct Range {
    pub kind: Kind,
    pub start: i64,
    pub length: i64,
}

impl Range {
    const UNLOCK_ALL: Self = Self { kind: Kind::Unlock, start: 0, length: 0 };

    pub fn new(kind: u32, start: i64, length: i64) -> Result<Self, Errno> {
        let kind = Kind::of(kind)?;
        if start < 0 || length < 0 {
            return Err(Errno::Inval);
        }
        start.checked_add(length - 1).map(|_| Self { kind, start, length }).ok_or(Errno::Overflow)
    }
}

/// A device and an inode.
type FileId = (u64, u64);

/// Dropping it releases them all, though the files stay open.
#[derive(Default)]
pub struct Locks {
    whole: HashMap<RawFd, WholeLock>,
    records: HashMap<FileId, Records>,
}

struct WholeLock(Arc<File>);

/// The record locks on one file.
struct Records {
    holder: Arc<File>,
    /// The files through which the rank has asked for them.
    users: Vec<RawFd>,
}

impl Drop for WholeLock {
    fn drop(&mut self) {
        flock(&self.0, FlockOperation::Unlock).ok();
    }
}

impl Drop for Records {
    fn drop(&mut self) {
        control(&self.holder, libc::F_OFD_SETLK, Range::UNLOCK_ALL).ok();
    }
}

impl Locks {
    pub fn lock_file(&mut self, file: &Arc<File>, kind: Kind) -> Result<(), Errno> {
        use FlockOperation::*;
        let operation = [NonBlockingLockShared, NonBlockingLockExclusive, Unlock][kind as usize];
        flock(file, operation).map_err(|error| errno(error.into()))?;
        self.whole.entry(file.as_raw_fd()).or_insert_with(|| WholeLock(file.clone()));
        Ok(())
    }

    pub fn lock_range(&mut self, file: &Arc<File>, range: Range) -> Result<(), Errno> {
        let id = id_of(file)?;
        let is_everything = (range.start, range.length) == (0, 0);
        if range.kind == Kind::Unlock && (is_everything || !self.records.contains_key(&id)) {
            self.records.remove(&id);
            return Ok(());
        }
        let new = || Records { holder: holder_for(file), users: Vec::new() };
        let Records { holder, users } = self.records.entry(id).or_insert_with(new);
        if !users.contains(&file.as_raw_fd()) {
            users.push(file.as_raw_fd());
        }
        control(holder, libc::F_OFD_SETLK, range).map(drop)
    }

    /// Another owner's lock that conflicts with `range`. Its kind is `Unlock` if there is none.
    pub fn test_range(&self, file: &Arc<File>, range: Range) -> Result<Range, Errno> {
        if range.kind == Kind::Unlock {
            return Err(Errno::Inval);
        }
        let holder = self.records.get(&id_of(file)?).map_or(file, |records| &records.holder);
        control(holder, libc::F_OFD_GETLK, range)
    }

    /// Releases what the rank has locked through this file. POSIX says the same of the file's other
    /// descriptors, which is left to the guest: its `access` opens and closes files too.
    pub fn close(&mut self, file: &File) {
        self.whole.remove(&file.as_raw_fd());
        self.records.retain(|_, records| !records.users.contains(&file.as_raw_fd()));
    }
}

fn id_of(file: &File) -> Result<FileId, Errno> {
    file.metadata().map(|facts| (facts.dev(), facts.ino())).map_err(errno)
}

/// A description that can hold both kinds of lock, if the file's permissions allow one.
fn holder_for(file: &Arc<File>) -> Arc<File> {
    use rustix::fs::{OFlags, fcntl_getfl};
    let lacks_a_mode = fcntl_getfl(file).is_ok_and(|flags| flags & OFlags::RWMODE != OFlags::RDWR);
    // Opening a device or a pipe once more could block, or have an effect.
    let is_reopened = lacks_a_mode && file.metadata().is_ok_and(|facts| facts.is_file());
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    let reopened = is_reopened.then(|| File::options().read(true).write(true).open(path).ok());
    reopened.flatten().map_or_else(|| file.clone(), Arc::new)
}

fn control(file: &File, command: libc::c_int, range: Range) -> Result<Range, Errno> {
    let types = [libc::F_RDLCK, libc::F_WRLCK, libc::F_UNLCK].map(|it| it as libc::c_short);
    // SAFETY: all zeros are a valid `flock`, whose start then counts from the file's.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    (lock.l_type, lock.l_start, lock.l_len) =
        (types[range.kind as usize], range.start, range.length);
    // SAFETY: both commands take a pointer to a `flock`, and keep nothing of it.
    if unsafe { libc::fcntl(file.as_raw_fd(), command, &mut lock) } < 0 {
        return Err(errno(io::Error::last_os_error()));
    }
    let kind = types.iter().position(|&it| it == lock.l_type).ok_or(Errno::Io)?;
    Ok(Range { kind: Kind::of(kind as u32)?, start: lock.l_start, length: lock.l_len })
}

fn errno(error: io::Error) -> Errno {
    match error.raw_os_error() {
        Some(libc::EAGAIN | libc::EACCES) => Errno::Again,
        Some(libc::EBADF) => Errno::Badf,
        _ => Errno::Nolck,
    }
}

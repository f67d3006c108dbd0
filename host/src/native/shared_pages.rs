//! The pages behind `MPI_Win_allocate_shared`: one memory file, mapped into several guests.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io;
use std::sync::Mutex;

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};

/// A job's files and mappings at one time. Guests must not use up those of the process.
const FILE_LIMIT: usize = 256;
const MAPPING_LIMIT: usize = 8192;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

struct Object {
    file: File,
    len: usize,
    mappings: usize,
}

#[derive(Default)]
pub struct SharedPages {
    objects: Mutex<HashMap<u64, Object>>,
}

#[cfg(target_os = "linux")]
fn memory_file() -> io::Result<File> {
    Ok(rustix::fs::memfd_create("rmpi-wasm window", rustix::fs::MemfdFlags::CLOEXEC)?.into())
}

#[cfg(not(target_os = "linux"))]
fn memory_file() -> io::Result<File> {
    tempfile::tempfile()
}

impl SharedPages {
    /// Puts the object named `key` in place of the pages at `start`.
    ///
    /// # Safety
    ///
    /// The `len` bytes at `start` must be mapped pages that no Rust value lies in.
    pub unsafe fn map(&self, key: u64, start: *mut u8, len: usize) -> io::Result<()> {
        let mut objects = self.objects.lock().unwrap();
        let (files, mappings) =
            (objects.len(), objects.values().map(|object| object.mappings).sum::<usize>());
        let object = match objects.entry(key) {
            _ if mappings == MAPPING_LIMIT => return Err(io::ErrorKind::QuotaExceeded.into()),
            Entry::Occupied(known) if known.get().len == len => known.into_mut(),
            Entry::Vacant(new) if files < FILE_LIMIT => {
                let file = memory_file()?;
                file.set_len(len as u64)?;
                new.insert(Object { file, len, mappings: 0 })
            }
            _ => return Err(io::ErrorKind::QuotaExceeded.into()),
        };
        // SAFETY: the caller lets the pages be replaced, and the file is as long as they are.
        unsafe {
            mmap(start.cast(), len, READ_WRITE, MapFlags::SHARED | MapFlags::FIXED, &object.file, 0)
        }?;
        object.mappings += 1;
        Ok(())
    }

    /// Puts private pages back.
    ///
    /// # Safety
    ///
    /// As for [`map`](Self::map).
    pub unsafe fn unmap(&self, key: u64, start: *mut u8, len: usize) {
        // SAFETY: the caller lets the pages be replaced.
        let replaced = unsafe {
            mmap_anonymous(start.cast(), len, READ_WRITE, MapFlags::PRIVATE | MapFlags::FIXED)
        };
        // If that failed the pages are still shared, and go on counting.
        if let (Ok(_), Entry::Occupied(mut object)) =
            (replaced, self.objects.lock().unwrap().entry(key))
        {
            object.get_mut().mappings -= 1;
            if object.get().mappings == 0 {
                object.remove();
            }
        }
    }
}

//! The pages behind `MPI_Win_allocate_shared`. A window is a range of a memory file, mapped over a
//! range that each guest has reserved in its own memory.
//!
//! Windows share files, since a process may have fewer descriptors than a rank may have windows.
//! The files stay open, because the service counts a job's memory through them.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, ErrorKind::QuotaExceeded};
use std::sync::Mutex;

use rustix::mm::{MapFlags, ProtFlags, mmap, mmap_anonymous};

use super::capacity::Mappings;

/// The most files that a node has open. Guests must not use up the process's descriptors.
const FILE_LIMIT: usize = 256;
/// A file grows to this size, or to that of its only window. The service allows no larger file.
const FILE_BYTES: u64 = 256 << 20;

const READ_WRITE: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

pub struct SharedPages(Mutex<State>);

struct State {
    /// `None` marks the place of a file that has been closed.
    files: Vec<Option<MemoryFile>>,
    windows: HashMap<u64, Window>,
    mappings: Mappings,
}

struct MemoryFile {
    file: File,
    /// The length of each window, by its offset.
    taken: BTreeMap<u64, u64>,
    taken_bytes: u64,
}

#[derive(Clone, Copy)]
struct Window {
    file: usize,
    offset: u64,
    len: usize,
    /// How many ranks have mapped it.
    users: usize,
}

impl SharedPages {
    /// For a node with so many ranks.
    pub fn new(ranks: u32) -> Self {
        let mappings = Mappings::of_ranks(ranks);
        Self(Mutex::new(State { files: Vec::new(), windows: HashMap::new(), mappings }))
    }

    /// Puts the window named `key` in place of the pages at `start`.
    ///
    /// # Safety
    ///
    /// The `len` bytes at `start` must be mapped pages that no Rust value lies in.
    pub unsafe fn map(&self, key: u64, start: *mut u8, len: usize) -> io::Result<()> {
        let state = &mut *self.0.lock().unwrap();
        let mut window = match state.windows.get(&key) {
            Some(known) if known.len == len => *known,
            Some(_) => return Err(io::ErrorKind::InvalidInput.into()),
            None => state.place(len)?,
        };
        let mapped = state.mappings.add_window().and_then(|()| {
            let file = &state.files[window.file].as_ref().expect("it holds the window").file;
            let flags = MapFlags::SHARED | MapFlags::FIXED;
            // SAFETY: the caller lets the pages be replaced, and the file reaches to their end.
            let mapped = unsafe { mmap(start.cast(), len, READ_WRITE, flags, file, window.offset) };
            Ok(mapped.map(drop).inspect_err(|_| state.mappings.remove_window())?)
        });
        window.users += usize::from(mapped.is_ok());
        state.update(key, window);
        mapped
    }

    /// Puts private pages back.
    ///
    /// # Safety
    ///
    /// As for [`map`](Self::map), which must have put that window there.
    pub unsafe fn unmap(&self, key: u64, start: *mut u8, len: usize) {
        let state = &mut *self.0.lock().unwrap();
        let Some(&window) = state.windows.get(&key) else { return };
        #[cfg(target_os = "linux")]
        if window.users == 1 {
            // SAFETY: this frees the file's pages behind the range, which nobody else has mapped.
            unsafe { rustix::mm::madvise(start.cast(), len, rustix::mm::Advice::LinuxRemove) }.ok();
        }
        let flags = MapFlags::PRIVATE | MapFlags::FIXED;
        // SAFETY: the caller lets the pages be replaced.
        let replaced = unsafe { mmap_anonymous(start.cast(), len, READ_WRITE, flags) };
        // If that failed the pages are still shared, and go on counting.
        if replaced.is_ok() {
            state.mappings.remove_window();
            state.update(key, Window { users: window.users - 1, ..window });
        }
    }
}

impl State {
    /// Takes a range for a new window, in the first file that has room.
    fn place(&mut self, len: usize) -> io::Result<Window> {
        let mut open = self.files.iter().enumerate();
        let found = open.find_map(|(index, file)| Some((index, file.as_ref()?.gap(len as u64)?)));
        let (file, offset) = found.map_or_else(|| self.open().map(|index| (index, 0)), Ok)?;
        self.files[file].as_mut().expect("it is open").take(offset, len as u64)?;
        Ok(Window { file, offset, len, users: 0 })
    }

    fn open(&mut self) -> io::Result<usize> {
        let index = self.files.iter().position(Option::is_none).unwrap_or(self.files.len());
        if index == FILE_LIMIT {
            return Err(QuotaExceeded.into());
        }
        self.files.resize_with(self.files.len().max(index + 1), || None);
        self.files[index] = Some(MemoryFile::new()?);
        Ok(index)
    }

    /// Frees a window that has no users, and then its file if that holds no other.
    fn update(&mut self, key: u64, window: Window) {
        if window.users > 0 {
            self.windows.insert(key, window);
            return;
        }
        self.windows.remove(&key);
        self.files[window.file].take_if(|file| {
            file.taken_bytes -= file.taken.remove(&window.offset).unwrap_or(0);
            file.taken.is_empty()
        });
    }
}

impl MemoryFile {
    fn new() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        let file = rustix::fs::memfd_create("rmpi-wasm windows", rustix::fs::MemfdFlags::CLOEXEC)?;
        #[cfg(not(target_os = "linux"))]
        let file = tempfile::tempfile()?;
        Ok(Self { file: file.into(), taken: BTreeMap::new(), taken_bytes: 0 })
    }

    /// The offset of the first free range of `len` bytes.
    fn gap(&self, len: u64) -> Option<u64> {
        if self.taken_bytes + len > FILE_BYTES {
            return None;
        }
        let ends = [0].into_iter().chain(self.taken.iter().map(|(offset, len)| offset + len));
        let starts = self.taken.keys().copied().chain([FILE_BYTES]);
        ends.zip(starts).find(|(end, next)| next - end >= len).map(|(end, _)| end)
    }

    fn take(&mut self, offset: u64, len: u64) -> io::Result<()> {
        if self.file.metadata()?.len() < offset + len {
            self.file.set_len(offset + len)?;
        }
        self.taken.insert(offset, len);
        self.taken_bytes += len;
        Ok(())
    }
}

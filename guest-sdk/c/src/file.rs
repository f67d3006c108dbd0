//! MPI-IO (MPI-5 chapter 14). Each rank opens the file itself, and reads and writes its own data:
//! there is no two-phase collective buffering.
//!
//! Nothing is cached, so a write shows in every later read. A collective call that fails on one
//! rank fails on all.

mod access;
mod datatypes;
mod descriptor;
pub mod representation;
mod shared_folder;
mod shared_pointer;
mod signature;
mod transfer;
mod user_buffer;
mod view;

use alloc::ffi::CString;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

use rmpi_sys::abi::*;
use rmpi_sys::communicators;

pub use self::access::Positioning;
pub use self::datatypes::OwnedType;
use self::descriptor::Descriptor;
pub use self::descriptor::delete;
use self::representation::Representation;
use self::shared_pointer::SharedPointer;
pub use self::transfer::Direction;
use self::view::View;
use crate::agreement::{self, agree, ensure_same};
use crate::error::{Result, ensure, error};
use crate::table::Table;

/// The most bytes that are buffered, or passed to one read or write of WASI's, at once.
const CHUNK: usize = 1 << 20;

const CREATING: i32 = MPI_MODE_CREATE | MPI_MODE_EXCL;
const DIRECTIONS: i32 = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
const MODES: i32 = CREATING
    | DIRECTIONS
    | MPI_MODE_APPEND
    | MPI_MODE_DELETE_ON_CLOSE
    | MPI_MODE_SEQUENTIAL
    | MPI_MODE_UNIQUE_OPEN;

/// A split collective access between its `_begin`, which has done the work, and its `_end`.
#[derive(Clone, Copy)]
pub struct Split {
    /// The `_end` function that must follow.
    pub name: &'static str,
    pub bytes: i64,
}

pub struct OpenFile {
    /// A duplicate of the communicator on which the file was opened.
    pub comm: Comm,
    pub mode: i32,
    pub split: Cell<Option<Split>>,
    rank: i32,
    ranks: i32,
    path: CString,
    descriptor: Descriptor,
    view: RefCell<Rc<View>>,
    /// The individual file pointer, in etypes.
    pointer: Cell<i64>,
    shared: SharedPointer,
    atomic: Cell<bool>,
    /// Whether this rank has changed the file since the last sync.
    dirty: Cell<bool>,
}

/// Reference-counted, so that the table is not borrowed while a user's conversion function runs.
static FILES: Table<Rc<OpenFile>> = Table::empty();

/// The first `len` bytes of a scratch buffer, which grows to hold them.
fn scratch_slice(scratch: &mut Vec<u8>, len: usize) -> Result<&mut [u8]> {
    let reserved = scratch.try_reserve_exact(len.saturating_sub(scratch.len()));
    ensure!(reserved.is_ok(), MPI_ERR_NO_MEM, "there is no memory for {len} more bytes");
    scratch.resize(len.max(scratch.len()), 0);
    Ok(&mut scratch[..len])
}

pub fn find(handle: File) -> Result<Rc<OpenFile>> {
    FILES.with(|files| files.get(&handle).cloned()).ok_or_else(|| match handle {
        MPI_FILE_NULL => error!(MPI_ERR_FILE, "the file is MPI_FILE_NULL"),
        _ => error!(MPI_ERR_FILE, "{handle:#x} is not an open file"),
    })
}

fn check_mode(mode: i32) -> Result {
    let fault = if mode & !MODES != 0 {
        "has bits that are no file mode"
    } else if (mode & DIRECTIONS).count_ones() != 1 {
        "needs exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR"
    } else if mode & MPI_MODE_RDONLY != 0 && mode & CREATING != 0 {
        "cannot join MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL"
    } else if mode & MPI_MODE_RDWR != 0 && mode & MPI_MODE_SEQUENTIAL != 0 {
        "cannot join MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL"
    } else {
        return Ok(());
    };
    Err(error!(MPI_ERR_AMODE, "the mode {mode:#x} {fault}"))
}

/// Collective.
pub fn open(parent: Comm, name: Result<CString>, mode: i32) -> Result<File> {
    let (rank, ranks) = (agreement::intra_rank(parent)?, communicators::describe(parent)?.size);
    ensure_same(parent, "mode", [mode.into()])?;
    check_mode(mode)?;
    let name = &agree(parent, name)?;
    if mode & MPI_MODE_RDONLY == 0 && communicators::describe(parent)?.spans_nodes {
        shared_folder::ensure_shared(parent, rank, name)?;
    }
    // Rank 0 opens it first, since with `MPI_MODE_EXCL` only one rank can create it.
    let first = agree(parent, (rank == 0).then(|| Descriptor::open(name, mode)).transpose())?;
    let prepare = || {
        let descriptor = first.map_or_else(|| Descriptor::open(name, mode & !CREATING), Ok)?;
        let start = if mode & MPI_MODE_APPEND != 0 { descriptor.size()? } else { 0 };
        let view = View::new(0, MPI_BYTE, MPI_BYTE, Representation::find(b"native")?, true)?;
        Ok((descriptor, start, view, descriptor::absolute_path(name)))
    };
    let (descriptor, start, view, path) = agree(parent, prepare())?;
    let comm = communicators::duplicate(parent)?;
    let shared = SharedPointer::new(comm, start).inspect_err(|_| _ = communicators::free(comm))?;
    let (view, pointer) = (Rc::new(view).into(), start.into());
    let (split, atomic, dirty) = Default::default();
    let file = OpenFile {
        comm,
        mode,
        split,
        rank,
        ranks,
        path,
        descriptor,
        view,
        pointer,
        shared,
        atomic,
        dirty,
    };
    Ok(FILES.add(Rc::new(file)))
}

/// Collective. The handle is freed even if the call fails.
pub fn close(handle: File) -> Result {
    let file = find(handle)?;
    FILES.with(|files| files.remove(&handle));
    let is_temporary = file.has(MPI_MODE_DELETE_ON_CLOSE);
    let synced = if is_temporary { Ok(()) } else { file.sync_if_dirty() };
    let freed = file.shared.free();
    let deleted = if is_temporary && file.rank == 0 { delete(&file.path) } else { Ok(()) };
    let closed = agree(file.comm, synced.and(freed).and(deleted));
    communicators::free(file.comm)?;
    closed
}

impl OpenFile {
    fn has(&self, mode: i32) -> bool {
        self.mode & mode != 0
    }

    fn ensure_writable(&self) -> Result {
        ensure!(!self.has(MPI_MODE_RDONLY), MPI_ERR_READ_ONLY, "the file is open only for reading");
        Ok(())
    }

    fn ensure_random_access(&self) -> Result {
        ensure!(
            !self.has(MPI_MODE_SEQUENTIAL),
            MPI_ERR_UNSUPPORTED_OPERATION,
            "the file was opened with MPI_MODE_SEQUENTIAL"
        );
        Ok(())
    }

    /// Collective. Rank 0 does `work`, and all ranks get its outcome.
    fn on_rank_zero(&self, work: impl FnOnce() -> Result) -> Result {
        agree(self.comm, if self.rank == 0 { work() } else { Ok(()) })
    }

    fn sync_if_dirty(&self) -> Result {
        if self.dirty.take() { self.descriptor.sync() } else { Ok(()) }
    }

    /// Collective.
    pub fn sync(&self) -> Result {
        agree(self.comm, self.sync_if_dirty())
    }

    pub fn size(&self) -> Result<i64> {
        self.descriptor.size()
    }

    fn change_size(&self, size: i64, change: impl FnOnce() -> Result) -> Result {
        ensure_same(self.comm, "size", [size])?;
        ensure!(size >= 0, MPI_ERR_ARG, "the size {size} is negative");
        self.ensure_writable()?;
        self.ensure_random_access()?;
        self.on_rank_zero(|| {
            self.dirty.set(true);
            change()
        })
    }

    /// Collective.
    pub fn resize(&self, size: i64) -> Result {
        self.change_size(size, || self.descriptor.resize(size))
    }

    /// Collective. WASI hosts reserve space only for what is written, so this writes the file's
    /// bytes again, holes included, and zeros after them. All other ranks wait meanwhile.
    pub fn preallocate(&self, size: i64) -> Result {
        self.change_size(size, || {
            let reopened =
                self.has(MPI_MODE_WRONLY).then(|| Descriptor::open(&self.path, MPI_MODE_RDONLY));
            let (reopened, mut scratch) = (reopened.transpose()?, Vec::new());
            for at in (0..size).step_by(CHUNK) {
                let chunk = scratch_slice(&mut scratch, (size - at).min(CHUNK as i64) as usize)?;
                let kept = reopened.as_ref().unwrap_or(&self.descriptor).read(at, chunk)?;
                chunk[kept..].fill(0);
                self.descriptor.write(at, chunk)?;
            }
            Ok(())
        })
    }

    pub fn is_atomic(&self) -> bool {
        self.atomic.get()
    }

    /// Collective.
    pub fn set_atomic(&self, atomic: bool) -> Result {
        ensure_same(self.comm, "flag", [atomic.into()])?;
        self.atomic.set(atomic);
        Ok(())
    }

    pub fn view(&self) -> Rc<View> {
        self.view.borrow().clone()
    }

    /// Collective. Both file pointers go back to 0.
    pub fn set_view(
        &self,
        displacement: i64,
        etype: Datatype,
        filetype: Datatype,
        representation: Result<Representation>,
    ) -> Result {
        // This also acts as a barrier, after which no rank is still moving the shared file pointer.
        let representation = agree(self.comm, representation)?;
        let name = representation
            .name
            .iter()
            .fold(0i64, |hash, &byte| hash.wrapping_mul(257) ^ i64::from(byte));
        ensure_same(self.comm, "data representation", [name])?;
        let view = self.displacement(displacement).and_then(|displacement| {
            View::new(displacement, etype, filetype, representation, !self.has(MPI_MODE_RDONLY))
        });
        self.view.replace(Rc::new(agree(self.comm, view)?));
        self.pointer.set(0);
        self.on_rank_zero(|| self.shared.update(MPI_REPLACE, 0).map(drop))
    }

    fn displacement(&self, given: i64) -> Result<i64> {
        let is_current = given == MPI_DISPLACEMENT_CURRENT;
        ensure!(
            is_current == self.has(MPI_MODE_SEQUENTIAL),
            MPI_ERR_ARG,
            "the displacement is {given}, but MPI_DISPLACEMENT_CURRENT and MPI_MODE_SEQUENTIAL need each other"
        );
        if is_current { self.view().byte_offset(self.shared.pointer()?) } else { Ok(given) }
    }
}

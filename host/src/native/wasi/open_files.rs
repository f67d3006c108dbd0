//! The real files behind a rank's descriptors, which wasmtime does not show, for the calls that it
//! lacks.

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;

use wasmtime::{Linker, Result};
use wasmtime_wasi::filesystem::Descriptor;
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::{Errno, Error, Fd, Fdflags, Lookupflags, Oflags, Rights};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as wasi, WasiSnapshotPreview1};
use wasmtime_wasi::{OpenMode, WasiView};
use wiggle::{GuestMemory, GuestPtr};

use super::{Rank, WASI, Wasi, errno, split, with_files};

/// All that a rank has opened itself, by descriptor.
#[derive(Default)]
pub struct OpenFiles(HashMap<u32, Descriptor>);

impl OpenFiles {
    /// The file, if it is no folder and is open in this mode.
    pub fn file(&self, fd: u32, mode: OpenMode) -> Result<&Arc<File>, Errno> {
        match self.0.get(&fd) {
            Some(Descriptor::File(open)) if open.open_mode.contains(mode) => Ok(&open.file),
            _ => Err(Errno::Badf),
        }
    }
}

/// The place in wasmtime's table that the next file to be opened will take.
struct Vacancy(u32);

impl Vacancy {
    fn find(context: &mut WasiP1Ctx) -> Result<Self> {
        // A rank's first call adds its streams and preopens to the table.
        context.fd_tell(&mut GuestMemory::Unshared(&mut []), 0.into()).ok();
        let table = context.ctx().table;
        let entry = table.push(())?;
        let place = entry.rep();
        table.delete(entry)?;
        Ok(Self(place))
    }

    /// What one successful `path_open` has put there since.
    fn occupant(self, context: &mut WasiP1Ctx) -> Option<Descriptor> {
        context.ctx().table.get_any_mut(self.0).ok()?.downcast_ref().cloned()
    }
}

pub async fn path_open(
    Rank { wasi: Wasi { context, files, .. }, .. }: &mut Rank,
    memory: &mut GuestMemory<'_>,
    (fd, flags, path, len, how, rights, passed_on, mode, opened): (
        i32,
        i32,
        i32,
        i32,
        i32,
        i64,
        i64,
        i32,
        i32,
    ),
) -> Result<i32> {
    let vacancy = Vacancy::find(context)?;
    let errno = wasi::path_open(
        context, memory, fd, flags, path, len, how, rights, passed_on, mode, opened,
    )
    .await?;
    if errno == Errno::Success as i32
        && let Some(open) = vacancy.occupant(context)
    {
        // A peer may write to the guest's memory at any time, which can only confuse the rank itself.
        files.0.insert(memory.read(GuestPtr::new(opened as u32))?, open);
    }
    Ok(errno)
}

/// The folder that holds the last name of `path`, and that name. Wasmtime opens it, so it lies inside
/// the folder `fd`.
pub async fn parent<'a>(
    context: &mut WasiP1Ctx,
    fd: i32,
    path: &'a str,
) -> Option<(Arc<File>, &'a str)> {
    let path = path.trim_end_matches('/');
    let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
    if matches!(name, "" | "." | "..") {
        return None;
    }
    let (mut bytes, text) = (folder.as_bytes().to_vec(), GuestPtr::new((0, folder.len() as u32)));
    let (memory, vacancy) = (&mut GuestMemory::Unshared(&mut bytes), Vacancy::find(context).ok()?);
    let (follow, rights, flags) = (Lookupflags::SYMLINK_FOLLOW, Rights::FD_READ, Fdflags::empty());
    let opening = context.path_open(
        memory,
        fd.into(),
        follow,
        text,
        Oflags::DIRECTORY,
        rights,
        rights,
        flags,
    );
    let opened = opening.await.ok()?;
    let open = vacancy.occupant(context);
    context.fd_close(memory, opened).await.ok()?;
    if let Descriptor::Dir(folder) = open? { Some((folder.dir, name)) } else { None }
}

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    linker.func_wrap_async(WASI, "fd_close", |mut caller, (fd,): (u32,)| {
        Box::new(async move {
            let mut caller = with_files(&mut caller).await?;
            let (mut memory, Rank { wasi, .. }) = split(&mut caller)?;
            forget(wasi, fd);
            errno(wasi.context.fd_close(&mut memory, fd.into()).await)
        })
    })?;
    linker.func_wrap_async(WASI, "fd_renumber", |mut caller, (from, to): (u32, u32)| {
        Box::new(async move {
            let mut caller = with_files(&mut caller).await?;
            let (mut memory, Rank { wasi, .. }) = split(&mut caller)?;
            let result = wasi.context.fd_renumber(&mut memory, Fd::from(from), Fd::from(to)).await;
            if result.is_ok() && from != to {
                forget(wasi, to);
                let moved = wasi.files.0.remove(&from);
                wasi.files.0.extend(moved.map(|open| (to, open)));
            }
            errno(result)
        })
    })?;
    linker.func_wrap_async(WASI, "fd_sync", |mut caller, (fd,): (u32,)| {
        Box::new(async move {
            let mut caller = with_files(&mut caller).await?;
            let (mut memory, rank) = split(&mut caller)?;
            errno(match rank.wasi.files.0.get(&fd) {
                // Wasmtime refuses a folder, which programs flush to make a rename last.
                Some(Descriptor::Dir(folder)) if rank.folders().preopens.is_lp64() => {
                    folder.dir.sync_all().map_err(|_| Error::from(Errno::Io))
                }
                _ => rank.wasi.context.fd_sync(&mut memory, fd.into()).await,
            })
        })
    })?;
    Ok(())
}

fn forget(wasi: &mut Wasi, fd: u32) {
    if let Some(Descriptor::File(open)) = wasi.files.0.remove(&fd) {
        wasi.locks.close(&open.file);
    }
}

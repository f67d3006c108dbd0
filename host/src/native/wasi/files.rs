//! Preopens a job's folders, and applies the rules of [`Preopens`] to every call that takes a path.
//! It is wasmtime that keeps a rank inside its folders.

use std::io;
use std::path::{Path, PathBuf};

use rmpi_node::{PathRefusal, Preopens};
use wasmtime::{Linker, Result};
use wasmtime_wasi::filesystem::WasiFilesystemCtx;
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as wasi, WasiSnapshotPreview1};
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};
use wiggle::{GuestMemory, GuestPtr};

use super::{Rank, WASI, split};
use crate::{Error, Grant, Notice};

/// The descriptor of the first folder, after the three standard streams.
const FIRST_FOLDER: i32 = 3;
const LONGEST_PATH: u32 = 4096;

/// The granted folders, opened once for all ranks.
pub struct Folders {
    opened: WasiFilesystemCtx,
    preopens: Preopens,
    /// Where each granted preopen is on this machine.
    host_paths: Vec<PathBuf>,
}

impl Folders {
    pub fn open(grants: &[Grant]) -> Result<Self, Error> {
        let mut builder = WasiCtxBuilder::new();
        builder.allow_blocking_current_thread(true);
        let (mut names, mut host_paths) = (Vec::new(), Vec::new());
        for grant in grants {
            let refused = |cause| Error::BadGrant { path: grant.host.clone(), cause };
            for mount in grant.mounts().map_err(refused)? {
                builder
                    .preopened_dir(&mount.host, &mount.guest, FsPerms::ReadWrite)
                    .map_err(|error| refused(io::Error::other(error)))?;
                names.push(mount.guest);
                host_paths.push(mount.host);
            }
        }
        let preopens = Preopens::new(names);
        // The placeholder is deleted at once, and thus empty for good. Where none can be made, only
        // the notice of a refused path is lost.
        if let Some(name) = preopens.placeholder()
            && let Ok(empty) = tempfile::tempdir()
        {
            builder.preopened_dir(&empty, name, FsPerms::ReadOnly).ok();
        }
        Ok(Self { opened: builder.build().filesystem().clone(), preopens, host_paths })
    }

    pub fn for_a_rank(&self) -> WasiFilesystemCtx {
        self.opened.clone()
    }
}

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    macro_rules! watch {
        ($(
            $function:ident($($arg:ident $(: $type:ty)?),*) names [$(($fd:ident, $path:ident, $len:ident)),*];
        )*) => {$(
            let name = stringify!($function);
            linker.func_wrap_async(WASI, name, |mut caller, ($($arg,)*): ($(or_i32!($($type)?),)*)| {
                Box::new(async move {
                    let (mut memory, rank) = split(&mut caller)?;
                    $(let ($fd, $path, $len) = reroute(rank, &mut memory, ($fd, $path, $len));)*
                    let errno = wasi::$function(&mut rank.wasi.context, &mut memory, $($arg),*).await?;
                    let refused = $(notice_refusal(rank, &mut memory, ($fd, $path, $len), errno))||*;
                    Ok(if refused { Errno::Acces as i32 } else { errno })
                })
            })?;
        )*};
    }
    macro_rules! or_i32 {
        () => {
            i32
        };
        ($type:ty) => {
            $type
        };
    }
    watch! {
        path_create_directory(fd, path, len) names [(fd, path, len)];
        path_filestat_get(fd, flags, path, len, facts) names [(fd, path, len)];
        path_filestat_set_times(fd, flags, path, len, read: i64, written: i64, which) names [(fd, path, len)];
        path_link(fd, flags, path, len, fd2, path2, len2) names [(fd, path, len), (fd2, path2, len2)];
        path_open(fd, flags, path, len, how, rights: i64, passed_on: i64, mode, opened) names [(fd, path, len)];
        path_readlink(fd, path, len, target, room, used) names [(fd, path, len)];
        path_remove_directory(fd, path, len) names [(fd, path, len)];
        path_rename(fd, path, len, fd2, path2, len2) names [(fd, path, len), (fd2, path2, len2)];
        path_symlink(target, target_len, fd, path, len) names [(fd, path, len)];
        path_unlink_file(fd, path, len) names [(fd, path, len)];
    }
    Ok(())
}

/// A path as a guest passes it: a folder's descriptor, and the address and length of the text.
type GuestPath = (i32, i32, i32);

fn text(memory: &GuestMemory, (_, address, len): GuestPath) -> String {
    let bytes = memory.as_cow(GuestPtr::new((address as u32, (len as u32).min(LONGEST_PATH))));
    String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
}

fn folders(rank: &Rank) -> &Folders {
    &rank.state.app(rank.slot()).environment.folders
}

/// Which preopen a descriptor is. A guest may have closed one and reused its number.
fn preopen(rank: &mut Rank, memory: &mut GuestMemory, fd: i32) -> Option<usize> {
    rank.wasi.context.fd_prestat_get(memory, fd.into()).ok()?;
    fd.checked_sub(FIRST_FOLDER)?.try_into().ok()
}

/// Applies [`Preopens::reroute`], without writing to the guest's memory.
fn reroute(
    rank: &mut Rank,
    memory: &mut GuestMemory,
    path @ (fd, address, len): GuestPath,
) -> GuestPath {
    let whole = text(memory, path);
    match preopen(rank, memory, fd).and_then(|it| folders(rank).preopens.reroute(it, &whole)) {
        // The text's first byte is a dot, which names the folder itself.
        Some((preopen, "")) => (FIRST_FOLDER + preopen as i32, address, 1),
        Some((preopen, inside)) => {
            let skipped = (whole.len() - inside.len()) as i32;
            (
                FIRST_FOLDER + preopen as i32,
                address.wrapping_add(skipped),
                len.wrapping_sub(skipped),
            )
        }
        None => path,
    }
}

/// Tells the user if a call that ended with `errno` wanted a path outside the grants. Returns
/// whether the rank should be told that too, in place of `errno`.
fn notice_refusal(rank: &mut Rank, memory: &mut GuestMemory, path: GuestPath, errno: i32) -> bool {
    let preopen = preopen(rank, memory, path.0);
    let Folders { preopens, host_paths, .. } = folders(rank);
    let is_only_in_root = |name: &str| {
        let folder = preopen.and_then(|preopen| host_paths.get(preopen));
        errno == Errno::Noent as i32
            && folder.is_some_and(|folder| !folder.join(name).exists())
            && Path::new("/").join(name).exists()
    };
    // This is how wasmtime answers `..` or a link that leads out.
    let escaped = errno == Errno::Perm as i32;
    let refusal = preopens.refusal(preopen, &text(memory, path), escaped, is_only_in_root);
    refusal.is_some_and(|PathRefusal { path, is_denied }| {
        rank.state.output.notice_once(Notice::PathRefused { rank: rank.number(), path });
        is_denied
    })
}

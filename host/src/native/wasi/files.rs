//! A job's folders, and telling the user when a rank wants another.
//!
//! Wasmtime keeps a rank inside its folders. This module only picks the folder, and notices
//! a refusal.

use std::io;
use std::path::{Path, PathBuf};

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
    /// The guest's name for each, in the order of their descriptors.
    names: Vec<String>,
    /// The descriptor to which a guest sends the paths that match no other, and what it stands for.
    rest: Option<(i32, Rest)>,
}

enum Rest {
    Granted(PathBuf),
    Refused,
}

impl Folders {
    pub fn open(grants: &[Grant]) -> Result<Self, Error> {
        let mut builder = WasiCtxBuilder::new();
        builder.allow_blocking_current_thread(true);
        let (mut names, mut rest) = (Vec::new(), None);
        for grant in grants {
            let refused = |cause| Error::BadGrant { path: grant.host.clone(), cause };
            for mount in grant.mounts().map_err(refused)? {
                builder
                    .preopened_dir(&mount.host, &mount.guest, FsPerms::ReadWrite)
                    .map_err(|error| refused(io::Error::other(error)))?;
                if mount.takes_the_rest() {
                    rest = Some((FIRST_FOLDER + names.len() as i32, Rest::Granted(mount.host)));
                }
                names.push(mount.guest);
            }
        }
        // A guest's C library refuses a path that matches no folder without telling the host. So
        // the rest goes to a folder that is deleted at once, and thus empty for good. Where none
        // can be made, only the notice is lost.
        if rest.is_none()
            && let Ok(empty) = tempfile::tempdir()
            && builder.preopened_dir(&empty, "/", FsPerms::ReadOnly).is_ok()
        {
            rest = Some((FIRST_FOLDER + names.len() as i32, Rest::Refused));
        }
        Ok(Self { opened: builder.build().filesystem().clone(), names, rest })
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

fn as_rest<'a>(rank: &'a mut Rank, memory: &mut GuestMemory, fd: i32) -> Option<&'a Rest> {
    // A guest may have closed the folder and reused its number.
    let is_granted = rank.wasi.context.fd_prestat_get(memory, fd.into()).is_ok();
    let (descriptor, rest) = rank.job.stage(rank.slot()).world.folders.rest.as_ref()?;
    (is_granted && *descriptor == fd).then_some(rest)
}

/// Sends "./data/x" to the folder "data", which a guest's C library fails to do.
fn reroute(
    rank: &mut Rank,
    memory: &mut GuestMemory,
    path @ (fd, address, len): GuestPath,
) -> GuestPath {
    let whole = text(memory, path);
    if !whole.starts_with("./") || as_rest(rank, memory, fd).is_none() {
        return path;
    }
    let plain = whole.trim_start_matches("./");
    let matches = (FIRST_FOLDER..)
        .zip(&rank.job.stage(rank.slot()).world.folders.names)
        .filter_map(|(fd, name)| {
            let inside = plain.strip_prefix(name.as_str())?;
            (inside.is_empty() || inside.starts_with('/'))
                .then(|| (fd, inside.trim_start_matches('/')))
        });
    match matches.min_by_key(|(_, inside)| inside.len()) {
        // The text's first byte is the dot that names the folder itself.
        Some((fd, "")) => (fd, address, 1),
        Some((fd, inside)) => {
            let skipped = (whole.len() - inside.len()) as i32;
            (fd, address.wrapping_add(skipped), len.wrapping_sub(skipped))
        }
        None => path,
    }
}

/// Tells the user if a call that ended with `errno` wanted a path outside the grants. Returns
/// whether the rank should be told that too, in place of `errno`.
fn notice_refusal(rank: &mut Rank, memory: &mut GuestMemory, path: GuestPath, errno: i32) -> bool {
    let rest = as_rest(rank, memory, path.0);
    let path = text(memory, path);
    let (path, refused) = match rest {
        Some(Rest::Refused) => (path, true),
        // How wasmtime answers `..` or a link that leads out.
        _ if errno == Errno::Perm as i32 => (path, true),
        Some(Rest::Granted(folder))
            if errno == Errno::Noent as i32 && was_absolute(folder, &path) =>
        {
            (format!("/{path}"), false)
        }
        _ => return false,
    };
    rank.job.output.notice_once(Notice::PathRefused { rank: rank.number(), path });
    refused
}

/// A guest drops the slash from "/etc/hosts" and looks in its working directory. This guesses that
/// it did. The guess must not reach the guest, which would learn what the host has.
fn was_absolute(folder: &Path, path: &str) -> bool {
    path.split_once('/')
        .is_some_and(|(top, _)| !folder.join(top).exists() && Path::new("/").join(top).exists())
}

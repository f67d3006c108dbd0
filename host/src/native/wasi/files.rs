//! Applies the rules of [`Preopens`](rmpi_node::Preopens) to every call that takes a path. It is
//! wasmtime that keeps a rank inside its folders.

use std::fs;
use std::future::pending;
use std::path::Path;

use rmpi_node::PathRefusal;
use wasmtime::{Linker, Result};
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as wasi, WasiSnapshotPreview1};
use wiggle::GuestMemory;

use super::folders::{FIRST_FOLDER, Folders};
use super::{Rank, WASI, links, open_files, split, text, with_files};
use crate::Notice;

const MAY_ADD_NAMES: [&str; 4] =
    ["path_create_directory", "path_link", "path_open", "path_symlink"];

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    macro_rules! watch {
        ($(
            $function:ident($($arg:ident $(: $type:ty)?),*) names [$(($fd:ident, $path:ident, $len:ident)),*]
            $(in $module:ident)?;
        )*) => {$(
            let name = stringify!($function);
            linker.func_wrap_async(WASI, name, |mut caller, ($($arg,)*): ($(or_i32!($($type)?),)*)| {
                Box::new(async move {
                    let mut caller = with_files(&mut caller).await?;
                    let (mut memory, rank) = split(&mut caller)?;
                    $(let ($fd, $path, $len) = reroute(rank, &mut memory, ($fd, $path, $len));)*
                    let is_lp64 = rank.folders().preopens.is_lp64();
                    // The private /tmp of a job that has ended must not fill while it is removed.
                    if is_lp64 && rank.state.executor.is_stopped() {
                        pending::<()>().await;
                    }
                    let errno = if is_lp64 && ($(is_placeholder(rank, &mut memory, $fd))||*) {
                        Errno::Acces as i32
                    } else if MAY_ADD_NAMES.contains(&stringify!($function))
                        && let Err(errno) = rank.folders().admit(0)
                    {
                        errno as i32
                    } else {
                        call!($($module)? :: $function(rank, &mut memory; $($arg),*)).await?
                    };
                    // An LP64 rank asks of each name whether it is a link, even of one that it will create.
                    let is_missing = errno == Errno::Noent as i32
                        && !(is_lp64 && stringify!($function) == "path_readlink");
                    let refused = $(notice_refusal(rank, &mut memory, ($fd, $path, $len), errno, is_missing))||*;
                    Ok(if refused { Errno::Acces as i32 } else { errno })
                })
            })?;
        )*};
    }
    macro_rules! call {
        (:: $function:ident($rank:ident, $memory:expr; $($arg:ident),*)) => {
            wasi::$function(&mut $rank.wasi.context, $memory, $($arg),*)
        };
        ($module:ident :: $function:ident($rank:ident, $memory:expr; $($arg:ident),*)) => {
            $module::$function($rank, $memory, ($($arg),*))
        };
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
        path_link(fd, flags, path, len, fd2, path2, len2) names [(fd, path, len), (fd2, path2, len2)] in links;
        path_open(fd, flags, path, len, how, rights: i64, passed_on: i64, mode, opened) names [(fd, path, len)] in open_files;
        path_readlink(fd, path, len, target, room, used) names [(fd, path, len)] in links;
        path_remove_directory(fd, path, len) names [(fd, path, len)];
        path_rename(fd, path, len, fd2, path2, len2) names [(fd, path, len), (fd2, path2, len2)] in links;
        path_symlink(target, target_len, fd, path, len) names [(fd, path, len)] in links;
        path_unlink_file(fd, path, len) names [(fd, path, len)];
    }
    Ok(())
}

/// A path as a guest passes it: a folder's descriptor, and the address and length of the text.
type GuestPath = (i32, i32, i32);

/// Which preopen a descriptor is. A guest may have closed one and reused its number.
fn preopen(rank: &mut Rank, memory: &mut GuestMemory, fd: i32) -> Option<usize> {
    rank.wasi.context.fd_prestat_get(memory, fd.into()).ok()?;
    fd.checked_sub(FIRST_FOLDER)?.try_into().ok()
}

fn is_placeholder(rank: &mut Rank, memory: &mut GuestMemory, fd: i32) -> bool {
    preopen(rank, memory, fd).is_some_and(|it| rank.folders().preopens.is_placeholder(it))
}

/// Applies [`reroute`](rmpi_node::Preopens::reroute), without writing to the guest's memory.
fn reroute(
    rank: &mut Rank,
    memory: &mut GuestMemory,
    path @ (fd, address, len): GuestPath,
) -> GuestPath {
    let whole = text(memory, address, len);
    match preopen(rank, memory, fd).and_then(|it| rank.folders().preopens.reroute(it, &whole)) {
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
fn notice_refusal(
    rank: &mut Rank,
    memory: &mut GuestMemory,
    (fd, address, len): GuestPath,
    errno: i32,
    is_missing: bool,
) -> bool {
    let preopen = preopen(rank, memory, fd);
    let Folders { preopens, host_paths, .. } = rank.folders();
    let is_only_on_machine = |place: &str, name: &str| {
        let folder = preopen.and_then(|preopen| host_paths.get(preopen));
        is_missing
            && folder.is_some_and(|folder| !folder.join(name).exists())
            // A confined process, such as the service's, must not tell by its notices what lies there.
            && fs::read_dir(place).is_ok()
            && Path::new(place).join(name).exists()
    };
    // This is how wasmtime answers `..` or a link that leads out.
    let escaped = errno == Errno::Perm as i32;
    let refusal =
        preopens.refusal(preopen, &text(memory, address, len), escaped, is_only_on_machine);
    refusal.is_some_and(|PathRefusal { path, is_denied }| {
        rank.state.output.notice_once(Notice::PathRefused { rank: rank.number(), path });
        is_denied
    })
}

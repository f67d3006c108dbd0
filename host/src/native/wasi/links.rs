//! What an LP64 rank may do with links and renames beyond what wasmtime allows or reports.

use rustix::fs::{AtFlags, linkat, readlinkat, renameat, symlinkat};
use wasmtime::Result;
use wasmtime_wasi::p1::types::Errno;
use wasmtime_wasi::p1::wasi_snapshot_preview1 as wasi;
use wiggle::{GuestMemory, GuestPtr};

use super::folders::FIRST_FOLDER;
use super::open_files::parent;
use super::{Rank, text};

/// This is how wasmtime refuses an absolute target.
const REFUSED: i32 = Errno::Perm as i32;

/// Reads an absolute target too, if that lies in one of the rank's folders.
pub async fn path_readlink(
    rank: &mut Rank,
    memory: &mut GuestMemory<'_>,
    (fd, path, len, into, room, used): (i32, i32, i32, i32, i32, i32),
) -> Result<i32> {
    let context = &mut rank.wasi.context;
    let errno = wasi::path_readlink(context, memory, fd, path, len, into, room, used).await?;
    if errno != REFUSED {
        return Ok(errno);
    }
    let path = text(memory, path, len);
    let real = parent(context, fd, &path)
        .await
        .and_then(|(folder, name)| readlinkat(folder, name, []).ok());
    let target = real.and_then(|real| rank.folders().preopens.target_for_rank(real.to_str().ok()?));
    let Some(target) = target else { return Ok(errno) };
    let length = (room as u32).min(target.len() as u32);
    memory.copy_from_slice(
        &target.as_bytes()[..length as usize],
        GuestPtr::new((into as u32, length)),
    )?;
    memory.write(GuestPtr::new(used as u32), length)?;
    Ok(Errno::Success as i32)
}

/// Stores an absolute target too, if that lies in one of the rank's folders.
pub async fn path_symlink(
    rank: &mut Rank,
    memory: &mut GuestMemory<'_>,
    (target, target_len, fd, path, len): (i32, i32, i32, i32, i32),
) -> Result<i32> {
    let preopen = fd.wrapping_sub(FIRST_FOLDER) as usize;
    let real = rank.folders().preopens.target_for_host(preopen, &text(memory, target, target_len));
    let context = &mut rank.wasi.context;
    let errno = wasi::path_symlink(context, memory, target, target_len, fd, path, len).await?;
    let Some(real) = real.filter(|_| errno == REFUSED) else { return Ok(errno) };
    let path = text(memory, path, len);
    let Some((folder, name)) = parent(context, fd, &path).await else {
        return Ok(Errno::Noent as i32);
    };
    Ok(match symlinkat(real, folder, name) {
        Ok(()) => Errno::Success,
        Err(rustix::io::Errno::EXIST) => Errno::Exist,
        Err(rustix::io::Errno::ACCESS) => Errno::Acces,
        Err(rustix::io::Errno::NAMETOOLONG) => Errno::Nametoolong,
        Err(_) => Errno::Io,
    } as i32)
}

pub async fn path_rename(
    rank: &mut Rank,
    memory: &mut GuestMemory<'_>,
    (fd, path, len, fd2, path2, len2): (i32, i32, i32, i32, i32, i32),
) -> Result<i32> {
    let errno =
        wasi::path_rename(&mut rank.wasi.context, memory, fd, path, len, fd2, path2, len2).await?;
    let paths = [(fd, path, len), (fd2, path2, len2)];
    Ok(tell_xdev(rank, memory, errno, paths, |from, name, to, new| renameat(from, name, to, new))
        .await)
}

pub async fn path_link(
    rank: &mut Rank,
    memory: &mut GuestMemory<'_>,
    (fd, flags, path, len, fd2, path2, len2): (i32, i32, i32, i32, i32, i32, i32),
) -> Result<i32> {
    let context = &mut rank.wasi.context;
    let errno = wasi::path_link(context, memory, fd, flags, path, len, fd2, path2, len2).await?;
    let paths = [(fd, path, len), (fd2, path2, len2)];
    let link =
        |from: &_, name: &str, to: &_, new: &str| linkat(from, name, to, new, AtFlags::empty());
    Ok(tell_xdev(rank, memory, errno, paths, link).await)
}

/// Wasmtime turns `EXDEV` into `EIO`, and a program falls back to copying only for the former. So this
/// repeats a call that has failed in that way, to learn which it was.
async fn tell_xdev(
    rank: &mut Rank,
    memory: &GuestMemory<'_>,
    errno: i32,
    paths: [(i32, i32, i32); 2],
    call: impl FnOnce(&std::fs::File, &str, &std::fs::File, &str) -> rustix::io::Result<()>,
) -> i32 {
    if errno != Errno::Io as i32 || !rank.folders().preopens.is_lp64() {
        return errno;
    }
    let [from, to] = paths.map(|(fd, address, len)| (fd, text(memory, address, len)));
    let from = parent(&mut rank.wasi.context, from.0, &from.1).await;
    let to = parent(&mut rank.wasi.context, to.0, &to.1).await;
    match from.zip(to).map(|((from, name), (to, new))| call(&from, name, &to, new)) {
        Some(Ok(())) => Errno::Success as i32,
        Some(Err(rustix::io::Errno::XDEV)) => Errno::Xdev as i32,
        _ => errno,
    }
}

//! The import module `rmpi:system`, which has what the C library of an LP64 rank needs besides WASI.

use rmpi_loader::validate::SYSTEM;
use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::OpenMode;
use wasmtime_wasi::p1::types::Errno;
use wiggle::GuestPtr;

use super::folders::FIRST_FOLDER;
use super::locks::{Kind, Range};
use super::{Rank, Wasi, changes, split, with_files};

type Guest<'a> = Caller<'a, Rank>;

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    linker.func_wrap(SYSTEM, "working_directory", working_directory)?;
    linker.func_wrap(SYSTEM, "private_tmp", |guest: Guest| {
        guest.data().folders().preopens.private_tmp().map_or(-1, |it| FIRST_FOLDER + it as i32)
    })?;
    linker.func_wrap(SYSTEM, "script", script)?;
    macro_rules! bind_with_files {
        ($($function:ident($($arg:ident),*);)*) => {$(
            linker.func_wrap_async(SYSTEM, stringify!($function), |mut guest, ($($arg,)*)| {
                Box::new(async move { $function(&mut *with_files(&mut guest).await?, $($arg),*) })
            })?;
        )*};
    }
    bind_with_files! {
        lock_file(fd, kind);
        lock_range(fd, kind, start, length);
        test_range(fd, kind, start, length, into);
        write_changes(fd, offset, now, before, length);
    }
    Ok(())
}

fn lock_file(guest: &mut Guest, fd: u32, kind: u32) -> Result<i32> {
    let Wasi { files, locks, .. } = &mut guest.data_mut().wasi;
    let lock = |kind| locks.lock_file(files.file(fd, OpenMode::empty())?, kind);
    Ok(number(Kind::of(kind).and_then(lock)))
}

fn lock_range(guest: &mut Guest, fd: u32, kind: u32, start: i64, length: i64) -> Result<i32> {
    let Wasi { files, locks, .. } = &mut guest.data_mut().wasi;
    let lock = |range: Range| locks.lock_range(files.file(fd, range.kind.mode())?, range);
    Ok(number(Range::new(kind, start, length).and_then(lock)))
}

fn number(result: Result<(), Errno>) -> i32 {
    result.err().unwrap_or(Errno::Success) as i32
}

fn working_directory(mut guest: Guest, into: u32, capacity: u32) -> Result<u32> {
    let (mut memory, rank) = split(&mut guest)?;
    let path = rank.folders().preopens.working_directory().as_bytes();
    if path.len() <= capacity as usize {
        memory.copy_from_slice(path, GuestPtr::new((into, path.len() as u32)))?;
    }
    Ok(path.len() as u32)
}

/// Gives an interpreter the script that it is to run.
fn script(mut guest: Guest, into: u32, capacity: u32) -> Result<u32> {
    let (mut memory, rank) = split(&mut guest)?;
    let script = &rank.state.app(rank.slot()).module;
    if script.len() <= capacity as usize {
        memory.copy_from_slice(script, GuestPtr::new((into, script.len() as u32)))?;
    }
    Ok(script.len() as u32)
}

fn test_range(
    guest: &mut Guest,
    fd: u32,
    kind: u32,
    start: i64,
    length: i64,
    into: u32,
) -> Result<i32> {
    let (mut memory, Rank { wasi: Wasi { files, locks, .. }, .. }) = split(guest)?;
    let range = Range::new(kind, start, length);
    let found = range.and_then(|range| locks.test_range(files.file(fd, OpenMode::empty())?, range));
    if let Ok(Range { kind, start, length }) = found {
        let bytes = [&start.to_le_bytes()[..], &length.to_le_bytes(), &(kind as u32).to_le_bytes()]
            .concat();
        memory.copy_from_slice(&bytes, GuestPtr::new((into, bytes.len() as u32)))?;
    }
    Ok(number(found.map(drop)))
}

fn write_changes(
    guest: &mut Guest,
    fd: u32,
    offset: i64,
    now: u32,
    before: u32,
    length: u32,
) -> Result<i32> {
    let (memory, rank) = split(guest)?;
    let [now, before] = [now, before].map(|start| memory.as_cow(GuestPtr::new((start, length))));
    let (now, before) = (now?, before?);
    Ok(number(u64::try_from(offset).map_err(|_| Errno::Inval).and_then(|offset| {
        let file = rank.wasi.files.file(fd, OpenMode::WRITE)?;
        rank.folders().admit(length.into())?;
        changes::write(file, offset, &now, &before).map_err(|error| match error.kind() {
            std::io::ErrorKind::StorageFull => Errno::Nospc,
            std::io::ErrorKind::QuotaExceeded => Errno::Dquot,
            _ => Errno::Io,
        })
    })))
}

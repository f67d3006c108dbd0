//! Writes to a file just the bytes that a rank has changed in its copy of it, since other ranks may be
//! changing the bytes in between.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use memmap2::{MmapOptions, MmapRaw};

/// How much of the file is mapped at a time.
const WINDOW: usize = 1 << 20;
/// Fewer runs than this in a window, and longer runs than that, get a `pwrite` each.
const FEW_RUNS: usize = 32;
const LONG_RUN: usize = 512;
/// Linux's `IOV_MAX`, and the least that one of its pipes holds.
const MOST_BUFFERS: usize = 1024;
const PIPE_BYTES: usize = 4096;

/// `now` and `before` stand for the file's bytes from `offset` on. The file never grows.
pub fn write(file: &File, offset: u64, now: &[u8], before: &[u8]) -> io::Result<()> {
    let room = file.metadata()?.len().saturating_sub(offset).min(now.len() as u64) as usize;
    let windows = now[..room].chunks(WINDOW).zip(before.chunks(WINDOW));
    for (offset, (now, before)) in (offset..).step_by(WINDOW).zip(windows) {
        let mut runs = changed_runs(now, before);
        // The last is always written by `pwrite`. That sets the file's time, which tells other ranks
        // to read it again.
        let last = runs.pop();
        let (mut long, short): (Vec<_>, Vec<_>) =
            runs.into_iter().partition(|it| it.len() > LONG_RUN);
        if short.len() < FEW_RUNS || scatter(file, offset, now, &short).is_err() {
            long.extend(short);
        }
        for run in long.into_iter().chain(last) {
            file.write_all_at(&now[run.clone()], offset + run.start as u64)?;
        }
    }
    Ok(())
}

fn changed_runs(now: &[u8], before: &[u8]) -> Vec<Range<usize>> {
    const BLOCK: usize = 64;
    let mut runs: Vec<Range<usize>> = Vec::new();
    let blocks = (0..).step_by(BLOCK).zip(now.chunks(BLOCK).zip(before[..now.len()].chunks(BLOCK)));
    for (start, (now, before)) in blocks.filter(|(_, (now, before))| now != before) {
        for at in (0..now.len()).filter(|&at| now[at] != before[at]).map(|at| start + at) {
            match runs.last_mut() {
                Some(run) if run.end == at => run.end += 1,
                _ => runs.push(at..at + 1),
            }
        }
    }
    runs
}

/// Writes many short runs, as an array of numbers gives, with two system calls for up to a thousand.
/// They go through a pipe into a mapping of the file. A plain store there would end this process with
/// `SIGBUS` if another rank had just truncated the file, where a read only fails.
fn scatter(file: &File, offset: u64, now: &[u8], runs: &[Range<usize>]) -> io::Result<()> {
    let mapping = MmapOptions::new().offset(offset).len(now.len()).map_raw(file)?;
    let (mut pipe, mut rest) = (io::pipe()?, runs);
    while !rest.is_empty() {
        let mut bytes = Vec::with_capacity(PIPE_BYTES);
        let fits = |run: &&Range<usize>| {
            let fits = bytes.len() + run.len() <= PIPE_BYTES;
            bytes.extend(if fits { &now[(*run).clone()] } else { &[] });
            fits
        };
        let count = rest.iter().take(MOST_BUFFERS).take_while(fits).count();
        pass(&mut pipe, &bytes, &mapping, &rest[..count])?;
        rest = &rest[count..];
    }
    Ok(())
}

fn pass(
    (reader, writer): &mut (PipeReader, PipeWriter),
    bytes: &[u8],
    mapping: &MmapRaw,
    runs: &[Range<usize>],
) -> io::Result<()> {
    let buffer = |run: &Range<usize>| libc::iovec {
        iov_base: mapping.as_mut_ptr().wrapping_add(run.start).cast(),
        iov_len: run.len(),
    };
    let buffers: Vec<_> = runs.iter().map(buffer).collect();
    writer.write_all(bytes)?;
    // SAFETY: each buffer lies in the mapping, to which Rust has no reference.
    let moved = unsafe { libc::readv(reader.as_raw_fd(), buffers.as_ptr(), buffers.len() as _) };
    if moved == bytes.len() as isize { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_changed_bytes_before_the_end_are_written() {
        let mut random = fastrand::Rng::with_seed(1);
        // From a few short runs, by way of very many, to long ones.
        for percent_changed in [0.001, 50.0, 99.9] {
            let (offset, size, length) = (4099, WINDOW + 9000, WINDOW + 7000);
            let changes = |_| u8::from(random.f64() * 100.0 < percent_changed);
            let (now, before): (Vec<_>, _) = ((0..length).map(changes).collect(), vec![0; length]);
            let (file, mut found) = (tempfile::tempfile().unwrap(), vec![7; size]);
            file.write_all_at(&found, 0).unwrap();
            write(&file, offset as u64, &now, &before).unwrap();
            file.read_exact_at(&mut found, 0).unwrap();
            let expected = |at: usize| if at >= offset && now[at - offset] == 1 { 1 } else { 7 };
            assert!((0..size).all(|at| found[at] == expected(at)));
            assert_eq!(file.metadata().unwrap().len(), size as u64);
        }
    }
}

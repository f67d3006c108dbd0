//! Reads a worker's resource usage from `/proc`, and signals it.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use procfs_core::FromRead;
use procfs_core::process::{Io, Stat, Status};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

use crate::folder::size_of_file;

/// The pid of a child that has not been reaped, and so cannot have been reused.
#[derive(Clone, Copy)]
pub struct Process(pub u32);

/// What a process holds and has used.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub cpu: Duration,
    pub memory: u64,
    pub threads: u64,
    /// The bytes that it has written to anything.
    pub written: u64,
    /// The size of the files that it has unlinked but still holds open.
    pub unlinked: u64,
}

impl Process {
    fn path(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.0).into()
    }

    pub fn signal(self, signal: Signal) {
        Pid::from_raw(self.0 as i32).map(|pid| kill_process(pid, signal));
    }

    /// Returns once every thread has stopped or ended, which is some time after the signal.
    pub fn wait_until_stopped(self) -> Result<()> {
        let pid = Pid::from_raw(self.0 as i32).context("the worker has no number")?;
        let (still, peek) = (
            WaitIdOptions::STOPPED | WaitIdOptions::EXITED,
            WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT,
        );
        // A blocking wait would never end if someone else's `SIGCONT` overtook the signal.
        while waitid(WaitId::Pid(pid), still | peek)?.is_none() {
            self.signal(Signal::STOP);
            thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }

    pub fn sample(self) -> Result<Sample> {
        let (stat, status) =
            (Stat::from_file(self.path("stat"))?, Status::from_file(self.path("status"))?);
        let ticks = (stat.utime + stat.stime) as f64;
        let own = [status.rssanon, status.vmswap, status.vmpte].into_iter().flatten().sum::<u64>();
        let (windows, unlinked) = self.unlinked_files();
        Ok(Sample {
            cpu: Duration::from_secs_f64(ticks / rustix::param::clock_ticks_per_second() as f64),
            memory: (own << 10) + windows,
            threads: status.threads,
            // If the kernel has no I/O accounting, only the periodic scan limits the disk.
            written: Io::from_file(self.path("io")).map_or(0, |io| io.wchar),
            unlinked,
        })
    }

    /// The bytes in memfds, and in unlinked files on disk. The resident size would count a shared
    /// window once for each rank that has touched it.
    fn unlinked_files(self) -> (u64, u64) {
        let mut files = HashMap::new();
        for descriptor in fs::read_dir(self.path("fd")).into_iter().flatten().flatten() {
            let (Ok(metadata), Ok(name)) =
                (fs::metadata(descriptor.path()), fs::read_link(descriptor.path()))
            else {
                continue;
            };
            if metadata.nlink() == 0 {
                let is_memory = name.as_os_str().as_encoded_bytes().starts_with(b"/memfd:");
                let sizes = if is_memory {
                    (metadata.blocks() * 512, 0)
                } else {
                    (0, size_of_file(&metadata))
                };
                files.insert((metadata.dev(), metadata.ino()), sizes);
            }
        }
        files.into_values().fold((0, 0), |sums, sizes| (sums.0 + sizes.0, sums.1 + sizes.1))
    }

    /// How many of its threads run or wait for a core, counted up to `most`.
    pub fn demand(self, most: usize) -> usize {
        let threads = fs::read_dir(self.path("task")).into_iter().flatten().flatten();
        let states = threads.filter_map(|thread| Stat::from_file(thread.path().join("stat")).ok());
        states.filter(|stat| stat.state == 'R').take(most).count()
    }
}

//! Enforces a running job's resource limits, and its tenant's share of the CPU.
//!
//! This is done from outside the worker, by sampling `/proc`, so that the limits also hold for the
//! compiler and for faults in the engine. Control groups would be exact, but need rights that an
//! operator may not have.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Signal;

use super::Machine;
use super::process::{Process, Sample};
use crate::folder::Folder;
use crate::result::Usage;
use crate::store::TenantId;
use crate::{Limit, Limits};

/// The time between samples of a job.
pub const PERIOD: Duration = Duration::from_millis(20);
/// The least time between scans of its files, unless it has written enough to exceed its disk
/// limit.
const SCAN_PERIOD: Duration = Duration::from_millis(200);
/// The most threads for each rank, which a spawned job of one rank has.
const THREADS_PER_RANK: u64 = 6;

pub struct ResourceMonitor {
    machine: Arc<Machine>,
    tenant: TenantId,
    process: Process,
    folder: Folder,
    limits: Limits,
    pub usage: Usage,
    is_paused: bool,
    demand: usize,
    /// The next scan is due at this time, or when the job's written bytes pass this count.
    next_scan: (Instant, u64),
}

impl ResourceMonitor {
    pub fn new(
        machine: &Arc<Machine>,
        tenant: TenantId,
        process: Process,
        (folder, limits): (Folder, Limits),
    ) -> Self {
        Self {
            machine: machine.clone(),
            tenant,
            process,
            folder,
            limits,
            usage: Usage::default(),
            is_paused: false,
            demand: 0,
            next_scan: (Instant::now(), 0),
        }
    }

    /// Takes one sample and acts on it, which blocks briefly. The error is a
    /// [`LimitExceeded`](crate::LimitExceeded), or says why the job cannot be sampled.
    pub fn check(&mut self) -> Result<()> {
        let before = self.usage.cpu;
        let sample = self.measure()?;
        // The worker counts its ranks too, but is not trusted to.
        let spare = 2 * self.machine.cores as u64 + 16;
        let ranks = sample.threads.saturating_sub(spare) / THREADS_PER_RANK;
        self.limits.check(Limit::Ranks, ranks)?;
        self.share(self.usage.cpu - before);
        if Instant::now() >= self.next_scan.0 || sample.written > self.next_scan.1 {
            self.scan(sample)?;
        }
        Ok(())
    }

    /// Brings the usage up to date, and checks it.
    pub fn measure(&mut self) -> Result<Sample> {
        let sample = self.process.sample()?;
        self.usage.cpu = self.usage.cpu.max(sample.cpu);
        self.usage.peak_memory = self.usage.peak_memory.max(sample.memory);
        self.limits.check(Limit::Memory, sample.memory)?;
        self.limits.check(Limit::Cpu, sample.cpu.as_secs_f64().ceil() as u64)?;
        Ok(sample)
    }

    fn share(&mut self, used: Duration) {
        let shares = || self.machine.shares.lock().unwrap();
        if !shares().is_contested() {
            self.demand = 0;
        } else if !self.is_paused {
            self.demand = self.process.demand(self.machine.cores);
        }
        let job = (self.tenant, self.process.0);
        let must_pause = shares().report(job, (self.demand, used), Instant::now());
        self.pause(must_pause);
    }

    fn pause(&mut self, is_paused: bool) {
        if std::mem::replace(&mut self.is_paused, is_paused) != is_paused {
            self.process.signal(if is_paused { Signal::STOP } else { Signal::CONT });
        }
    }

    /// The job is paused meanwhile, or a file that it moves could count twice or not at all.
    fn scan(&mut self, sample: Sample) -> Result<()> {
        let was_paused = self.is_paused;
        self.pause(true);
        self.process.wait_until_stopped()?;
        let began = Instant::now();
        let bytes = self.folder.scan(&self.limits)?.bytes + self.process.sample()?.unlinked;
        self.limits.check(Limit::Disk, bytes)?;
        self.pause(was_paused);
        let rest = SCAN_PERIOD.max(20 * began.elapsed());
        self.next_scan = (Instant::now() + rest, sample.written + self.limits.disk - bytes);
        Ok(())
    }
}

impl Drop for ResourceMonitor {
    fn drop(&mut self) {
        self.machine.shares.lock().unwrap().forget((self.tenant, self.process.0));
    }
}

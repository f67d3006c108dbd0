//! Holds a running job to its limits, and to its tenant's share of the processor.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Signal;

use super::Service;
use super::folder::Folder;
use super::process::{Process, Sample};
use crate::store::TenantId;
use crate::store::jobs::Usage;
use crate::{Limit, Limits};

/// The time between looks at a job.
pub const PERIOD: Duration = Duration::from_millis(20);
/// The least time between surveys of its files, unless it has written enough to fill the disk.
const SURVEY_PERIOD: Duration = Duration::from_millis(200);
/// A spawned job of one rank takes the most threads for each.
const THREADS_A_RANK: u64 = 6;

pub struct Warden {
    service: Arc<Service>,
    tenant: TenantId,
    process: Process,
    folder: Folder,
    limits: Limits,
    pub usage: Usage,
    is_paused: bool,
    demand: usize,
    /// When, or after how many written bytes, the next survey is due.
    survey_due: (Instant, u64),
}

impl Warden {
    pub fn new(
        service: &Arc<Service>,
        tenant: TenantId,
        process: Process,
        (folder, limits): (Folder, Limits),
    ) -> Self {
        Self {
            service: service.clone(),
            tenant,
            process,
            folder,
            limits,
            usage: Usage::default(),
            is_paused: false,
            demand: 0,
            survey_due: (Instant::now(), 0),
        }
    }

    /// Blocks for a moment. The error is a [`Breach`](crate::Breach), or says why the job cannot be watched.
    pub fn look(&mut self) -> Result<()> {
        let before = self.usage.cpu;
        let sample = self.measure()?;
        // The worker counts its ranks too, but is not trusted to.
        let spare = 2 * self.service.cores as u64 + 16;
        let ranks = sample.threads.saturating_sub(spare) / THREADS_A_RANK;
        self.limits.check(Limit::Ranks, ranks)?;
        self.share(self.usage.cpu - before);
        if Instant::now() >= self.survey_due.0 || sample.written > self.survey_due.1 {
            self.survey(sample)?;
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
        let shares = || self.service.shares.lock().unwrap();
        if !shares().is_contested() {
            self.demand = 0;
        } else if !self.is_paused {
            self.demand = self.process.demand(self.service.cores);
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

    /// The job stands still meanwhile, or a file that it moves would count twice or not at all.
    fn survey(&mut self, sample: Sample) -> Result<()> {
        let was_paused = self.is_paused;
        self.pause(true);
        self.process.stand_still()?;
        let began = Instant::now();
        let bytes = self.folder.survey(&self.limits)?.bytes + self.process.sample()?.hidden;
        self.limits.check(Limit::Disk, bytes)?;
        self.pause(was_paused);
        let rest = SURVEY_PERIOD.max(20 * began.elapsed());
        self.survey_due = (Instant::now() + rest, sample.written + self.limits.disk - bytes);
        Ok(())
    }
}

impl Drop for Warden {
    fn drop(&mut self) {
        self.service.shares.lock().unwrap().forget((self.tenant, self.process.0));
    }
}

//! The thread that called `run`: it fires timers, adds threads, and decides when the job has ended.

use std::thread;
use std::time::{Duration, Instant};

use rmpi_common::{DESCRIBED, LAST_WORDS};
use rmpi_engine::{Arena, StallWatch};

use super::Shared;
use super::executor::Relief;
use crate::job::Limits;
use crate::{Error, Outcome};

/// The longest time between looks at a job, and the time between looks for a deadlock.
const DOZE: Duration = Duration::from_millis(50);
/// How long the ranks of a deadlock get to describe their waits.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub struct Monitor<'a> {
    job: &'a Shared,
    limits: Limits,
    relief: Relief,
    stalls: StallWatch,
    stalls_due: Instant,
    failed_at: Option<Instant>,
}

impl<'a> Monitor<'a> {
    pub fn new(job: &'a Shared, limits: Limits) -> Self {
        let (relief, stalls) = (Relief::new(&job.executor), StallWatch::new(&job.node));
        Self { job, relief, stalls, stalls_due: limits.began + DOZE, limits, failed_at: None }
    }

    /// Returns once the job has ended, its executor is told to stop and its output is written.
    pub fn watch(mut self) -> Result<Outcome, Error> {
        let end = loop {
            match self.look().transpose() {
                Some(end) => break end,
                None => self.serve(),
            }
        };
        self.job.executor.stop();
        let end = end.map(|outcome| self.put_first_failure_first(outcome));
        self.job.output.finish(&self.limits, end)
    }

    /// Does the executor's chores, and sleeps until there may be something new.
    fn serve(&mut self) {
        let (executor, now) = (&self.job.executor, Instant::now());
        let timer = self.job.timers.fire(now);
        let relief = (!executor.lets_monitor_doze()).then(|| self.relief.round(executor, now));
        let due = [timer, relief, self.limits.deadline()]
            .into_iter()
            .flatten()
            .fold(now + DOZE, Instant::min);
        thread::park_timeout(due.saturating_duration_since(Instant::now()));
    }

    fn look(&mut self) -> Result<Option<Outcome>, Error> {
        let (job, now) = (self.job, Instant::now());
        let mut entries = job.ledger.entries();
        if let Some(cause) = entries.lack_of_room.take() {
            return Err(Error::NoRoom { asked: job.node.ranks, cause });
        }
        if let Some(verdict) = entries.ends.verdict() {
            let waited = now - *self.failed_at.get_or_insert(now);
            let over = entries.ends.all_ended() || job.executor.is_idle() || waited > LAST_WORDS;
            return Ok(over.then_some(verdict));
        }
        drop(entries);
        let ended =
            job.output.take_error().map(Outcome::OutputFailed).or_else(|| self.limits.passed());
        Ok(ended.or_else(|| self.is_deadlocked(now).then(|| self.describe_deadlock())))
    }

    fn is_deadlocked(&mut self, now: Instant) -> bool {
        if now < self.stalls_due || !self.job.executor.is_idle() {
            return false;
        }
        self.stalls_due = now + DOZE;
        self.stalls.look(&self.job.seams(0))
    }

    /// Only a rank's own fiber can take its backtrace, so the first few are woken to do that.
    fn describe_deadlock(&self) -> Outcome {
        let ledger = &self.job.ledger;
        let asked: Vec<u32> = ledger.entries().ends.running().take(DESCRIBED).collect();
        ledger.question_below(asked.last().map_or(0, |last| last + 1));
        let seams = self.job.seams(0);
        asked.iter().for_each(|&rank| seams.wake(rank, 0));

        let began = Instant::now();
        while ledger.entries().waits.len() < asked.len() && began.elapsed() < ANSWER_TIME {
            thread::park_timeout(DOZE);
        }
        let entries = ledger.entries();
        entries.ends.deadlock(entries.waits.clone())
    }

    fn put_first_failure_first(&self, end: Outcome) -> Outcome {
        let (outcome, remark) = self.job.ledger.entries().ends.put_first_failure_first(end);
        if let Some(remark) = remark {
            self.job.output.remark(remark.to_string());
        }
        outcome
    }
}

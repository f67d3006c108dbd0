//! The thread that called `run`: it fires timers, adds threads, and decides when the job has ended.

use std::thread;
use std::time::{Duration, Instant};

use rmpi_engine::{Arena, StallWatch};

use super::Shared;
use super::executor::Relief;
use crate::{Canceller, Deadlock, Error, Outcome};

/// The longest time between looks at a job, and the time between looks for a deadlock.
const DOZE: Duration = Duration::from_millis(50);
/// After a failure, how long ranks that can still run get to print why. All ranks of a program
/// often quit at once while only rank 0 explains.
const LAST_WORDS: Duration = Duration::from_millis(250);
/// How long a job that is past its limits waits for a sink that is stuck.
const LAST_OUTPUT: Duration = Duration::from_millis(500);
/// How many of a deadlock's ranks are described, and how long they get to do it.
const DESCRIBED: usize = 8;
const ANSWER_TIME: Duration = Duration::from_secs(5);

/// What ends a job from outside.
pub struct Limits {
    began: Instant,
    timeout: Option<Duration>,
    canceller: Option<Canceller>,
}

impl Limits {
    pub fn starting_now(timeout: Option<Duration>, canceller: Option<Canceller>) -> Self {
        Self { began: Instant::now(), timeout, canceller }
    }

    fn deadline(&self) -> Option<Instant> {
        self.began.checked_add(self.timeout?)
    }

    fn passed(&self) -> Option<Outcome> {
        if self.canceller.as_ref().is_some_and(Canceller::is_cancelled) {
            return Some(Outcome::Cancelled);
        }
        self.timeout.filter(|&limit| self.began.elapsed() >= limit).map(Outcome::TimedOut)
    }
}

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
        match (end, self.finish_output()) {
            (Ok(Outcome::Success), Some(trouble)) => Ok(trouble),
            (end, _) => end,
        }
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
        entries.unfinalized.sort_unstable();
        if let Some(failure) = &entries.fatal_failure {
            let waited = now - *self.failed_at.get_or_insert(now);
            let over = entries.running == 0 || job.executor.is_idle() || waited > LAST_WORDS;
            return Ok(over.then(|| Outcome::Failed(failure.clone())));
        }
        if entries.running == 0 {
            let unfinalized = entries.unfinalized.clone();
            return Ok(Some(if unfinalized.is_empty() {
                Outcome::Success
            } else {
                Outcome::Unfinalized(unfinalized)
            }));
        }
        drop(entries);
        let ended =
            job.output.take_error().map(Outcome::OutputFailed).or_else(|| self.limits.passed());
        Ok(ended.or_else(|| {
            self.is_deadlocked(now).then(|| Outcome::Deadlock(self.describe_deadlock()))
        }))
    }

    fn is_deadlocked(&mut self, now: Instant) -> bool {
        if now < self.stalls_due || !self.job.executor.is_idle() {
            return false;
        }
        self.stalls_due = now + DOZE;
        self.stalls.look(&self.job.seams(0))
    }

    /// Only a rank's own fiber can take its backtrace, so the first few are woken to do that.
    fn describe_deadlock(&self) -> Deadlock {
        let ledger = &self.job.ledger;
        let asked: Vec<u32> = (0..)
            .zip(&ledger.entries().ended)
            .filter(|(_, ended)| !**ended)
            .map(|(rank, _)| rank)
            .take(DESCRIBED)
            .collect();
        ledger.question_below(asked.last().map_or(0, |last| last + 1));
        let seams = self.job.seams(0);
        asked.iter().for_each(|&rank| seams.wake(rank, 0));

        let began = Instant::now();
        while ledger.entries().waits.len() < asked.len() && began.elapsed() < ANSWER_TIME {
            thread::park_timeout(DOZE);
        }
        let mut entries = ledger.entries();
        entries.waits.sort_by_key(|wait| wait.rank);
        Deadlock {
            waiting: entries.running,
            waits: entries.waits.clone(),
            unfinalized: entries.unfinalized.clone(),
        }
    }

    /// A rank that failed after finalizing decides the outcome, whatever ended the job later.
    fn put_first_failure_first(&self, end: Outcome) -> Outcome {
        let Some(first) = self.job.ledger.entries().late_failure.take() else { return end };
        if !end.is_success() {
            self.job.output.remark(end.to_string());
        }
        Outcome::Failed(first)
    }

    /// Waits for the sink to take the last output. Returns what kept it from that, if anything did.
    fn finish_output(&self) -> Option<Outcome> {
        let output = &self.job.output;
        output.close();
        while !output.wait_for_end(DOZE) {
            if let Some(passed) = self.limits.passed()
                && !output.wait_for_end(LAST_OUTPUT)
            {
                return Some(passed);
            }
        }
        output.take_error().map(Outcome::OutputFailed)
    }
}

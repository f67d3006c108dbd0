//! A node's own thread: it fires timers, adds threads, and decides when the job has ended.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use rmpi_engine::{Arena, StallDetector};
use rmpi_executor::Relief;
use rmpi_node::{Envoy, LAST_WORDS, Standing};

use super::Shared;
use super::children::Children;
use super::embassy::Embassy;
use crate::job::Limits;
use crate::{Error, Outcome};

/// The longest time between looks at a job, and the time between looks for a deadlock.
const DOZE: Duration = Duration::from_millis(50);
/// How long the ranks of a deadlock get to describe their waits.
const ANSWER_TIME: Duration = Duration::from_secs(5);

pub struct Monitor<'scope, 'a> {
    job: &'a Shared,
    embassy: Option<&'a Arc<Embassy>>,
    children: Children<'scope, 'a>,
    limits: &'a Limits,
    relief: Relief,
    stalls: StallDetector,
    stalls_due: Instant,
    failed_at: Option<Instant>,
}

impl<'scope, 'a> Monitor<'scope, 'a> {
    pub fn new(
        job: &'a Shared,
        embassy: Option<&'a Arc<Embassy>>,
        children: Children<'scope, 'a>,
        limits: &'a Limits,
    ) -> Self {
        let (relief, stalls) = (Relief::new(&job.executor), StallDetector::new(&job.node));
        let stalls_due = limits.began + DOZE;
        Self { job, embassy, children, limits, relief, stalls, stalls_due, failed_at: None }
    }

    /// Returns once the job has ended on all nodes, and the executor is told to stop.
    pub fn watch(mut self) -> Result<Outcome, Error> {
        let end = self.until(|monitor| monitor.look().transpose());
        self.job.executor.stop();
        let end = end.map(|own| {
            let awaits_others = own.awaits_other_nodes();
            let own = self.put_first_failure_first(own.unless_child_failed(self.children.failure));
            let all = match self.embassy.filter(|_| awaits_others) {
                Some(embassy) => self.agree(embassy, own),
                None => own,
            };
            all.explained(self.job.node.world_size, self.job.only_module())
        });
        if let Some(embassy) = self.embassy {
            embassy.close(end.as_ref().unwrap_or(&Outcome::Lost(format!(
                "node {} could not start its ranks",
                self.job.node.id().index()
            ))));
        }
        end
    }

    fn until<T>(&mut self, mut look: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            match look(self) {
                Some(found) => return found,
                None => self.serve(),
            }
        }
    }

    /// The job's outcome, given this node's.
    fn agree(&self, embassy: &Embassy, own: Outcome) -> Outcome {
        embassy.consult(|envoy| envoy.report(own));
        loop {
            match embassy.consult(Envoy::take_verdict).or_else(|| self.limits.passed()) {
                Some(outcome) => return outcome,
                None => thread::park_timeout(DOZE),
            }
        }
    }

    /// Starts the jobs that ranks have asked for, and tells how the job stands elsewhere.
    fn hear_envoy(&mut self) -> Standing {
        let Some(embassy) = self.embassy else { return Standing::ALONE };
        let (orders, standing) = embassy.consult(|envoy| (envoy.take_orders(), envoy.standing()));
        orders.into_iter().for_each(|order| self.children.spawn(order, embassy));
        standing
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
        let (verdict, all_ended) = (entries.ends.verdict(), entries.ends.all_ended());
        drop(entries);
        // After the ledger, so that it covers all that the ranks sent before they ended.
        let standing = self.hear_envoy();
        let is_settled = self.children.reap() && standing.is_drained;
        let ended = job.output.error().map(Outcome::OutputFailed).or_else(|| self.limits.passed());
        if standing.has_failed || verdict.as_ref().is_some_and(|it| !it.awaits_other_nodes()) {
            let waited = now - *self.failed_at.get_or_insert(now);
            let over = all_ended || job.executor.is_idle() || waited > LAST_WORDS;
            let own = verdict.filter(|it| !it.awaits_other_nodes());
            return Ok(over
                .then(|| own.or(ended).or_else(|| self.embassy?.consult(Envoy::take_failure)))
                .flatten());
        }
        if verdict.is_some() && is_settled {
            return Ok(verdict);
        }

        let is_deadlocked = !all_ended && (standing.is_deadlocked || self.is_stalled_alone(now));
        Ok(ended.or_else(|| is_deadlocked.then(|| self.describe_deadlock())))
    }

    fn is_stalled_alone(&mut self, now: Instant) -> bool {
        if self.embassy.is_some() || now < self.stalls_due || !self.job.executor.is_idle() {
            return false;
        }
        self.stalls_due = now + DOZE;
        self.stalls.look(&self.job.seams(0))
    }

    /// Only a rank's own fiber can take its backtrace, so each is woken to do that.
    fn describe_deadlock(&self) -> Outcome {
        let (ledger, seams) = (&self.job.ledger, self.job.seams(0));
        let asked: Vec<u32> = ledger.entries().ends.running().collect();
        ledger.question();
        asked.iter().for_each(|&rank| seams.wake(rank - self.job.node.first_rank, 0));

        let began = Instant::now();
        while ledger.entries().stuck.waiting() < asked.len() && began.elapsed() < ANSWER_TIME {
            thread::park_timeout(DOZE);
        }
        let entries = &mut *ledger.entries();
        entries.ends.standstill(std::mem::take(&mut entries.stuck))
    }

    fn put_first_failure_first(&self, end: Outcome) -> Outcome {
        let (outcome, remark) = self.job.ledger.entries().ends.put_first_failure_first(end);
        if let Some(remark) = remark {
            self.job.output.remark(remark.to_string());
        }
        outcome
    }
}

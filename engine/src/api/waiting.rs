//! The one blocking call behind every form of `MPI_Wait` and `MPI_Test`.

use crate::error::Result;
use crate::guest::{Address, GuestValue, List};
use crate::request::{Completed, Request, State};
use crate::transport::Envelope;
use crate::wit::{Completion, Form, Goal, Outcome, Verdict};
use crate::{Class, Engine, Error, Waited, WorkingSet, abi};

/// After this many synchronisation calls that had nothing to wait for, other ranks get a turn. A
/// program that polls a window would otherwise keep its thread for ever.
const POLLS_PER_TURN: u32 = 128;

/// The wait in progress. It is kept while the rank is parked, so that a long array of requests is read
/// and checked only once.
#[derive(Default)]
pub struct Waiting {
    pub(super) parked: bool,
    /// The active requests, each with its index in the guest's array.
    pub(super) active: Vec<(u32, u32)>,
    /// This many of them, from the first on, are known to be complete.
    pub(super) complete: usize,
    /// Set instead while a blocking receive waits without a request: its communicator and its pattern.
    pub blocking_receive: Option<(u32, Envelope)>,
    /// Counts the flushes, unlocks and syncs that a polling loop may consist of.
    polls: u32,
    /// Whether the next wait must let other ranks run, although its requests are complete.
    pub must_yield: bool,
}

impl Waiting {
    /// Counts such a call. True if its caller should now yield, by going through a wait.
    #[inline]
    pub fn poll(&mut self) -> bool {
        self.polls += 1;
        self.must_yield = self.polls == POLLS_PER_TURN;
        self.polls %= POLLS_PER_TURN;
        self.must_yield
    }

    /// Records that the rank parks for one request alone.
    #[inline(always)]
    pub fn await_only(&mut self, request: u32) {
        self.blocking_receive = None;
        self.active.clear();
        self.active.push((0, request));
    }

    pub fn add_to(&self, set: &mut WorkingSet) {
        set.add_first(&self.active);
    }

    pub fn has_active_requests(&self) -> bool {
        !self.active.is_empty()
    }

    /// Whether the next [`poll`](Self::poll) will give true.
    #[inline(always)]
    pub fn is_turn_over(&self) -> bool {
        self.polls + 1 == POLLS_PER_TURN
    }
}

#[cold]
fn listed_twice(index: u32) -> Error {
    error!(Request, "request {index} is in the array twice")
}

impl Engine {
    /// Fills the wait's list of active requests. It stops with `false` at a request that `suits` refuses.
    #[inline(always)]
    pub(super) fn list_active_if(
        &mut self,
        requests: List<u32>,
        goal: Goal,
        suits: impl Fn(&Request) -> bool,
    ) -> Result<bool> {
        let waiting = &mut self.waiting;
        waiting.active.clear();
        waiting.blocking_receive = None;
        (waiting.complete, self.waits) = (0, self.waits + 1);
        for (index, handle) in (0..).zip(self.rank.read_handles(requests)?) {
            if handle == abi::REQUEST_NULL {
                continue;
            }
            let request = self.requests.get_mut(handle)?;
            if !suits(request) {
                return Ok(false);
            }
            let repeated = std::mem::replace(&mut request.listed, self.waits) == self.waits;
            if !matches!(request.state, State::Inactive) {
                if repeated {
                    return Err(listed_twice(index));
                }
                let leads = goal == Goal::All && waiting.complete == waiting.active.len();
                waiting.complete +=
                    usize::from(leads && matches!(request.state, State::Succeeded(_)));
                waiting.active.push((index, handle));
            }
        }
        Ok(true)
    }

    #[inline(never)]
    fn list_active(&mut self, requests: List<u32>, goal: Goal, completions: Address) -> Result<()> {
        self.list_active_if(requests, goal, |_| true)?;
        let active = self.waiting.active.len();
        let room = if goal == Goal::Any { active.min(1) } else { active };
        self.rank.guest_bytes(completions, (room * Completion::SIZE) as u64).map(drop)
    }

    #[inline(always)]
    pub(super) fn is_complete(&self, handle: u32) -> bool {
        let Some(request) = self.requests.find(handle) else { return false };
        match request.state {
            State::Transfer(transfer) => self.rank.transport.borrow().is_done(transfer),
            State::Task(task, _) => self.tasks.is_finished(task),
            State::Done(_) | State::Succeeded(_) => true,
            State::Inactive | State::Generalized | State::Unposted => false,
        }
    }

    #[inline]
    pub(super) fn goal_is_met(&mut self, goal: Goal) -> bool {
        let unseen = &self.waiting.active[self.waiting.complete..];
        if goal != Goal::All {
            return unseen.iter().any(|&(_, handle)| self.is_complete(handle));
        }
        self.waiting.complete +=
            unseen.iter().take_while(|&&(_, handle)| self.is_complete(handle)).count();
        self.waiting.complete == self.waiting.active.len()
    }

    /// Takes a complete request's outcome, and frees the request unless it is persistent or the caller
    /// wants to `keep` it.
    #[inline(never)]
    pub(super) fn retire(&mut self, index: u32, handle: u32, keep: bool) -> Result<Completion> {
        let request = self.requests.get_mut(handle)?;
        if let (true, &State::Transfer(transfer)) = (request.outlasts_failures, &request.state)
            && let Some(loss) = { self.rank.transport.borrow().suspension(transfer).cloned() }
        {
            let (comm, pending) = (request.comm, Error::new(Class::ProcFailedPending, loss));
            let status = self.status(&mut crate::transport::Outcome::failed(pending).into());
            return Ok(Completion { status, index, comm, released: false });
        }
        let (comm, released) = (request.comm, !keep && request.persistent_call.is_none());
        let mut completed = match std::mem::replace(&mut request.state, State::Inactive) {
            State::Transfer(transfer) => self.rank.transport.borrow_mut().take(transfer).into(),
            State::Task(task, _) => Completed::of(self.tasks.take(task)),
            State::Done(completed) => completed,
            State::Succeeded(status) => status.outcome().into(),
            State::Inactive | State::Generalized | State::Unposted => {
                unreachable!("the request is complete")
            }
        };
        let outcome = &mut completed.outcome;
        if outcome.send_info.signature != request.expects {
            let datatype = request.datatype.as_ref();
            let expected = datatype.map_or(request.expects, |it| it.signature(outcome.bytes));
            if let Err(error) =
                outcome.send_info.signature.longs().and(expected.longs()).ensure_one_size()
            {
                outcome.error = Some(error);
            }
            self.observer.compare_types(expected, request.site, outcome);
        }
        if self.observer.is_active() {
            self.observer.observe_completion(handle, outcome);
            // A request that is kept comes here again, and must not be traced twice.
            outcome.send_info.debug_header = None;
        }
        let datatype = request.datatype.as_ref().filter(|_| request.has_gaps);
        let is_cut = datatype.is_some_and(|it| it.elements_in(outcome.bytes).is_none());
        if is_cut && outcome.error.as_ref().is_none_or(|error| error.class() != Class::Type) {
            let bytes = outcome.bytes;
            outcome.error = Some(error!(
                Type,
                "the message's {bytes} bytes end inside an element of the receive's datatype"
            ));
        }
        let status = self.status(&mut completed);
        if keep {
            self.requests.get_mut(handle)?.state = State::Done(completed);
        } else if released {
            self.requests.discard(handle);
        }
        Ok(Completion { status, index, comm, released })
    }

    /// Writes a completion at an address that has been checked.
    #[inline(always)]
    pub(super) fn report(&self, address: Address, completion: Completion) {
        let mut bytes = [0; Completion::SIZE];
        completion.encode(&mut bytes);
        self.rank.host.write_own_array(address.offset(), bytes);
    }

    /// Retires what the goal asks for, and gives how many that was.
    #[inline(never)]
    fn retire_complete(&mut self, goal: Goal, keep: bool, completions: Address) -> Result<u32> {
        let mut count = 0;
        for at in 0..self.waiting.active.len() {
            let (index, handle) = self.waiting.active[at];
            if goal == Goal::All || self.is_complete(handle) {
                let place = completions.shifted(i64::from(count) * Completion::SIZE as i64);
                if !keep && let Some(completion) = attempt!(self.try_retire(index, handle)) {
                    self.report(place, completion);
                } else {
                    let completion = self.retire(index, handle, keep)?;
                    self.report(place, completion);
                }
                count += 1;
                if goal == Goal::Any {
                    break;
                }
            }
        }
        Ok(count)
    }

    #[inline]
    pub(super) fn wait_for(
        &mut self,
        requests: List<u32>,
        goal: Goal,
        block: bool,
        keep: bool,
        completions: Address,
    ) -> Result<Waited<Outcome>> {
        if !std::mem::take(&mut self.waiting.parked) {
            self.list_active(requests, goal, completions)?;
        }
        self.progress();
        if !block {
            self.observer.observe_form(Form::Nonblocking);
        }
        if let Some(bytes) = self.rank.user_op_calls.claim() {
            return Ok(Waited::Return(Outcome { verdict: Verdict::Apply, count: bytes }));
        }
        if !block
            && (self.observer.checks || self.rank.simulation.is_some())
            && (self.waiting.active.is_empty() || !self.goal_is_met(goal))
            && self.poll_must_wait()
        {
            return Ok(Waited::Park);
        }
        if self.waiting.active.is_empty() {
            let inactive = Outcome { verdict: Verdict::Inactive, count: 0 };
            return Ok(if block { Waited::Return(inactive) } else { Waited::Yield(inactive) });
        }
        if self.rank.failures.is_some() {
            // A receive that has counted as failed may have been matched or resumed since.
            self.waiting.complete = 0;
        }
        if !self.goal_is_met(goal) {
            if block && self.is_interrupted() {
                self.acknowledge_interruption();
                return Ok(Waited::Return(Outcome { verdict: Verdict::Signal, count: 0 }));
            }
            // Another thread could free a request meanwhile, so a thread has its array checked again.
            self.waiting.parked = block && self.threads.is_none();
            return Ok(if block {
                if let Some(threads) = &mut self.threads {
                    threads.await_requests(goal);
                } else if goal == Goal::All {
                    self.let_senders_lead(self.waiting.active.len() - self.waiting.complete);
                }
                Waited::Park
            } else {
                self.observer.observe_miss();
                Waited::Yield(Outcome { verdict: Verdict::Pending, count: 0 })
            });
        }
        let count = self.retire_complete(goal, keep, completions)?;
        let complete = Outcome { verdict: Verdict::Complete, count };
        Ok(if std::mem::take(&mut self.waiting.must_yield) {
            Waited::Yield(complete)
        } else {
            Waited::Return(complete)
        })
    }

    /// The requests that a parked rank still waits for.
    pub(crate) fn awaited_requests(&self) -> impl Iterator<Item = &Request> {
        let listed = self.waiting.active.iter().filter(|_| self.waiting.blocking_receive.is_none());
        let pending = listed.filter(|&&(_, handle)| !self.is_complete(handle));
        pending.filter_map(|&(_, handle)| self.requests.get(handle).ok())
    }
}

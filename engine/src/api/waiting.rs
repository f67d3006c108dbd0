//! The blocking call behind every wait and test form, and its shortcut for one request.

use crate::error::Result;
use crate::guest::{List, Wire};
use crate::request::{Request, State};
use crate::transport::Label;
use crate::wit::{Completion, Form, Goal, Outcome, Verdict};
use crate::{Engine, Error, Stop, Waited, abi};

/// So many calls that complete at once may pass before other ranks get a turn.
const POLLS_PER_TURN: u32 = 128;

/// The wait in progress. It outlasts a park, so that a long list is read and checked once.
#[derive(Default)]
pub struct Waiting {
    parked: bool,
    /// The active requests, each with its place in the guest's list.
    active: Vec<(u32, u32)>,
    /// So many of them, from the first on, are known to be complete.
    complete: usize,
    /// In their place: the communicator and the pattern of a receive that waits without a request.
    pub unposted: Option<(u32, Label)>,
    waits: u64,
    /// Counts the calls that a polling loop may consist of.
    polls: u32,
    /// The next wait lets other ranks run although its requests are complete.
    gives_way: bool,
}

impl Waiting {
    /// Counts such a call. True if its caller should now go through a wait.
    #[inline]
    pub fn poll(&mut self) -> bool {
        self.polls += 1;
        self.gives_way = self.polls == POLLS_PER_TURN;
        self.polls %= POLLS_PER_TURN;
        self.gives_way
    }

    /// Whether the next [`poll`](Self::poll) will say so.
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
    #[inline(never)]
    fn list_active(&mut self, requests: List<u32>, goal: Goal, completions: u32) -> Result<()> {
        let waiting = &mut self.waiting;
        waiting.active.clear();
        waiting.unposted = None;
        (waiting.complete, waiting.waits) = (0, waiting.waits + 1);
        for (index, handle) in (0..).zip(self.rank.read_handles(requests)?) {
            if handle == abi::REQUEST_NULL {
                continue;
            }
            let request = self.requests.get_mut(handle)?;
            let repeated = std::mem::replace(&mut request.listed, waiting.waits) == waiting.waits;
            if !matches!(request.state, State::Inactive) {
                if repeated {
                    return Err(listed_twice(index));
                }
                let leads = goal == Goal::All && waiting.complete == waiting.active.len();
                waiting.complete += usize::from(leads && matches!(request.state, State::Moved(_)));
                waiting.active.push((index, handle));
            }
        }
        let room =
            if goal == Goal::Any { waiting.active.len().min(1) } else { waiting.active.len() };
        self.rank.guest_bytes(completions, (room * Completion::SIZE) as u64).map(drop)
    }

    #[inline(always)]
    fn is_complete(&self, handle: u32) -> bool {
        let Some(request) = self.requests.find(handle) else { return false };
        match request.state {
            State::Transfer(transfer) => self.rank.transport.borrow().is_done(transfer),
            State::Task(task, _) => self.tasks.is_finished(task),
            State::Done(_) | State::Moved(_) => true,
            State::Inactive | State::Generalized | State::Deferred => false,
        }
    }

    #[inline]
    fn goal_is_met(&mut self, goal: Goal) -> bool {
        let unseen = &self.waiting.active[self.waiting.complete..];
        if goal != Goal::All {
            return unseen.iter().any(|&(_, handle)| self.is_complete(handle));
        }
        self.waiting.complete +=
            unseen.iter().take_while(|&&(_, handle)| self.is_complete(handle)).count();
        self.waiting.complete == self.waiting.active.len()
    }

    /// Releases the request of a message that has simply succeeded.
    #[inline(always)]
    fn retire_plain(&mut self, index: u32, handle: u32) -> Option<Completion> {
        let request =
            self.requests.find(handle).filter(|it| it.plan.is_none() && it.datatype.is_none())?;
        let (comm, moved) = match request.state {
            State::Moved(moved) => (request.comm, moved),
            State::Transfer(id) => {
                (request.comm, self.rank.transport.borrow_mut().take_plain(id, request.expects)?)
            }
            _ => return None,
        };
        self.requests.forget(handle);
        Some(Completion { status: moved.status(), index, comm, released: true })
    }

    /// Takes a complete request's outcome.
    #[inline(never)]
    fn retire(&mut self, index: u32, handle: u32, keep: bool) -> Result<Completion> {
        let request = self.requests.get_mut(handle)?;
        let (comm, released) = (request.comm, !keep && request.plan.is_none());
        let mut outcome = match std::mem::replace(&mut request.state, State::Inactive) {
            State::Transfer(transfer) => self.rank.transport.borrow_mut().take(transfer),
            State::Task(task, _) => self.tasks.take(task),
            State::Done(outcome) => outcome,
            State::Moved(moved) => moved.outcome(),
            State::Inactive | State::Generalized | State::Deferred => {
                unreachable!("the request is complete")
            }
        };
        if outcome.stamp.signature != request.expects {
            self.rank.compare_types(request, &outcome);
        }
        if self.rank.is_observed() {
            self.rank.observe_completion(handle, &outcome);
            // A request that is kept is retired again.
            outcome.stamp.preface = None;
        }
        let datatype = request.datatype.as_ref().filter(|_| request.has_gaps);
        if datatype.is_some_and(|datatype| datatype.elements_in(outcome.bytes).is_none()) {
            let bytes = outcome.bytes;
            outcome.error = Some(error!(
                Type,
                "the message's {bytes} bytes end inside an element of the receive's datatype"
            ));
        }
        let status = self.status(&mut outcome);
        if keep {
            self.requests.get_mut(handle)?.state = State::Done(outcome);
        } else if released {
            self.requests.discard(handle);
        }
        Ok(Completion { status, index, comm, released })
    }

    /// The address has been checked.
    #[inline(always)]
    fn report(&self, address: u32, completion: Completion) {
        let mut bytes = [0; Completion::SIZE];
        completion.encode(&mut bytes);
        self.rank.seams.write_own_array(address.into(), bytes);
    }

    /// Retires what the goal asks for, and gives how many that was.
    #[inline(never)]
    fn retire_complete(&mut self, goal: Goal, keep: bool, completions: u32) -> Result<u32> {
        let (mut count, is_plain) = (0, !keep && !self.rank.is_observed());
        for at in 0..self.waiting.active.len() {
            let (index, handle) = self.waiting.active[at];
            if goal == Goal::All || self.is_complete(handle) {
                let place = completions + count * Completion::SIZE as u32;
                if is_plain && let Some(completion) = self.retire_plain(index, handle) {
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
        completions: u32,
    ) -> Result<Waited<Outcome>> {
        if !std::mem::take(&mut self.waiting.parked) {
            self.list_active(requests, goal, completions)?;
        }
        self.progress();
        if !block {
            self.rank.observe_form(Form::Nonblocking);
        }
        if let Some(bytes) = self.rank.applications.scratch_needed() {
            return Ok(Waited::Return(Outcome { verdict: Verdict::Apply, count: bytes }));
        }
        if self.waiting.active.is_empty() {
            let inactive = Outcome { verdict: Verdict::Inactive, count: 0 };
            return Ok(if block { Waited::Return(inactive) } else { Waited::Yield(inactive) });
        }
        if !self.goal_is_met(goal) {
            self.waiting.parked = block;
            return Ok(if block {
                if goal == Goal::All {
                    self.let_senders_lead(self.waiting.active.len() - self.waiting.complete);
                }
                Waited::Park
            } else {
                self.rank.observe_miss();
                Waited::Yield(Outcome { verdict: Verdict::Pending, count: 0 })
            });
        }
        let count = self.retire_complete(goal, keep, completions)?;
        let complete = Outcome { verdict: Verdict::Complete, count };
        Ok(if std::mem::take(&mut self.waiting.gives_way) {
            Waited::Yield(complete)
        } else {
            Waited::Return(complete)
        })
    }

    /// False leaves the request to [`wait_for`](Self::wait_for).
    #[inline(always)]
    pub(super) fn wait_for_one(
        &mut self,
        handle: u32,
        place: u32,
    ) -> std::result::Result<bool, Stop> {
        self.progress();
        let is_usual =
            self.requests.find(handle).is_some_and(|it| !matches!(it.state, State::Inactive))
                && self.rank.known_place(place, Completion::SIZE as u32).is_some()
                && self.rank.applications.scratch_needed().is_none()
                && !self.waiting.gives_way;
        if !is_usual {
            return Ok(false);
        }
        if !self.is_complete(handle) {
            self.waiting.unposted = None;
            self.waiting.active.clear();
            self.waiting.active.push((0, handle));
            return Err(Stop::Park);
        }
        if let Some(completion) = self.retire_plain(0, handle) {
            self.report(place, completion);
            return Ok(true);
        }
        Ok(self.retire(0, handle, false).map(|completion| self.report(place, completion)).is_ok())
    }

    /// The requests that a parked rank still waits for.
    pub(crate) fn awaited_requests(&self) -> impl Iterator<Item = &Request> {
        let listed = self.waiting.active.iter().filter(|_| self.waiting.unposted.is_none());
        let pending = listed.filter(|&&(_, handle)| !self.is_complete(handle));
        pending.filter_map(|&(_, handle)| self.requests.get(handle).ok())
    }
}

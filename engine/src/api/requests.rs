use std::rc::Rc;

use crate::error::Result;
use crate::far::talk::Question;
use crate::guest::List;
use crate::rank::{Pending, Rank};
use crate::request::{Made, Outcome, Plan, Purpose, Request, State};
use crate::tasks::{TaskId, Work};
use crate::transport::Receipt;
use crate::wit::{self, Goal, Requests, Status};
use crate::{Engine, Waited, abi};

impl Engine {
    #[inline(always)]
    pub(super) fn add_request(&mut self, comm: u32, state: State) -> Result<u32> {
        self.requests.ensure_room()?;
        Ok(self.requests.insert_with(|| Request::new(comm, state)))
    }

    pub(super) fn add_plan(&mut self, comm: u32, plan: Plan) -> Result<u32> {
        self.requests.insert(Request {
            plan: Some(Rc::new(plan)),
            site: self.rank.site(),
            ..Request::new(comm, State::Inactive)
        })
    }

    #[inline]
    pub(super) fn start_task(
        &mut self,
        purpose: Purpose,
        work: impl Future<Output = Result<Outcome>> + 'static,
    ) -> State {
        self.start_boxed(purpose, Box::pin(work))
    }

    #[inline]
    pub(super) fn start_boxed(&mut self, purpose: Purpose, work: Work) -> State {
        let task = self.tasks.spawn_boxed(&self.rank.ready, work);
        if self.tasks.is_finished(task) {
            State::Done(self.tasks.take(task))
        } else {
            State::Task(task, purpose)
        }
    }

    /// Starts the task of a call that blocks. While the host has nothing else to run, the task is seen
    /// through here, which saves its request and the call to `wait`.
    #[inline(always)]
    pub(super) fn start_blocking(
        &mut self,
        comm: u32,
        purpose: Purpose,
        work: Work,
    ) -> Result<u32> {
        let spins = !self.rank.is_observed();
        self.rank.may_spin.set(spins);
        let task = self.tasks.spawn_boxed(&self.rank.ready, work);
        self.rank.may_spin.set(false);
        if self.tasks.is_finished(task) || spins && self.see_through(task) {
            self.tasks.take(task).error.map_or(Ok(abi::REQUEST_NULL), Err)
        } else {
            self.add_request(comm, State::Task(task, purpose))
        }
    }

    fn see_through(&mut self, task: TaskId) -> bool {
        while self.rank.applications.scratch_needed().is_none()
            && self.rank.seams.spin_until(&|| self.rank.has_work())
        {
            self.progress();
            if self.tasks.is_finished(task) {
                return true;
            }
        }
        false
    }

    /// Starts a task, and makes its request.
    pub(super) fn spawn(
        &mut self,
        comm: u32,
        purpose: Purpose,
        work: impl Future<Output = Result<Outcome>> + 'static,
    ) -> Result<u32> {
        self.requests.ensure_room()?;
        let state = self.start_task(purpose, work);
        self.add_request(comm, state)
    }

    /// The guest's view of an outcome. What it made gets its handle, once.
    #[inline]
    pub(super) fn status(&mut self, outcome: &mut Outcome) -> Status {
        let made = match std::mem::replace(&mut outcome.made, Made::Handle(0)) {
            Made::Handle(handle) => Ok(handle),
            Made::Comm(comm) => self.comms.insert(comm),
            Made::Message(claimed) => self.messages.insert(*claimed),
        };
        let made = made.unwrap_or_else(|error| {
            outcome.error = Some(error);
            0
        });
        outcome.made = Made::Handle(made);
        let Outcome { source, tag, bytes, cancelled, ref error, .. } = *outcome;
        if error.is_some() {
            self.last_error.clone_from(error);
        }
        let error = error.as_ref().map_or(0, |error| error.class() as i32);
        Status { bytes: bytes as i64, source, tag, error, made, cancelled }
    }
}

/// Cancels a send through the agent of its receiver's node, whatever the receiver is doing.
async fn recall(rank: Rc<Rank>, receipt: Receipt, state: State) -> Result<Outcome> {
    let (node, ticket) = (rank.process_in(receipt.to).node, receipt.ticket.0);
    let cancelled =
        rank.ask(node, Question::Cancel { ticket }).await.is_ok_and(|yes| !yes.is_empty());
    let outcome = match state {
        State::Transfer(transfer) => Pending::new(&rank, Ok(Some(transfer))).outcome().await,
        State::Done(outcome) => outcome,
        _ => unreachable!("a send is a transfer until it is done"),
    };
    Ok(Outcome { cancelled: cancelled || outcome.cancelled, ..outcome })
}

impl Requests for Engine {
    #[inline]
    fn wait(
        &mut self,
        requests: List<u32>,
        goal: Goal,
        block: bool,
        keep: bool,
        completions: u32,
    ) -> Result<Waited<wit::Outcome>> {
        self.wait_for(requests, goal, block, keep, completions)
    }

    fn start(&mut self, handle: u32) -> Result<()> {
        self.lifecycle.ensure_open()?;
        let request = self.requests.get(handle)?;
        let plan =
            request.plan.clone().ok_or_else(|| error!(Request, "the request is not persistent"))?;
        ensure!(matches!(request.state, State::Inactive), Request, "the request is active already");
        self.rank.observe_start(handle);
        let state = match &*plan {
            Plan::Send(send) => {
                let (state, receipt) = self.start_send(send, true)?;
                self.requests.get_mut(handle)?.receipt = receipt;
                state
            }
            Plan::Receive(receive) => self.start_receive(receive.clone())?,
            Plan::Collective(call, pledge) => {
                let work = self.collective_work(call.clone(), pledge.clone());
                self.start_boxed(Purpose::Collective(call.operation), work)
            }
            Plan::Partitioned(partitioned) => {
                self.start_task(Purpose::Local("its partitions"), partitioned.clone().round())
            }
        };
        self.requests.get_mut(handle)?.state = state;
        Ok(())
    }

    fn cancel(&mut self, handle: u32) -> Result<()> {
        self.post_deferred();
        let request = self.requests.get_mut(handle)?;
        let mut transport = self.rank.transport.borrow_mut();
        match request.state {
            State::Inactive => return Err(error!(Request, "the request is not active")),
            State::Task(_, Purpose::Collective(_) | Purpose::Joint(..)) => {
                return Err(error!(Request, "a collective operation cannot be cancelled"));
            }
            _ if transport.cancel_send(&self.rank, request.receipt) => {
                let cancelled = State::Done(Outcome { cancelled: true, ..Outcome::EMPTY });
                if let State::Transfer(transfer) = std::mem::replace(&mut request.state, cancelled)
                {
                    transport.detach(transfer);
                }
            }
            State::Transfer(_) | State::Done(_) if request.receipt.has_left_node(&self.rank) => {
                drop(transport);
                let receipt = std::mem::take(&mut request.receipt);
                let state = std::mem::replace(&mut request.state, State::Inactive);
                let work = recall(self.rank.clone(), receipt, state);
                let state = self.start_task(Purpose::Local("its send to be cancelled"), work);
                self.requests.get_mut(handle)?.state = state;
            }
            State::Transfer(transfer) => transport.cancel_receive(&self.rank, transfer),
            State::Deferred => unreachable!("it has been posted"),
            // A cancellation may fail, and then the operation completes as usual.
            State::Task(..) | State::Generalized | State::Done(_) | State::Moved(_) => {}
        }
        Ok(())
    }

    fn free(&mut self, handle: u32) -> Result<()> {
        self.post_deferred();
        match self.requests.get(handle)?.state {
            State::Transfer(transfer) => self.rank.transport.borrow_mut().detach(transfer),
            State::Task(
                task,
                Purpose::Local(_) | Purpose::Probe(_) | Purpose::Lock(_) | Purpose::Backlog,
            ) => self.tasks.detach(task),
            State::Task(..) => {
                return Err(error!(
                    Request,
                    "the request of a collective cannot be freed while it is active"
                ));
            }
            State::Deferred => unreachable!("it has been posted"),
            State::Inactive | State::Generalized | State::Done(_) | State::Moved(_) => {}
        }
        self.rank.end_loans(handle, None);
        self.requests.remove(handle).map(drop)
    }

    fn comm_of(&mut self, request: u32) -> Result<u32> {
        Ok(self.requests.get(request)?.comm)
    }

    fn create(&mut self) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        self.add_request(abi::COMM_NULL, State::Generalized)
    }

    fn failed(&mut self, comm: u32) -> Result<u32> {
        let error = self.last_error.clone().ok_or_else(|| error!(Other, "no call has failed"))?;
        self.add_request(comm, State::Done(Outcome::failed(error)))
    }

    fn complete(&mut self, request: u32) -> Result<()> {
        let state = &mut self.requests.get_mut(request)?.state;
        ensure!(
            matches!(state, State::Generalized),
            Request,
            "the request is not a pending generalized one"
        );
        *state = State::Done(Outcome::EMPTY);
        Ok(())
    }
}

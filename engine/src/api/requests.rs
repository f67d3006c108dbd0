//! The interface `requests`, and how the other interfaces start tasks and make their requests.

use std::rc::Rc;

use crate::error::Result;
use crate::guest::{Address, List};
use crate::query::Query;
use crate::rank::Rank;
use crate::request::{Completed, Created, Persistent, Purpose, Request, State};
use crate::tasks::{TaskId, Work};
use crate::transport::{CancelHandle, Outcome};
use crate::wit::{self, Goal, Requests, Status};
use crate::{Engine, Waited, abi};

/// Makes a future the body of a task.
#[inline]
pub(super) fn boxed(
    work: impl Future<Output = Result<impl Into<Completed>>> + 'static,
) -> Work<Completed> {
    Box::pin(async { work.await.map(Into::into) })
}

impl Engine {
    #[inline(always)]
    pub(super) fn add_request(&mut self, comm: u32, state: State) -> Result<u32> {
        self.requests.ensure_room()?;
        Ok(self.requests.insert_with(|| Request::new(comm, state)))
    }

    pub(super) fn add_persistent(&mut self, comm: u32, persistent_call: Persistent) -> Result<u32> {
        self.requests.insert(Request {
            persistent_call: Some(Rc::new(persistent_call)),
            site: self.observer.site(),
            ..Request::new(comm, State::Inactive)
        })
    }

    #[inline]
    pub(super) fn start_task(
        &mut self,
        purpose: Purpose,
        work: impl Future<Output = Result<impl Into<Completed>>> + 'static,
    ) -> State {
        self.start_boxed(purpose, boxed(work))
    }

    #[inline]
    pub(super) fn start_boxed(&mut self, purpose: Purpose, work: Work<Completed>) -> State {
        let task = self.tasks.spawn(&self.rank.ready, work);
        if self.tasks.is_finished(task) {
            State::Done(Completed::of(self.tasks.take(task)))
        } else {
            State::Task(task, purpose)
        }
    }

    /// Starts the task of a blocking call. While the host has nothing else to run, this spins until the
    /// task ends, which saves a request and the guest's call to `wait`.
    #[inline(always)]
    pub(super) fn start_blocking(
        &mut self,
        comm: u32,
        purpose: Purpose,
        work: Work<Completed>,
    ) -> Result<u32> {
        let spins = !self.observer.is_active();
        self.rank.may_spin.set(spins);
        let task = self.tasks.spawn(&self.rank.ready, work);
        self.rank.may_spin.set(false);
        if self.tasks.is_finished(task) || spins && self.spin_until_finished(task) {
            self.tasks.take(task)?.outcome.error.map_or(Ok(abi::REQUEST_NULL), Err)
        } else {
            self.add_request(comm, State::Task(task, purpose))
        }
    }

    fn spin_until_finished(&mut self, task: TaskId) -> bool {
        while self.rank.user_op_calls.scratch_needed().is_none()
            && self.rank.host.spin_until(&|| self.rank.has_work())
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
        work: impl Future<Output = Result<impl Into<Completed>>> + 'static,
    ) -> Result<u32> {
        self.requests.ensure_room()?;
        let state = self.start_task(purpose, work);
        self.add_request(comm, state)
    }

    /// The status that the guest gets. What the operation has created is given its handle here, only
    /// once.
    #[inline]
    pub(super) fn status(&mut self, Completed { outcome, created }: &mut Completed) -> Status {
        let made = match std::mem::replace(created, Created::Handle(0)) {
            Created::Handle(handle) => Ok(handle),
            Created::Comm(comm) => self.insert_comm(comm),
            Created::Message(claimed) => self.messages.insert(*claimed),
        };
        let made = made.unwrap_or_else(|error| {
            outcome.error = Some(error);
            0
        });
        *created = Created::Handle(made);
        let Outcome { source, tag, bytes, cancelled, ref error, .. } = *outcome;
        if error.is_some() {
            self.last_error.clone_from(error);
        }
        let error = error.as_ref().map_or(0, |error| error.class() as i32);
        Status { bytes: bytes as i64, source, tag, error, made, cancelled }
    }
}

/// Cancels a send through the agent of its receiver's node, whatever the receiver is doing.
async fn cancel_remotely(
    rank: Rc<Rank>,
    cancel_handle: CancelHandle,
    state: State,
) -> Result<Outcome> {
    let (node, token) = (rank.process_in(cancel_handle.to).node, cancel_handle.token.0);
    let cancelled =
        rank.query(node, Query::Cancel { token }, &[]).await.is_ok_and(|yes| !yes.is_empty());
    let outcome = match state {
        State::Transfer(transfer) => rank.wait(transfer).await,
        State::Done(completed) => completed.outcome,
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
        completions: Address,
    ) -> Result<Waited<wit::Outcome>> {
        self.wait_for(requests, goal, block, keep, completions)
    }

    fn start(&mut self, handle: u32) -> Result<()> {
        self.lifecycle.ensure_open()?;
        let request = self.requests.get(handle)?;
        let persistent_call = request
            .persistent_call
            .clone()
            .ok_or_else(|| error!(Request, "the request is not persistent"))?;
        ensure!(matches!(request.state, State::Inactive), Request, "the request is active already");
        self.observer.observe_start(handle);
        let state = match &*persistent_call {
            Persistent::Send(send) => {
                let (state, cancel_handle) = self.start_send(send, true)?;
                self.requests.get_mut(handle)?.cancel_handle = cancel_handle;
                state
            }
            Persistent::Receive(receive) => self.start_receive(receive.clone())?,
            Persistent::Collective(call, comparisons) => {
                let work = self.collective_work(call.clone(), comparisons.clone());
                self.start_boxed(Purpose::Collective(call.operation), work)
            }
            Persistent::Partitioned(partitioned) => {
                self.start_task(Purpose::Local("its partitions"), partitioned.clone().round())
            }
        };
        self.requests.get_mut(handle)?.state = state;
        Ok(())
    }

    fn cancel(&mut self, handle: u32) -> Result<()> {
        self.post_unposted();
        let request = self.requests.get_mut(handle)?;
        let mut transport = self.rank.transport.borrow_mut();
        match request.state {
            State::Inactive => return Err(error!(Request, "the request is not active")),
            State::Task(_, Purpose::Collective(_) | Purpose::OtherCollective(..)) => {
                return Err(error!(Request, "a collective operation cannot be cancelled"));
            }
            _ if transport.cancel_send(&self.rank, request.cancel_handle) => {
                let cancelled = State::done(Outcome { cancelled: true, ..Outcome::EMPTY });
                if let State::Transfer(transfer) = std::mem::replace(&mut request.state, cancelled)
                {
                    transport.detach(transfer);
                }
            }
            State::Transfer(_) | State::Done(_)
                if request.cancel_handle.has_left_node(&self.rank) =>
            {
                drop(transport);
                let cancel_handle = std::mem::take(&mut request.cancel_handle);
                let state = std::mem::replace(&mut request.state, State::Inactive);
                let work = cancel_remotely(self.rank.clone(), cancel_handle, state);
                let state = self.start_task(Purpose::Local("its send to be cancelled"), work);
                self.requests.get_mut(handle)?.state = state;
            }
            State::Transfer(transfer) => transport.cancel_receive(&self.rank, transfer),
            State::Unposted => unreachable!("it has been posted"),
            // A cancellation may fail, and then the operation completes as usual.
            State::Task(..) | State::Generalized | State::Done(_) | State::Succeeded(_) => {}
        }
        Ok(())
    }

    fn free(&mut self, handle: u32) -> Result<()> {
        self.post_unposted();
        let request = self.requests.get(handle)?;
        match request.state {
            State::Transfer(transfer) => {
                if self.observer.checks && self.rank.transport.borrow().fills_buffer(transfer) {
                    self.observer.warn_of_freed_receive(request.site);
                }
                self.rank.transport.borrow_mut().detach(transfer);
            }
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
            State::Unposted => unreachable!("it has been posted"),
            State::Inactive | State::Generalized | State::Done(_) | State::Succeeded(_) => {}
        }
        self.observer.release_buffers(handle, None);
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
        self.add_request(comm, State::done(Outcome::failed(error)))
    }

    fn complete(&mut self, request: u32) -> Result<()> {
        let state = &mut self.requests.get_mut(request)?.state;
        ensure!(
            matches!(state, State::Generalized),
            Request,
            "the request is not a pending generalized one"
        );
        *state = State::done(Outcome::EMPTY);
        Ok(())
    }
}

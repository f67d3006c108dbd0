//! Runs a rank's multi-step operations, which are `async` functions.
//!
//! A task is polled when it starts, and again only after something that it waits for has woken
//! it. All of this happens inside the rank's own calls, so nothing here is shared between threads.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use slab::Slab;
use smallvec::SmallVec;

use crate::error::Result;
use crate::request::Outcome;

pub type TaskId = usize;

/// The task that runs, and those that are to run again. A needless wake-up is harmless.
#[derive(Default)]
pub struct Ready {
    current: Cell<TaskId>,
    woken: RefCell<VecDeque<TaskId>>,
}

impl Ready {
    #[inline]
    pub fn current(&self) -> TaskId {
        self.current.get()
    }

    #[inline]
    pub fn wake(&self, task: TaskId) {
        self.woken.borrow_mut().push_back(task);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.woken.borrow().is_empty()
    }

    #[inline]
    fn next(&self) -> Option<TaskId> {
        self.woken.borrow_mut().pop_front()
    }
}

/// Wakes the tasks that wait for some state to change.
#[derive(Debug, Default)]
pub struct Signal {
    waiters: RefCell<SmallVec<[TaskId; 2]>>,
}

impl Signal {
    #[inline]
    pub fn raise(&self, ready: &Ready) {
        let mut waiters = self.waiters.borrow_mut();
        if !waiters.is_empty() {
            waiters.drain(..).for_each(|task| ready.wake(task));
        }
    }

    /// Waits until `check` gives a value, asking again each time the signal is raised.
    pub async fn until<T>(&self, ready: &Ready, mut check: impl FnMut() -> Option<T>) -> T {
        poll_fn(|_| match check() {
            Some(value) => Poll::Ready(value),
            None => {
                self.waiters.borrow_mut().push(ready.current());
                Poll::Pending
            }
        })
        .await
    }
}

/// Lets tasks through one at a time, in the order in which they came.
#[derive(Debug, Default)]
pub struct Turnstile {
    line: RefCell<VecDeque<TaskId>>,
}

/// Holds the turnstile until it is dropped.
pub struct Turn<'a>(&'a Turnstile, &'a Ready);

impl Turnstile {
    #[inline]
    pub async fn enter<'a>(&'a self, ready: &'a Ready) -> Turn<'a> {
        let me = ready.current();
        self.occupy(me);
        poll_fn(|_| if self.line.borrow()[0] == me { Poll::Ready(()) } else { Poll::Pending })
            .await;
        Turn(self, ready)
    }

    #[inline]
    pub fn is_free(&self) -> bool {
        self.line.borrow().is_empty()
    }

    /// Joins the line. Whoever is first in it holds the turnstile until it calls [`vacate`](Self::vacate).
    #[inline]
    pub fn occupy(&self, task: TaskId) {
        self.line.borrow_mut().push_back(task);
    }

    #[inline]
    pub fn vacate(&self, ready: &Ready) {
        let mut line = self.line.borrow_mut();
        line.pop_front();
        if let Some(&next) = line.front() {
            ready.wake(next);
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.vacate(self.1);
    }
}

pub type Work = Pin<Box<dyn Future<Output = Result<Outcome>>>>;

enum Task {
    /// A detached task has no request, and is forgotten when it ends.
    Running {
        work: Work,
        detached: bool,
    },
    Finished(Outcome),
}

#[derive(Default)]
pub struct Tasks {
    tasks: Slab<Task>,
}

impl Tasks {
    /// Starts a task, and runs it as far as it goes.
    #[inline]
    pub fn spawn(
        &mut self,
        ready: &Ready,
        work: impl Future<Output = Result<Outcome>> + 'static,
    ) -> TaskId {
        self.spawn_boxed(ready, Box::pin(work))
    }

    #[inline(always)]
    pub fn spawn_boxed(&mut self, ready: &Ready, work: Work) -> TaskId {
        let id = self.tasks.insert(Task::Running { work, detached: false });
        self.poll(ready, id);
        id
    }

    fn poll(&mut self, ready: &Ready, id: TaskId) {
        let Some(Task::Running { work, detached }) = self.tasks.get_mut(id) else { return };
        ready.current.set(id);
        let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        else {
            return;
        };
        if *detached {
            self.tasks.remove(id);
        } else {
            self.tasks[id] = Task::Finished(result.unwrap_or_else(Outcome::failed));
        }
    }

    #[inline(never)]
    pub fn run_woken(&mut self, ready: &Ready) {
        while let Some(id) = ready.next() {
            self.poll(ready, id);
        }
    }

    #[inline]
    pub fn is_finished(&self, id: TaskId) -> bool {
        matches!(self.tasks.get(id), Some(Task::Finished(_)))
    }

    /// Ends a finished task.
    pub fn take(&mut self, id: TaskId) -> Outcome {
        match self.tasks.remove(id) {
            Task::Finished(outcome) => outcome,
            Task::Running { .. } => unreachable!("only finished tasks are taken"),
        }
    }

    pub fn detach(&mut self, id: TaskId) {
        match &mut self.tasks[id] {
            Task::Running { detached, .. } => *detached = true,
            Task::Finished(_) => drop(self.tasks.remove(id)),
        }
    }
}

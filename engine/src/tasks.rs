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

pub type TaskId = usize;

/// The task that runs, and those that are to run again. A needless wake-up is harmless.
#[derive(Default)]
pub struct ReadyQueue {
    current: Cell<TaskId>,
    woken: RefCell<VecDeque<TaskId>>,
}

impl ReadyQueue {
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
    pub fn raise(&self, ready: &ReadyQueue) {
        let mut waiters = self.waiters.borrow_mut();
        if !waiters.is_empty() {
            waiters.drain(..).for_each(|task| ready.wake(task));
        }
    }

    /// Waits until `check` gives a value, asking again each time the signal is raised.
    pub async fn until<T>(&self, ready: &ReadyQueue, mut check: impl FnMut() -> Option<T>) -> T {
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

/// A mutex for tasks, which get it in the order in which they asked.
#[derive(Debug, Default)]
pub struct TaskMutex {
    queue: RefCell<VecDeque<TaskId>>,
}

/// Holds the mutex until it is dropped.
pub struct TaskGuard<'a>(&'a TaskMutex, &'a ReadyQueue);

impl TaskMutex {
    #[inline]
    pub async fn lock<'a>(&'a self, ready: &'a ReadyQueue) -> TaskGuard<'a> {
        let me = ready.current();
        self.enqueue(me);
        poll_fn(|_| if self.queue.borrow()[0] == me { Poll::Ready(()) } else { Poll::Pending })
            .await;
        TaskGuard(self, ready)
    }

    #[inline]
    pub fn is_free(&self) -> bool {
        self.queue.borrow().is_empty()
    }

    /// Asks for the mutex without waiting. Whoever is first in the queue holds it until it calls
    /// [`unlock`](Self::unlock).
    #[inline]
    pub fn enqueue(&self, task: TaskId) {
        self.queue.borrow_mut().push_back(task);
    }

    #[inline]
    pub fn unlock(&self, ready: &ReadyQueue) {
        let mut queue = self.queue.borrow_mut();
        queue.pop_front();
        if let Some(&next) = queue.front() {
            ready.wake(next);
        }
    }
}

impl Drop for TaskGuard<'_> {
    fn drop(&mut self) {
        self.0.unlock(self.1);
    }
}

/// The body of a task that gives a `T`.
pub type Work<T = ()> = Pin<Box<dyn Future<Output = Result<T>>>>;

enum Task<T> {
    /// A detached task has no request, and is forgotten when it ends.
    Running {
        work: Work<T>,
        detached: bool,
    },
    Finished(Result<T>),
}

pub struct Tasks<T> {
    tasks: Slab<Task<T>>,
}

impl<T> Tasks<T> {
    pub fn new() -> Self {
        Self { tasks: Slab::new() }
    }

    /// Starts a task, and runs it as far as it goes.
    #[inline(always)]
    pub fn spawn(&mut self, ready: &ReadyQueue, work: Work<T>) -> TaskId {
        let id = self.tasks.insert(Task::Running { work, detached: false });
        self.poll(ready, id);
        id
    }

    fn poll(&mut self, ready: &ReadyQueue, id: TaskId) {
        let Some(Task::Running { work, detached }) = self.tasks.get_mut(id) else { return };
        ready.current.set(id);
        let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
        else {
            return;
        };
        if *detached {
            self.tasks.remove(id);
        } else {
            self.tasks[id] = Task::Finished(result);
        }
    }

    #[inline(never)]
    pub fn run_woken(&mut self, ready: &ReadyQueue) {
        while let Some(id) = ready.next() {
            self.poll(ready, id);
        }
    }

    #[inline]
    pub fn is_finished(&self, id: TaskId) -> bool {
        matches!(self.tasks.get(id), Some(Task::Finished(_)))
    }

    /// Ends a finished task.
    pub fn take(&mut self, id: TaskId) -> Result<T> {
        match self.tasks.remove(id) {
            Task::Finished(result) => result,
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

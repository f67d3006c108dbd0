//! One-sided communication (chapter 12).
//!
//! Peers can access a rank's items only in an active-target epoch, which borrows the window on that
//! rank too, or under a lock. So a rank may safely hold a reference to its items while it has both
//! the window borrowed and its own exclusive lock.

mod epoch;
mod memory;
mod shared;

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use rmpi_sys::abi::{MPI_MODE_NOPRECEDE, MPI_MODE_NOSUCCEED, Win};
use rmpi_sys::windows::{self, Flavor, Span};

pub use self::epoch::{Epoch, Integer, LockEpoch, Target};
use self::epoch::{in_epoch, synchronize};
pub(crate) use self::memory::reclaim;
use self::memory::{Exposed, Memory};
pub use self::shared::SharedWindow;
use crate::envelope::number;
use crate::error::host;
use crate::progress::wait_if_active;
use crate::{Comm, Element, Group, Rank, Result};

/// Each rank's array of `T`s, which the others read and write while it computes (section 12.2).
///
/// Accesses take place in an epoch: [`fence`](Self::fence), [`among`](Self::among),
/// [`lock`](Self::lock) or [`lock_all`](Self::lock_all). Between epochs, [`local`](Self::local) lends
/// out the rank's own items. The memory is freed when all ranks have dropped the window.
///
/// ```standalone_crate
/// rmpi::run(|world| {
///     let (rank, size) = (world.rank(), world.size());
///     let mut window = world.window(&[0])?;
///     window.fence(|epoch| epoch.put(&rank, ((rank + 1) % size, 0)))?;
///     assert_eq!(window.local()?[0], (rank + size - 1) % size);
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct Window<'mpi, T> {
    exposed: Exposed<'mpi>,
    items: *mut [T],
    rank: Rank,
}

/// A lock type (section 12.5.3).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    /// Other origins may hold shared locks at the same time (`MPI_LOCK_SHARED`).
    Shared,
    /// No other origin may hold a lock at the same time (`MPI_LOCK_EXCLUSIVE`).
    Exclusive,
}

/// One-sided communication (chapter 12).
impl<'mpi> Comm<'mpi> {
    /// A window that starts as a copy of `items`, whose number may differ between the ranks.
    pub fn window<T: Element>(&self, items: &[T]) -> Result<Window<'mpi, T>> {
        Window::new(self, items.len(), |own| own.copy_from_slice(items))
    }

    /// A window of `len` zeroed items (`MPI_Win_allocate`).
    pub fn zeroed_window<T: Element>(&self, len: usize) -> Result<Window<'mpi, T>> {
        Window::new(self, len, |_| ())
    }
}

impl<'mpi, T: Element> Window<'mpi, T> {
    fn new(comm: &Comm<'mpi>, len: usize, fill: impl FnOnce(&mut [T])) -> Result<Self> {
        let memory = Memory::new(len as u64 * size_of::<T>() as u64, align_of::<T>());
        let exposed = Exposed::new::<T>(comm, Flavor::Fixed, memory, |memory| {
            // SAFETY: zeros are `T`s, and no peer knows of the memory yet.
            fill(unsafe { &mut *memory.items(0, len) });
            (memory.items(0, len), Span::EMPTY)
        })?;
        let items = exposed.memory().items(0, len);
        Ok(Self { exposed, items, rank: comm.rank() })
    }

    /// This rank's items. It holds the rank's exclusive lock, so others' locks wait until it is dropped.
    pub fn local(&mut self) -> Result<Local<'_, T>> {
        let (window, rank) = (self.exposed.handle, number(self.rank));
        wait_if_active(host(windows::lock(window, rank, true, 0))?)?;
        Ok(Local { window, rank, items: self.items, borrow: PhantomData })
    }

    /// Runs `work` between two fences (`MPI_Win_fence`). All ranks must call it. When it returns,
    /// the accesses of all are complete.
    pub fn fence<'env, R>(
        &mut self,
        work: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let window = self.exposed.handle;
        wait_if_active(host(windows::fence(window, MPI_MODE_NOPRECEDE))?)?;
        in_epoch(
            window,
            |epoch| work(epoch),
            || synchronize(windows::fence(window, MPI_MODE_NOSUCCEED)),
        )
    }

    /// Runs `work`, which may access `targets`, while `origins` may access this rank
    /// (`MPI_Win_post`, `_start`, `_complete` and `_wait`). Each target must call it with this rank
    /// among its origins, and each origin with this rank among its targets. Either group may be
    /// empty.
    pub fn among<'env, R>(
        &mut self,
        origins: &Group,
        targets: &Group,
        work: impl for<'scope> FnOnce(&'scope Epoch<'scope, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let window = self.exposed.handle;
        host(windows::post(window, origins.handle, 0))?;
        let access = |_: &LockEpoch<'_, '_, T>| {
            wait_if_active(host(windows::start(window, targets.handle, 0))?)?;
            in_epoch(window, |epoch| work(epoch), || synchronize(windows::complete(window)))
        };
        in_epoch(window, access, || synchronize(windows::end_exposure(window)))
    }

    /// Runs `work`, which may access `rank`, under that rank's lock (`MPI_Win_lock`). That rank need
    /// not call anything.
    pub fn lock<'env, R>(
        &mut self,
        lock: Lock,
        rank: Rank,
        work: impl for<'scope> FnOnce(&'scope LockEpoch<'scope, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let (window, rank) = (self.exposed.handle, number(rank));
        wait_if_active(host(windows::lock(window, rank, lock == Lock::Exclusive, 0))?)?;
        in_epoch(window, work, || synchronize(windows::unlock(window, rank)))
    }

    /// Runs `work` under shared locks on all ranks (`MPI_Win_lock_all`). It is not collective.
    pub fn lock_all<'env, R>(
        &mut self,
        work: impl for<'scope> FnOnce(&'scope LockEpoch<'scope, 'env, T>) -> Result<R>,
    ) -> Result<R> {
        let window = self.exposed.handle;
        wait_if_active(host(windows::lock_all(window, 0))?)?;
        in_epoch(window, work, || synchronize(windows::unlock_all(window)))
    }
}

/// A rank's own items in a [`Window`], as a slice that no peer can touch.
#[derive(Debug)]
pub struct Local<'window, T> {
    window: Win,
    rank: i32,
    items: *mut [T],
    borrow: PhantomData<&'window mut [T]>,
}

impl<T> Deref for Local<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the guard has the window and the lock.
        unsafe { &*self.items }
    }
}

impl<T> DerefMut for Local<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the guard has the window and the lock.
        unsafe { &mut *self.items }
    }
}

impl<T> Drop for Local<'_, T> {
    fn drop(&mut self) {
        // The epoch had no accesses that could fail.
        _ = synchronize(windows::unlock(self.window, self.rank));
    }
}

//! RMA communication calls: put, get and accumulate (section 12.3).

use std::marker::PhantomData;
use std::ops::Deref;

use rmpi_sys::abi::{MPI_ANY_SOURCE, MPI_NO_OP, Op, Win};
use rmpi_sys::{address, types, windows};

use crate::element::zeroed;
use crate::envelope::number;
use crate::error::{ensure, host};
use crate::op::Update;
use crate::progress::wait_if_active;
use crate::{Buffer, BufferMut, Element, Error, Layout, Rank, Result, universe};

/// An [`Element`] that can be compared and swapped.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer")]
pub trait Integer: Element {}

impl<T: Element> Integer for T where crate::op::BitAnd: Update<T> {}

/// Items in a rank's window: `(rank, index)` for those from `index` on, or `(rank, index, &layout)`
/// for a [`Layout`]'s positions from there.
#[derive(Debug)]
pub struct Target<'a, T> {
    rank: Rank,
    index: usize,
    layout: Option<&'a Layout<T>>,
}

impl<T> From<(Rank, usize)> for Target<'_, T> {
    fn from((rank, index): (Rank, usize)) -> Self {
        Self { rank, index, layout: None }
    }
}

impl<'a, T> From<(Rank, usize, &'a Layout<T>)> for Target<'a, T> {
    fn from((rank, index, layout): (Rank, usize, &'a Layout<T>)) -> Self {
        Self { rank, index, layout: Some(layout) }
    }
}

impl<T: Element> Target<'_, T> {
    #[inline]
    fn for_items(self, items: usize) -> Result<windows::Target> {
        let (count, datatype) = match self.layout {
            None => (items as i64, T::datatype()?),
            Some(layout) => {
                let len = layout.item_count();
                ensure!(len == items, Count, "the buffer has {items} items, and the layout {len}");
                let types::Buffer { count, datatype, .. } = layout.at(0);
                (count, datatype)
            }
        };
        let (rank, displacement) = (number(self.rank), self.index as i64);
        Ok(windows::Target { rank, displacement, count, datatype })
    }
}

/// Waits for a synchronization call that completes RMA operations. If the host refuses the call,
/// the buffers may still be in use and there is no safe way to return, so it ends the job.
#[inline]
pub(super) fn synchronize(call: std::result::Result<types::Request, i32>) -> Result {
    wait_if_active(call.unwrap_or_else(|class| universe::fail(&Error::explain(class))))
}

/// Runs `work` in an open epoch, and then `end`, even if `work` fails or panics.
pub(super) fn in_epoch<'env, T, R>(
    window: Win,
    work: impl for<'scope> FnOnce(&'scope LockEpoch<'scope, 'env, T>) -> Result<R>,
    end: impl Fn() -> Result,
) -> Result<R> {
    /// Ends the epoch while a panic unwinds.
    struct Guard<'a, F: Fn() -> Result>(&'a F);

    impl<F: Fn() -> Result> Drop for Guard<'_, F> {
        fn drop(&mut self) {
            _ = self.0();
        }
    }

    let guard = Guard(&end);
    let result = work(&LockEpoch(Epoch { window, lifetimes: PhantomData, item: PhantomData }));
    std::mem::forget(guard);
    let ended = end();
    result.and_then(|value| ended.map(|()| value))
}

/// An access epoch, in which RMA calls on a [`Window`](super::Window) are allowed.
///
/// An access is complete when the epoch ends, and borrows its buffers until then. One that reaches
/// outside the target's window fails, and touches nothing.
#[derive(Debug)]
pub struct Epoch<'scope, 'env: 'scope, T> {
    window: Win,
    /// Invariant, so that a borrow cannot pass for one of a shorter epoch.
    lifetimes: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
    item: PhantomData<*mut T>,
}

impl<'scope, T: Element> Epoch<'scope, '_, T> {
    /// Writes `data` to the target (`MPI_Put`).
    pub fn put<'a, B: Buffer<Item = T> + ?Sized>(
        &self,
        data: &'scope B,
        to: impl Into<Target<'a, T>>,
    ) -> Result {
        self.start_put(data, to.into())
    }

    /// Reads the target into `into` (`MPI_Get`).
    pub fn get<'a, B: BufferMut<Item = T> + ?Sized>(
        &self,
        into: &'scope mut B,
        from: impl Into<Target<'a, T>>,
    ) -> Result {
        self.start_get(into, from.into())
    }

    /// Combines `data` into the target, each item atomically (`MPI_Accumulate`).
    pub fn accumulate<'a, B: Buffer<Item = T> + ?Sized>(
        &self,
        data: &'scope B,
        to: impl Into<Target<'a, T>>,
        op: impl Update<T>,
    ) -> Result {
        let target = to.into().for_items(data.item_count())?;
        self.start_update(data.readable()?, None, target, op.code())
    }

    /// As [`accumulate`](Self::accumulate), and stores what was there in `old` (`MPI_Get_accumulate`).
    pub fn get_accumulate<'a, S: Buffer<Item = T> + ?Sized, R: BufferMut<Item = T> + ?Sized>(
        &self,
        data: &'scope S,
        old: &'scope mut R,
        to: impl Into<Target<'a, T>>,
        op: impl Update<T>,
    ) -> Result {
        let (items, len) = (data.item_count(), old.item_count());
        ensure!(items == len, Count, "the data has {items} items, and `old` {len}");
        let target = to.into().for_items(items)?;
        self.start_update(data.readable()?, Some(old.writable()?), target, op.code())
    }

    fn start_put<B: Buffer + ?Sized>(&self, data: &B, to: Target<T>) -> Result {
        let target = to.for_items(data.item_count())?;
        host(windows::put(self.window, data.readable()?, target, false)).and_then(wait_if_active)
    }

    fn start_get<B: BufferMut + ?Sized>(&self, into: &mut B, from: Target<T>) -> Result {
        let target = from.for_items(into.item_count())?;
        host(windows::get(self.window, into.writable()?, target, false)).and_then(wait_if_active)
    }

    fn start_update(
        &self,
        data: types::Buffer,
        old: Option<types::Buffer>,
        target: windows::Target,
        op: Op,
    ) -> Result {
        let (fetch, old) = (old.is_some(), old.unwrap_or(types::Buffer::EMPTY));
        host(windows::accumulate(self.window, data, old, fetch, target, op, false))
            .and_then(wait_if_active)
    }
}

/// A passive-target [`Epoch`]. Its own methods flush, so they are complete when they return, as are
/// all earlier accesses to the same rank.
///
/// ```standalone_crate
/// use rmpi::{Lock, op::Sum};
///
/// rmpi::run(|world| {
///     let mut counter = world.window(&[0])?;
///     let ticket = counter.lock(Lock::Shared, 0, |epoch| epoch.fetch_and_update(1, (0, 0), Sum))?;
///     assert!(ticket < world.size());
///     Ok(())
/// });
/// ```
#[derive(Debug)]
pub struct LockEpoch<'scope, 'env: 'scope, T>(Epoch<'scope, 'env, T>);

impl<T: Element> LockEpoch<'_, '_, T> {
    /// Completes the accesses so far (`MPI_Win_flush_all`).
    pub fn flush(&self) -> Result {
        synchronize(windows::flush(self.window, MPI_ANY_SOURCE))
    }

    fn flush_to(&self, rank: Rank) -> Result {
        synchronize(windows::flush(self.window, number(rank)))
    }

    /// Writes `data` to the target.
    pub fn write<'a, B: Buffer<Item = T> + ?Sized>(
        &self,
        data: &B,
        to: impl Into<Target<'a, T>>,
    ) -> Result {
        let to @ Target { rank, .. } = to.into();
        self.start_put(data, to).and_then(|()| self.flush_to(rank))
    }

    /// Reads the target into `into`.
    pub fn read<'a, B: BufferMut<Item = T> + ?Sized>(
        &self,
        into: &mut B,
        from: impl Into<Target<'a, T>>,
    ) -> Result {
        let from @ Target { rank, .. } = from.into();
        self.start_get(into, from).and_then(|()| self.flush_to(rank))
    }

    /// Reads one item atomically.
    pub fn load(&self, from: (Rank, usize)) -> Result<T> {
        self.fetch(zeroed(), from, MPI_NO_OP)
    }

    /// Combines `value` into one item atomically, and returns what was there (`MPI_Fetch_and_op`).
    pub fn fetch_and_update(&self, value: T, at: (Rank, usize), op: impl Update<T>) -> Result<T> {
        self.fetch(value, at, op.code())
    }

    fn fetch(&self, value: T, at: (Rank, usize), op: Op) -> Result<T> {
        let (mut old, target) = (zeroed::<T>(), Target::<T>::from(at).for_items(1)?);
        self.start_update(value.readable()?, Some(old.writable()?), target, op)?;
        self.flush_to(at.0)?;
        Ok(old)
    }

    /// Replaces one item with `new` if it is `expected`, atomically, and returns what was there
    /// (`MPI_Compare_and_swap`).
    pub fn compare_and_swap(&self, expected: T, new: T, at: (Rank, usize)) -> Result<T>
    where
        T: Integer,
    {
        let (mut old, target) = (zeroed::<T>(), Target::<T>::from(at).for_items(1)?);
        let [new, expected, fetched] = [address(&new), address(&expected), address(&raw mut old)];
        wait_if_active(host(windows::compare_and_swap(
            self.window,
            new,
            expected,
            fetched,
            target,
        ))?)?;
        self.flush_to(at.0)?;
        Ok(old)
    }
}

impl<'scope, 'env, T> Deref for LockEpoch<'scope, 'env, T> {
    type Target = Epoch<'scope, 'env, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

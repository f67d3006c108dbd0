//! Which synchronisation calls a window allows next, and whom it may access (MPI-5 section 12.5).

use crate::error::Result;
use crate::transport::TransferId;

#[derive(Clone, Copy, Default, PartialEq)]
enum Fence {
    #[default]
    Closed,
    /// A fence has been called, which opens an epoch only if accesses follow before any other
    /// kind of epoch does.
    Open,
    Used,
}

/// A lock that this rank holds. With `MPI_MODE_NOCHECK` it is not `taken`: the target was never asked.
#[derive(Clone, Copy)]
pub struct HeldLock {
    pub exclusive: bool,
    pub taken: bool,
}

#[derive(Default)]
enum Accessing {
    #[default]
    Nobody,
    /// Between start and complete: the targets, sorted.
    Group(Vec<u32>),
    Everyone(HeldLock),
}

/// The locks on single ranks, by rank.
#[derive(Default)]
struct Locks {
    held: Vec<Option<HeldLock>>,
    count: usize,
}

impl Locks {
    fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn has(&self, target: u32) -> bool {
        matches!(self.held.get(target as usize), Some(Some(_)))
    }

    #[inline]
    fn insert(&mut self, target: u32, lock: HeldLock) {
        if self.held.len() <= target as usize {
            std::hint::cold_path();
            self.held.resize(target as usize + 1, None);
        }
        self.held[target as usize] = Some(lock);
        self.count += 1;
    }

    #[inline]
    fn remove(&mut self, target: u32) -> Option<HeldLock> {
        self.held.get_mut(target as usize)?.take().inspect(|_| self.count -= 1)
    }
}

#[derive(Default)]
pub struct Epochs {
    fence: Fence,
    accessing: Accessing,
    locks: Locks,
    /// Between post and wait: the receives by which the origins say that they are done.
    pub exposure: Option<Vec<TransferId>>,
}

impl Epochs {
    /// Checks that no access epoch is open, except perhaps for locks on single ranks.
    #[inline]
    fn ensure_no_wide_epoch(&self) -> Result<()> {
        let missing = match self.accessing {
            Accessing::Group(_) => "MPI_Win_complete",
            Accessing::Everyone(_) => "MPI_Win_unlock_all",
            Accessing::Nobody if self.fence == Fence::Used => "MPI_Win_fence",
            Accessing::Nobody => return Ok(()),
        };
        Err(error!(RmaSync, "an access epoch is open; {missing} must come first"))
    }

    fn ensure_no_access_epoch(&self) -> Result<()> {
        ensure!(
            self.locks.is_empty(),
            RmaSync,
            "a rank is still locked; MPI_Win_unlock must come first"
        );
        self.ensure_no_wide_epoch()
    }

    pub fn ensure_unexposed(&self) -> Result<()> {
        ensure!(
            self.exposure.is_none(),
            RmaSync,
            "an exposure epoch is open; MPI_Win_wait must come first"
        );
        Ok(())
    }

    pub fn ensure_idle(&self) -> Result<()> {
        self.ensure_no_access_epoch().and_then(|()| self.ensure_unexposed())
    }

    pub fn fence(&mut self, opens: bool) -> Result<()> {
        if self.fence == Fence::Used {
            self.fence = Fence::Open;
        }
        self.ensure_idle()?;
        self.fence = if opens { Fence::Open } else { Fence::Closed };
        Ok(())
    }

    /// Whether there have been accesses that only a fence can complete.
    pub fn ends_with_fence(&self) -> bool {
        self.fence == Fence::Used
    }

    /// Checks an access. `None` is `MPI_PROC_NULL`, for which any epoch will do.
    pub fn access(&mut self, target: Option<u32>) -> Result<()> {
        let (allowed, target) = (self.admits(target), target.unwrap_or_default());
        ensure!(
            allowed,
            RmaSync,
            "no epoch allows an access to rank {target}; open one with a fence, a lock or MPI_Win_start"
        );
        Ok(())
    }

    /// The same check, with no error message.
    #[inline(always)]
    pub fn admits(&mut self, target: Option<u32>) -> bool {
        match &self.accessing {
            Accessing::Everyone(_) => true,
            Accessing::Group(targets) => {
                target.is_none_or(|target| targets.binary_search(&target).is_ok())
            }
            Accessing::Nobody if !self.locks.is_empty() => {
                target.is_none_or(|target| self.locks.has(target))
            }
            Accessing::Nobody if self.fence != Fence::Closed => {
                self.fence = if target.is_some() { Fence::Used } else { self.fence };
                true
            }
            // A lock on MPI_PROC_NULL leaves no trace.
            Accessing::Nobody => target.is_none(),
        }
    }

    pub fn start(&mut self, mut targets: Vec<u32>) -> Result<()> {
        self.ensure_no_access_epoch()?;
        targets.sort_unstable();
        (self.accessing, self.fence) = (Accessing::Group(targets), Fence::Closed);
        Ok(())
    }

    pub fn complete(&mut self) -> Result<Vec<u32>> {
        let Accessing::Group(targets) = &mut self.accessing else {
            return Err(error!(RmaSync, "MPI_Win_start has not been called"));
        };
        let targets = std::mem::take(targets);
        self.accessing = Accessing::Nobody;
        Ok(targets)
    }

    /// Checks that `MPI_Win_lock` may be called for the target now.
    #[inline(always)]
    pub fn ensure_lockable(&self, target: u32) -> Result<()> {
        self.ensure_no_wide_epoch()?;
        ensure!(!self.locks.has(target), RmaSync, "this rank has locked rank {target} already");
        Ok(())
    }

    /// Follows [`ensure_lockable`](Self::ensure_lockable).
    #[inline(always)]
    pub fn lock(&mut self, target: u32, lock: HeldLock) {
        self.locks.insert(target, lock);
        self.fence = Fence::Closed;
    }

    #[inline(always)]
    pub fn unlock(&mut self, target: u32) -> Result<HeldLock> {
        self.locks.remove(target).ok_or_else(|| {
            error!(RmaSync, "this rank has not locked rank {target} with MPI_Win_lock")
        })
    }

    pub fn lock_all(&mut self, lock: HeldLock) -> Result<()> {
        self.ensure_no_access_epoch()?;
        (self.accessing, self.fence) = (Accessing::Everyone(lock), Fence::Closed);
        Ok(())
    }

    pub fn unlock_all(&mut self) -> Result<HeldLock> {
        let Accessing::Everyone(lock) = self.accessing else {
            return Err(error!(RmaSync, "MPI_Win_lock_all has not been called"));
        };
        self.accessing = Accessing::Nobody;
        Ok(lock)
    }

    pub fn lock_on(&self, target: u32) -> Option<HeldLock> {
        let single = self.locks.held.get(target as usize).copied().flatten();
        if let Accessing::Everyone(lock) = self.accessing { Some(lock) } else { single }
    }

    /// Whether this rank has asked for the lock on a target.
    pub fn has_taken_lock(&self, target: u32) -> bool {
        self.lock_on(target).is_some_and(|lock| lock.taken)
    }

    /// Checks a flush of one rank, or of all.
    #[inline(always)]
    pub fn ensure_locked(&self, target: Option<u32>) -> Result<()> {
        let is_locked = matches!(self.accessing, Accessing::Everyone(_))
            || target.map_or(!self.locks.is_empty(), |target| self.locks.has(target));
        ensure!(is_locked, RmaSync, "a flush needs its target to be locked");
        Ok(())
    }
}

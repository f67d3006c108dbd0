//! Mutable global variables, which are safe because a rank has one thread.

use core::cell::RefCell;

pub struct Global<T>(RefCell<T>);

// SAFETY: a rank has one thread.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// `work` must not call the user's code, which may call MPI again and find the value borrowed.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.0.borrow_mut())
    }
}

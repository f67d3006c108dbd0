//! Mutable global variables. They are safe because a thread runs this library's code only while it
//! holds the C library's lock: see [`libc::around_call`](crate::libc::around_call).

use core::cell::RefCell;

pub struct Global<T>(RefCell<T>);

// SAFETY: one thread at a time uses it.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// `work` must neither wait nor call the user's code. Another MPI call would then find the value borrowed.
    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.0.borrow_mut())
    }
}

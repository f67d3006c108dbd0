//! Reduction operations (section 6.9). Each applies only to the types that it is defined for.
//!
//! ```standalone_crate
//! use rmpi::op;
//!
//! rmpi::run(|world| {
//!     let mut numbers = [world.rank() as f64, -1.0];
//!     world.all_reduce_in_place(&mut numbers, op::Max)?;
//!     world.all_reduce_in_place(&mut numbers, &op::commutative(f64::hypot))?;
//!     Ok(())
//! });
//! ```

use rmpi_sys::abi::*;
use rmpi_sys::collectives::{self, Application, Callback};

use crate::error::host;
use crate::{Element, Result};

mod private {
    /// An `MPI_Op`. A user-defined one is freed as soon as its reduction has started, since the
    /// host keeps it alive for pending operations.
    pub struct Handle {
        pub op: rmpi_sys::abi::Op,
        pub user_defined: bool,
    }

    impl Drop for Handle {
        #[inline]
        fn drop(&mut self) {
            if self.user_defined {
                _ = rmpi_sys::collectives::free_op(self.op);
            }
        }
    }

    pub trait Sealed<T> {
        fn handle(&self) -> crate::Result<Handle>;
    }

    pub trait Predefined<T> {
        fn code(&self) -> rmpi_sys::abi::Op;
    }
}

pub(crate) use private::Handle;
use private::{Predefined, Sealed};

/// A reduction operation on `T`s: a predefined one of this module, or a reference to a [`Custom`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a reduction of `{T}`")]
pub trait Operation<T>: Sealed<T> {}

/// An accumulate operation on `T`s in a [`Window`](crate::Window): a predefined one of this module.
#[diagnostic::on_unimplemented(message = "`{Self}` cannot update `{T}` in a window")]
pub trait Update<T>: Predefined<T> {}

/// Stores the new value (`MPI_REPLACE`). It is for windows only.
#[derive(Clone, Copy, Debug)]
pub struct Replace;

impl<T: Element> Update<T> for Replace {}

impl<T: Element> Predefined<T> for Replace {
    fn code(&self) -> Op {
        MPI_REPLACE
    }
}

/// A value and where it was found, for [`MinLocated`] and [`MaxLocated`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Located<T> {
    /// An `i16`, `i32`, `f32` or `f64`.
    pub value: T,
    /// Usually a rank. Among equal values the lowest index wins.
    pub index: i32,
}

macro_rules! predefined {
    ($items:tt: $($(#[$doc:meta])* $name:ident = $op:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;

        predefined!($name = $op for $items);
    )*};
    ($name:ident = $op:ident for [$($item:ty),*]) => {$(
        impl Operation<$item> for $name {}
        impl Update<$item> for $name {}

        impl Predefined<$item> for $name {
            #[inline]
            fn code(&self) -> Op {
                $op
            }
        }

        impl Sealed<$item> for $name {
            #[inline]
            fn handle(&self) -> Result<Handle> {
                Ok(Handle { op: $op, user_defined: false })
            }
        }
    )*};
}

predefined! {
    [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, f32, f64]:
    /// `a + b`, which wraps for integers.
    Sum = MPI_SUM,
    /// `a * b`, which wraps for integers.
    Product = MPI_PROD,
    /// The smaller number.
    Min = MPI_MIN,
    /// The larger number.
    Max = MPI_MAX,
}

predefined! {
    [i8, i16, i32, i64, isize, u8, u16, u32, u64, usize]:
    /// `a & b`.
    BitAnd = MPI_BAND,
    /// `a | b`.
    BitOr = MPI_BOR,
    /// `a ^ b`.
    BitXor = MPI_BXOR,
}

predefined! {
    [Located<i16>, Located<i32>, Located<f32>, Located<f64>]:
    /// The smaller value, with its index.
    MinLocated = MPI_MINLOC,
    /// The larger value, with its index.
    MaxLocated = MPI_MAXLOC,
}

/// A user-defined operation, from an associative function. Pass a reference to it.
#[derive(Clone, Copy, Debug)]
pub struct Custom<F> {
    function: F,
    commutes: bool,
}

/// An operation whose operands may come in any order.
pub fn commutative<T, F: Fn(T, T) -> T>(function: F) -> Custom<F> {
    Custom { function, commutes: true }
}

/// An operation whose first operand always comes from lower ranks than its second.
pub fn ordered<T, F: Fn(T, T) -> T>(function: F) -> Custom<F> {
    Custom { function, commutes: false }
}

impl<T: Element, F: Fn(T, T) -> T> Operation<T> for &Custom<F> {}

impl<T: Element, F: Fn(T, T) -> T> Sealed<T> for &Custom<F> {
    fn handle(&self) -> Result<Handle> {
        let function = combine::<T, F> as Combine as usize as u32;
        let callback = Callback { function, context: rmpi_sys::address(&self.function) };
        Ok(Handle {
            op: host(collectives::create_op(callback, self.commutes))?,
            user_defined: true,
        })
    }
}

type Combine = unsafe fn(&Application);

/// # Safety
/// The context is a live `F`, and both operands are `count` items of `T`.
unsafe fn combine<T: Element, F: Fn(T, T) -> T>(step: &Application) {
    let (input, inout) = (step.input as *const T, step.inout as *mut T);
    for at in 0..step.count as usize {
        // SAFETY: the caller's promise. The host aligns its scratch to 16, and `T` may ask for more.
        unsafe {
            let function = &*(step.callback.context as *const F);
            inout.add(at).write_unaligned(function(
                input.add(at).read_unaligned(),
                inout.add(at).read_unaligned(),
            ));
        }
    }
}

pub(crate) fn apply(step: &Application) {
    // SAFETY: the host hands back what `handle` gave it, for a reduction of `T`s that borrows the
    // function until it completes.
    unsafe { std::mem::transmute::<usize, Combine>(step.callback.function as usize)(step) }
}

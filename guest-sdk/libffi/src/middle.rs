//! Closures that C can call.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Mutex;

use crate::low::{Callback, ffi_cif};

type Pointer = *mut c_void;
type Function = unsafe extern "C" fn(Pointer, Pointer, Pointer, Pointer);

/// The type of an argument or a result.
#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    #[doc(hidden)]
    Pointer,
    #[doc(hidden)]
    Void,
}

impl Type {
    /// Any pointer.
    pub fn pointer() -> Self {
        Self::Pointer
    }

    /// No result.
    pub fn void() -> Self {
        Self::Void
    }
}

/// A function's signature.
pub struct Cif(());

impl Cif {
    /// Panics unless the function takes four pointers, and has no result.
    pub fn new(args: impl IntoIterator<Item = Type>, result: Type) -> Self {
        let is_ours = args.into_iter().eq([const { Type::Pointer }; 4]) && result == Type::Void;
        assert!(is_ours, "on WebAssembly, libffi has only closures of MPI_User_function's type");
        Self(())
    }
}

/// A callback, with the address of its data.
type Target = (Callback<c_void, c_void>, usize);

static TARGETS: Mutex<[Option<Target>; 256]> = Mutex::new([None; 256]);

unsafe extern "C" fn function<const ROW: usize, const COLUMN: usize>(
    a: Pointer,
    b: Pointer,
    c: Pointer,
    d: Pointer,
) {
    // SAFETY: its closure lives, as `instantiate_code_ptr` demands.
    unsafe { call(16 * ROW + COLUMN, [a, b, c, d]) }
}

#[inline(never)]
unsafe fn call(slot: usize, args: [Pointer; 4]) {
    let (callback, data) = TARGETS.lock().unwrap()[slot].expect("its closure has been dropped");
    let addresses = args.each_ref().map(|arg| std::ptr::from_ref(arg).cast());
    // Like libffi, this has a word of room even for no result.
    let mut result = 0_u64;
    // SAFETY: the closure borrows its data, and the callback gets the arguments of its signature.
    unsafe {
        let data = &*std::ptr::with_exposed_provenance(data);
        callback(&ffi_cif { nargs: 4 }, &mut *(&raw mut result).cast(), addresses.as_ptr(), data)
    }
}

macro_rules! functions {
    ($($number:literal)*) => { functions!([$($number)*] each [$($number)*]) };
    ([$($row:literal)*] each $columns:tt) => { [$(functions!($row with $columns)),*] };
    ($row:literal with [$($column:literal)*]) => { [$(function::<$row, $column>),*] };
}

static FUNCTIONS: [[Function; 16]; 16] = functions!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// A C function that calls a callback with some data.
pub struct Closure<'a> {
    slot: usize,
    data: PhantomData<&'a ()>,
}

impl<'a> Closure<'a> {
    /// Panics if 256 exist already.
    pub fn new<U, R>(_: Cif, callback: Callback<U, R>, data: &'a U) -> Self {
        const { assert!(size_of::<R>() <= size_of::<u64>()) };
        // SAFETY: the two types differ only in what their references point to.
        let callback =
            unsafe { std::mem::transmute::<Callback<U, R>, Callback<c_void, c_void>>(callback) };
        let mut targets = TARGETS.lock().unwrap();
        let slot = targets.iter().position(Option::is_none);
        let slot = slot.expect("on WebAssembly, a program may have 256 user operations at once");
        targets[slot] = Some((callback, std::ptr::from_ref(data).expose_provenance()));
        Self { slot, data: PhantomData }
    }

    /// The C function.
    ///
    /// # Safety
    ///
    /// `T` must be a pointer to a function of its signature, which is called only while this lives.
    pub unsafe fn instantiate_code_ptr<T>(&self) -> &T {
        const { assert!(size_of::<T>() == size_of::<Function>()) };
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::from_ref(&FUNCTIONS.as_flattened()[self.slot]).cast() }
    }
}

impl Drop for Closure<'_> {
    fn drop(&mut self) {
        TARGETS.lock().unwrap()[self.slot] = None;
    }
}

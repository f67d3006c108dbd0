//! Calls to the user's callback functions, all of which are made from this module. A callback may
//! call MPI, so no global state may be borrowed while it runs. It may also wait for another thread, so
//! the library is unlocked meanwhile.

#![allow(non_camel_case_types, reason = "the names are C's")]

use core::marker::PhantomData;
use core::mem::transmute_copy;

use rmpi_sys::abi::*;
use rmpi_sys::collectives::Application;
use rmpi_sys::progress::Interruption;
use rmpi_sys::types::Buffer;

use crate::arguments::{Aint, FromC, Opaque};
use crate::attribute_value::Value;
use crate::c_cell::{CCell, InC, Pointer};
use crate::error::{Error, Result, ensure};
use crate::libc::unlocked;
use crate::status::Status;

pub type MPI_User_function = Callback<extern "C" fn(Pointer, Pointer, &mut i32, &mut Pointer)>;
pub type MPI_User_function_c = Callback<extern "C" fn(Pointer, Pointer, &mut i64, &mut Pointer)>;
pub type MPI_Grequest_query_function = Callback<extern "C" fn(Opaque, &CCell<Status>) -> i32>;
pub type MPI_Grequest_free_function = Callback<extern "C" fn(Opaque) -> i32>;
pub type MPI_Grequest_cancel_function = Callback<extern "C" fn(Opaque, i32) -> i32>;
pub type MPI_Datarep_extent_function = Callback<extern "C" fn(Pointer, &mut Aint, Opaque) -> i32>;
pub type MPI_Datarep_conversion_function =
    Callback<extern "C" fn(Pointer, Pointer, i32, Pointer, Offset, Opaque) -> i32>;
pub type MPI_Datarep_conversion_function_c =
    Callback<extern "C" fn(Pointer, Pointer, i64, Pointer, Offset, Opaque) -> i32>;
pub type CopyAttribute =
    Callback<extern "C" fn(Pointer, i32, Opaque, Opaque, &mut Opaque, &mut i32) -> i32>;
pub type DeleteAttribute = Callback<extern "C" fn(Pointer, i32, Opaque, Opaque) -> i32>;
pub type FortranCopy = Callback<
    extern "C" fn(&mut u32, &mut i32, &mut Aint, &mut Aint, &mut Aint, &mut i32, &mut i32),
>;
pub type FortranDelete =
    Callback<extern "C" fn(&mut u32, &mut i32, &mut Aint, &mut Aint, &mut i32)>;
pub type HandleError = Callback<unsafe extern "C" fn(&mut Pointer, &mut i32, ...)>;
pub type MPI_Comm_copy_attr_function = CopyAttribute;
pub type MPI_Type_copy_attr_function = CopyAttribute;
pub type MPI_Win_copy_attr_function = CopyAttribute;
pub type MPI_Comm_delete_attr_function = DeleteAttribute;
pub type MPI_Type_delete_attr_function = DeleteAttribute;
pub type MPI_Win_delete_attr_function = DeleteAttribute;
pub type MPI_Comm_errhandler_function = HandleError;
pub type MPI_File_errhandler_function = HandleError;
pub type MPI_Session_errhandler_function = HandleError;
pub type MPI_Win_errhandler_function = HandleError;
pub type MPI_T_event_cb_function = Callback<extern "C" fn(Pointer, Pointer, T_cb_safety, Opaque)>;
pub type MPI_T_event_free_cb_function = Callback<extern "C" fn(Pointer, T_cb_safety, Opaque)>;
pub type MPI_T_event_dropped_cb_function =
    Callback<extern "C" fn(i64, Pointer, i32, T_cb_safety, Opaque)>;

/// The value of `MPI_*_DUP_FN` in the standard ABI. A function pointer in WebAssembly is an index
/// into a table, so programs are linked with `--table-base=3` to keep their functions off it.
/// Rust links a wasm32 program without that option, so there the value lies beyond any table.
const DUP_FN: u32 = if cfg!(target_arch = "wasm32") { u32::MAX } else { 1 };

/// A C function pointer of type `F`, which may be null.
#[derive(Clone, Copy)]
pub struct Callback<F>(u32, PhantomData<F>);

impl<F> FromC<i64> for Callback<F> {
    unsafe fn from_c(raw: i64, _: &'static str) -> Result<Self> {
        Ok(Self(u32::narrow(raw as Pointer), PhantomData))
    }
}

impl<F: Copy> Callback<F> {
    pub fn required(self) -> Result<Self> {
        ensure!(self.0 != 0, MPI_ERR_ARG, "the function is NULL");
        Ok(self)
    }

    fn get(self) -> Option<F> {
        // SAFETY: `F` is a function pointer, and wasm checks the index and signature at each call.
        (self.0 != 0).then(|| unsafe { transmute_copy(&self.0.widen()) })
    }

    /// The form in which the host stores a user-defined op, and later passes it to [`apply`].
    pub fn for_host(self, large: bool) -> rmpi_sys::collectives::Callback {
        rmpi_sys::collectives::Callback { function: self.0, context: large.into() }
    }
}

/// Runs the user's code that a wait has returned for.
pub fn serve(interruption: Interruption) {
    match interruption {
        Interruption::UserOp(application) => apply(application),
        Interruption::Signal => crate::libc::deliver_signals(),
    }
}

/// Calls a user-defined op on the operands that the host has laid out.
fn apply(&Application { callback, input, inout, mut count, datatype }: &Application) {
    let (input, inout, mut datatype) = (input.widen(), inout.widen(), datatype.widen());
    if callback.context != 0 {
        let function: MPI_User_function_c = Callback(callback.function, PhantomData);
        function.get().expect("checked at creation")(input, inout, &mut count, &mut datatype);
    } else {
        let function: MPI_User_function = Callback(callback.function, PhantomData);
        let mut count = count as i32;
        function.get().expect("checked at creation")(input, inout, &mut count, &mut datatype);
    }
}

/// The callbacks of a keyval, with their `extra_state`.
#[derive(Clone, Copy)]
pub enum KeyvalCallbacks {
    C(CopyAttribute, DeleteAttribute, Opaque),
    /// MPI-1's callbacks take 32-bit integers where the later ones take addresses.
    Fortran {
        copy: FortranCopy,
        delete: FortranDelete,
        state: Aint,
        is_mpi_1: bool,
    },
}

impl KeyvalCallbacks {
    /// The attribute's value on the duplicate, or `None` if it is not to be copied.
    pub fn copy(self, object: u32, keyval: i32, value: &Value) -> Result<Option<Value>> {
        let (mut wanted, mut code) = (0, MPI_SUCCESS);
        let copy = match self {
            Self::C(Callback(DUP_FN, _), ..) | Self::Fortran { copy: Callback(DUP_FN, _), .. } => {
                return Ok(Some(value.clone()));
            }
            Self::C(copy, _, state) => copy.get().map(|call| {
                let (mut copy, value) = (0, value.for_c());
                code =
                    unlocked(|| call(object.widen(), keyval, state, value, &mut copy, &mut wanted));
                Value::Pointer(copy)
            }),
            Self::Fortran { copy, mut state, is_mpi_1, .. } => copy.get().map(|call| {
                let (mut copy, value) = (0, &mut value.for_fortran());
                let (object, keyval) = (&mut { object }, &mut { keyval });
                unlocked(|| {
                    call(object, keyval, &mut state, value, &mut copy, &mut wanted, &mut code)
                });
                Value::integer(if is_mpi_1 { (copy as i32).into() } else { copy })
            }),
        };
        Error::from_callback(code, "attribute's copy")?;
        Ok(copy.filter(|_| wanted != 0))
    }

    pub fn delete(self, mut object: u32, mut keyval: i32, value: &Value) -> Result {
        let code = match self {
            Self::C(_, delete, state) => delete
                .get()
                .map(|call| unlocked(|| call(object.widen(), keyval, value.for_c(), state))),
            Self::Fortran { delete, mut state, .. } => delete.get().map(|call| {
                let (mut code, value) = (MPI_SUCCESS, &mut value.for_fortran());
                unlocked(|| call(&mut object, &mut keyval, value, &mut state, &mut code));
                code
            }),
        };
        Error::from_callback(code.unwrap_or(MPI_SUCCESS), "attribute's delete")
    }
}

impl HandleError {
    /// Calls an error handler. Returns the error code, which the handler may have changed.
    pub fn handle(self, object: u32, mut code: i32) -> i32 {
        // SAFETY: a handler may read no variable arguments that the library does not document.
        unlocked(|| unsafe {
            self.get().expect("checked at creation")(&mut object.widen(), &mut code)
        });
        code
    }
}

impl MPI_Grequest_query_function {
    pub fn query(self, state: Opaque, status: &CCell<Status>) -> Result {
        let code = self.get().map_or(0, |function| unlocked(|| function(state, status)));
        Error::from_callback(code, "request's query")
    }
}

impl MPI_Grequest_free_function {
    pub fn free(self, state: Opaque) -> Result {
        Error::from_callback(
            self.get().map_or(0, |function| unlocked(|| function(state))),
            "request's free",
        )
    }
}

impl MPI_Grequest_cancel_function {
    pub fn cancel(self, state: Opaque, complete: bool) -> Result {
        let code = self.get().map_or(0, |function| unlocked(|| function(state, complete.into())));
        Error::from_callback(code, "request's cancel")
    }
}

fn check_datarep_callback(code: i32, which: &str) -> Result {
    ensure!(code == MPI_SUCCESS, MPI_ERR_CONVERSION, "the {which} callback returned error {code}");
    Ok(())
}

impl MPI_Datarep_extent_function {
    /// The bytes that a basic datatype takes in a file.
    pub fn of(self, datatype: Datatype, state: Opaque) -> Result<i64> {
        let mut extent = 0;
        let code = unlocked(|| {
            self.get().expect("checked at registration")(datatype.widen(), &mut extent, state)
        });
        check_datarep_callback(code, "extent")?;
        ensure!(
            extent != MPI_UNDEFINED.into(),
            MPI_ERR_VALUE_TOO_LARGE,
            "an extent in the file is too large"
        );
        ensure!(extent > 0, MPI_ERR_CONVERSION, "the extent callback gave {extent}");
        Ok(extent)
    }
}

/// A user-defined data representation's conversion function, with `int` or large counts.
#[derive(Clone, Copy)]
pub enum Convert {
    Int(MPI_Datarep_conversion_function),
    Large(MPI_Datarep_conversion_function_c),
}

impl Convert {
    pub fn is_null(self) -> bool {
        matches!(self, Self::Int(Callback(0, _)) | Self::Large(Callback(0, _)))
    }

    /// Converts `count` basic elements of `data`, from the one at `position` on, to or from `stored`.
    pub fn call(
        self,
        data: Buffer,
        count: i64,
        stored: Address,
        position: Offset,
        state: Opaque,
    ) -> Result {
        let [address, datatype, stored] = [data.address, data.datatype, stored].map(u32::widen);
        let code = match self {
            Self::Int(function) => function.get().map(|call| {
                unlocked(|| call(address, datatype, count as i32, stored, position, state))
            }),
            Self::Large(function) => function
                .get()
                .map(|call| unlocked(|| call(address, datatype, count, stored, position, state))),
        };
        check_datarep_callback(code.expect("a null function is not called"), "conversion")
    }
}

//! The user's functions. This is the only module that calls them, and no state is borrowed
//! meanwhile, since they may call MPI.

#![allow(non_camel_case_types, reason = "the names are C's")]

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::transmute_copy;

use rmpi_sys::abi::*;
use rmpi_sys::collectives::Application;
use rmpi_sys::types::Buffer;

use crate::arguments::{Aint, FromC};
use crate::error::{Error, Result, ensure};
use crate::status::Status;

pub type MPI_User_function = Callback<extern "C" fn(Address, Address, &mut i32, &mut Datatype)>;
pub type MPI_User_function_c = Callback<extern "C" fn(Address, Address, &mut i64, &mut Datatype)>;
pub type MPI_Grequest_query_function = Callback<extern "C" fn(Address, &Cell<Status>) -> i32>;
pub type MPI_Grequest_free_function = Callback<extern "C" fn(Address) -> i32>;
pub type MPI_Grequest_cancel_function = Callback<extern "C" fn(Address, i32) -> i32>;
pub type MPI_Datarep_extent_function = Callback<extern "C" fn(Datatype, &mut Aint, Address) -> i32>;
pub type MPI_Datarep_conversion_function =
    Callback<extern "C" fn(Address, Datatype, i32, Address, Offset, Address) -> i32>;
pub type MPI_Datarep_conversion_function_c =
    Callback<extern "C" fn(Address, Datatype, i64, Address, Offset, Address) -> i32>;
pub type CopyAttribute =
    Callback<extern "C" fn(u32, i32, Address, Address, &mut Address, &mut i32) -> i32>;
pub type DeleteAttribute = Callback<extern "C" fn(u32, i32, Address, Address) -> i32>;
pub type HandleError = Callback<unsafe extern "C" fn(&mut u32, &mut i32, ...)>;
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

/// The ABI's `MPI_*_DUP_FN`. A function pointer is an index into a table, so programs are linked
/// with `--table-base=2` to keep their own functions clear of it.
const DUP_FN: u32 = 1;

/// A C function pointer of type `F`, which may be null.
#[derive(Clone, Copy)]
pub struct Callback<F>(u32, PhantomData<F>);

impl<F> FromC<i32> for Callback<F> {
    unsafe fn from_c(raw: i32, _: &'static str) -> Result<Self> {
        Ok(Self(raw as u32, PhantomData))
    }
}

impl<F: Copy> Callback<F> {
    pub fn required(self) -> Result<Self> {
        ensure!(self.0 != 0, MPI_ERR_ARG, "the function is NULL");
        Ok(self)
    }

    fn get(self) -> Option<F> {
        // SAFETY: `F` is a function pointer, and wasm checks the index and signature at each call.
        (self.0 != 0).then(|| unsafe { transmute_copy(&self.0) })
    }

    /// What the host keeps of a reduction function until [`apply`].
    pub fn for_host(self, large: bool) -> rmpi_sys::collectives::Callback {
        rmpi_sys::collectives::Callback { function: self.0, context: large.into() }
    }
}

pub fn apply(&Application { callback, input, inout, mut count, mut datatype }: &Application) {
    if callback.context != 0 {
        let function: MPI_User_function_c = Callback(callback.function, PhantomData);
        function.get().expect("checked at creation")(input, inout, &mut count, &mut datatype);
    } else {
        let function: MPI_User_function = Callback(callback.function, PhantomData);
        function.get().expect("checked at creation")(
            input,
            inout,
            &mut (count as i32),
            &mut datatype,
        );
    }
}

impl CopyAttribute {
    /// The copy's value, if it is to have the attribute.
    pub fn copy(
        self,
        object: u32,
        keyval: i32,
        state: Address,
        value: Address,
    ) -> Result<Option<Address>> {
        if self.0 == DUP_FN {
            return Ok(Some(value));
        }
        let (mut copy, mut wanted) = (0, 0);
        let code = self
            .get()
            .map_or(0, |function| function(object, keyval, state, value, &mut copy, &mut wanted));
        Error::from_callback(code, "attribute's copy")?;
        Ok((wanted != 0).then_some(copy))
    }
}

impl DeleteAttribute {
    pub fn delete(self, object: u32, keyval: i32, state: Address, value: Address) -> Result {
        Error::from_callback(
            self.get().map_or(0, |function| function(object, keyval, value, state)),
            "attribute's delete",
        )
    }
}

impl HandleError {
    /// Returns the code as the handler left it.
    pub fn handle(self, mut object: u32, mut code: i32) -> i32 {
        // SAFETY: a handler may read no variable arguments that the library does not document.
        unsafe { self.get().expect("checked at creation")(&mut object, &mut code) };
        code
    }
}

impl MPI_Grequest_query_function {
    pub fn query(self, state: Address, status: &Cell<Status>) -> Result {
        Error::from_callback(
            self.get().map_or(0, |function| function(state, status)),
            "request's query",
        )
    }
}

impl MPI_Grequest_free_function {
    pub fn free(self, state: Address) -> Result {
        Error::from_callback(self.get().map_or(0, |function| function(state)), "request's free")
    }
}

impl MPI_Grequest_cancel_function {
    pub fn cancel(self, state: Address, complete: bool) -> Result {
        Error::from_callback(
            self.get().map_or(0, |function| function(state, complete.into())),
            "request's cancel",
        )
    }
}

impl MPI_Datarep_extent_function {
    /// The bytes that a basic datatype takes in a file.
    pub fn of(self, datatype: Datatype, state: Address) -> Result<i64> {
        let mut extent = 0;
        let code = self.get().expect("checked at registration")(datatype, &mut extent, state);
        ensure!(
            code == MPI_SUCCESS,
            MPI_ERR_CONVERSION,
            "the extent callback returned error {code}"
        );
        ensure!(
            extent != MPI_UNDEFINED,
            MPI_ERR_VALUE_TOO_LARGE,
            "an extent in the file is too large"
        );
        ensure!(extent > 0, MPI_ERR_CONVERSION, "the extent callback gave {extent}");
        Ok(extent.into())
    }
}

/// A data representation's function for reading or for writing.
#[derive(Clone, Copy)]
pub enum Convert {
    Usual(MPI_Datarep_conversion_function),
    Large(MPI_Datarep_conversion_function_c),
}

impl Convert {
    pub fn is_null(self) -> bool {
        matches!(self, Self::Usual(Callback(0, _)) | Self::Large(Callback(0, _)))
    }

    /// Converts `count` basic elements of `data`, from the one at `position` on, to or from `stored`.
    pub fn call(
        self,
        data: Buffer,
        count: i64,
        stored: Address,
        position: Offset,
        state: Address,
    ) -> Result {
        let Buffer { address, datatype, .. } = data;
        let code = match self {
            Self::Usual(function) => function
                .get()
                .map(|call| call(address, datatype, count as i32, stored, position, state)),
            Self::Large(function) => {
                function.get().map(|call| call(address, datatype, count, stored, position, state))
            }
        };
        let code = code.expect("a null function is not called");
        ensure!(
            code == MPI_SUCCESS,
            MPI_ERR_CONVERSION,
            "the conversion callback returned error {code}"
        );
        Ok(())
    }
}

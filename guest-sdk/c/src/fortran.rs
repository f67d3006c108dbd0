//! The functions on attributes that `guest-sdk/fortran` calls. It builds all others on C's, but an
//! attribute must remember which language has set it.

use rmpi_sys::abi::*;

use crate::arguments::{Aint, FromC, Opaque, Out};
use crate::attribute_value::Value;
use crate::attributes;
use crate::callbacks::KeyvalCallbacks;
use crate::errhandlers::enter;
use crate::error::{RaisedOn, Result};
use crate::objects::{Kind, Object};

/// A function's first argument: whose attributes it is for.
#[derive(Clone, Copy, PartialEq)]
#[repr(i32)]
#[expect(dead_code, reason = "C makes the values")]
enum Owner {
    Comm,
    Type,
    Win,
    /// A communicator, in the functions of MPI-1.
    Mpi1,
}

impl Owner {
    fn kind(self) -> Kind {
        match self {
            Self::Comm | Self::Mpi1 => Kind::Comm,
            Self::Type => Kind::Datatype,
            Self::Win => Kind::Win,
        }
    }

    /// Runs an entry point, which has one of these names.
    fn enter(
        self,
        names: [&'static str; 4],
        handle: u32,
        body: impl FnOnce(Object) -> Result,
    ) -> i32 {
        let raised_on = match self.kind() {
            Kind::Comm => RaisedOn::Comm(handle),
            Kind::Win => RaisedOn::Win(handle),
            _ => RaisedOn::None,
        };
        enter(names[self as usize], raised_on, || body(Object::new(self.kind(), handle)?))
    }
}

/// # Safety
/// `copy` and `delete` are Fortran's callbacks, null, or `MPI_COMM_DUP_FN` of C.
#[unsafe(no_mangle)]
unsafe extern "C" fn rmpi_fortran_create_keyval(
    owner: Owner,
    copy: i64,
    delete: i64,
    keyval: Out<i32>,
    state: Aint,
) -> i32 {
    let names = [
        "MPI_Comm_create_keyval",
        "MPI_Type_create_keyval",
        "MPI_Win_create_keyval",
        "MPI_Keyval_create",
    ];
    enter(names[owner as usize], RaisedOn::None, || {
        // SAFETY: the caller's promise.
        let (copy, delete) =
            unsafe { (FromC::from_c(copy, "copy_fn")?, FromC::from_c(delete, "delete_fn")?) };
        let callbacks =
            KeyvalCallbacks::Fortran { copy, delete, state, is_mpi_1: owner == Owner::Mpi1 };
        attributes::create_keyval(owner.kind(), callbacks, keyval)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rmpi_fortran_set_attr(owner: Owner, handle: Opaque, keyval: i32, value: Aint) -> i32 {
    let names = ["MPI_Comm_set_attr", "MPI_Type_set_attr", "MPI_Win_set_attr", "MPI_Attr_put"];
    owner.enter(names, handle as u32, |object| {
        attributes::set(object, keyval, Value::integer(value))
    })
}

/// # Safety
/// `into` points to an address-sized integer, or for MPI-1 to a default one.
#[unsafe(no_mangle)]
unsafe extern "C" fn rmpi_fortran_get_attr(
    owner: Owner,
    handle: Opaque,
    keyval: i32,
    into: *mut Aint,
    flag: Out<i32>,
) -> i32 {
    let names = ["MPI_Comm_get_attr", "MPI_Type_get_attr", "MPI_Win_get_attr", "MPI_Attr_get"];
    owner.enter(names, handle as u32, |object| {
        let value = match attributes::predefined(object, keyval) {
            Some(address) if keyval == MPI_WIN_BASE => Some(address.into()),
            // SAFETY: these are the addresses of the library's own integers.
            Some(address) => Some(unsafe {
                match keyval {
                    MPI_WIN_SIZE => *(address as usize as *const Aint),
                    _ => (*(address as usize as *const i32)).into(),
                }
            }),
            None => attributes::get(object, keyval)?.map(|value| value.for_fortran()),
        };
        flag.set(value.is_some().into());
        let Some(value) = value else { return Ok(()) };
        // SAFETY: the caller's promise.
        unsafe {
            if owner == Owner::Mpi1 {
                into.cast::<i32>().write(value as i32)
            } else {
                into.write(value)
            }
        }
        Ok(())
    })
}

//! The value of an attribute, which one language may set and another read (MPI-5 section 19.3.7).

use alloc::rc::Rc;

use crate::arguments::{Aint, Opaque};

#[derive(Clone)]
pub enum Value {
    /// Set in C. Fortran gets the address as an integer.
    Pointer(Opaque),
    /// Set in Fortran. C gets a pointer to it.
    Integer(Rc<Aint>),
}

impl Value {
    pub fn integer(value: Aint) -> Self {
        Self::Integer(value.into())
    }

    pub fn for_c(&self) -> Opaque {
        match self {
            Self::Pointer(pointer) => *pointer,
            Self::Integer(integer) => Rc::as_ptr(integer) as Opaque,
        }
    }

    pub fn for_fortran(&self) -> Aint {
        match self {
            Self::Pointer(pointer) => *pointer as Aint,
            Self::Integer(integer) => **integer,
        }
    }
}

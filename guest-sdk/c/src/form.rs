//! The blocking, nonblocking and persistent forms of an operation.
//!
//! An entry point whose last parameter has one of the aliases below stands for several C functions.
//! The generated code of each builds the [`Form`] from that function's last parameters.

use rmpi_sys::abi::*;
use rmpi_sys::types;

use crate::arguments::Out;
use crate::error::Result;
use crate::status::StatusOut;
use crate::{completion, info};

/// `MPI_X(...)`, `MPI_Ix(..., request)` and `MPI_X_init(..., request)`.
pub type SendForm<'a> = Form<'a>;
/// `MPI_X(..., status)`, `MPI_Ix(..., request)` and `MPI_X_init(..., request)`.
pub type ReceiveForm<'a> = Form<'a>;
/// `MPI_X(..., status)` and `MPI_Ix(..., request)`.
pub type OneShotForm<'a> = Form<'a>;
/// `MPI_X(...)`, `MPI_Ix(..., request)` and `MPI_X_init(..., info, request)`.
pub type CollectiveForm<'a> = Form<'a>;
/// `MPI_X(...)` and `MPI_Rx(..., request)`.
pub type AccessForm<'a> = Form<'a>;
/// `MPI_File_x(..., status)` and `MPI_File_ix(..., request)`.
pub type FileForm<'a> = Form<'a>;

#[derive(Clone, Copy)]
pub enum Form<'a> {
    Blocking(StatusOut<'a>),
    Nonblocking(Out<'a, Request>),
    Persistent(Out<'a, Request>),
}

impl<'a> Form<'a> {
    pub fn blocking() -> Result<Self> {
        Ok(Self::Blocking(None))
    }

    pub fn with_status(status: StatusOut<'a>) -> Result<Self> {
        Ok(Self::Blocking(status))
    }

    pub fn nonblocking(request: Out<'a, Request>) -> Result<Self> {
        Ok(Self::Nonblocking(request))
    }

    pub fn persistent(request: Out<'a, Request>) -> Result<Self> {
        Ok(Self::Persistent(request))
    }

    pub fn with_info(hints: Info, request: Out<'a, Request>) -> Result<Self> {
        info::check_hints(hints)?;
        Self::persistent(request)
    }

    /// Starts an operation, and either waits for it or stores its request for the user.
    #[inline(always)]
    pub fn run(
        self,
        start: impl FnOnce(types::Form) -> core::result::Result<Request, i32>,
    ) -> Result {
        let request = start(match self {
            Self::Blocking(_) => types::Form::Blocking,
            Self::Nonblocking(_) => types::Form::Nonblocking,
            Self::Persistent(_) => types::Form::Persistent,
        })?;
        match self {
            Self::Blocking(_) if request == MPI_REQUEST_NULL => {}
            Self::Blocking(status) => _ = completion::wait(request, status)?,
            Self::Nonblocking(out) | Self::Persistent(out) => out.set(request),
        }
        Ok(())
    }
}

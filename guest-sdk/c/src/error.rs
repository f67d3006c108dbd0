//! The error that an entry point returns, before it is passed to an error handler.

use alloc::string::String;
use core::fmt::Arguments;

use rmpi_sys::abi::*;

pub type Result<T = ()> = core::result::Result<T, Error>;

/// The object on which an error is raised, and whose error handler is therefore invoked.
#[derive(Clone, Copy)]
pub enum RaisedOn {
    None,
    Comm(Comm),
    Session(Session),
    Win(Win),
    File(File),
    /// A file that the failing call has closed. Its handler is kept until this error is raised.
    ClosedFile(File),
    /// The communicator or window of a request, which may have been freed since.
    Operation(Comm),
    /// The `errhandler` argument of a call that creates an object with no parent.
    Errhandler(Errhandler),
}

pub struct Error {
    pub code: i32,
    /// `None` if the host found the error, in which case `environment::explain` has the text.
    pub cause: Option<String>,
    /// Overrides the default, which is the first handle among the function's parameters.
    pub raised_on: Option<RaisedOn>,
    /// Whether the function returns `MPI_ERR_IN_STATUS`. Its handler still gets `code`.
    pub in_status: bool,
}

impl Error {
    #[cold]
    pub fn new(code: i32, cause: Arguments) -> Self {
        Self { cause: Some(alloc::fmt::format(cause)), ..code.into() }
    }

    pub fn on(self, raised_on: RaisedOn) -> Self {
        Self { raised_on: Some(raised_on), ..self }
    }

    /// Turns the return code of a user's callback into a result.
    pub fn from_callback(code: i32, callback: &str) -> Result {
        ensure!(code == MPI_SUCCESS, code, "the {callback} callback returned error {code}");
        Ok(())
    }
}

impl From<i32> for Error {
    #[inline]
    fn from(code: i32) -> Self {
        Self { code, cause: None, raised_on: None, in_status: false }
    }
}

/// An [`Error`] of a class, with a formatted cause.
macro_rules! error {
    ($class:expr, $($cause:tt)+) => {
        $crate::error::Error::new($class, format_args!($($cause)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

//! An error on its way to a handler.

use alloc::string::String;
use core::fmt::Arguments;

use rmpi_sys::abi::*;

use crate::handlers::Subject;

pub type Result<T = ()> = core::result::Result<T, Error>;

pub struct Error {
    pub code: i32,
    /// `None` if the host found the error, and can explain it.
    pub cause: Option<String>,
    /// Whose handler applies, where the function's parameters do not say.
    pub subject: Option<Subject>,
    /// Whether the function returns `MPI_ERR_IN_STATUS`. Its handler still gets `code`.
    pub in_status: bool,
}

impl Error {
    #[cold]
    pub fn new(code: i32, cause: Arguments) -> Self {
        Self { cause: Some(alloc::fmt::format(cause)), ..code.into() }
    }

    pub fn on(self, subject: Subject) -> Self {
        Self { subject: Some(subject), ..self }
    }

    /// What a user's callback returned.
    pub fn from_callback(code: i32, callback: &str) -> Result {
        ensure!(code == MPI_SUCCESS, code, "the {callback} callback returned error {code}");
        Ok(())
    }
}

impl From<i32> for Error {
    #[inline]
    fn from(code: i32) -> Self {
        Self { code, cause: None, subject: None, in_status: false }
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

//! Error handlers, classes and codes (MPI-5 sections 9.3 to 9.5).

use super::prelude::*;
use crate::{errhandlers, error_codes};

/// `MPI_FILE_NULL` is valid here: it has the handler that new files inherit.
fn object(kind: Kind, handle: u32) -> Result<Object> {
    let is_null_file = (kind, handle) == (Kind::File, MPI_FILE_NULL);
    if is_null_file { Ok(Object::NO_FILE) } else { Object::new(kind, handle) }
}

family! {
    [$Kind, $handle, $Function, $create, $set, $get, $call]
    [Comm, comm, MPI_Comm_errhandler_function, MPI_Comm_create_errhandler,
        MPI_Comm_set_errhandler, MPI_Comm_get_errhandler, MPI_Comm_call_errhandler]
    [Win, win, MPI_Win_errhandler_function, MPI_Win_create_errhandler,
        MPI_Win_set_errhandler, MPI_Win_get_errhandler, MPI_Win_call_errhandler]
    [File, file, MPI_File_errhandler_function, MPI_File_create_errhandler,
        MPI_File_set_errhandler, MPI_File_get_errhandler, MPI_File_call_errhandler]
    [Session, session, MPI_Session_errhandler_function, MPI_Session_create_errhandler,
        MPI_Session_set_errhandler, MPI_Session_get_errhandler, MPI_Session_call_errhandler]
    =>
    pub fn $create(function: $Function, errhandler: Out<Errhandler>) -> Result {
        errhandlers::create(Kind::$Kind, function, errhandler)
    }

    pub fn $set($handle: $Kind, errhandler: Errhandler) -> Result {
        errhandlers::set(object(Kind::$Kind, $handle)?, errhandler)
    }

    pub fn $get($handle: $Kind, errhandler: Out<Errhandler>) -> Result {
        errhandlers::get(object(Kind::$Kind, $handle)?, errhandler)
    }

    pub fn $call($handle: $Kind, errorcode: i32) -> Result {
        errhandlers::call(object(Kind::$Kind, $handle)?, stringify!($call), errorcode)
    }
}

pub fn MPI_Errhandler_free(errhandler: Out<Errhandler>) -> Result {
    errhandlers::free(errhandler.get())?;
    store(errhandler, MPI_ERRHANDLER_NULL)
}

pub fn MPI_Error_class(errorcode: i32, errorclass: Out<i32>) -> Result {
    store(errorclass, error_codes::class(errorcode)?)
}

pub fn MPI_Error_string(errorcode: i32, string: TextOut, resultlen: Out<i32>) -> Result {
    store(resultlen, string.write(&error_codes::text(errorcode)?, MPI_MAX_ERROR_STRING)?)
}

pub fn MPI_Add_error_class(errorclass: Out<i32>) -> Result {
    store(errorclass, error_codes::add(None)?)
}

pub fn MPI_Add_error_code(errorclass: i32, errorcode: Out<i32>) -> Result {
    store(errorcode, error_codes::add(Some(errorclass))?)
}

pub fn MPI_Add_error_string(errorcode: i32, string: Text) -> Result {
    error_codes::set_text(errorcode, string.within(MPI_MAX_ERROR_STRING, MPI_ERR_ARG)?)
}

pub fn MPI_Remove_error_class(errorclass: i32) -> Result {
    error_codes::remove(errorclass, true)
}

pub fn MPI_Remove_error_code(errorcode: i32) -> Result {
    error_codes::remove(errorcode, false)
}

pub fn MPI_Remove_error_string(errorcode: i32) -> Result {
    error_codes::remove_text(errorcode)
}

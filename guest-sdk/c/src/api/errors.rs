//! Error handlers, classes and codes (MPI-5 sections 9.3 to 9.5).

use super::prelude::*;
use crate::{errhandlers, error_codes};

pub fn MPI_Comm_create_errhandler(
    function: MPI_Comm_errhandler_function,
    errhandler: Out<Errhandler>,
) -> Result {
    errhandlers::create(Kind::Comm, function, errhandler)
}

pub fn MPI_Comm_set_errhandler(comm: Comm, errhandler: Errhandler) -> Result {
    errhandlers::set(Object::new(Kind::Comm, comm)?, errhandler)
}

pub fn MPI_Comm_get_errhandler(comm: Comm, errhandler: Out<Errhandler>) -> Result {
    errhandlers::get(Object::new(Kind::Comm, comm)?, errhandler)
}

pub fn MPI_Comm_call_errhandler(comm: Comm, errorcode: i32) -> Result {
    errhandlers::call(Object::new(Kind::Comm, comm)?, "MPI_Comm_call_errhandler", errorcode)
}

pub fn MPI_Win_create_errhandler(
    function: MPI_Win_errhandler_function,
    errhandler: Out<Errhandler>,
) -> Result {
    errhandlers::create(Kind::Win, function, errhandler)
}

pub fn MPI_Win_set_errhandler(win: Win, errhandler: Errhandler) -> Result {
    errhandlers::set(Object::new(Kind::Win, win)?, errhandler)
}

pub fn MPI_Win_get_errhandler(win: Win, errhandler: Out<Errhandler>) -> Result {
    errhandlers::get(Object::new(Kind::Win, win)?, errhandler)
}

pub fn MPI_Win_call_errhandler(win: Win, errorcode: i32) -> Result {
    errhandlers::call(Object::new(Kind::Win, win)?, "MPI_Win_call_errhandler", errorcode)
}

/// The null file has a handler too.
fn file_or_null(file: File) -> Result<Object> {
    if file == MPI_FILE_NULL { Ok(Object::NO_FILE) } else { Object::new(Kind::File, file) }
}

pub fn MPI_File_create_errhandler(
    function: MPI_File_errhandler_function,
    errhandler: Out<Errhandler>,
) -> Result {
    errhandlers::create(Kind::File, function, errhandler)
}

pub fn MPI_File_set_errhandler(file: File, errhandler: Errhandler) -> Result {
    errhandlers::set(file_or_null(file)?, errhandler)
}

pub fn MPI_File_get_errhandler(file: File, errhandler: Out<Errhandler>) -> Result {
    errhandlers::get(file_or_null(file)?, errhandler)
}

pub fn MPI_File_call_errhandler(fh: File, errorcode: i32) -> Result {
    errhandlers::call(file_or_null(fh)?, "MPI_File_call_errhandler", errorcode)
}

pub fn MPI_Session_create_errhandler(
    function: MPI_Session_errhandler_function,
    errhandler: Out<Errhandler>,
) -> Result {
    errhandlers::create(Kind::Session, function, errhandler)
}

pub fn MPI_Session_set_errhandler(session: Session, errhandler: Errhandler) -> Result {
    errhandlers::set(Object::new(Kind::Session, session)?, errhandler)
}

pub fn MPI_Session_get_errhandler(session: Session, errhandler: Out<Errhandler>) -> Result {
    errhandlers::get(Object::new(Kind::Session, session)?, errhandler)
}

pub fn MPI_Session_call_errhandler(session: Session, errorcode: i32) -> Result {
    errhandlers::call(
        Object::new(Kind::Session, session)?,
        "MPI_Session_call_errhandler",
        errorcode,
    )
}

pub fn MPI_Errhandler_free(errhandler: Out<Errhandler>) -> Result {
    errhandlers::free(errhandler.get())?;
    give(errhandler, MPI_ERRHANDLER_NULL)
}

pub fn MPI_Error_class(errorcode: i32, errorclass: Out<i32>) -> Result {
    give(errorclass, error_codes::class(errorcode)?)
}

pub fn MPI_Error_string(errorcode: i32, string: TextOut, resultlen: Out<i32>) -> Result {
    give(resultlen, string.write(&error_codes::text(errorcode)?, MPI_MAX_ERROR_STRING)?)
}

pub fn MPI_Add_error_class(errorclass: Out<i32>) -> Result {
    give(errorclass, error_codes::add(None)?)
}

pub fn MPI_Add_error_code(errorclass: i32, errorcode: Out<i32>) -> Result {
    give(errorcode, error_codes::add(Some(errorclass))?)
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

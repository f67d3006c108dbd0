//! Reading and writing a status (MPI-5 sections 3.2.5 and 13.3).

use rmpi_sys::datatypes::{self, Conversion};

use super::prelude::*;

/// An array of `MPI_Fint`.
type FortranStatus = Status;
#[allow(non_camel_case_types, reason = "the name is C's")]
type F08_status = Status;

fn change(status: Out<Status>, edit: impl FnOnce(&mut Status)) -> Result {
    let mut value = status.get();
    edit(&mut value);
    store(status, value)
}

family! {
    [$name, $conversion]
    [MPI_Get_count, BytesToItems]
    [MPI_Get_elements, BytesToElements]
    =>
    pub fn $name<C: Width>(status: In<Status>, datatype: Datatype, count: Out<C>) -> Result {
        let converted = datatypes::convert(datatype, Conversion::$conversion, status.get().bytes)?;
        store(count, C::or_undefined(converted))
    }
}

pub fn MPI_Get_elements_x(status: In<Status>, datatype: Datatype, count: Out<Count>) -> Result {
    MPI_Get_elements(status, datatype, count)
}

pub fn MPI_Status_set_elements<C: Width>(
    status: Out<Status>,
    datatype: Datatype,
    count: C,
) -> Result {
    let bytes = datatypes::convert(datatype, Conversion::ElementsToBytes, length(count)?)?;
    change(status, |status| status.bytes = bytes)
}

pub fn MPI_Status_set_elements_x(status: Out<Status>, datatype: Datatype, count: Count) -> Result {
    MPI_Status_set_elements(status, datatype, count)
}

pub fn MPI_Test_cancelled(status: In<Status>, flag: Out<i32>) -> Result {
    store(flag, status.get().cancelled)
}

pub fn MPI_Status_set_cancelled(status: Out<Status>, flag: i32) -> Result {
    change(status, |status| status.cancelled = (flag != 0).into())
}

family! {
    [$field, $get, $set]
    [source, MPI_Status_get_source, MPI_Status_set_source]
    [tag, MPI_Status_get_tag, MPI_Status_set_tag]
    [error, MPI_Status_get_error, MPI_Status_set_error]
    =>
    pub fn $get(status: In<Status>, $field: Out<i32>) -> Result {
        store($field, status.get().$field)
    }

    pub fn $set(status: Out<Status>, $field: i32) -> Result {
        change(status, |status| status.$field = $field)
    }
}

// A status has the same eight integers in C and in both of Fortran's forms (section 19.3.5).
family! {
    [$name, $from, $From, $to, $To]
    [MPI_Status_c2f, c_status, Status, f_status, FortranStatus]
    [MPI_Status_f2c, f_status, FortranStatus, c_status, Status]
    [MPI_Status_c2f08, c_status, Status, f08_status, F08_status]
    [MPI_Status_f082c, f08_status, F08_status, c_status, Status]
    [MPI_Status_f2f08, f_status, FortranStatus, f08_status, F08_status]
    [MPI_Status_f082f, f08_status, F08_status, f_status, FortranStatus]
    =>
    pub fn $name($from: In<$From>, $to: Out<$To>) -> Result {
        store($to, $from.get())
    }
}

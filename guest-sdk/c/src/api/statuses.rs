//! Reading and writing a status (MPI-5 sections 3.2.5 and 13.3).

use rmpi_sys::datatypes::{self, Conversion};

use super::prelude::*;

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

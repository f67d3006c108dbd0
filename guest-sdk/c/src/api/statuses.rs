//! Reading and writing a status (MPI-5 sections 3.2.5 and 13.3).

use rmpi_sys::datatypes::{self, Conversion};

use super::prelude::*;

fn change(status: Out<Status>, edit: impl FnOnce(&mut Status)) -> Result {
    let mut value = status.get();
    edit(&mut value);
    give(status, value)
}

pub fn MPI_Get_count<C: Width>(status: In<Status>, datatype: Datatype, count: Out<C>) -> Result {
    give(
        count,
        C::or_undefined(datatypes::convert(
            datatype,
            Conversion::BytesToItems,
            status.get().bytes,
        )?),
    )
}

pub fn MPI_Get_elements<C: Width>(status: In<Status>, datatype: Datatype, count: Out<C>) -> Result {
    give(
        count,
        C::or_undefined(datatypes::convert(
            datatype,
            Conversion::BytesToElements,
            status.get().bytes,
        )?),
    )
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
    give(flag, status.get().cancelled)
}

pub fn MPI_Status_set_cancelled(status: Out<Status>, flag: i32) -> Result {
    change(status, |status| status.cancelled = (flag != 0).into())
}

pub fn MPI_Status_get_source(status: In<Status>, source: Out<i32>) -> Result {
    give(source, status.get().source)
}

pub fn MPI_Status_set_source(status: Out<Status>, source: i32) -> Result {
    change(status, |status| status.source = source)
}

pub fn MPI_Status_get_tag(status: In<Status>, tag: Out<i32>) -> Result {
    give(tag, status.get().tag)
}

pub fn MPI_Status_set_tag(status: Out<Status>, tag: i32) -> Result {
    change(status, |status| status.tag = tag)
}

pub fn MPI_Status_get_error(status: In<Status>, error: Out<i32>) -> Result {
    give(error, status.get().error)
}

pub fn MPI_Status_set_error(status: Out<Status>, error: i32) -> Result {
    change(status, |status| status.error = error)
}

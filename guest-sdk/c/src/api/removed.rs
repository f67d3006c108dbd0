//! MPI-1 names that MPI-3 removed, and that old courses still use.

use super::datatype_constructors::{
    MPI_Type_create_hindexed, MPI_Type_create_hvector, MPI_Type_create_struct,
};
use super::datatypes::MPI_Get_address;
use super::errors::{MPI_Comm_create_errhandler, MPI_Comm_get_errhandler, MPI_Comm_set_errhandler};
use super::prelude::*;
use rmpi_sys::datatypes::describe;

pub fn MPI_Address(location: OpaqueInput, address: Out<Aint>) -> Result {
    MPI_Get_address(location, address)
}

pub fn MPI_Type_hvector(
    count: i32,
    blocklength: i32,
    stride: Aint,
    oldtype: Datatype,
    newtype: Out<Datatype>,
) -> Result {
    MPI_Type_create_hvector::<i32>(count, blocklength, stride, oldtype, newtype)
}

pub fn MPI_Type_hindexed(
    count: i32,
    blocklengths: Array<i32>,
    displacements: Array<Aint>,
    oldtype: Datatype,
    newtype: Out<Datatype>,
) -> Result {
    MPI_Type_create_hindexed::<i32>(count, blocklengths, displacements, oldtype, newtype)
}

pub fn MPI_Type_struct(
    count: i32,
    blocklengths: Array<i32>,
    displacements: Array<Aint>,
    types: Array<Datatype>,
    newtype: Out<Datatype>,
) -> Result {
    MPI_Type_create_struct::<i32>(count, blocklengths, displacements, types, newtype)
}

pub fn MPI_Type_extent(datatype: Datatype, extent: Out<Aint>) -> Result {
    store(extent, describe(datatype)?.extent)
}

pub fn MPI_Type_lb(datatype: Datatype, displacement: Out<Aint>) -> Result {
    store(displacement, describe(datatype)?.lower_bound)
}

pub fn MPI_Type_ub(datatype: Datatype, displacement: Out<Aint>) -> Result {
    let outline = describe(datatype)?;
    store(displacement, outline.lower_bound + outline.extent)
}

pub fn MPI_Errhandler_create(
    function: MPI_Comm_errhandler_function,
    errhandler: Out<Errhandler>,
) -> Result {
    MPI_Comm_create_errhandler(function, errhandler)
}

pub fn MPI_Errhandler_set(comm: Comm, errhandler: Errhandler) -> Result {
    MPI_Comm_set_errhandler(comm, errhandler)
}

pub fn MPI_Errhandler_get(comm: Comm, errhandler: Out<Errhandler>) -> Result {
    MPI_Comm_get_errhandler(comm, errhandler)
}

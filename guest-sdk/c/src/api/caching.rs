//! Attributes and names (MPI-5 sections 7.7 and 7.8).

use super::prelude::*;
use crate::{attributes, objects};

pub fn MPI_Comm_create_keyval(
    copy_fn: MPI_Comm_copy_attr_function,
    delete_fn: MPI_Comm_delete_attr_function,
    keyval: Out<i32>,
    extra_state: Address,
) -> Result {
    attributes::create_keyval(Kind::Comm, copy_fn, delete_fn, keyval, extra_state)
}

pub fn MPI_Comm_free_keyval(keyval: Out<i32>) -> Result {
    attributes::free_keyval(Kind::Comm, keyval)
}

pub fn MPI_Comm_set_attr(comm: Comm, keyval: i32, value: Address) -> Result {
    attributes::set(Object::new(Kind::Comm, comm)?, keyval, value)
}

pub fn MPI_Comm_get_attr(comm: Comm, keyval: i32, value: AddressOut, flag: Out<i32>) -> Result {
    attributes::get(Object::new(Kind::Comm, comm)?, keyval, value, flag)
}

pub fn MPI_Comm_delete_attr(comm: Comm, keyval: i32) -> Result {
    attributes::delete(Object::new(Kind::Comm, comm)?, keyval)
}

pub fn MPI_Comm_set_name(comm: Comm, name: Text) -> Result {
    Object::new(Kind::Comm, comm)?.set_name(name)
}

pub fn MPI_Comm_get_name(comm: Comm, name: TextOut, resultlen: Out<i32>) -> Result {
    objects::get_name(Kind::Comm, comm, name, resultlen)
}

pub fn MPI_Type_create_keyval(
    copy_fn: MPI_Type_copy_attr_function,
    delete_fn: MPI_Type_delete_attr_function,
    keyval: Out<i32>,
    extra_state: Address,
) -> Result {
    attributes::create_keyval(Kind::Datatype, copy_fn, delete_fn, keyval, extra_state)
}

pub fn MPI_Type_free_keyval(keyval: Out<i32>) -> Result {
    attributes::free_keyval(Kind::Datatype, keyval)
}

pub fn MPI_Type_set_attr(datatype: Datatype, keyval: i32, value: Address) -> Result {
    attributes::set(Object::new(Kind::Datatype, datatype)?, keyval, value)
}

pub fn MPI_Type_get_attr(
    datatype: Datatype,
    keyval: i32,
    value: AddressOut,
    flag: Out<i32>,
) -> Result {
    attributes::get(Object::new(Kind::Datatype, datatype)?, keyval, value, flag)
}

pub fn MPI_Type_delete_attr(datatype: Datatype, keyval: i32) -> Result {
    attributes::delete(Object::new(Kind::Datatype, datatype)?, keyval)
}

pub fn MPI_Type_set_name(datatype: Datatype, name: Text) -> Result {
    Object::new(Kind::Datatype, datatype)?.set_name(name)
}

pub fn MPI_Type_get_name(datatype: Datatype, name: TextOut, resultlen: Out<i32>) -> Result {
    objects::get_name(Kind::Datatype, datatype, name, resultlen)
}

pub fn MPI_Win_create_keyval(
    copy_fn: MPI_Win_copy_attr_function,
    delete_fn: MPI_Win_delete_attr_function,
    keyval: Out<i32>,
    extra_state: Address,
) -> Result {
    attributes::create_keyval(Kind::Win, copy_fn, delete_fn, keyval, extra_state)
}

pub fn MPI_Win_free_keyval(keyval: Out<i32>) -> Result {
    attributes::free_keyval(Kind::Win, keyval)
}

pub fn MPI_Win_set_attr(win: Win, keyval: i32, value: Address) -> Result {
    attributes::set(Object::new(Kind::Win, win)?, keyval, value)
}

pub fn MPI_Win_get_attr(win: Win, keyval: i32, value: AddressOut, flag: Out<i32>) -> Result {
    attributes::get(Object::new(Kind::Win, win)?, keyval, value, flag)
}

pub fn MPI_Win_delete_attr(win: Win, keyval: i32) -> Result {
    attributes::delete(Object::new(Kind::Win, win)?, keyval)
}

pub fn MPI_Win_set_name(win: Win, name: Text) -> Result {
    Object::new(Kind::Win, win)?.set_name(name)
}

pub fn MPI_Win_get_name(win: Win, name: TextOut, resultlen: Out<i32>) -> Result {
    objects::get_name(Kind::Win, win, name, resultlen)
}

pub fn MPI_Keyval_create(
    copy_fn: MPI_Comm_copy_attr_function,
    delete_fn: MPI_Comm_delete_attr_function,
    keyval: Out<i32>,
    extra_state: Address,
) -> Result {
    MPI_Comm_create_keyval(copy_fn, delete_fn, keyval, extra_state)
}

pub fn MPI_Keyval_free(keyval: Out<i32>) -> Result {
    MPI_Comm_free_keyval(keyval)
}

pub fn MPI_Attr_put(comm: Comm, keyval: i32, value: Address) -> Result {
    MPI_Comm_set_attr(comm, keyval, value)
}

pub fn MPI_Attr_get(comm: Comm, keyval: i32, value: AddressOut, flag: Out<i32>) -> Result {
    MPI_Comm_get_attr(comm, keyval, value, flag)
}

pub fn MPI_Attr_delete(comm: Comm, keyval: i32) -> Result {
    MPI_Comm_delete_attr(comm, keyval)
}

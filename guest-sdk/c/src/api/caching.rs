//! Attributes and names (MPI-5 sections 7.7 and 7.8).

use super::prelude::*;
use crate::attribute_value::Value;
use crate::{attributes, objects};

fn get(object: Object, keyval: i32, into: OpaqueOut, flag: Out<i32>) -> Result {
    let value = match attributes::predefined(object, keyval) {
        Some(address) => Some(address.into()),
        None => attributes::get(object, keyval)?.map(|value| value.for_c()),
    };
    flag.set(value.is_some().into());
    store(into, value.unwrap_or(into.get()))
}

family! {
    [$Kind, $handle, $Copy, $Delete, $create_keyval, $free_keyval, $set, $get, $delete]
    [Comm, comm, MPI_Comm_copy_attr_function, MPI_Comm_delete_attr_function,
        MPI_Comm_create_keyval, MPI_Comm_free_keyval,
        MPI_Comm_set_attr, MPI_Comm_get_attr, MPI_Comm_delete_attr]
    [Datatype, datatype, MPI_Type_copy_attr_function, MPI_Type_delete_attr_function,
        MPI_Type_create_keyval, MPI_Type_free_keyval,
        MPI_Type_set_attr, MPI_Type_get_attr, MPI_Type_delete_attr]
    [Win, win, MPI_Win_copy_attr_function, MPI_Win_delete_attr_function,
        MPI_Win_create_keyval, MPI_Win_free_keyval,
        MPI_Win_set_attr, MPI_Win_get_attr, MPI_Win_delete_attr]
    // The deprecated names of MPI-1.
    [Comm, comm, MPI_Comm_copy_attr_function, MPI_Comm_delete_attr_function,
        MPI_Keyval_create, MPI_Keyval_free, MPI_Attr_put, MPI_Attr_get, MPI_Attr_delete]
    =>
    pub fn $create_keyval(
        copy_fn: $Copy, delete_fn: $Delete, keyval: Out<i32>, extra_state: Opaque,
    ) -> Result {
        let callbacks = KeyvalCallbacks::C(copy_fn, delete_fn, extra_state);
        attributes::create_keyval(Kind::$Kind, callbacks, keyval)
    }

    pub fn $free_keyval(keyval: Out<i32>) -> Result {
        attributes::free_keyval(Kind::$Kind, keyval)
    }

    pub fn $set($handle: $Kind, keyval: i32, value: Opaque) -> Result {
        attributes::set(Object::new(Kind::$Kind, $handle)?, keyval, Value::Pointer(value))
    }

    pub fn $get($handle: $Kind, keyval: i32, value: OpaqueOut, flag: Out<i32>) -> Result {
        get(Object::new(Kind::$Kind, $handle)?, keyval, value, flag)
    }

    pub fn $delete($handle: $Kind, keyval: i32) -> Result {
        attributes::delete(Object::new(Kind::$Kind, $handle)?, keyval)
    }
}

family! {
    [$Kind, $handle, $set_name, $get_name]
    [Comm, comm, MPI_Comm_set_name, MPI_Comm_get_name]
    [Datatype, datatype, MPI_Type_set_name, MPI_Type_get_name]
    [Win, win, MPI_Win_set_name, MPI_Win_get_name]
    =>
    pub fn $set_name($handle: $Kind, name: Text) -> Result {
        Object::new(Kind::$Kind, $handle)?.set_name(name)
    }

    pub fn $get_name($handle: $Kind, name: TextOut, resultlen: Out<i32>) -> Result {
        objects::get_name(Kind::$Kind, $handle, name, resultlen)
    }
}

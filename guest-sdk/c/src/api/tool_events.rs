//! The tool information interface: sources and events (MPI-5 section 15.3.8).
//!
//! The standard leaves it to a library which types of event it has, and this one has none. So no index
//! is an event type's, and no handle is a registration or an instance.

use rmpi_sys::environment;

use super::prelude::*;
use crate::info::{self, Pairs};
use crate::tools::{at, tell, tell_text};

/// Each source's name and description.
const SOURCES: &[(&str, &str)] = &[("wtime", "The clock of MPI_Wtime, in nanoseconds")];
const TICKS_PER_SECOND: Count = 1_000_000_000;

pub fn MPI_T_source_get_num(num_sources: Out<i32>) -> Result {
    store(num_sources, SOURCES.len() as i32)
}

pub fn MPI_T_source_get_info(
    source_index: i32,
    name: TextOut,
    name_len: Nullable<i32>,
    desc: TextOut,
    desc_len: Nullable<i32>,
    ordering: Nullable<T_source_order>,
    ticks_per_second: Nullable<Count>,
    max_ticks: Nullable<Count>,
    info: Nullable<Info>,
) -> Result {
    let source = at(SOURCES, source_index)?;
    tell_text(name, name_len, source.0)?;
    tell_text(desc, desc_len, source.1)?;
    tell(ordering, SOURCE_ORDERED);
    tell(ticks_per_second, TICKS_PER_SECOND);
    tell(max_ticks, Count::MAX);
    info.map_or(Ok(()), |info| store(info, info::create(Pairs::default())))
}

/// `MPI_T_SOURCE_ORDERED`, which is an enumerator in `mpi.h.in`.
const SOURCE_ORDERED: T_source_order = 1;

pub fn MPI_T_source_get_timestamp(source_index: i32, timestamp: Out<Count>) -> Result {
    at(SOURCES, source_index)?;
    store(timestamp, (environment::time() * TICKS_PER_SECOND as f64) as Count)
}

pub fn MPI_T_event_get_num(num_events: Out<i32>) -> Result {
    store(num_events, 0)
}

pub fn MPI_T_event_get_index(name: Text, _event_index: Out<i32>) -> Result {
    name.get().and(Err(MPI_T_ERR_INVALID_NAME.into()))
}

pub fn MPI_T_event_get_info(
    _event_index: i32,
    _name: TextOut,
    _name_len: Nullable<i32>,
    _verbosity: Nullable<i32>,
    _array_of_datatypes: ArrayOut<Datatype>,
    _array_of_displacements: ArrayOut<Aint>,
    _num_elements: Nullable<i32>,
    _enumtype: Nullable<T_enum>,
    _info: Nullable<Info>,
    _desc: TextOut,
    _desc_len: Nullable<i32>,
    _bind: Nullable<i32>,
) -> Result {
    Err(MPI_T_ERR_INVALID_INDEX.into())
}

pub fn MPI_T_event_handle_alloc(
    _event_index: i32,
    _obj_handle: BoundObject,
    _info: Info,
    _event_registration: Out<T_event_registration>,
) -> Result {
    Err(MPI_T_ERR_INVALID_INDEX.into())
}

pub fn MPI_T_event_handle_set_info(
    _event_registration: T_event_registration,
    _info: Info,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_handle_get_info(
    _event_registration: T_event_registration,
    _info_used: Out<Info>,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_register_callback(
    _event_registration: T_event_registration,
    _cb_safety: T_cb_safety,
    _info: Info,
    _user_data: Opaque,
    _event_cb_function: MPI_T_event_cb_function,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_callback_set_info(
    _event_registration: T_event_registration,
    _cb_safety: T_cb_safety,
    _info: Info,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_callback_get_info(
    _event_registration: T_event_registration,
    _cb_safety: T_cb_safety,
    _info_used: Out<Info>,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_handle_free(
    _event_registration: T_event_registration,
    _user_data: Opaque,
    _free_cb_function: MPI_T_event_free_cb_function,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_set_dropped_handler(
    _event_registration: T_event_registration,
    _dropped_cb_function: MPI_T_event_dropped_cb_function,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_read(
    _event_instance: T_event_instance,
    _element_index: i32,
    _buffer: BytesOut,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_copy(_event_instance: T_event_instance, _buffer: BytesOut) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_get_timestamp(
    _event_instance: T_event_instance,
    _event_timestamp: Out<Count>,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

pub fn MPI_T_event_get_source(
    _event_instance: T_event_instance,
    _source_index: Out<i32>,
) -> Result {
    Err(MPI_T_ERR_INVALID_HANDLE.into())
}

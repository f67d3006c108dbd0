//! `MPI_Status`.

use rmpi_sys::abi::*;
use rmpi_sys::types;

use crate::arguments::{Array, Nullable};
use crate::c_cell::{CCell, Plain};

/// Null is `MPI_STATUS_IGNORE`.
pub type StatusOut<'a> = Nullable<'a, Status>;
/// Null is `MPI_STATUSES_IGNORE`.
pub type StatusesOut<'a> = Array<'a, Status>;

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    pub error: i32,
    pub bytes: i64,
    pub cancelled: i32,
    unused: [i32; 2],
}

impl Plain for Status {}

impl Status {
    pub const EMPTY: Self = Self {
        source: MPI_ANY_SOURCE,
        tag: MPI_ANY_TAG,
        error: MPI_SUCCESS,
        bytes: 0,
        cancelled: 0,
        unused: [0; 2],
    };
}

/// Stores all fields but `MPI_ERROR`, which the standard has only multiple-completion calls set.
#[inline]
pub fn store(
    into: StatusOut,
    &types::Status { source, tag, bytes, cancelled, .. }: &types::Status,
) {
    if let Some(into) = into {
        into.update(|status| Status { source, tag, bytes, cancelled: cancelled.into(), ..status });
    }
}

/// Stores the outcome of a file access.
pub fn store_bytes(into: StatusOut, bytes: i64) {
    if let Some(into) = into {
        into.update(|status| Status { bytes, error: status.error, ..Status::EMPTY });
    }
}

pub fn store_empty(into: StatusOut) {
    if let Some(into) = into {
        into.set(Status::EMPTY);
    }
}

pub fn store_error(into: &CCell<Status>, error: i32) {
    into.update(|status| Status { error, ..status });
}

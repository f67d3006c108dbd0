//! Names for calls whose site gives none, as in Rust or in a stripped module.

use serde::{Deserialize, Serialize};

use crate::collective::Operation;
use crate::wit::FUNCTIONS;

/// The imports that communicate, with the C function that each stands for.
const TRACED: &[(&str, &str)] = &[
    ("environment_open", "MPI_Init"),
    ("environment_close", "MPI_Finalize"),
    ("communicators_duplicate", "MPI_Comm_dup"),
    ("communicators_split", "MPI_Comm_split"),
    ("communicators_create", "MPI_Comm_create"),
    ("communicators_create_among", "MPI_Comm_create_group"),
    ("communicators_from_group", "MPI_Comm_create_from_group"),
    ("communicators_bridge", "MPI_Intercomm_create"),
    ("communicators_bridge_groups", "MPI_Intercomm_create_from_groups"),
    ("communicators_merge", "MPI_Intercomm_merge"),
    ("messages_send", "MPI_Send"),
    ("messages_receive", "MPI_Recv"),
    ("messages_receive_soon", "MPI_Recv"),
    ("messages_exchange", "MPI_Sendrecv"),
    ("messages_probe", "MPI_Probe"),
    ("messages_try_probe", "MPI_Iprobe"),
    ("messages_receive_claimed", "MPI_Mrecv"),
    ("messages_flush", "MPI_Buffer_flush"),
    ("partitions_send", "MPI_Psend_init"),
    ("partitions_receive", "MPI_Precv_init"),
    ("partitions_ready", "MPI_Pready"),
    ("partitions_arrived", "MPI_Parrived"),
    ("collectives_start", "a collective"),
    ("requests_wait", "MPI_Wait"),
    ("requests_start", "MPI_Start"),
    ("requests_cancel", "MPI_Cancel"),
    ("windows_create", "MPI_Win_create"),
    ("windows_free", "MPI_Win_free"),
    ("windows_put", "MPI_Put"),
    ("windows_get", "MPI_Get"),
    ("windows_accumulate", "MPI_Accumulate"),
    ("windows_compare_and_swap", "MPI_Compare_and_swap"),
    ("windows_fence", "MPI_Win_fence"),
    ("windows_post", "MPI_Win_post"),
    ("windows_start", "MPI_Win_start"),
    ("windows_complete", "MPI_Win_complete"),
    ("windows_end_exposure", "MPI_Win_wait"),
    ("windows_try_end_exposure", "MPI_Win_test"),
    ("windows_lock", "MPI_Win_lock"),
    ("windows_unlock", "MPI_Win_unlock"),
    ("windows_lock_all", "MPI_Win_lock_all"),
    ("windows_unlock_all", "MPI_Win_unlock_all"),
    ("windows_flush", "MPI_Win_flush"),
    ("windows_sync", "MPI_Win_sync"),
    ("windows_changes", "shmem_wait_until"),
    ("failures_revoke", "MPIX_Comm_revoke"),
    ("failures_agree", "MPIX_Comm_agree"),
    ("failures_shrink", "MPIX_Comm_shrink"),
];

/// A kind of call: a row of the table or a collective operation, and its form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CallId(pub(super) u16);

impl CallId {
    const COLLECTIVES: u8 = 128;
    const NONBLOCKING: u16 = 1 << 8;
    const PERSISTENT: u16 = 1 << 9;

    /// One for each of [`FUNCTIONS`] that communicates.
    pub(super) fn of_imports() -> Vec<Option<Self>> {
        let row = |function| TRACED.iter().position(|(traced, _)| *traced == function);
        FUNCTIONS.iter().map(|&function| Some(Self(row(function)? as u16))).collect()
    }

    pub(super) fn collective(self, operation: Operation) -> Self {
        Self(self.0 & !0xff | u16::from(Self::COLLECTIVES + operation as u8))
    }

    pub(super) fn nonblocking(self) -> Self {
        Self(self.0 | Self::NONBLOCKING)
    }

    pub(super) fn persistent(self) -> Self {
        Self(self.0 | Self::PERSISTENT)
    }

    pub(super) fn is_blocking(self) -> bool {
        self.0 >> 8 == 0
    }

    pub(super) fn is(self, name: &str) -> bool {
        self.row() == Some(name)
    }

    fn row(self) -> Option<&'static str> {
        TRACED.get(usize::from(self.0 as u8)).map(|(_, name)| *name)
    }

    /// The C function's name.
    pub fn name(self) -> String {
        let operation =
            Operation::from_index((self.0 as u8).wrapping_sub(Self::COLLECTIVES).into());
        let name = self
            .row()
            .map_or_else(|| operation.map(Operation::name).unwrap_or_default(), Into::into);
        let rest = name.trim_start_matches("MPI_").to_lowercase();
        match rest.as_str() {
            _ if self.is_blocking() => name,
            _ if self.0 & Self::PERSISTENT != 0 => name + "_init",
            "wait" => "MPI_Test".into(),
            "put" | "get" | "accumulate" => format!("MPI_R{rest}"),
            _ => format!("MPI_I{rest}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_an_import() {
        assert_eq!(CallId::of_imports().into_iter().flatten().count(), TRACED.len());
    }
}

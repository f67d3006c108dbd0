//! The types and interfaces of the WIT package, which `build.rs` generates, and a few methods on them.

use crate::error::Result;
use crate::guest::{Address, GuestValue, List};
use crate::{Stop, Waited};

include!(concat!(env!("OUT_DIR"), "/wit.rs"));

impl Operation {
    #[inline]
    pub(crate) fn has_root(self) -> bool {
        use Operation::*;
        matches!(self, Bcast | Gather | Gatherv | Scatter | Scatterv | Reduce)
    }

    /// The name of the blocking C function.
    pub fn name(self) -> String {
        let mut name = String::from("MPI");
        for (at, letter) in format!("{self:?}").char_indices() {
            if letter.is_uppercase() {
                name.push('_');
            }
            name.push(if at == 0 { letter } else { letter.to_ascii_lowercase() });
        }
        name
    }
}

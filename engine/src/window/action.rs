//! What an access does to the target's data, whether its origin or an agent carries it out.

use serde::{Deserialize, Serialize};

use super::Entry;
use crate::DataModel;
use crate::buffer::Buffer;
use crate::datatype::named;
use crate::error::Result;
use crate::op::{Kernel, PIECE, Predefined, with_pieces};

/// The widest element that can be compared and swapped.
pub const SWAP_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Action {
    Put,
    Get,
    /// A predefined op on a named type, both by handle. It fetches if there is room for a result.
    Accumulate {
        op: u32,
        element: u32,
        /// The origin's data model, which says what type `element` is.
        model: DataModel,
    },
    CompareAndSwap {
        expected: [u8; SWAP_BYTES],
    },
}

fn replace(input: &[u8], inout: &mut [u8]) {
    inout.copy_from_slice(input);
}

impl Action {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Get)
            && !matches!(self, Self::Accumulate { op, .. } if op == Predefined::NoOp as u32)
    }

    /// The loop of an accumulate; `None` for `MPI_NO_OP`.
    #[inline]
    pub fn kernel(op: u32, element: u32, model: DataModel) -> Result<Option<Kernel>> {
        let op = Predefined::find(op)
            .ok_or_else(|| error!(Op, "only a predefined op can accumulate"))?;
        match op {
            Predefined::NoOp => Ok(None),
            Predefined::Replace => Ok(Some(replace)),
            _ => {
                let named = named::find(element, model)
                    .ok_or_else(|| op.refuse("a datatype of several basic types"))?;
                op.kernel(named)
                    .map(|(kernel, _)| Some(kernel))
                    .ok_or_else(|| op.refuse(named.name))
            }
        }
    }

    /// `operand` and `result` are each as long as `target`, or empty if the action has none.
    #[inline(always)]
    pub(super) fn apply(
        self,
        entry: Entry,
        target: &Buffer,
        operand: &Buffer,
        result: &Buffer,
    ) -> Result<()> {
        let memory = &**entry.host;
        match self {
            Self::Put => target.copy_from(memory, operand),
            Self::Get => result.copy_from(memory, target),
            Self::Accumulate { op, element, model } => {
                let kernel = Self::kernel(op, element, model)?;
                // Only elements need be atomic, so the lock is given up between pieces.
                with_pieces(target.len(), |given, held| {
                    for at in (0..target.len()).step_by(PIECE) {
                        let len = (target.len() - at).min(PIECE as u64) as usize;
                        let (given, held) = (&mut given[..len], &mut held[..len]);
                        if kernel.is_some() {
                            operand.read(memory, at, given);
                        }
                        entry.exclusively(|| {
                            target.read(memory, at, held);
                            if !result.is_empty() {
                                result.write(memory, at, held);
                            }
                            if let Some(kernel) = kernel {
                                kernel(given, held);
                                target.write(memory, at, held);
                            }
                        });
                    }
                });
            }
            Self::CompareAndSwap { expected } => {
                let len = target.len() as usize;
                ensure!(len <= SWAP_BYTES, Type, "{len} bytes cannot be compared and swapped");
                let (given, held) = (&mut [0; SWAP_BYTES][..len], &mut [0; SWAP_BYTES][..len]);
                operand.read(memory, 0, given);
                entry.exclusively(|| {
                    target.read(memory, 0, held);
                    if *held == expected[..len] {
                        target.write(memory, 0, given);
                    }
                });
                result.write(memory, 0, &held[..result.len() as usize]);
            }
        }
        Ok(())
    }
}

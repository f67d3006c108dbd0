//! What keeps collective calls that disagree from matching each other.

use super::{Operation, Reduction};

/// All that the members of a collective call must agree on besides sizes, packed into a word that is
/// never 0. From the lowest byte up: the operation with its form, the op, the op's basic type, and the
/// root.
///
/// It is mixed into the context of the call's messages. So members that disagree never get a wrong
/// result, and the messages that they leave unmatched still say what each of them called.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MatchKey(pub u64);

impl MatchKey {
    /// Of the exchanges in which the members compare their arguments before a call.
    pub const COMPARING: Self = Self(0xff);
    /// Stands for every user-defined op, since two ranks cannot compare their functions.
    pub const USER_OP: u64 = 1;

    /// Set beside the operation of a nonblocking call, which matches no blocking one (MPI-5 section 6.12).
    pub const NONBLOCKING: u64 = 0x40;

    /// Only the operation, for what has neither root nor op.
    #[inline]
    pub fn plain(operation: Operation) -> Self {
        Self(operation as u64 + 1)
    }

    #[inline]
    pub fn rooted(self, root: u32) -> Self {
        Self(self.0 | (u64::from(root) + 1) << 24)
    }

    /// With the `identity` of a predefined op on a named type.
    #[inline]
    pub fn with_kernel(self, identity: u32) -> Self {
        Self(self.0 | u64::from(identity >> 16) << 8 | u64::from(identity as u8) << 16)
    }

    #[inline]
    pub fn reducing(self, reduction: &Reduction) -> Self {
        match reduction.kernel() {
            Some((_, identity)) => self.with_kernel(identity),
            None => Self(self.0 | Self::USER_OP << 8),
        }
    }
}

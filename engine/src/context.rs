//! Context IDs, which keep each communicator's messages apart from all others'.

/// The context of the notices by which ranks revoke communicators and reach agreements. They are always
/// eager, and no receive matches them.
pub const NOTICES: u64 = u64::MAX - 4;

/// The kinds of traffic on one communicator, which never match each other. The kind is the low two
/// bits of a message's context, like MPICH's context offset.
#[derive(Clone, Copy)]
pub enum ContextKind {
    Messages,
    Collectives,
    Partitions,
    /// The engine's own: between the two leaders of a new intercommunicator, and in `MPI_Finalize`.
    Internal,
}

impl ContextKind {
    /// Whether a message with this context is of this kind.
    pub fn includes(self, context: u64) -> bool {
        context % 4 == self as u64
    }
}

/// Hashes `salts` into a parent context, leaving the two bits of the [`ContextKind`] zero. That leaves
/// 62 bits, so a rank that holds as many communicators as it may has two with the same context with
/// odds of one in eight billion.
pub fn derive_context(parent: u64, salts: &[u64]) -> u64 {
    // SplitMix64's finaliser.
    let mix = |mut value: u64| {
        value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        value ^ value >> 31
    };
    let step = |hash: u64, salt: &u64| mix(mix(hash.wrapping_add(0x9e37_79b9_7f4a_7c15)) ^ salt);
    salts.iter().fold(parent, step) & !3
}

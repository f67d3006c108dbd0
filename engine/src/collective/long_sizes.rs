//! On a communicator with members of both data models, each collective first compares the sizes of
//! the `long`s in their data. Members that disagreed would choose different algorithms, and wait for
//! ever.

use super::{Channel, MatchKey, Result};
use crate::DataModels;

/// One member's part in the comparison.
pub struct LongSizes {
    channel: Channel,
    own: DataModels,
}

impl LongSizes {
    /// `channel` is the call's, before its key is applied. `own` is empty if the member's data holds
    /// no `long`.
    pub fn new(channel: Channel, own: DataModels) -> Self {
        Self { channel: channel.with_key(MatchKey::COMPARING), own }
    }

    /// Waits for all members, and fails on all of them if two disagree.
    pub async fn compare(&self) -> Result<()> {
        let union = |words: Vec<u64>| words.into_iter().map(DataModels::from_bits).collect();
        let mut all: DataModels =
            union(self.channel.local().allgather_words(self.own.bits()).await?);
        if self.channel.is_inter() {
            all = all.and(union(self.channel.remote_leader_words(&[all.bits()]).await?));
        }
        all.ensure_one_size()
    }
}

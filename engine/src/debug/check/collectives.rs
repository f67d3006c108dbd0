//! Before a collective, every member sends every other its *collective signature*: what it has called
//! and what it will send. That also keeps any member from leaving before all have come.

use std::rc::Rc;

use super::messages;
use crate::collective::{Call, Channel, MatchKey, Operation::*};
use crate::datatype::Signature;
use crate::debug::history::describe_call;
use crate::debug::{Misuse, Observer, Participant, RawFinding, Site};
use crate::error::Result;

/// The length and the signature of one block.
type Block = Option<(u64, Signature)>;

/// What a member will give to each peer in one call, and what it expects of each.
pub struct CollectiveSignature {
    observer: Rc<Observer>,
    channel: Channel,
    key: MatchKey,
    site: Site,
    blocks: Vec<[Block; 2]>,
}

impl CollectiveSignature {
    /// `channel` is the call's, before its key is applied. `signature(receiving, peer, bytes)` gives
    /// the type signature of the block for a peer, on the receiving or the sending side.
    pub fn new(
        observer: Rc<Observer>,
        channel: Channel,
        key: MatchKey,
        call: &Call,
        signature: impl Fn(bool, u32, u64) -> Signature,
    ) -> Self {
        let (send, receive) = (&call.send, &call.receive);
        let blocks = (0..channel.peers()).map(|peer| {
            let (from_root, to_root) = (call.is_root(), call.root_peer() == Some(peer));
            let sent = |len| Some((len, signature(false, peer, len)));
            let received = |len| Some((len, signature(true, peer, len)));
            let (mine, result) = (send.whole().len(), receive.whole().len());
            let each =
                |side: &crate::collective::Side, given: bool| given.then(|| side.block_len(peer));
            match call.operation {
                Bcast => {
                    [received(result).filter(|_| from_root), received(result).filter(|_| to_root)]
                }
                Gather | Gatherv => {
                    [sent(mine).filter(|_| to_root), each(receive, from_root).and_then(received)]
                }
                Scatter | Scatterv => {
                    [each(send, from_root).and_then(sent), received(result).filter(|_| to_root)]
                }
                Allgather | Allgatherv => [sent(mine), received(receive.block_len(peer))],
                Alltoall | Alltoallv | Alltoallw => {
                    [sent(send.block_len(peer)), received(receive.block_len(peer))]
                }
                Reduce if channel.is_inter() => {
                    [received(mine).filter(|_| to_root), received(result).filter(|_| from_root)]
                }
                Reduce | Allreduce | Scan | Exscan => [received(mine); 2],
                ReduceScatter | ReduceScatterBlock if !channel.is_inter() => {
                    [received(send.block_len(peer)), received(send.block_len(channel.rank()))]
                }
                _ => [None; 2],
            }
        });
        let (blocks, site) = (blocks.collect(), observer.site());
        Self { observer, channel: channel.with_key(MatchKey::COMPARING), key, site, blocks }
    }

    /// Waits for all members, and ends the job if one disagrees.
    pub async fn compare(&self) -> Result<()> {
        let signatures = self.blocks.iter().flat_map(|[given, _]| {
            let (len, signature) = given.unwrap_or((u64::MAX, Signature::ANY));
            [self.key.0, len, u64::from(signature.bits()) << 32 | u64::from(self.site.0)]
        });
        let signatures = self.channel.alltoall_words(&signatures.collect::<Vec<_>>()).await?;
        let peers = || (0..).zip(signatures.as_chunks().0);
        // A difference in the keys would explain those in the blocks, so it is reported first.
        let found = (peers()
            .find_map(|(peer, signature_words)| self.compare_key(peer, signature_words)))
        .or_else(|| {
            peers().find_map(|(peer, signature_words)| self.compare_block(peer, signature_words))
        });
        if let Some(finding) = found {
            self.observer.fail_with(finding);
            return Err(error!(NotSame, "the members disagree"));
        }
        Ok(())
    }

    fn compare_key(&self, peer: u32, &[key, _, origin]: &[u64; 3]) -> Option<RawFinding> {
        let (rank, key) = (self.channel.owner(), Some(MatchKey(key)).filter(|it| *it != self.key)?);
        let mut ours = describe_call(self.key, rank.world_rank(), 0, 0)?;
        let mut theirs = describe_call(key, self.channel.comm().world_rank_of(rank, peer)?, 0, 0)?;
        (ours.site, theirs.site) = (self.site, Site(origin as u32));
        ours.mismatch(&theirs)
    }

    fn compare_block(&self, peer: u32, &[_, len, origin]: &[u64; 3]) -> Option<RawFinding> {
        let (room, expected) = self.blocks[peer as usize][1].filter(|_| len != u64::MAX)?;
        let sent = Signature::from_bits((origin >> 32) as u32);
        if len == room && sent.suits(expected) {
            return None;
        }
        let rank = self.channel.owner();
        let sender = self.channel.comm().world_rank_of(rank, peer)?;
        let participants = |gave: String, took: String| {
            [
                Participant { rank: sender, did: gave, site: Site(origin as u32) },
                self.observer.participant(took, self.site),
            ]
        };
        if !sent.suits(expected) && (len == room || sent.name().and(expected.name()).is_some()) {
            return Some(messages::mismatch(
                sent,
                expected,
                participants("sent it".into(), "received it".into()),
            ));
        }
        let name = describe_call(self.key, 0, 0, 0)?.name;
        Some(RawFinding {
            kind: Misuse::CollectiveMismatch,
            message: format!("the members of {name} disagree on the size"),
            participants: participants(
                format!("gave {len} bytes"),
                format!("expected {room} bytes"),
            )
            .into(),
        })
    }
}

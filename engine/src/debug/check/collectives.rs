//! Before a collective, every member tells every other what it has called and what it will send.
//! That also keeps any member from leaving before all have come.

use crate::collective::{Call, Channel, Operation::*};
use crate::datatype::Signature;
use crate::debug::{Misuse, Participant, RawFinding, Site, Terms, types};
use crate::error::Result;

/// The length and the signature of one block.
type Block = Option<(u64, Signature)>;

/// What a member will give to each peer in one call, and what it expects of each.
pub struct Pledge {
    channel: Channel,
    terms: Terms,
    site: Site,
    blocks: Vec<[Block; 2]>,
}

impl Pledge {
    /// `channel` is the call's, before its terms. `signature` gives that of a peer's block of so many
    /// bytes, on the receiving side or else the sending one.
    pub fn new(
        channel: Channel,
        terms: Terms,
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
        let (blocks, site) = (blocks.collect(), channel.owner().site());
        Self { channel: channel.on_terms(Terms::COMPARING), terms, site, blocks }
    }

    /// Waits for all members, and ends the job if one disagrees.
    pub async fn compare(&self) -> Result<()> {
        let letters = self.blocks.iter().flat_map(|[given, _]| {
            let (len, signature) = given.unwrap_or((u64::MAX, Signature::ANY));
            [self.terms.0, len, u64::from(signature.bits()) << 32 | u64::from(self.site.0)]
        });
        let letters = self.channel.trade_words(&letters.collect::<Vec<_>>()).await?;
        let peers = || (0..).zip(letters.as_chunks().0);
        // A difference in the terms explains those in the blocks.
        let found = (peers().find_map(|(peer, letter)| self.other_terms(peer, letter)))
            .or_else(|| peers().find_map(|(peer, letter)| self.other_block(peer, letter)));
        if let Some(finding) = found {
            self.channel.owner().accuse(finding);
            return Err(error!(NotSame, "the members disagree"));
        }
        Ok(())
    }

    fn other_terms(&self, peer: u32, &[terms, _, origin]: &[u64; 3]) -> Option<RawFinding> {
        let (rank, terms) =
            (self.channel.owner(), Some(Terms(terms)).filter(|it| *it != self.terms)?);
        let mut ours = self.terms.joined(rank.world_rank(), 0, 0)?;
        let mut theirs = terms.joined(self.channel.comm().world_rank_of(rank, peer)?, 0, 0)?;
        (ours.site, theirs.site) = (self.site, Site(origin as u32));
        ours.mismatch(&theirs)
    }

    fn other_block(&self, peer: u32, &[_, len, origin]: &[u64; 3]) -> Option<RawFinding> {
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
                rank.participant(took, self.site),
            ]
        };
        if !sent.suits(expected) && (len == room || sent.name().and(expected.name()).is_some()) {
            return Some(types::mismatch(
                sent,
                expected,
                participants("sent it".into(), "received it".into()),
            ));
        }
        let name = self.terms.joined(0, 0, 0)?.name;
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

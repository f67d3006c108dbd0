//! Collectives on 64-bit words of the engine's own, by which constructors agree on what they make.

use super::tuned::{
    allgather_bruck, alltoall_bruck, bcast_binomial, gather_binomial, scatter_binomial,
};
use super::{Buffer, Channel, Result, Side};

impl Channel {
    fn buffer_of(&self, words: &[u64]) -> Result<Buffer> {
        self.owner()
            .buffer_of(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>())
    }

    fn words_in(&self, buffer: &Buffer) -> Result<Vec<u64>> {
        self.take_error()?;
        let bytes = buffer.to_vec(&*self.owner().host);
        Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    fn room_for(&self, words: u64) -> Result<Buffer> {
        self.scratch(words.saturating_mul(8))
    }

    /// One word from each member, for all.
    pub(crate) async fn allgather_words(&self, mine: u64) -> Result<Vec<u64>> {
        let all = self.room_for(self.size().into())?;
        allgather_bruck::allgather(self, &self.buffer_of(&[mine])?, &all).await?;
        self.words_in(&all)
    }

    /// One word from each member, for rank 0. The others get none.
    pub(crate) async fn gather_words(&self, mine: u64) -> Result<Vec<u64>> {
        let all = self.room_for(if self.rank() == 0 { self.size().into() } else { 0 })?;
        gather_binomial::gather(self, &self.buffer_of(&[mine])?, &all, 0).await?;
        self.words_in(&all)
    }

    /// Rank 0 has `N` words for each member.
    pub(crate) async fn scatter_words<const N: usize>(&self, all: &[[u64; N]]) -> Result<[u64; N]> {
        let all = self.buffer_of(all.as_flattened())?;
        let mine = self.words_in(&scatter_binomial::scatter(self, &all, 8 * N as u64, 0).await?)?;
        Ok(std::array::from_fn(|at| mine[at]))
    }

    /// The root's words, for all.
    pub(crate) async fn bcast_words(&self, root: u32, words: Vec<u64>) -> Result<Vec<u64>> {
        let length = self.buffer_of(&[words.len() as u64])?;
        bcast_binomial::bcast(self, &length, root).await;
        let data = if self.rank() == root {
            self.buffer_of(&words)?
        } else {
            self.room_for(self.words_in(&length)?[0])?
        };
        bcast_binomial::bcast(self, &data, root).await;
        self.words_in(&data)
    }

    /// Sends words to one peer, and receives its words, however many.
    pub(crate) async fn sendrecv_words(&self, peer: u32, mine: &[u64]) -> Result<Vec<u64>> {
        let length = self.room_for(1)?;
        self.exchange(peer, &self.buffer_of(&[mine.len() as u64])?, peer, &length).await;
        let theirs = self.room_for(self.words_in(&length)?[0])?;
        self.exchange(peer, &self.buffer_of(mine)?, peer, &theirs).await;
        self.words_in(&theirs)
    }

    /// On an intercommunicator: the remote leader's words, for all of the local group.
    pub(crate) async fn remote_leader_words(&self, ours: &[u64]) -> Result<Vec<u64>> {
        let theirs =
            if self.rank() == 0 { self.sendrecv_words(0, ours).await? } else { Vec::new() };
        self.local().bcast_words(0, theirs).await
    }

    /// An equal share of `words` for each peer, and the share that each has for this rank.
    pub(crate) async fn alltoall_words(&self, words: &[u64]) -> Result<Vec<u64>> {
        let (ours, theirs) = (self.buffer_of(words)?, self.room_for(words.len() as u64)?);
        if self.is_inter() {
            let [ours, theirs] = [&ours, &theirs].map(|all| Side::even(all.clone(), self.peers()));
            let receives = self.others().map(|peer| self.receive(peer, &theirs.block(peer)));
            let sends = self.others().map(|peer| self.send(peer, &ours.block(peer)));
            self.all(receives.chain(sends)).await;
        } else {
            alltoall_bruck::alltoall(self, &ours, &theirs).await?;
        }
        self.words_in(&theirs)
    }

    /// Sends each member its part, most of which are empty, and joins the parts received in rank order.
    pub(crate) async fn alltoallv_words(&self, parts: &[Vec<u64>]) -> Result<Vec<u64>> {
        let sent: Vec<_> = parts.iter().map(|part| part.len() as u64).collect();
        let lengths = self.buffer_of(&sent)?;
        alltoall_bruck::alltoall(self, &lengths, &lengths).await?;
        let received = self.words_in(&lengths)?;
        let total = received.iter().fold(0, |total: u64, &words| total.saturating_add(words));
        let incoming = Side::packed(self.room_for(total)?, received.iter().map(|words| 8 * words));
        let outgoing =
            Side::packed(self.buffer_of(&parts.concat())?, sent.iter().map(|words| 8 * words));
        let used = |side: &Side| {
            (0..self.size()).filter(|&peer| side.block_len(peer) > 0).collect::<Vec<_>>()
        };
        let receives =
            used(&incoming).into_iter().map(|peer| self.receive(peer, &incoming.block(peer)));
        let sends = used(&outgoing).into_iter().map(|peer| self.send(peer, &outgoing.block(peer)));
        self.all(receives.chain(sends)).await;
        self.words_in(incoming.whole())
    }
}

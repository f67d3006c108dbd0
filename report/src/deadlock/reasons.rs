//! The likely causes of a deadlock.

use std::collections::{BTreeSet, HashSet};

use rmpi_engine::debug::{Awaited, UnexpectedMessage, WaitKind};
use rmpi_loader::Symbols;

use super::graph::{Graph, Waiter};
use super::{Reason, ReasonKind};
use crate::text::Ranks;

/// The most collectives that are reported as called by only some of their members.
const MAX_INCOMPLETE_COLLECTIVES: usize = 2;

pub fn find(graph: &Graph, cycles: &[Vec<u32>], symbols: &Symbols) -> Vec<Reason> {
    let near_miss = near_miss(graph, symbols);
    // An almost matching message explains more than what its sender has done since.
    let unless_missed = |reason: Option<Reason>| reason.filter(|_| near_miss.is_none());
    let in_order = |kind| {
        let mut like = cycles.iter().flat_map(|it| order(graph, it)).filter(|it| it.kind == kind);
        let mut first = like.next()?;
        first.ranks.extend(like.flat_map(|it| it.ranks));
        Some(first)
    };
    let rest = [
        unfinalized(graph),
        unless_missed(ended(graph)),
        unless_missed(in_order(ReasonKind::AllReceive)),
        unless_missed(in_order(ReasonKind::AllSend)),
        lock_held(graph),
    ];
    let mut reasons: Vec<_> = near_miss.iter().cloned().chain(rest.into_iter().flatten()).collect();
    // Any cause above also explains why ranks are missing from a collective.
    if reasons.is_empty() {
        reasons.extend(incomplete_collectives(graph).into_iter().chain(no_sender(graph)));
    }
    reasons
}

fn reason(kind: ReasonKind, ranks: &[u32], text: String) -> Reason {
    Reason { kind, ranks: ranks.into(), text, place: None }
}

fn awaited<'a>(graph: &'a Graph) -> impl Iterator<Item = (&'a Waiter<'a>, &'a Awaited)> {
    graph.threads.iter().flat_map(|waiter| waiter.state.awaited.iter().map(move |it| (waiter, it)))
}

/// How a message differs from what a receive wants, if in only one way.
fn difference(wanted: &Awaited, message: &UnexpectedMessage) -> Option<String> {
    let from = message.from;
    let tag = wanted.tag.filter(|&tag| tag != message.tag);
    let source = wanted.peer.filter(|&source| source != from);
    match (tag, source, wanted.context == message.context) {
        (Some(tag), None, true) => Some(format!(
            "tag {tag}, but the message that rank {from} sent it has tag {}",
            message.tag
        )),
        (None, Some(source), true) => {
            Some(format!("rank {source}, but the message that it has got is from rank {from}"))
        }
        (None, None, false) => {
            Some(format!("a message that rank {from} sent on another communicator"))
        }
        _ => None,
    }
}

fn near_miss(graph: &Graph, symbols: &Symbols) -> Option<Reason> {
    let receives = awaited(graph).filter(|(_, it)| it.kind == WaitKind::Message);
    let mut misses = receives.filter_map(|(waiter, wanted)| {
        // While the awaited rank could still send, another's message may just have come early.
        let is_busy = |rank| graph.waiters.get(&rank).is_some_and(|it| !it.is_finalizing());
        let is_early = |message: &&UnexpectedMessage| {
            wanted.peer.is_some_and(|peer| peer != message.from && is_busy(peer))
        };
        let mut messages = waiter.state.unreceived.iter().filter(|message| !is_early(message));
        messages.find_map(|message| {
            Some((waiter.state.rank, difference(wanted, message)?, message.site))
        })
    });
    let (rank, difference, site) = misses.next()?;
    let ranks = Vec::from_iter(BTreeSet::from_iter(misses.map(|(rank, ..)| rank).chain([rank])));
    let mut text = format!("rank {rank} waits for {difference}");
    if ranks.len() > 1 {
        text += &format!("; likewise {}", Ranks::of(&ranks[1..]));
    }
    Some(Reason { place: symbols.place(site), ..reason(ReasonKind::NearMiss, &ranks, text) })
}

fn finalize(graph: &Graph) -> &'static str {
    if graph.noun == "PE" { "shmem_finalize" } else { "MPI_Finalize" }
}

fn unfinalized(graph: &Graph) -> Option<Reason> {
    let who = Ranks { noun: graph.noun, ranks: graph.unfinalized };
    let text = format!("{who} exited without calling {}", finalize(graph));
    (!who.ranks.is_empty()).then(|| reason(ReasonKind::Unfinalized, who.ranks, text))
}

/// Ranks that will send and receive nothing more, but are waited for.
fn ended(graph: &Graph) -> Option<Reason> {
    let direct = awaited(graph).filter(|(_, it)| !matches!(it.kind, WaitKind::Members { .. }));
    let ranks: BTreeSet<_> = direct.flat_map(|(_, it)| graph.needed(it)).copied().collect();
    let has_ended = |rank: &u32| match graph.waiters.get(rank) {
        Some(waiter) => waiter.is_finalizing(),
        None => graph.unfinalized.binary_search(rank).is_err(),
    };
    let ranks: Vec<_> = ranks.into_iter().filter(has_ended).collect();
    let who = Ranks { noun: graph.noun, ranks: &ranks };
    let how = match graph.waiters.get(ranks.first()?) {
        Some(_) => format!("reached {}", finalize(graph)),
        None => "exited".into(),
    };
    let text = format!(
        "{who} {} already {how}, without the call that is waited for",
        who.verb(["has", "have"])
    );
    Some(reason(ReasonKind::Ended, &ranks, text))
}

/// A cycle of nothing but receives, or of nothing but sends.
fn order(graph: &Graph, cycle: &[u32]) -> Option<Reason> {
    let all = |kind: WaitKind| {
        let mut steps = cycle.iter().zip(cycle.iter().cycle().skip(1));
        let wants = |rank, next| {
            graph.waiters[rank]
                .state
                .awaited
                .iter()
                .any(|it| it.kind == kind && it.peer == Some(next))
        };
        !cycle.is_empty() && steps.all(|(rank, &next)| wants(rank, next))
    };
    let (kind, mistake) = if all(WaitKind::Message) {
        (ReasonKind::AllReceive, "receives before it sends")
    } else {
        all(WaitKind::Receiver).then_some((
            ReasonKind::AllSend,
            "sends before it receives, and a send may wait for its receive",
        ))?
    };
    let text =
        format!("each rank of the cycle {mistake}; use MPI_Sendrecv, or MPI_Irecv before the send");
    Some(reason(kind, cycle, text))
}

fn lock_held(graph: &Graph) -> Option<Reason> {
    let mut locks = awaited(graph).filter(|(_, it)| it.kind == WaitKind::Lock);
    let (target, holders) = locks.find_map(|(_, it)| {
        Some((it.peer?, Some(graph.needed(it)).filter(|it| !it.is_empty())?))
    })?;
    let who = Ranks::of(holders);
    let text =
        format!("{who} {} not unlocked the window of rank {target}", who.verb(["has", "have"]));
    Some(reason(ReasonKind::LockHeld, holders, text))
}

fn incomplete_collectives(graph: &Graph) -> Vec<Reason> {
    let mut named = HashSet::new();
    let reasons =
        awaited(graph).filter(|(waiter, _)| !waiter.is_finalizing()).filter_map(|(waiter, it)| {
            let WaitKind::Members { name, .. } = &it.kind else { return None };
            let name = if graph.noun == "PE" { &waiter.call } else { name };
            let who = Ranks { noun: graph.noun, ranks: graph.needed(it) };
            let first = who.ranks.first().filter(|_| named.insert(name))?;
            let instead = graph
                .waiters
                .get(first)
                .map_or("has exited".into(), |it| format!("is in {}", it.call));
            let text = format!(
                "only some members called {name}: {who} did not, and {} {first} {instead}",
                graph.noun
            );
            Some(reason(ReasonKind::Absent, who.ranks, text))
        });
    reasons.take(MAX_INCOMPLETE_COLLECTIVES).collect()
}

fn no_sender(graph: &Graph) -> Option<Reason> {
    let wildcards =
        awaited(graph).filter(|(_, it)| it.kind == WaitKind::Message && it.peer.is_none());
    let ranks = Vec::from_iter(BTreeSet::from_iter(wildcards.map(|(waiter, _)| waiter.state.rank)));
    let who = Ranks::of(&ranks);
    let text = format!("{who} {} more messages than were sent", who.verb(["receives", "receive"]));
    (!ranks.is_empty()).then(|| reason(ReasonKind::NoSender, &ranks, text))
}

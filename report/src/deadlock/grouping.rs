//! Describes what each rank waits for, and groups ranks in the same state into one line.

use std::collections::{BTreeSet, HashMap};

use rmpi_engine::debug::{Awaited, WaitKind};
use rmpi_loader::Symbols;

use super::graph::{Graph, Waiter};
use super::{Group, Wait};
use crate::text::Ranks;

/// The most pending operations that a line names, and the most stack frames that it shows.
const MAX_OPERATIONS: usize = 3;
const MAX_FRAMES: usize = 3;

/// What to call a process: "PE" if any of these calls is OpenSHMEM's, and else "rank".
pub fn noun<'a>(mut calls: impl Iterator<Item = &'a str>) -> &'static str {
    if calls.any(|call| call.contains("shmem_")) { "PE" } else { "rank" }
}

pub fn describe(graph: &Graph, symbols: &Symbols) -> (Vec<Wait>, Vec<Group>) {
    let (mut numbers, mut groups) = (HashMap::new(), Vec::<Vec<&Waiter>>::new());
    for waiter in &graph.threads {
        let operations = waiter.state.awaited.iter().take(MAX_OPERATIONS);
        let operations: Vec<_> =
            operations.map(|it| (&it.kind, it.peer.is_some(), it.tag.is_some())).collect();
        // Threads that wait for their own rank differ in nothing that a line would say.
        let thread = waiter.thread().map(|it| if waiter.awaited_thread.is_some() { 0 } else { it });
        let key = (thread, &waiter.call, waiter.calls(), operations);
        let number = *numbers.entry(key).or_insert(groups.len());
        groups.resize_with(numbers.len(), Vec::new);
        groups[number].push(waiter);
    }
    let waits = graph.threads.iter().map(|waiter| {
        let first = waiter.state.awaited.first();
        Wait {
            rank: waiter.state.rank,
            thread: waiter.thread(),
            call: waiter.call.clone(),
            awaited: awaited(graph, &[waiter]),
            peer: first.and_then(|it| it.peer),
            tag: first.and_then(|it| it.tag),
            waits_for: graph.awaited_ranks(waiter),
            place: waiter.calls().first().cloned(),
            backtrace: waiter.backtrace.clone(),
        }
    });
    (waits.collect(), groups.iter().map(|waiters| group(graph, waiters, symbols)).collect())
}

fn group(graph: &Graph, waiters: &[&Waiter], symbols: &Symbols) -> Group {
    let ranks = Vec::from_iter(BTreeSet::from_iter(waiters.iter().map(|it| it.state.rank)));
    let threads = Vec::from_iter(BTreeSet::from_iter(waiters.iter().filter_map(|it| it.thread())));
    let (who, Waiter { state, call, .. }) = (Ranks { noun: graph.noun, ranks: &ranks }, waiters[0]);
    let which = Ranks { noun: "thread", ranks: &threads };
    let subject = match threads[..] {
        [] => format!("{who} {}", who.verb(["waits", "wait"])),
        _ => format!("{which} of {who} {}", which.verb(["waits", "wait"])),
    };
    let text = format!("{subject} in {call} for {}", awaited(graph, waiters));
    let own = waiters[0].calls().iter().filter(|frame| frame.is_user_code());
    let calls: Vec<_> = own.take(MAX_FRAMES).cloned().collect();
    let started = state.awaited.first().and_then(|it| symbols.place(it.site));
    Group { started: started.filter(|place| calls.first() != Some(place)), ranks, text, calls }
}

/// The text that follows "wait for".
fn awaited(graph: &Graph, waiters: &[&Waiter]) -> String {
    if let Some(words) = waiters[0].awaited_thread {
        return words.into();
    }
    let first = waiters[0].state;
    let mut operations: Vec<_> = (0..first.awaited.len().min(MAX_OPERATIONS))
        .map(|at| {
            let each = waiters.iter().map(|waiter| (waiter.state.rank, &waiter.state.awaited[at]));
            operation(graph, &each.collect::<Vec<_>>())
        })
        .collect();
    if first.awaited.len() > MAX_OPERATIONS || first.more > 0 {
        operations.push("more".into());
    }
    operations.join(", and ")
}

/// Describes one pending operation of each rank in a group. Their peers and tags may differ.
fn operation(graph: &Graph, each: &[(u32, &Awaited)]) -> String {
    let (noun, first) = (graph.noun, each[0].1);
    let peer = || peers(graph, each);
    let tag = match first.tag {
        None => "any tag".into(),
        Some(tag) if each.iter().all(|(_, it)| it.tag == first.tag) => format!("tag {tag}"),
        Some(_) => format!("tags {}", abbreviated(each.iter().flat_map(|(_, it)| it.tag))),
    };
    match &first.kind {
        WaitKind::Message => format!("a message from {} with {tag}", peer()),
        WaitKind::Receiver => format!("{} to receive a message with {tag}", peer()),
        WaitKind::Lock => format!("the lock on the window of {}", peer()),
        WaitKind::Thread => "another thread".into(),
        WaitKind::Members { .. } => match graph.needed(first) {
            ranks @ [_, ..] if each.iter().all(|(_, it)| it.context == first.context) => {
                Ranks { noun, ranks }.to_string()
            }
            _ => format!("the other {noun}s"),
        },
        WaitKind::Other(what) if first.peer.is_some() => format!("{what} ({})", peer()),
        WaitKind::Other(what) => what.replace("rank", noun),
    }
}

/// Names the peers of a group's ranks, by their pattern if there is one: "the next rank".
fn peers(graph: &Graph, each: &[(u32, &Awaited)]) -> String {
    let (noun, size) = (graph.noun, i64::from(graph.ranks.max(1)));
    let pairs: Vec<_> = each.iter().filter_map(|&(rank, it)| Some((rank, it.peer?))).collect();
    let Some(&first) = pairs.first() else { return format!("any {noun}") };
    let step = |(rank, peer): (u32, u32)| (i64::from(peer) - i64::from(rank)).rem_euclid(size);
    let common_step = pairs.iter().all(|&pair| step(pair) == step(first)).then(|| step(first));
    match common_step {
        _ if pairs.iter().all(|&(_, peer)| peer == first.1) => format!("{noun} {}", first.1),
        _ if pairs == [first, (first.1, first.0)] => format!("the other {noun}"),
        Some(0) => format!("the same {noun}"),
        Some(1) => format!("the next {noun}"),
        Some(step) if step == size - 1 => format!("the previous {noun}"),
        _ => format!("{noun}s {} respectively", abbreviated(pairs.iter().map(|&(_, peer)| peer))),
    }
}

/// "3, 1, 4, 1, ...".
fn abbreviated(numbers: impl Iterator<Item = impl ToString>) -> String {
    const LISTED: usize = 6;
    let item = |(at, number): (usize, _)| {
        if at < LISTED { ToString::to_string(&number) } else { "...".into() }
    };
    numbers.take(LISTED + 1).enumerate().map(item).collect::<Vec<_>>().join(", ")
}

//! Words what ranks wait for, and folds those in the same state into one line.

use std::collections::HashMap;

use rmpi_engine::debug::{Awaited, WaitKind};
use rmpi_loader::Symbols;

use super::graph::{Graph, Waiter};
use super::{Group, Wait};
use crate::text::Ranks;

/// A line names at most so many things that its ranks wait for, and shows so many of their calls.
const NAMED: usize = 3;
const CALLS: usize = 3;

/// What a program with these calls has for a rank.
pub fn noun<'a>(mut calls: impl Iterator<Item = &'a str>) -> &'static str {
    if calls.any(|call| call.contains("shmem_")) { "PE" } else { "rank" }
}

pub fn describe(graph: &Graph, symbols: &Symbols) -> (Vec<Wait>, Vec<Group>) {
    let (mut numbers, mut alike) = (HashMap::new(), Vec::<Vec<&Waiter>>::new());
    for waiter in graph.waiters.values() {
        let things = waiter.facts.awaited.iter().take(NAMED);
        let things: Vec<_> =
            things.map(|it| (&it.kind, it.peer.is_some(), it.tag.is_some())).collect();
        let state = (&waiter.call, waiter.backtrace.outside_mpi(), things);
        let number = *numbers.entry(state).or_insert(alike.len());
        alike.resize_with(numbers.len(), Vec::new);
        alike[number].push(waiter);
    }
    let waits = graph.waiters.values().map(|waiter| {
        let first = waiter.facts.awaited.first();
        Wait {
            rank: waiter.facts.rank,
            call: waiter.call.clone(),
            awaited: awaited(graph, &[waiter]),
            peer: first.and_then(|it| it.peer),
            tag: first.and_then(|it| it.tag),
            waits_for: graph.awaited_ranks(waiter),
            place: waiter.backtrace.outside_mpi().first().cloned(),
            backtrace: waiter.backtrace.clone(),
        }
    });
    (waits.collect(), alike.iter().map(|waiters| group(graph, waiters, symbols)).collect())
}

fn group(graph: &Graph, waiters: &[&Waiter], symbols: &Symbols) -> Group {
    let ranks: Vec<_> = waiters.iter().map(|waiter| waiter.facts.rank).collect();
    let (who, Waiter { facts, backtrace, call }) =
        (Ranks { noun: graph.noun, ranks: &ranks }, waiters[0]);
    let text =
        format!("{who} {} in {call} for {}", who.verb(["waits", "wait"]), awaited(graph, waiters));
    let own = backtrace.outside_mpi().iter().filter(|frame| frame.is_the_programs());
    let calls: Vec<_> = own.take(CALLS).cloned().collect();
    let started = facts.awaited.first().and_then(|it| symbols.place(it.site));
    Group { started: started.filter(|place| calls.first() != Some(place)), ranks, text, calls }
}

/// Words that follow "wait for".
fn awaited(graph: &Graph, waiters: &[&Waiter]) -> String {
    let first = waiters[0].facts;
    let mut things: Vec<_> = (0..first.awaited.len().min(NAMED))
        .map(|at| {
            let each = waiters.iter().map(|waiter| (waiter.facts.rank, &waiter.facts.awaited[at]));
            thing(graph, &each.collect::<Vec<_>>())
        })
        .collect();
    if first.awaited.len() > NAMED || first.more > 0 {
        things.push("more".into());
    }
    things.join(", and ")
}

/// One thing that several ranks wait for, each its own.
fn thing(graph: &Graph, each: &[(u32, &Awaited)]) -> String {
    let (noun, first) = (graph.noun, each[0].1);
    let peer = || peers(graph, each);
    let tag = match first.tag {
        None => "any tag".into(),
        Some(tag) if each.iter().all(|(_, it)| it.tag == first.tag) => format!("tag {tag}"),
        Some(_) => format!("tags {}", some(each.iter().flat_map(|(_, it)| it.tag))),
    };
    match &first.kind {
        WaitKind::Message => format!("a message from {} with {tag}", peer()),
        WaitKind::Receiver => format!("{} to receive a message with {tag}", peer()),
        WaitKind::Lock => format!("the lock on the window of {}", peer()),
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

/// The peers of several ranks, by the rule that they follow if there is one.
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
        _ => format!("{noun}s {} respectively", some(pairs.iter().map(|&(_, peer)| peer))),
    }
}

/// "3, 1, 4, 1, ...".
fn some(numbers: impl Iterator<Item = impl ToString>) -> String {
    const LISTED: usize = 6;
    let word = |(at, number): (usize, _)| {
        if at < LISTED { ToString::to_string(&number) } else { "...".into() }
    };
    numbers.take(LISTED + 1).enumerate().map(word).collect::<Vec<_>>().join(", ")
}

//! The `hierarchical` module: the first member on each node is its leader, and only leaders talk
//! between nodes, so that a payload crosses each link once.
//!
//! Each step is a collective of its own, within a node or among the leaders, for which the other
//! modules choose the algorithm.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::Operation::{self, *};
use super::{Algorithm, Buffer, Call, Channel, Result, Side, State};
use crate::comm::Comm;
use crate::context::derive_context;
use crate::group::Group;

pub const ALGORITHMS: &[Algorithm] = &[
    Algorithm::new("leaders", &[Barrier], |call| Box::pin(barrier(call))),
    Algorithm::new("leaders", &[Bcast], |call| Box::pin(bcast(call))),
    Algorithm::new("leaders", &[Reduce], |call| Box::pin(reduce(call))).applying(keeps_order),
    Algorithm::new("leaders", &[Allreduce], |call| Box::pin(allreduce(call))).applying(keeps_order),
    Algorithm::new("leaders", &[Allgather, Allgatherv], |call| Box::pin(allgather(call))),
];

/// Whether reducing node by node gives the right result.
fn keeps_order(call: &Call) -> bool {
    call.reduction().commutes() || {
        let runs = call.channel.owner().locations(&call.channel.comm().group);
        runs.len() == BTreeSet::from_iter(&runs).len()
    }
}

/// A communicator's members, grouped by node.
pub struct Hierarchy {
    /// The ranks on each node, in the order of their leaders.
    nodes: Vec<Vec<u32>>,
    /// Which of them this rank is on.
    home: usize,
    local: Rc<Comm>,
    /// The communicator of the leaders; `None` unless this rank is one.
    leaders: Option<Rc<Comm>>,
}

impl Hierarchy {
    fn of(channel: &Channel) -> Result<&Self> {
        let (rank, comm) = (channel.owner(), channel.comm());
        if let Some(hierarchy) = State::of(comm).hierarchy.get() {
            return Ok(hierarchy);
        }
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        comm.group.members().zip(0..).for_each(|(member, at)| {
            by_node.entry(rank.node.location_of(member)).or_default().push(at)
        });
        let mut nodes: Vec<_> = by_node.into_values().collect();
        nodes.sort_unstable();
        let part = |ranks: &[u32], salt| -> Result<_> {
            let group = Group::new(ranks.iter().map(|&at| comm.group.member(at)), &rank.budget)?;
            Ok(Comm::new(
                rank,
                derive_context(comm.context, &[u64::MAX - 2, salt]),
                group,
                comm.session,
            )
            .map(Rc::new))
        };
        let (home, _) = locate(&nodes, comm.rank);
        let local = part(&nodes[home], 0)?.expect("the rank is on its own node");
        let leaders = part(&nodes.iter().map(|ranks| ranks[0]).collect::<Vec<_>>(), 1)?;
        Ok(State::of(comm).hierarchy.get_or_init(|| Box::new(Self { nodes, home, local, leaders })))
    }
}

/// A rank's node, and its place there.
fn locate(nodes: &[Vec<u32>], rank: u32) -> (usize, usize) {
    let place = |(node, ranks): (usize, &Vec<u32>)| Some((node, ranks.binary_search(&rank).ok()?));
    nodes.iter().enumerate().find_map(place).expect("every rank is on a node")
}

/// Carries out one step. Its failure fails the call, but only at the end, so that no peer is left waiting.
async fn step(call: &Call, on: &Rc<Comm>, operation: Operation, sides: [Side; 2], root: usize) {
    let [send, receive] = sides;
    let nested = Call {
        channel: call.channel.within(on.clone()),
        operation,
        send,
        receive,
        root: root as i32,
        reduction: call.reduction.clone(),
        in_place: false,
        // Calls that are under way together may come to their steps in any order.
        unordered: true,
        is_nonblocking: false,
    };
    if let Err(error) = nested.run().await {
        call.channel.report(error);
    }
}

async fn spread(call: &Call, on: &Rc<Comm>, data: &Buffer, root: usize) {
    step(call, on, Bcast, [Side::ABSENT, Side::single(data.clone())], root).await;
}

/// The total of a node's operands, on its leader.
async fn node_total(call: &Call, hierarchy: &Hierarchy) -> Result<Side> {
    let len = if hierarchy.leaders.is_some() { call.send.whole().len() } else { 0 };
    let total = Side::single(call.channel.scratch(len)?);
    step(call, &hierarchy.local, Reduce, [call.send.clone(), total.clone()], 0).await;
    Ok(total)
}

async fn barrier(call: &Call) -> Result<()> {
    let hierarchy = Hierarchy::of(&call.channel)?;
    step(call, &hierarchy.local, Gather, [Side::ABSENT, Side::ABSENT], 0).await;
    if let Some(leaders) = &hierarchy.leaders {
        step(call, leaders, Barrier, [Side::ABSENT, Side::ABSENT], 0).await;
    }
    spread(call, &hierarchy.local, &Buffer::EMPTY, 0).await;
    Ok(())
}

async fn bcast(call: &Call) -> Result<()> {
    let (hierarchy, data) = (Hierarchy::of(&call.channel)?, call.receive.whole());
    let (node, place) = locate(&hierarchy.nodes, call.root as u32);
    let leader_needs_it = node == hierarchy.home && place != 0;
    if leader_needs_it {
        spread(call, &hierarchy.local, data, place).await;
    }
    if let Some(leaders) = &hierarchy.leaders {
        spread(call, leaders, data, node).await;
    }
    if !leader_needs_it {
        spread(call, &hierarchy.local, data, 0).await;
    }
    Ok(())
}

async fn reduce(call: &Call) -> Result<()> {
    let (channel, hierarchy) = (&call.channel, Hierarchy::of(&call.channel)?);
    let (node, place) = locate(&hierarchy.nodes, call.root as u32);
    let ours = node_total(call, hierarchy).await?;
    if let Some(leaders) = &hierarchy.leaders {
        let hands_over = node == hierarchy.home && place != 0;
        let total = if hands_over { ours.scratch_alike(channel, 1)? } else { call.receive.clone() };
        step(call, leaders, Reduce, [ours, total.clone()], node).await;
        if hands_over {
            channel.send(call.root as u32, total.whole()).done().await;
        }
    } else if call.is_root() {
        channel.receive(hierarchy.nodes[node][0], call.receive.whole()).done().await;
    }
    Ok(())
}

async fn allreduce(call: &Call) -> Result<()> {
    let hierarchy = Hierarchy::of(&call.channel)?;
    let ours = node_total(call, hierarchy).await?;
    if let Some(leaders) = &hierarchy.leaders {
        step(call, leaders, Allreduce, [ours, call.receive.clone()], 0).await;
    }
    spread(call, &hierarchy.local, call.receive.whole(), 0).await;
    Ok(())
}

async fn allgather(call: &Call) -> Result<()> {
    let (channel, hierarchy) = (&call.channel, Hierarchy::of(&call.channel)?);
    let length = |&rank: &u32| call.receive.block_len(rank);
    let by_rank = || hierarchy.nodes.iter().flatten();
    let all = channel.scratch(by_rank().map(length).sum())?;
    let nodes = Side::packed(
        all.clone(),
        hierarchy.nodes.iter().map(|ranks| ranks.iter().map(length).sum()),
    );
    let ours = nodes.block(hierarchy.home as u32);
    let neighbours = Side::packed(ours.clone(), hierarchy.nodes[hierarchy.home].iter().map(length));
    step(call, &hierarchy.local, Gatherv, [call.send.clone(), neighbours], 0).await;
    if let Some(leaders) = &hierarchy.leaders {
        step(call, leaders, Allgatherv, [Side::single(ours), nodes], 0).await;
    }
    spread(call, &hierarchy.local, &all, 0).await;
    let blocks = Side::packed(all, by_rank().map(length));
    by_rank()
        .zip(0..)
        .for_each(|(&rank, at)| channel.copy(&call.receive.block(rank), &blocks.block(at)));
    Ok(())
}

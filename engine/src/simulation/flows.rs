//! Transfers as flows of bytes through links, whose bandwidth they share.
//!
//! A flow first waits out its latency. It then joins its *connection*: the queue of the flows of its
//! kind between the same two ranks, of which only the first moves, so that none overtakes another.
//! That one leaves by one link and enters by another, and between nodes also crosses the switch. Each of
//! the three divides its bandwidth equally, and the flow moves at the least of its three shares.

use super::{Fields, Simulator, rank, whole};
use crate::Slot;

/// The fields of a flow, after its place in the queue of events.
pub mod flow {
    pub const FROM: u64 = 1;
    pub const TO: u64 = 2;
    /// Its source, destination and kind in one word.
    pub(super) const CONNECTION: u64 = 3;
    /// The bytes that it had yet to move at the time `UPDATED`, and how many it moves in a nanosecond,
    /// both as floats. The rate is 0 until it moves.
    pub(super) const REMAINING: u64 = 4;
    pub(super) const RATE: u64 = 5;
    pub(super) const UPDATED: u64 = 6;
    /// Its neighbours in the lists of its two links: two fields each, the first for the link it leaves by.
    pub(super) const NEXT_ON_LINK: u64 = 7;
    pub(super) const PREVIOUS_ON_LINK: u64 = 9;
    /// The next in its connection, and for the first one also the last.
    pub const NEXT: u64 = 11;
    pub(super) const LAST: u64 = 12;
    pub const FIELDS: u64 = 13;
}

mod link {
    pub const FIRST: u64 = 0;
    /// How many flows it has, and how many it had when their rates were last set.
    pub const FLOWS: u64 = 1;
    pub const SHARES: u64 = 2;
    /// While it is in the list of changed links: 1 if flows leave by it, and 2 if they enter.
    pub const CHANGED: u64 = 3;
    pub const NEXT_CHANGED: u64 = 4;
    pub const FIELDS: u64 = 6;
}

/// A link's shares change only once its flows differ from them by this fraction. Otherwise a link with
/// k flows would cost k steps for each, and the simulation's time would grow with the square.
const TOLERANCE: u64 = 64;

const OUT: u64 = 0;
const IN: u64 = 1;

/// Messages and bulk data have a connection each, so that a short message need not wait for a long one.
#[derive(Clone, Copy)]
pub enum Lane {
    Messages,
    Bulk,
}

fn float(fields: Fields, field: u64) -> f64 {
    f64::from_bits(fields.get(field))
}

fn flows_on(link: Fields<'_>, side: u64) -> impl Iterator<Item = Fields<'_>> {
    std::iter::successors(link.follow(link::FIRST), move |it| it.follow(flow::NEXT_ON_LINK + side))
}

/// The way of a flow.
#[derive(Clone, Copy)]
struct Route<'a> {
    links: [Fields<'a>; 2],
    bandwidth: u64,
    switch: Option<Fields<'a>>,
}

impl<'a> Simulator<'a> {
    /// Starts a flow that meets its links at the time `due`.
    pub(super) fn start_flow(
        self,
        it: Fields,
        [from, to]: [Slot; 2],
        lane: Lane,
        bytes: u64,
        due: u64,
    ) {
        it.set(flow::FROM, from.into());
        it.set(flow::TO, to.into());
        it.set(flow::CONNECTION, (u64::from(from) << 32 | u64::from(to)) << 1 | lane as u64);
        it.set(flow::REMAINING, (bytes as f64).to_bits());
        it.set(flow::RATE, 0);
        it.set(flow::NEXT, 0);
        self.count_flow(it, 1);
        self.queue(it, due);
    }

    fn route(self, it: Fields) -> Route<'a> {
        let ends = [flow::FROM, flow::TO].map(|end| it.get(end) as Slot);
        let nodes = ends.map(|end| self.cluster.node_of(end));
        let (owners, links, cost, switch) = if nodes[0] == nodes[1] {
            (ends, rank::LOCAL_LINKS, self.cluster.local, None)
        } else {
            (nodes, rank::NODE_LINKS, self.cluster.network, Some(self.whole.part(whole::SWITCH)))
        };
        let link = |side: u64| self.rank(owners[side as usize]).part(links + side * link::FIELDS);
        Route { links: [OUT, IN].map(link), bandwidth: cost.bandwidth, switch }
    }

    /// Handles a flow's event: either its latency or its last byte has passed.
    pub(super) fn advance_flow(self, it: Fields<'a>) {
        let route = self.route(it);
        if it.get(flow::RATE) == 0 {
            return self.join_connection(it, route);
        }
        self.change_links(it, route, -1);
        let (last, mut next) = (it.get(flow::LAST), it.follow(flow::NEXT));
        self.end_flow(it);
        while let Some(empty) = next.filter(|it| it.get(flow::REMAINING) == 0) {
            next = empty.follow(flow::NEXT);
            self.end_flow(empty);
        }
        next.inspect(|&next| self.begin_moving(next, route, last));
    }

    fn join_connection(self, it: Fields<'a>, route: Route<'a>) {
        let side = u64::from(route.links[1].get(link::FLOWS) < route.links[0].get(link::FLOWS));
        let connection = it.get(flow::CONNECTION);
        let mut others = flows_on(route.links[side as usize], side);
        match others.find(|other| other.get(flow::CONNECTION) == connection) {
            Some(first) => {
                first
                    .follow(flow::LAST)
                    .expect("a connection has a last")
                    .set(flow::NEXT, it.address);
                first.set(flow::LAST, it.address);
            }
            None if it.get(flow::REMAINING) == 0 => self.end_flow(it),
            None => self.begin_moving(it, route, it.address),
        }
    }

    fn begin_moving(self, it: Fields<'a>, route: Route<'a>, last: u64) {
        it.set(flow::LAST, last);
        it.set(flow::UPDATED, self.clock());
        self.change_links(it, route, 1);
        self.set_rate(it);
    }

    fn end_flow(self, it: Fields<'a>) {
        self.count_flow(it, -1);
        self.deliver(it);
    }

    /// Adds a flow to its links, or with a `change` of -1 takes it off them.
    fn change_links(self, it: Fields<'a>, route: Route<'a>, change: i64) {
        for (side, link) in (0..).zip(route.links) {
            let (next, previous) = (flow::NEXT_ON_LINK + side, flow::PREVIOUS_ON_LINK + side);
            if change > 0 {
                link.follow(link::FIRST).inspect(|first| first.set(previous, it.address));
                it.set(next, link.get(link::FIRST));
                it.set(previous, 0);
                link.set(link::FIRST, it.address);
            } else {
                it.follow(next).inspect(|after| after.set(previous, it.get(previous)));
                match it.follow(previous) {
                    Some(before) => before.set(next, it.get(next)),
                    None => link.set(link::FIRST, it.get(next)),
                }
            }
            link.add(link::FLOWS, change);
            if link.get(link::CHANGED) == 0 {
                link.set(link::CHANGED, 1 + side);
                link.set(link::NEXT_CHANGED, self.whole.get(whole::CHANGED_LINKS));
                self.whole.set(whole::CHANGED_LINKS, link.address);
            }
        }
        route.switch.inspect(|switch| _ = switch.add(link::FLOWS, change));
    }

    /// Gives the flows on the links that have changed their new rates.
    pub(super) fn share_changed_links(self) {
        while let Some(link) = self.whole.follow(whole::CHANGED_LINKS) {
            self.whole.set(whole::CHANGED_LINKS, link.get(link::NEXT_CHANGED));
            let side = link.take(link::CHANGED) - 1;
            if reshare(link).is_some() {
                flows_on(link, side).for_each(|it| self.set_rate(it));
            }
        }
        let most_shares = reshare(self.whole.part(whole::SWITCH));
        if most_shares
            .is_some_and(|shares| self.cluster.switch / shares < self.cluster.network.bandwidth)
        {
            for node in 0..=self.cluster.node_of(self.map.ranks - 1) {
                flows_on(self.rank(node).part(rank::NODE_LINKS), OUT)
                    .for_each(|it| self.set_rate(it));
            }
        }
    }

    /// Gives a moving flow the rate that its links allow, and queues its end.
    fn set_rate(self, it: Fields<'a>) {
        let Route { links, bandwidth, switch } = self.route(it);
        let share = |link: Fields, of: u64| of as f64 / 1e9 / link.get(link::SHARES).max(1) as f64;
        let through_switch = switch.map_or(f64::INFINITY, |link| share(link, self.cluster.switch));
        let rate = share(links[0], bandwidth).min(share(links[1], bandwidth)).min(through_switch);
        let (old_rate, now) = (float(it, flow::RATE), self.clock());
        if rate != old_rate {
            let moved = old_rate * (now - it.get(flow::UPDATED)) as f64;
            let remaining = (float(it, flow::REMAINING) - moved).max(0.0);
            it.set(flow::REMAINING, remaining.to_bits());
            it.set(flow::RATE, rate.to_bits());
            it.set(flow::UPDATED, now);
            self.queue(it, now.saturating_add((remaining / rate).round() as u64));
        }
    }
}

/// Divides a link among the flows that it has now, unless it nearly is already. Gives the greater of
/// the old and the new number of shares.
fn reshare(link: Fields) -> Option<u64> {
    let (flows, shares) = (link.get(link::FLOWS).max(1), link.get(link::SHARES).max(1));
    (flows.abs_diff(shares) * TOLERANCE >= shares).then(|| {
        link.set(link::SHARES, flows);
        flows.max(shares)
    })
}

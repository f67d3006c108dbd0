//! Shares the processor between tenants.
//!
//! The kernel shares it between threads, of which a job may have one for each rank. So a tenant
//! that gets less than its due runs up a claim, and the jobs of those with far smaller claims are
//! paused until it is met.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::store::TenantId;

/// The part of an equal share that a tenant is due. Any more could not be made up for.
const DUE: f64 = 0.6;
/// By how many seconds of processor time claims may differ.
const SLACK: f64 = 0.04;
/// For how many seconds a surplus counts against later claims.
const MEMORY: f64 = 0.5;
const PERIOD: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Share {
    /// For each of its jobs, the threads that would run.
    demands: BTreeMap<u32, usize>,
    /// In seconds.
    claim: f64,
    /// Since the last settlement.
    used: Duration,
}

impl Share {
    fn demand(&self) -> usize {
        self.demands.values().sum()
    }
}

pub struct Shares {
    cores: f64,
    tenants: BTreeMap<TenantId, Share>,
    settled: Instant,
    highest_claim: f64,
    /// An equal share, in cores.
    equal: f64,
}

impl Shares {
    pub fn new(cores: usize, now: Instant) -> Self {
        let cores = cores as f64;
        Self { cores, tenants: BTreeMap::new(), settled: now, highest_claim: 0.0, equal: cores }
    }

    /// Whether several tenants have jobs running, without which demands do not matter.
    pub fn is_contested(&self) -> bool {
        self.tenants.len() > 1
    }

    /// Takes what a job has used since its last report, and tells whether it is to pause.
    pub fn report(
        &mut self,
        (tenant, job): (TenantId, u32),
        (demand, used): (usize, Duration),
        now: Instant,
    ) -> bool {
        let share = self.tenants.entry(tenant).or_default();
        share.demands.insert(job, demand);
        share.used += used;
        if now - self.settled >= PERIOD {
            self.settle(now);
        }
        let share = &self.tenants[&tenant];
        let wants_more = demand > 0 && share.demand() as f64 > self.equal;
        wants_more && self.highest_claim - share.claim.max(0.0) > SLACK
    }

    pub fn forget(&mut self, (tenant, job): (TenantId, u32)) {
        self.tenants.entry(tenant).or_default().demands.remove(&job);
        self.tenants.retain(|_, share| !share.demands.is_empty());
    }

    fn settle(&mut self, now: Instant) {
        // After a time with no jobs, that time is nobody's loss.
        let elapsed = (now - std::mem::replace(&mut self.settled, now)).min(5 * PERIOD);
        let is_hungry = |share: &&Share| share.demand() > 0;
        self.equal = self.cores / self.tenants.values().filter(is_hungry).count() as f64;
        for share in self.tenants.values_mut() {
            let due = DUE * self.equal.min(share.demand() as f64);
            let short = due * elapsed.as_secs_f64() - std::mem::take(&mut share.used).as_secs_f64();
            share.claim = if due > 0.0 { (share.claim + short).max(-due * MEMORY) } else { 0.0 };
        }
        // What all of them lack, as on a machine with other work, none owes to another.
        let claims = self.tenants.values().filter(is_hungry).map(|share| share.claim);
        let common = claims.reduce(f64::min).unwrap_or(0.0).max(0.0);
        self.tenants.values_mut().for_each(|share| share.claim -= common.min(share.claim.max(0.0)));
        let claims = self.tenants.values().filter(is_hungry).map(|share| share.claim);
        self.highest_claim = claims.reduce(f64::max).unwrap_or(0.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cores that each tenant gets from a kernel that treats all threads alike.
    fn simulate(cores: usize, threads: &[usize]) -> Vec<f64> {
        const STEPS: u32 = 1000;
        let began = Instant::now();
        let mut shares = Shares::new(cores, began);
        let (mut paused, mut got) = (vec![false; threads.len()], vec![0.0; threads.len()]);
        for step in 1..=STEPS {
            let running: Vec<_> =
                threads.iter().zip(&paused).map(|(&n, &is)| if is { 0 } else { n }).collect();
            let each = (cores as f64 / running.iter().sum::<usize>() as f64).min(1.0);
            for (tenant, &running) in running.iter().enumerate() {
                let used = running as f64 * each;
                got[tenant] += used / f64::from(STEPS);
                let report = (threads[tenant], PERIOD.mul_f64(used));
                paused[tenant] = shares.report((tenant as _, 0), report, began + PERIOD * step);
            }
        }
        got
    }

    #[test]
    fn each_tenant_gets_half_of_an_equal_share_whatever_the_others_threads() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let cores = 1 << random.u32(0..6);
            let threads: Vec<_> = (0..random.usize(2..7)).map(|_| 1 << random.u32(0..9)).collect();
            let equal = cores as f64 / threads.len() as f64;
            for (got, &wanted) in simulate(cores, &threads).into_iter().zip(&threads) {
                assert!(got >= 0.5 * equal.min(wanted as f64), "{got}: {threads:?} on {cores}");
            }
        }
    }

    #[test]
    fn nobody_is_paused_while_the_cores_are_enough() {
        let got = simulate(16, &[1, 15]);
        assert!((got[0] - 1.0).abs() < 1e-9 && (got[1] - 15.0).abs() < 1e-9, "{got:?}");
    }
}

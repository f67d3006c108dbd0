//! Fair-share scheduling of the CPU between tenants.
//!
//! The kernel is fair between threads, and a job may have one for each rank. So a tenant that gets
//! less than its guaranteed share builds up a deficit, and tenants with much smaller deficits are
//! paused until it has caught up. Whole jobs are paused, with `SIGSTOP`, which also suits ranks
//! that wait for each other.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::store::TenantId;

/// The fraction of an equal share that a tenant is guaranteed. A deficit against a larger fraction
/// could not be made up.
const GUARANTEED_FRACTION: f64 = 0.6;
/// By how many CPU seconds deficits may differ before a tenant is paused.
const SLACK: f64 = 0.04;
/// For how many seconds a surplus offsets later deficits.
const SURPLUS_SECONDS: f64 = 0.5;
const PERIOD: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Share {
    /// For each of its jobs, the number of runnable threads.
    demands: BTreeMap<u32, usize>,
    /// In CPU seconds. A surplus is negative.
    deficit: f64,
    /// CPU time since the deficits were last updated.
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
    updated: Instant,
    highest_deficit: f64,
    /// An equal share, in cores.
    equal: f64,
}

impl Shares {
    pub fn new(cores: usize, now: Instant) -> Self {
        let cores = cores as f64;
        Self { cores, tenants: BTreeMap::new(), updated: now, highest_deficit: 0.0, equal: cores }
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
        if now - self.updated >= PERIOD {
            self.update(now);
        }
        let share = &self.tenants[&tenant];
        let wants_more = demand > 0 && share.demand() as f64 > self.equal;
        wants_more && self.highest_deficit - share.deficit.max(0.0) > SLACK
    }

    pub fn forget(&mut self, (tenant, job): (TenantId, u32)) {
        self.tenants.entry(tenant).or_default().demands.remove(&job);
        self.tenants.retain(|_, share| !share.demands.is_empty());
    }

    fn update(&mut self, now: Instant) {
        // Capped, so that time in which no job ran adds to no deficit.
        let elapsed = (now - std::mem::replace(&mut self.updated, now)).min(5 * PERIOD);
        let is_runnable = |share: &&Share| share.demand() > 0;
        self.equal = self.cores / self.tenants.values().filter(is_runnable).count() as f64;
        for share in self.tenants.values_mut() {
            let floor = GUARANTEED_FRACTION * self.equal.min(share.demand() as f64);
            let short =
                floor * elapsed.as_secs_f64() - std::mem::take(&mut share.used).as_secs_f64();
            share.deficit = if floor > 0.0 {
                (share.deficit + short).max(-floor * SURPLUS_SECONDS)
            } else {
                0.0
            };
        }
        // A deficit that all tenants have, as on a machine with other work, is no tenant's fault.
        let deficits = self.tenants.values().filter(is_runnable).map(|share| share.deficit);
        let common = deficits.reduce(f64::min).unwrap_or(0.0).max(0.0);
        self.tenants
            .values_mut()
            .for_each(|share| share.deficit -= common.min(share.deficit.max(0.0)));
        let deficits = self.tenants.values().filter(is_runnable).map(|share| share.deficit);
        self.highest_deficit = deficits.reduce(f64::max).unwrap_or(0.0);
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

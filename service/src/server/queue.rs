//! The job queue, which is fair between tenants.

use std::collections::{BTreeMap, VecDeque};

use crate::Limits;
use crate::store::TenantId;

/// The capacity for running jobs, or how much of it is in use.
#[derive(Clone, Copy, Debug, Default)]
pub struct Capacity {
    /// How many jobs.
    pub jobs: u64,
    /// The sum of their limits on memory.
    pub memory: u64,
}

#[derive(Default)]
struct TenantQueue {
    waiting: VecDeque<String>,
    running: u64,
    /// When one of its jobs last started, as a count of all starts.
    served: u64,
}

pub struct Queue {
    capacity: Capacity,
    taken: Capacity,
    starts: u64,
    tenants: BTreeMap<TenantId, TenantQueue>,
}

impl Queue {
    pub fn new(capacity: Capacity) -> Self {
        Self { capacity, taken: Capacity::default(), starts: 0, tenants: BTreeMap::new() }
    }

    pub fn add(&mut self, tenant: TenantId, job: String) {
        self.tenants.entry(tenant).or_default().waiting.push_back(job);
    }

    /// Takes a job out if it waits, and tells whether it did.
    pub fn withdraw(&mut self, tenant: TenantId, job: &str) -> bool {
        let Some(TenantQueue { waiting, .. }) = self.tenants.get_mut(&tenant) else { return false };
        waiting.iter().position(|other| other == job).and_then(|at| waiting.remove(at)).is_some()
    }

    pub fn waiting_of(&self, tenant: TenantId) -> u64 {
        self.tenants.get(&tenant).map_or(0, |queue| queue.waiting.len() as u64)
    }

    /// How many jobs wait, and how many run.
    pub fn counts(&self) -> (u64, u64) {
        (self.tenants.values().map(|queue| queue.waiting.len() as u64).sum(), self.taken.jobs)
    }

    /// Starts a job of the tenant that has the fewest running, and among equals has waited longest.
    pub fn next(
        &mut self,
        limits_of: impl Fn(TenantId) -> Option<Limits>,
    ) -> Option<(TenantId, String, Limits)> {
        let mut tenants: Vec<_> =
            self.tenants.iter_mut().filter(|(_, queue)| !queue.waiting.is_empty()).collect();
        tenants.sort_by_key(|(_, queue)| (queue.running, queue.served));
        let (tenant, queue, limits) = tenants.into_iter().find_map(|(&tenant, queue)| {
            let limits = limits_of(tenant).filter(|limits| queue.running < limits.running)?;
            Some((tenant, queue, limits))
        })?;

        // The last quarter is reserved for tenants with nothing running. There is no backfilling,
        // with which small jobs could keep a large one waiting for ever.
        let open = |whole: u64| if queue.running == 0 { whole } else { whole - whole / 4 };
        let after =
            Capacity { jobs: self.taken.jobs + 1, memory: self.taken.memory + limits.memory };
        let fits =
            after.jobs <= open(self.capacity.jobs) && after.memory <= open(self.capacity.memory);
        if !fits && self.taken.jobs > 0 {
            return None;
        }
        (self.taken, self.starts) = (after, self.starts + 1);
        (queue.running, queue.served) = (queue.running + 1, self.starts);
        Some((tenant, queue.waiting.pop_front()?, limits))
    }

    /// Frees the capacity of a job that started with these limits.
    pub fn release(&mut self, tenant: TenantId, limits: &Limits) {
        self.tenants.entry(tenant).or_default().running -= 1;
        self.taken =
            Capacity { jobs: self.taken.jobs - 1, memory: self.taken.memory - limits.memory };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_starts_at_once_beside_tenants_with_long_queues() {
        let mut queue = Queue::new(Capacity { jobs: 8, memory: u64::MAX });
        (0..100).for_each(|job| queue.add(job % 2, job.to_string()));
        let next = |queue: &mut Queue| queue.next(|_| Some(Limits::default())).map(|start| start.0);
        assert_eq!(std::iter::from_fn(|| next(&mut queue)).collect::<Vec<_>>(), [0, 1, 0, 1, 0, 1]);
        queue.add(2, "late".into());
        assert_eq!(next(&mut queue), Some(2));
    }

    #[test]
    fn every_job_starts_once_in_its_tenants_order_and_within_capacity() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let capacity = Capacity { jobs: random.u64(1..9), memory: random.u64(4..20) };
            let limits: Vec<_> = (0..5)
                .map(|_| (random.u64(1..5), random.u64(1..5)))
                .map(|(memory, running)| Limits { memory, running, ..Limits::default() })
                .collect();
            let (mut queue, mut running) = (Queue::new(capacity), Vec::<usize>::new());
            let (mut added, mut started, mut passed_over) = ([0; 5], [0; 5], [0; 5]);
            for step in 0..1000 {
                if step < 200 && random.bool() {
                    let tenant = random.usize(..5).min(random.usize(..5));
                    queue.add(tenant as TenantId, added[tenant].to_string());
                    added[tenant] += 1;
                } else if !running.is_empty() {
                    let tenant = running.swap_remove(random.usize(..running.len()));
                    queue.release(tenant as TenantId, &limits[tenant]);
                }
                while let Some((tenant, job, _)) = queue.next(|id| Some(limits[id as usize])) {
                    let tenant = tenant as usize;
                    assert_eq!(job, started[tenant].to_string(), "seed {seed}");
                    (started[tenant], passed_over[tenant]) = (started[tenant] + 1, 0);
                    running.push(tenant);
                    for idle in (0..5).filter(|it| added[*it] > started[*it]) {
                        passed_over[idle] += usize::from(!running.contains(&idle));
                        assert!(passed_over[idle] < 5, "seed {seed}");
                    }
                    let own = running.iter().filter(|&&other| other == tenant).count();
                    let memory: u64 = running.iter().map(|&it| limits[it].memory).sum();
                    assert!(own as u64 <= limits[tenant].running, "seed {seed}");
                    assert!(running.len() as u64 <= capacity.jobs && memory <= capacity.memory);
                }
            }
            assert_eq!((started, queue.counts()), (added, (0, 0)), "seed {seed}");
        }
    }
}

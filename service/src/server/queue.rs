//! Whose job starts next.

use std::collections::{BTreeMap, VecDeque};

use crate::Limits;
use crate::store::TenantId;

/// Room for running jobs, or what they take of it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Room {
    /// How many jobs.
    pub jobs: u64,
    /// The sum of their limits on memory.
    pub memory: u64,
}

#[derive(Default)]
struct Line {
    waiting: VecDeque<String>,
    running: u64,
    /// When it last had a job started, as a count of all starts.
    served: u64,
}

pub struct Queue {
    room: Room,
    taken: Room,
    starts: u64,
    lines: BTreeMap<TenantId, Line>,
}

impl Queue {
    pub fn new(room: Room) -> Self {
        Self { room, taken: Room::default(), starts: 0, lines: BTreeMap::new() }
    }

    pub fn add(&mut self, tenant: TenantId, job: String) {
        self.lines.entry(tenant).or_default().waiting.push_back(job);
    }

    /// Takes a job out if it waits, and tells whether it did.
    pub fn withdraw(&mut self, tenant: TenantId, job: &str) -> bool {
        let Some(Line { waiting, .. }) = self.lines.get_mut(&tenant) else { return false };
        waiting.iter().position(|other| other == job).and_then(|at| waiting.remove(at)).is_some()
    }

    pub fn waiting_of(&self, tenant: TenantId) -> u64 {
        self.lines.get(&tenant).map_or(0, |line| line.waiting.len() as u64)
    }

    /// How many jobs wait, and how many run.
    pub fn counts(&self) -> (u64, u64) {
        (self.lines.values().map(|line| line.waiting.len() as u64).sum(), self.taken.jobs)
    }

    /// Starts a job of the tenant that has the fewest running, and among equals has waited longest.
    pub fn next(
        &mut self,
        limits_of: impl Fn(TenantId) -> Option<Limits>,
    ) -> Option<(TenantId, String, Limits)> {
        let mut lines: Vec<_> =
            self.lines.iter_mut().filter(|(_, line)| !line.waiting.is_empty()).collect();
        lines.sort_by_key(|(_, line)| (line.running, line.served));
        let (tenant, line, limits) = lines.into_iter().find_map(|(&tenant, line)| {
            let limits = limits_of(tenant).filter(|limits| line.running < limits.running)?;
            Some((tenant, line, limits))
        })?;

        // The last quarter is kept for tenants with nothing running. Nobody passes a job that has
        // to wait, or small ones could keep a large one waiting for ever.
        let open = |whole: u64| if line.running == 0 { whole } else { whole - whole / 4 };
        let after = Room { jobs: self.taken.jobs + 1, memory: self.taken.memory + limits.memory };
        let fits = after.jobs <= open(self.room.jobs) && after.memory <= open(self.room.memory);
        if !fits && self.taken.jobs > 0 {
            return None;
        }
        (self.taken, self.starts) = (after, self.starts + 1);
        (line.running, line.served) = (line.running + 1, self.starts);
        Some((tenant, line.waiting.pop_front()?, limits))
    }

    /// Gives back the room of a job that started with these limits.
    pub fn release(&mut self, tenant: TenantId, limits: &Limits) {
        self.lines.entry(tenant).or_default().running -= 1;
        self.taken = Room { jobs: self.taken.jobs - 1, memory: self.taken.memory - limits.memory };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_starts_at_once_beside_tenants_with_long_queues() {
        let mut queue = Queue::new(Room { jobs: 8, memory: u64::MAX });
        (0..100).for_each(|job| queue.add(job % 2, job.to_string()));
        let next = |queue: &mut Queue| queue.next(|_| Some(Limits::default())).map(|start| start.0);
        assert_eq!(std::iter::from_fn(|| next(&mut queue)).collect::<Vec<_>>(), [0, 1, 0, 1, 0, 1]);
        queue.add(2, "late".into());
        assert_eq!(next(&mut queue), Some(2));
    }

    #[test]
    fn every_job_starts_once_in_its_tenants_order_and_within_the_room() {
        for seed in 0..300 {
            let mut random = fastrand::Rng::with_seed(seed);
            let room = Room { jobs: random.u64(1..9), memory: random.u64(4..20) };
            let limits: Vec<_> = (0..5)
                .map(|_| (random.u64(1..5), random.u64(1..5)))
                .map(|(memory, running)| Limits { memory, running, ..Limits::default() })
                .collect();
            let (mut queue, mut running) = (Queue::new(room), Vec::<usize>::new());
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
                    assert!(running.len() as u64 <= room.jobs && memory <= room.memory);
                }
            }
            assert_eq!((started, queue.counts()), (added, (0, 0)), "seed {seed}");
        }
    }
}

//! Metrics for Prometheus. None names a tenant or a job.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::result::{JobResult, Usage};
use crate::supervisor::Process;
use crate::{Limit, State};

type CountBy<T> = Family<[(&'static str, T); 1], Counter>;

#[derive(Default)]
pub struct Metrics {
    registry: Registry,
    pub accepted: Counter,
    requests: CountBy<u16>,
    ended: CountBy<&'static str>,
    limits: CountBy<&'static str>,
    cpu: Counter<f64, AtomicU64>,
    queued: Gauge,
    running: Gauge,
    memory: Gauge,
}

impl Metrics {
    pub fn new() -> Self {
        let mut all = Self { registry: Registry::with_prefix("rmpi"), ..Self::default() };
        let registry = &mut all.registry;
        registry.register("http_requests", "Requests, by their status", all.requests.clone());
        registry.register("jobs_accepted", "Jobs that were accepted", all.accepted.clone());
        registry.register("jobs_ended", "Jobs that ended, by their state", all.ended.clone());
        registry.register("limits_passed", "Jobs and requests past a limit", all.limits.clone());
        registry.register("job_cpu_seconds", "Processor time of ended jobs", all.cpu.clone());
        registry.register("jobs_queued", "Jobs that wait", all.queued.clone());
        registry.register("jobs_running", "Jobs that run", all.running.clone());
        registry.register("service_memory_bytes", "The service's own memory", all.memory.clone());
        // Prometheus's `rate` misses a counter's first increment unless the series exists before
        // it.
        for state in State::ALL.into_iter().filter(|state| state.has_ended()) {
            all.ended.get_or_create(&[("state", state.name())]).inc_by(0);
        }
        all
    }

    pub fn answered(&self, status: u16) {
        self.requests.get_or_create(&[("status", status)]).inc();
    }

    pub fn passed(&self, limit: Limit) {
        self.limits.get_or_create(&[("limit", limit.name())]).inc();
    }

    pub fn job_ended(&self, result: &JobResult, usage: Usage) {
        self.ended.get_or_create(&[("state", result.state.name())]).inc();
        self.cpu.inc_by(usage.cpu.as_secs_f64());
        result.limit.inspect(|&limit| self.passed(limit));
    }

    pub fn text(&self, (queued, running): (u64, u64)) -> anyhow::Result<String> {
        self.queued.set(queued as i64);
        self.running.set(running as i64);
        self.memory.set(Process(std::process::id()).sample()?.memory as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)?;
        Ok(text)
    }
}

//! A job's nodes in this process and the jobs that they spawn, which share its output, its grants
//! and its network.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Instant;

use rmpi_engine::debug::RankTrace;
use rmpi_engine::{Settings, SpawnRequest};
use rmpi_loader::Symbols;
use rmpi_node::joining::{self, SPAWN_LIMIT};
use rmpi_wire::{JobId, Team};

use super::node::{self, Part, Plan};
use super::{Afterwards, capacity};
use crate::cluster::Network;
use crate::input::Input;
use crate::job::Limits;
use crate::output::Output;
use crate::trace::Trace;
use crate::{Canceller, Error, Grant, Job, Notice, Outcome, Program};

pub struct Family<'a> {
    /// The job's own programs, and then the others that it may spawn.
    programs: Vec<&'a Program>,
    /// For the jobs that are spawned.
    env: Vec<(String, String)>,
    grants: Vec<Grant>,
    pub max_memory: u64,
    max_ranks: u32,
    pub settings: Settings,
    pub interruptible: bool,
    /// `None` if the job meets nobody.
    pub network: Option<Network>,
    pub is_open: bool,
    pub output: Arc<Output>,
    /// Goes to the node that gets rank 0.
    pub stdin: Mutex<Option<Input>>,
    /// When the first ranks started.
    pub began: OnceLock<Instant>,
    /// What has been traced on the nodes that have ended.
    pub logs: Mutex<Vec<RankTrace>>,
    /// Spawned ranks print under the numbers that follow the job's own.
    next_voice: AtomicU32,
    live_ranks: AtomicU32,
    live_children: AtomicUsize,
}

pub fn run<'a>(job: Job<'a>, afterwards: Afterwards) -> Result<Outcome, Error> {
    let part = |job: &Job<'a>| Part {
        program: job.program,
        args: job.args.clone(),
        env: job.env.clone(),
        grants: job.grants.clone(),
        ranks: job.ranks,
    };
    let parts: Vec<_> = [&job].into_iter().chain(&job.later).map(part).collect();
    parts
        .iter()
        .try_for_each(|part| joining::admit(&part.program.outline, part.ranks, job.max_memory))?;
    let ranks = parts.iter().fold(0, |sum: u32, part| sum.saturating_add(part.ranks));
    let (place, is_dynamic) = (job.place, parts.iter().any(|part| part.program.is_dynamic()));
    if parts.len() > 1 && (place.nodes > 1 || job.recorder.is_some()) {
        return Err(network_error("a job of several programs runs on one node, and has no trace"));
    }
    joining::check_nodes(place.nodes, ranks, place.index)?;
    let meets_others = place.network.is_some() || place.nodes > 1 || is_dynamic;
    joining::check_seed(&job.settings, meets_others)?;
    let is_whole = place.network.is_none();
    let local_ranks = if is_whole { ranks } else { ranks.div_ceil(place.nodes) };
    capacity::check(local_ranks, parts.iter().map(|part| part.program))?;

    let is_open = place.network.as_ref().is_some_and(Network::is_open);
    let relay = (is_whole && place.nodes > 1)
        .then(rmpi_relay::Relay::private)
        .transpose()
        .map_err(network_error)?;
    let network = match &relay {
        Some((relay, token)) => {
            Some(Network::relay(relay.url(), Some(token.clone()), None).map_err(network_error)?)
        }
        None => place.network.or_else(|| is_dynamic.then(Network::private)),
    };
    let no_room = |cause: std::io::Error| Error::NoRoom { asked: ranks, cause: cause.to_string() };
    let family = Family {
        programs: parts.iter().map(|part| part.program).chain(job.spawnable).collect(),
        env: job.env,
        grants: job.grants,
        max_memory: job.max_memory,
        max_ranks: job.max_ranks,
        interruptible: afterwards == Afterwards::CleanUp
            && (job.timeout.is_some() || job.canceller.is_some()),
        network,
        is_open,
        output: Output::start(job.sink, job.sources).map_err(no_room)?,
        stdin: Mutex::new(Some(Input::new(job.stdin))),
        began: OnceLock::new(),
        logs: Mutex::default(),
        next_voice: ranks.into(),
        live_ranks: local_ranks.into(),
        live_children: 0.into(),
        settings: job.settings,
    };
    let team = joining::team(
        &place.name,
        (place.nodes, ranks, place.index),
        &job.program.bytes,
        &family.settings,
    );
    // A node that cannot start must not leave the others of this process waiting for it.
    let abandoned = Canceller::new();
    let run_node = |index: Option<u32>| {
        let plan = Plan {
            parts: parts.clone(),
            team: team.clone().map(|team| Team { index, ..team }),
            parent: None,
            first_voice: 0,
            afterwards,
        };
        let mut limits = Limits::starting_now(job.timeout, job.canceller.clone()).or_by(&abandoned);
        (node::run(&family, plan, &mut limits, |_| {}).inspect_err(|_| abandoned.cancel()), limits)
    };
    let (end, limits) = thread::scope(|scope| {
        let start = |index| {
            thread::Builder::new()
                .name("rmpi-node".into())
                .spawn_scoped(scope, move || run_node(Some(index)).0)
        };
        let others: Result<Vec<_>, _> =
            (1..if is_whole { place.nodes } else { 1 }).map(start).collect();
        let others = others.map_err(no_room).inspect_err(|_| abandoned.cancel());
        let (end, limits) = run_node(if is_whole { Some(0) } else { place.index });
        let joined = others.and_then(|others| {
            others.into_iter().try_for_each(|node| node.join().unwrap().map(drop))
        });
        (joined.and(end), limits)
    });
    if let Some(recorder) = &job.recorder {
        let logs = std::mem::take(&mut *family.logs.lock().unwrap());
        family.output.record(Trace::assemble(logs, &Symbols::read(&job.program.bytes)), recorder);
    }
    family.output.finish(&limits, end)
}

pub fn network_error(cause: impl ToString) -> Error {
    Error::Network(cause.to_string())
}

impl Family<'_> {
    /// Runs a spawned job to its end, and gives its exit status. `started` is called once.
    pub fn run_child(
        &self,
        order: SpawnRequest,
        stop: &Canceller,
        started: impl FnOnce(Result<JobId, String>),
    ) -> u8 {
        let ranks = order.programs.iter().map(|launch| launch.ranks).sum();
        let name = order.programs[0].command.clone();
        let live_ranks = self.live_ranks.fetch_add(ranks, Ordering::SeqCst) + ranks;
        let is_surplus = self.live_children.fetch_add(1, Ordering::SeqCst) >= SPAWN_LIMIT;
        let mut started = Some(started);
        let run = || {
            if is_surplus {
                return Err(format!("{SPAWN_LIMIT} spawned jobs are running already"));
            }
            if live_ranks > self.max_ranks {
                let refusal = Notice::RanksRefused { limit: self.max_ranks };
                self.output.notice_once(refusal.clone());
                return Err(refusal.to_string());
            }
            capacity::check(live_ranks, self.programs.iter().copied())
                .map_err(|error| error.to_string())?;
            let plan = self.plan(order, ranks)?;
            let limits = &mut Limits::starting_now(None, Some(stop.clone()));
            let announce = |job| started.take().into_iter().for_each(|started| started(Ok(job)));
            node::run(self, plan, limits, announce).map_err(|error| error.to_string())
        };
        let end = run();
        self.live_ranks.fetch_sub(ranks, Ordering::SeqCst);
        self.live_children.fetch_sub(1, Ordering::SeqCst);
        match (end.unwrap_or_else(Outcome::Lost), started) {
            (refusal, Some(started)) => {
                started(Err(match refusal {
                    Outcome::Lost(cause) => cause,
                    other => other.to_string(),
                }));
                0
            }
            (Outcome::Success | Outcome::Cancelled, None) => 0,
            (Outcome::SpawnedFailed(status), None) => status,
            (mut failure, None) => {
                self.output.quote(&mut failure);
                self.output.remark(failure.in_spawned_job(&name));
                failure.exit_status()
            }
        }
    }

    fn plan(&self, order: SpawnRequest, ranks: u32) -> Result<Plan<'_>, String> {
        let names: Vec<_> = self.programs.iter().map(|program| program.name.as_str()).collect();
        let parts = order.programs.into_iter().map(|launch| {
            let program = self.programs[joining::find_granted(&launch, &names)?];
            joining::admit(&program.outline, launch.ranks, self.max_memory)
                .map_err(|error| error.to_string())?;
            let args = [launch.command].into_iter().chain(launch.arguments).collect();
            let (env, grants) = (self.env.clone(), self.grants.clone());
            Ok(Part { program, args, env, grants, ranks: launch.ranks })
        });
        Ok(Plan {
            parts: parts.collect::<Result<_, String>>()?,
            team: None,
            parent: Some(order.parent),
            first_voice: self.next_voice.fetch_add(ranks, Ordering::SeqCst),
            afterwards: Afterwards::CleanUp,
        })
    }
}

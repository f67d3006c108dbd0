//! Launches a job: admits it, picks its network, and runs each of its nodes in this process on a
//! thread of its own.

use std::sync::{Mutex, OnceLock};
use std::{env, io, iter, thread};

use rmpi_loader::Symbols;
use rmpi_node::{App, JobTree};

use super::node::{self, Resources};
use super::{Afterwards, capacity};
use crate::cluster::Network;
use crate::input::Input;
use crate::job::Limits;
use crate::output::Output;
use crate::recorder::Recorded;
use crate::signals::Forwarder;
use crate::trace::NodeTrace;
use crate::{Canceller, Error, Job, Outcome};

pub fn run(job: Job, afterwards: Afterwards) -> Result<Outcome, Error> {
    let (parts, place) = (|| iter::once(&job).chain(&job.more_apps), &job.place);
    let programs: Vec<_> =
        parts().map(|part| part.program).chain(job.spawnable.iter().copied()).collect();
    let tree = JobTree {
        modules: programs.iter().map(|program| program.module.clone()).collect(),
        settings: job.settings.clone(),
        max_ranks: job.max_ranks,
        name: place.name.clone(),
        nodes: place.nodes,
        has_network: place.network.is_some(),
        index: place.index,
        is_open: place.network.as_ref().is_some_and(Network::is_open),
    };
    let app =
        |(module, part): (_, &Job)| App { module, args: part.args.clone(), ranks: part.ranks };
    let modules = || parts().map(|part| &part.program.module);
    let check = |ranks, is_dense| capacity::check(ranks, modules(), is_dense);
    let fits = |ranks| check(ranks, false).or_else(|_| check(ranks, true));
    let spec = tree.launch(parts().enumerate().map(app).collect(), fits)?;
    let is_dense = check(spec.ranks_on_node(), false).is_err();
    if let Some(rank) = job.debugged.iter().find(|&&rank| rank >= spec.world_size()) {
        let last = spec.world_size() - 1;
        return Err(Error::Debugger(format!("cannot debug rank {rank}: the last rank is {last}")));
    }

    // The nodes of a job that runs here as a whole meet at a relay of its own.
    let (first_index, local_nodes) =
        if place.network.is_some() { (place.index, 1) } else { (Some(0), place.nodes) };
    let network_error = |cause: &dyn ToString| Error::Network(cause.to_string());
    let relay = (local_nodes > 1).then(rmpi_relay::Relay::private).transpose();
    let relay = relay.map_err(|cause| network_error(&cause))?;
    let network = match &relay {
        Some((relay, token)) => Network::relay(relay.url(), Some(token.clone()), None)
            .map(Some)
            .map_err(|cause| network_error(&cause))?,
        None => place.network.clone().or_else(|| spec.needs_network().then(Network::private)),
    };
    let no_room =
        |cause: io::Error| Error::NoRoom { asked: spec.world_size(), cause: cause.to_string() };
    let environments = parts().map(|part| (part.env.clone(), part.grants.clone())).collect();
    let resources = Resources {
        programs,
        environments,
        interruptible: afterwards == Afterwards::CleanUp
            && (job.timeout.is_some() || job.canceller.is_some()),
        debugged: job.debugged,
        afterwards,
        network,
        output: Output::start(job.sink, job.sources).map_err(no_room)?,
        signals: Forwarder::new(job.signaller),
        temporary_folder: job.temporary_folder.unwrap_or_else(env::temp_dir),
        stdin: Mutex::new(Some(Input::new(job.stdin))),
        began: OnceLock::new(),
        is_dense,
        traces: Mutex::default(),
    };
    // A node that cannot start must not leave the others of this process waiting for it.
    let abandoned = Canceller::new();
    let run_node = |index| {
        let limits = Limits::starting_now(job.timeout, job.canceller.clone());
        let mut limits = limits.or_by(&abandoned).or_by_signals(&resources.signals);
        let end = node::run(&resources, &spec, index, &mut limits, |_| {});
        (end.inspect_err(|_| abandoned.cancel()), limits)
    };
    let (end, limits) = thread::scope(|scope| {
        let start = |index| {
            let thread = thread::Builder::new().name("rmpi-node".into());
            thread.spawn_scoped(scope, move || run_node(Some(index)).0)
        };
        let others: Result<Vec<_>, _> = (1..local_nodes).map(start).collect();
        let others = others.map_err(no_room).inspect_err(|_| abandoned.cancel());
        let (end, limits) = run_node(first_index);
        let joined = others.and_then(|others| {
            others.into_iter().try_for_each(|node| node.join().unwrap().map(drop))
        });
        (joined.and(end), limits)
    });
    if let Some(recorder) = &job.recorder {
        let traces = resources.traces.into_inner().unwrap();
        let trace = NodeTrace::new(traces, &Symbols::read(&job.program.module.bytes));
        resources.output.record(Recorded::Native(trace), recorder);
    }
    resources.output.finish(&limits, end)
}

//! The process in which the service runs a job.

use std::path::{Path, PathBuf};
use std::{fs, io, thread};

use anyhow::{Result, anyhow};
use rmpi_engine::Class;
use rmpi_loader::python::is_script;
use rmpi_report::Escaped;
use rmpi_service::worker::{Assignment, CACHE_LIMIT, Input, PIECE, Report, link_to_relay};
use rmpi_service::{Event, Limit, Message, Text};
use rmpi_wasm::cluster::Network;
use rmpi_wasm::{
    Canceller, Cause, CodeCache, Error, Grant, Job, Notice, Outcome, Program, Recorder, Sink,
    Stream,
};

use crate::options::describe;
use crate::run::prepare_for_ranks;
use crate::signals::termination_signals;
use crate::{CANNOT_START, python};

pub fn work() -> Result<u8> {
    // Close descriptors inherited from the service's parent, and restore `SIGXFSZ`, by which the
    // service recognises a file that is too large.
    // SAFETY: nothing in this process owns a descriptor past the standard three yet, or a handler.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        libc::signal(libc::SIGXFSZ, libc::SIG_DFL);
    }
    let interpreters = python::folder()?;
    let assignment = Assignment::accept(&interpreters)?;
    let report = match run(&assignment, &interpreters) {
        Ok(outcome) => final_report(&assignment, &outcome),
        Err(error) => Report::Ended {
            exit_status: CANNOT_START,
            limit: None,
            report: Some(Message::plain(format_args!("{error:#}"))),
        },
    };
    report.send()?;
    loop {
        thread::park();
    }
}

pub fn prepare_python() -> Result<u8> {
    let assignment = Assignment::read()?;
    let script = [load(&assignment, &assignment.modules[0], &python::folder()?)?];
    let job = describe(&assignment.spec, &script)?.max_threads(assignment.limits.threads as u32);
    Ok(job.compile().map(|()| 0)?)
}

fn load(
    assignment: &Assignment,
    (name, file): &(String, PathBuf),
    interpreters: &Path,
) -> Result<Program> {
    let bytes = fs::read(file)?;
    Ok(if is_script(&bytes) {
        let program = Program::python(name, bytes, interpreters)
            .map_err(|_| anyhow!("this service has no Python"))?;
        program.cached_in(CodeCache::new(&assignment.python_cache))
    } else {
        Program::new(name, bytes)?.cached_in(CodeCache::new(&assignment.cache).limit(CACHE_LIMIT))
    })
}

fn run(assignment: &Assignment, interpreters: &Path) -> Result<Outcome> {
    let Assignment { spec, limits, .. } = assignment;
    let programs = assignment.modules.iter().map(|module| load(assignment, module, interpreters));
    let programs = programs.collect::<Result<Vec<_>>>()?;
    let job = describe(spec, &programs)?.max_threads(limits.threads as u32);
    job.compile()?;
    Report::Compiled.send()?;

    // The service sends SIGTERM to a job that is cancelled, and kills it once it has reported.
    let canceller = Canceller::new();
    for signal in termination_signals() {
        let canceller = canceller.clone();
        // SAFETY: the handler only stores an atomic.
        unsafe { signal_hook::low_level::register(signal, move || canceller.cancel()) }?;
    }
    prepare_for_ranks(spec.ranks);
    let mut job = job
        .cancel_with(&canceller)
        .max_memory(spec.max_memory.unwrap_or(limits.memory).min(limits.memory))
        .max_ranks(limits.ranks as u32)
        .timeout(spec.time(limits))
        .grant(Grant::new(&assignment.scratch).named("."))
        .temporary_folder(&assignment.tmp)
        .stdin(Input::default())
        .output(Reporter { memory: limits.memory });
    // A job with no relay connection is faster, and can have a seed.
    if spec.nodes > 1 || programs[0].is_dynamic() {
        // Nobody has to start the other nodes of a job that the service has placed.
        let network = Network::service(link_to_relay).report_waiting(spec.job.is_some());
        let name = spec.job.as_ref().or(assignment.allocation.as_ref().filter(|_| spec.nodes > 1));
        job = name.into_iter().fold(job.network(network).nodes(spec.nodes), Job::named);
        job = spec.node.into_iter().fold(job, Job::node);
    }
    let recorder = Recorder::new();
    let outcome = if spec.trace { job.trace(&recorder) } else { job }.run_before_exit();
    if let Some(trace) = recorder.take_node() {
        trace.to_bytes().chunks(PIECE).try_for_each(|it| Report::Trace(Text::new(it)).send())?;
    }
    match outcome {
        Err(Error::TooLittleMemory { limit, .. }) if limit == limits.memory => {
            Report::Exceeded(Limit::Memory).send()?;
            Ok(Outcome::Cancelled)
        }
        outcome => Ok(outcome?),
    }
}

fn final_report(Assignment { spec, limits, .. }: &Assignment, outcome: &Outcome) -> Report {
    if matches!(outcome, Outcome::Cancelled) {
        return Report::Terminated;
    }
    let limit = limit_behind(outcome);
    let is_asked_for = spec.timeout.is_some_and(|asked| asked <= limits.time as f64);
    match limit {
        Some(Limit::Time) if !is_asked_for => return Report::Exceeded(Limit::Time),
        Some(limit @ (Limit::Memory | Limit::Stack | Limit::Threads)) => {
            let text = format!("the job was stopped, past the limit \"{}\"", limit.name());
            Report::Event(Event::Notice(Message::plain(text))).send().ok();
        }
        _ => {}
    }
    let report = (!outcome.is_success()).then(|| message(outcome));
    Report::Ended { exit_status: outcome.exit_status(), limit, report }
}

fn limit_behind(outcome: &Outcome) -> Option<Limit> {
    match outcome {
        Outcome::TimedOut(_) => Some(Limit::Time),
        Outcome::Failed(failure) => match failure.cause {
            Cause::Error { code, .. } if code == Class::NoMem as i32 => Some(Limit::Memory),
            Cause::TooManyThreads(_) => Some(Limit::Threads),
            _ => failure.is_stack_overflow().then_some(Limit::Stack),
        },
        _ => None,
    }
}

fn message(fact: &(impl ToString + serde::Serialize)) -> Message {
    Message { text: fact.to_string(), facts: serde_json::to_value(fact).ok() }
}

/// Passes the job's output on to the service.
struct Reporter {
    /// The tenant's memory limit, as opposed to a lower `--max-memory` that the job asked for.
    memory: u64,
}

impl Sink for Reporter {
    fn write(&mut self, rank: u32, stream: Stream, text: &[u8]) -> io::Result<()> {
        let event = |piece| Event::Output { rank, stream, text: Text::new(piece) };
        text.chunks(PIECE).try_for_each(|piece| Report::Event(event(piece)).send())
    }

    fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        let message = match notice {
            Notice::MemoryRefused { limit, .. } if *limit == self.memory => {
                return Report::Exceeded(Limit::Memory).send();
            }
            Notice::RanksRefused { .. } => return Report::Exceeded(Limit::Ranks).send(),
            // A notice for an absolute path would reveal which folders the service's machine has.
            Notice::PathRefused { path, .. } if path.starts_with('/') => return Ok(()),
            Notice::PathRefused { rank, path } => Message::plain(format_args!(
                "rank {rank} was refused the path \"{}\": a job has only its own folder",
                Escaped(path)
            )),
            Notice::Warning(_) | Notice::Whereabouts(_) => message(notice),
            _ => Message::plain(notice),
        };
        Report::Event(Event::Notice(message)).send()
    }
}

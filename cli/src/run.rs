//! `rmpi-wasm run`.

use std::time::Duration;
use std::{env, io, process, thread};

use anyhow::Result;
use clap::Parser;
use rmpi_service::Spec;
use rmpi_wasm::{Canceller, CodeCache, Console, Grant, Job, Outcome, Program};

use crate::debugging::{DebuggingOptions, local_sources};
use crate::explore::explore;
use crate::nodes::NodeOptions;
use crate::options::{JobOptions, describe};
use crate::signals::{LAST_OUTPUT, Respite};
use crate::{allow_most_files, browser, progress, report};

/// The status of a job that has succeeded, but whose trace could not be written.
const TRACE_LOST: u8 = 74;

#[derive(Parser)]
pub struct RunOptions {
    #[command(flatten)]
    job: JobOptions,

    /// Let the ranks read and write a folder, under the path GUEST if one is given
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = grant)]
    dir: Vec<Grant>,

    /// Run in a headless browser: the one that RMPI_WASM_BROWSER names, or else Chromium from PATH
    #[arg(long)]
    browser: bool,

    #[command(flatten)]
    debugging: DebuggingOptions,

    #[command(flatten)]
    nodes: NodeOptions,
}

fn grant(text: &str) -> Result<Grant, &'static str> {
    match text.rsplit_once("::") {
        Some(("", _) | (_, "")) => Err("`::` needs a folder on each side"),
        Some((host, guest)) => Ok(Grant::new(host).named(guest)),
        None => Ok(Grant::new(text)),
    }
}

/// Some ranks that run one program.
pub struct Part {
    options: RunOptions,
    /// That program, and then those that it may spawn.
    programs: Vec<Program>,
    spec: Spec,
}

impl Part {
    pub fn load(options: RunOptions) -> Result<Self> {
        let programs = options.job.load()?.into_iter().map(cached).collect();
        Ok(Self { programs, spec: options.job.spec()?, options })
    }

    pub fn program(&self) -> &Program {
        &self.programs[0]
    }

    pub fn may_spawn(&mut self, programs: impl Iterator<Item = Program>) {
        self.programs.extend(programs.map(cached));
    }

    fn job(&self) -> Result<Job<'_>> {
        let job = describe(&self.spec, &self.programs)?;
        Ok(self.options.dir.iter().cloned().fold(job, Job::grant))
    }
}

/// Runs one job of the parts' ranks in turn, and returns the exit status. The first part has the
/// options that hold for all.
pub fn run(parts: &[Part]) -> Result<u8> {
    let Part { options, spec, .. } = &parts[0];
    let browser = options.browser.then(browser::find).transpose()?;
    let recording = options.debugging.recording()?;
    let must_save = browser.is_some() || recording.is_some();
    // A native search prints nothing that Ctrl-C could lose, and a canceller would slow its runs.
    let canceller = (must_save || options.debugging.explore.is_none()).then(Canceller::new);
    let catch_signals = || {
        let patience = (!must_save).then_some(LAST_OUTPUT);
        canceller.clone().map(|canceller| Respite::begin(canceller, patience)).transpose()
    };
    let job = || {
        let job = parts[1..]
            .iter()
            .try_fold(parts[0].job()?, |job, part| part.job().map(|it| job.and(it)))?;
        let job = job.stdin(io::stdin()).sources(local_sources());
        let job = job.output(Console::new().tagged(options.job.tag_output));
        let job = options.job.timeout.into_iter().fold(job, Job::timeout);
        let job = options.nodes.clone().apply(job)?;
        let job = recording.iter().fold(job, |job, recording| job.trace(&recording.recorder));
        anyhow::Ok(canceller.iter().fold(job, Job::cancel_with))
    };
    if browser.is_none() {
        make_room(parts.iter().fold(0, |sum, part| part.spec.ranks.saturating_add(sum)));
    }

    if let Some(count) = options.debugging.explore {
        let (first, respite) = (spec.seed.unwrap_or(1), catch_signals()?);
        let status = explore(first, count, options.job.program.len(), |adapt| match &browser {
            Some(browser) => Ok(adapt(job()?).run_in(browser)?),
            None => Ok(adapt(job()?).run()?),
        });
        respite.map(Respite::end).transpose()?;
        return status;
    }
    let job = job()?;
    if browser.is_none() {
        parts.iter().try_for_each(|part| progress::compile(part.program()))?;
    }
    let respite = catch_signals()?;
    let outcome = match &browser {
        Some(browser) => job.run_in(browser),
        None => job.run_before_exit(),
    };
    let lost = recording.filter(|_| outcome.is_ok()).and_then(|it| it.deliver().err());
    respite.map(Respite::end).transpose()?;
    let status = conclude(&outcome?, spec.timeout.is_some());
    Ok(match lost.inspect(|error| report(format_args!("{error:#}"))) {
        Some(_) if status == 0 => TRACE_LOST,
        _ => status,
    })
}

fn cached(program: Program) -> Program {
    cache().into_iter().fold(program, Program::cached_in)
}

fn cache() -> Option<CodeCache> {
    match env::var_os("RMPI_WASM_CACHE") {
        Some(folder) => (!folder.is_empty()).then(|| CodeCache::new(folder)),
        None => CodeCache::of_user(),
    }
}

/// Adapts the process to holding many ranks. Where the system refuses, its defaults stand.
pub fn make_room(ranks: u32) {
    allow_most_files();

    // With huge pages always on, each rank's two barely used stacks would take 4 MiB.
    #[cfg(target_os = "linux")]
    if ranks > 64 {
        // SAFETY: this request takes only integers.
        unsafe {
            libc::prctl(
                libc::PR_SET_THP_DISABLE,
                1 as libc::c_ulong,
                0 as libc::c_ulong,
                0 as libc::c_ulong,
                0 as libc::c_ulong,
            )
        };
    }
}

/// Says what went wrong, if anything did, and returns the exit status.
pub fn conclude(outcome: &Outcome, has_timeout: bool) -> u8 {
    let status = outcome.exit_status();
    match outcome {
        Outcome::Success => {}
        // The reader has what it wanted, as with `| head`.
        Outcome::OutputFailed(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        _ => {
            // A time-out holds even if nobody reads stderr.
            if has_timeout {
                thread::spawn(move || {
                    thread::sleep(Duration::from_secs(1));
                    process::exit(status.into())
                });
            }
            report(outcome);
        }
    }
    status
}

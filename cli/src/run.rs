//! `rmpi-wasm run`.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, io, process, thread};

use anyhow::{Context, Result};
use clap::Parser;
use rmpi_service::Spec;
use rmpi_wasm::{
    Cluster, CodeCache, Console, Exploration, Grant, Job, Outcome, Program, Signaller,
};

use crate::debugging::{DebuggingOptions, local_sources};
use crate::explore::explore;
use crate::nodes::NodeOptions;
use crate::options::{JobOptions, RankCount, describe, grant};
use crate::signals::{FLUSH_TIMEOUT, SignalGuard};
use crate::{browser, cluster, progress, raise_file_limit, report};

/// The status of a job that has succeeded, but whose trace or result could not be written.
pub const FILE_LOST: u8 = 74;

#[derive(Parser)]
pub struct RunOptions {
    #[command(flatten)]
    count: RankCount,

    #[command(flatten)]
    job: JobOptions,

    /// Let the ranks read and write a folder, under the path GUEST if one is given
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = grant)]
    dir: Vec<Grant>,

    /// Run in a headless browser: the one that RMPI_WASM_BROWSER names, or else Chromium from PATH
    #[arg(long)]
    browser: bool,

    /// Run on the modelled time of a cluster: ethernet, infiniband, internet, a TOML file, or settings
    /// such as latency=50us,bandwidth=1GB/s,cores=1
    #[arg(long, value_name = "CLUSTER", value_parser = cluster::parse, conflicts_with_all = ["explore", "matches"])]
    simulate: Option<Cluster>,

    /// Write how the job has ended to this file, as JSON
    #[arg(long, value_name = "FILE", conflicts_with = "explore")]
    json: Option<PathBuf>,

    #[command(flatten)]
    debugging: DebuggingOptions,

    #[command(flatten)]
    nodes: NodeOptions,
}

/// One application context of an MPMD job: some ranks that run the same program.
pub struct AppContext {
    options: RunOptions,
    /// That program, and then those that it may spawn.
    programs: Vec<Program>,
    spec: Spec,
}

impl AppContext {
    pub fn load(options: RunOptions) -> Result<Self> {
        let programs = options.job.load()?.into_iter().map(cached).collect();
        Ok(Self { programs, spec: options.job.spec(options.count.ranks)?, options })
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

/// Runs one job, whose ranks are those of all contexts in order, and returns the exit status. The
/// first context has the options for the whole job.
pub fn run(apps: &[AppContext]) -> Result<u8> {
    let AppContext { options, spec, .. } = &apps[0];
    let browser = options.browser.then(browser::find).transpose()?;
    let recording = options.debugging.tracing.recording()?;
    let create = |path: &PathBuf| {
        File::create(path).with_context(|| format!("cannot write {}", path.display()))
    };
    let result_file = options.json.as_ref().map(create).transpose()?;
    let must_save = browser.is_some() || recording.is_some() || result_file.is_some();
    let signaller = Signaller::new();
    let catch_signals = || SignalGuard::begin(&signaller, (!must_save).then_some(FLUSH_TIMEOUT));
    let job = || {
        let job = apps[1..]
            .iter()
            .try_fold(apps[0].job()?, |job, app| app.job().map(|it| job.and(it)))?;
        let job = job.stdin(io::stdin()).sources(local_sources());
        let job = job.output(Console::new().tagged(options.job.tag_output));
        let job = options.job.timeout.into_iter().fold(job, Job::timeout);
        let job = options.simulate.into_iter().fold(job, Job::simulate);
        let job = options.debugging.debug.iter().copied().fold(job, Job::debug);
        let job = options.nodes.clone().apply(job)?;
        let job = recording.iter().fold(job, |job, recording| job.trace(&recording.recorder));
        let job =
            job.exploration(Exploration { choices: options.debugging.matches, is_skewed: false });
        anyhow::Ok(job.signal_with(&signaller))
    };
    if browser.is_none() {
        prepare_for_ranks(apps.iter().fold(0, |sum, app| app.spec.ranks.saturating_add(sum)));
    }

    if let Some(count) = options.debugging.explore {
        let (first, signals) = (spec.seed.unwrap_or(1), catch_signals()?);
        let status = explore(first, count, options.job.program.len(), &|adapt| match &browser {
            Some(browser) => Ok(adapt(job()?).run_in(browser)?),
            None => Ok(adapt(job()?).run()?),
        });
        signals.end()?;
        return status;
    }
    let job = job()?;
    // A seed or a simulation needs another variant of the module, which the job compiles itself.
    if browser.is_none() && spec.seed.is_none() && options.simulate.is_none() {
        apps.iter().try_for_each(|app| progress::compile(app.program()))?;
    }
    let signals = catch_signals()?;
    let outcome = match &browser {
        Some(browser) => job.run_in(browser),
        None => job.run_before_exit(),
    };
    let lost = recording.filter(|_| outcome.is_ok()).and_then(|it| it.deliver().err());
    let written = result_file.zip(outcome.as_ref().ok()).map(|(file, it)| write_result(file, it));
    let lost = lost.or(written.and_then(Result::err));
    signals.end()?;
    let status = report_outcome(&outcome?, spec.timeout.is_some());
    Ok(match lost.inspect(|error| report(format_args!("{error:#}"))) {
        Some(_) if status == 0 => FILE_LOST,
        _ => status,
    })
}

fn write_result(file: File, outcome: &Outcome) -> Result<()> {
    let result = serde_json::json!({
        "status": outcome.exit_status(),
        "report": outcome.to_string(),
        "outcome": serde_json::to_value(outcome).ok(),
    });
    serde_json::to_writer_pretty(file, &result).context("cannot write the result")
}

pub fn cached(program: Program) -> Program {
    cache().into_iter().fold(program, Program::cached_in)
}

fn cache() -> Option<CodeCache> {
    match env::var_os("RMPI_WASM_CACHE") {
        Some(folder) => (!folder.is_empty()).then(|| CodeCache::new(folder)),
        None => CodeCache::of_user(),
    }
}

/// Adjusts the process's limits for many ranks, as far as the system allows.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub fn prepare_for_ranks(ranks: u32) {
    raise_file_limit();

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
pub fn report_outcome(outcome: &Outcome, has_timeout: bool) -> u8 {
    let status = outcome.exit_status();
    match outcome {
        Outcome::Success => {}
        // The reader has what it wanted, as with `| head`.
        Outcome::OutputFailed(error) if error.kind() == io::ErrorKind::BrokenPipe => {}
        _ => {
            // A time-out must end the process even if the report blocks on a stderr that nobody
            // reads.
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

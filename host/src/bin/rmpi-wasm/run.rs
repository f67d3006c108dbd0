//! `rmpi-wasm run`.

use std::path::Path;
use std::time::Duration;
use std::{env, io, process, thread};

use anyhow::{Result, anyhow};
use rmpi_wasm::{Canceller, CodeCache, Console, Job, Outcome, Program};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::explore::explore;
use crate::options::RunOptions;
use crate::signals::Respite;
use crate::{browser, report};

/// The status of a job that has succeeded, but whose trace could not be written.
const TRACE_LOST: u8 = 74;

/// Runs the job, and returns the exit status.
pub fn run(options: RunOptions) -> Result<u8> {
    let program = load(options.program.first().cloned().unwrap_or_default())?;
    let spawnable = options.spawn.iter().map(load).collect::<Result<Vec<_>>>()?;
    let browser = options.browser.then(browser::find).transpose()?;
    let recording = options.debugging.recording()?;
    // Otherwise Ctrl-C needs no code: all ranks are in this process, and nothing is to be saved.
    let canceller = (browser.is_some() || recording.is_some()).then(Canceller::new);
    let job = || {
        let job = spawnable.iter().fold(describe(&options, &program)?, Job::may_spawn);
        let job = recording.iter().fold(job, |job, recording| job.trace(&recording.recorder));
        anyhow::Ok(canceller.iter().fold(job, Job::cancel_with))
    };
    let respite = canceller.clone().map(Respite::begin).transpose()?;
    if browser.is_none() {
        make_room(options.ranks);
    }

    if let Some(count) = options.debugging.explore {
        let first = options.debugging.seed.unwrap_or(1);
        let status = explore(first, count, options.program.len(), |adapt| match &browser {
            Some(browser) => Ok(adapt(job()?).run_in(browser)?),
            None => Ok(adapt(job()?).run()?),
        });
        respite.map(Respite::end).transpose()?;
        return status;
    }
    let outcome = match &browser {
        Some(browser) => job()?.run_in(browser),
        None => job()?.run_before_exit(),
    };
    let lost = recording.filter(|_| outcome.is_ok()).and_then(|it| it.deliver().err());
    respite.map(Respite::end).transpose()?;
    let status = conclude(&outcome?, options.timeout.is_some());
    Ok(match lost.inspect(|error| report(format_args!("{error:#}"))) {
        Some(_) if status == 0 => TRACE_LOST,
        _ => status,
    })
}

fn describe<'a>(options: &RunOptions, program: &'a Program) -> Result<Job<'a>> {
    let args = options.program.iter().skip(1).map(|word| {
        word.to_str().ok_or_else(|| anyhow!("the argument {word:?} is not UTF-8, as WASI needs"))
    });
    let mut job = Job::new(program)
        .ranks(options.ranks)
        .args(args.collect::<Result<Vec<_>>>()?)
        .stdin(io::stdin())
        .output(Console::new().tagged(options.tag_output))
        .verbose(options.verbose);
    job = options.dir.iter().cloned().fold(job, Job::grant);
    job = options.nodes.clone().apply(options.debugging.apply(job))?;
    for (name, value) in &options.env {
        if let Some(value) = value {
            job = job.env(name, value);
        }
    }
    if let Some(list) = &options.coll {
        job = job.priorities(list).map_err(anyhow::Error::msg)?;
    }
    if let Some(limit) = options.timeout {
        job = job.timeout(limit);
    }
    if let Some(bytes) = options.max_memory {
        job = job.max_memory(bytes);
    }
    Ok(job)
}

fn load(path: impl AsRef<Path>) -> Result<Program> {
    Ok(cache().into_iter().fold(Program::load(path)?, Program::cached_in))
}

fn cache() -> Option<CodeCache> {
    match env::var_os("RMPI_WASM_CACHE") {
        Some(folder) => (!folder.is_empty()).then(|| CodeCache::new(folder)),
        None => CodeCache::of_user(),
    }
}

/// Adapts the process to holding many ranks. Where the system refuses, its defaults stand.
fn make_room(ranks: u32) {
    let most_files = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most_files, maximum: most_files }).ok();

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
fn conclude(outcome: &Outcome, has_timeout: bool) -> u8 {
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

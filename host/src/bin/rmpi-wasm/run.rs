//! `rmpi-wasm run`.

use std::path::Path;
use std::time::Duration;
use std::{env, io, process, thread};

use anyhow::{Result, anyhow};
use rmpi_wasm::{CodeCache, Console, Job, Outcome, Program};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::options::RunOptions;
use crate::{browser, report};

/// Runs the job, and returns the exit status. Natively, Ctrl-C needs no code: all ranks are in this process.
pub fn run(options: RunOptions) -> Result<u8> {
    let mut words = options.program.into_iter();
    let program = load(words.next().unwrap_or_default())?;
    let spawnable = options.spawn.iter().map(load).collect::<Result<Vec<_>>>()?;
    let args = words.map(|word| {
        word.into_string()
            .map_err(|word| anyhow!("the argument {word:?} is not UTF-8, as WASI needs"))
    });

    let mut job = Job::new(&program)
        .ranks(options.ranks)
        .args(args.collect::<Result<Vec<_>>>()?)
        .stdin(io::stdin())
        .output(Console::new().tagged(options.tag_output))
        .verbose(options.verbose);
    job = options.dir.into_iter().fold(job, Job::grant);
    job = spawnable.iter().fold(job, Job::may_spawn);
    job = options.nodes.apply(job)?;
    for (name, value) in options.env {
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

    let outcome = if options.browser {
        browser::run(job)?
    } else {
        make_room(options.ranks);
        job.run_before_exit()?
    };
    Ok(conclude(&outcome, options.timeout.is_some()))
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

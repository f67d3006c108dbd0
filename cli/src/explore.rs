//! `rmpi-wasm run --explore`: one run for each seed, until one fails.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use rmpi_wasm::{Job, Notice, Outcome, Sink, Stream};

use crate::report;

/// Tries `count` seeds. `run` must build a job, pass it through the function that it is given, and
/// run it.
pub fn explore(
    first: u32,
    count: u32,
    program_args: usize,
    run: impl Fn(&dyn for<'a> Fn(Job<'a>) -> Job<'a>) -> Result<Outcome>,
) -> Result<u8> {
    ensure!(first.checked_add(count - 1).is_some(), "the last seed is {}", u32::MAX);
    let (last, input) = (first + (count - 1), Arc::default());
    for seed in first..=last {
        let stdin = || Replay { input: Arc::clone(&input), at: 0 };
        let outcome = run(&|job| job.seed(seed).stdin(stdin()).output(Discard))?;
        if matches!(outcome, Outcome::Cancelled) {
            return Ok(outcome.exit_status());
        }
        if outcome.exit_status() != 0 {
            report(&outcome);
            report(format_args!(
                "seed {seed} fails; to repeat it, with its output:\n{}",
                command(seed, program_args)?
            ));
            return Ok(outcome.exit_status());
        }
    }
    report(format_args!("no seed from {first} to {last} fails"));
    Ok(0)
}

/// This command line with `--seed` in place of `--explore`. The last `program_args` arguments
/// belong to the program.
fn command(seed: u32, program_args: usize) -> Result<String> {
    let all: Vec<_> = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
    let (ours, programs) = all.split_at(all.len() - program_args);
    let (mut args, mut ours, seed) = (Vec::new(), ours.iter(), seed.to_string());
    while let Some(arg) = ours.next() {
        match arg.split('=').next() {
            Some("--explore" | "--seed") if !arg.contains('=') => _ = ours.next(),
            Some("--explore" | "--seed") => {}
            _ => args.push(arg.as_str()),
        }
    }
    args.splice(2..2, ["--seed", &seed]);
    Ok(shlex::try_join(args.into_iter().chain(programs.iter().map(String::as_str)))?)
}

/// Gives every run the same standard input, and reads the real one only as far as some run does.
struct Replay {
    input: Arc<Mutex<Vec<u8>>>,
    at: usize,
}

impl Read for Replay {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut input = self.input.lock().unwrap();
        if self.at == input.len() {
            let count = io::stdin().read(into)?;
            input.extend(&into[..count]);
        }
        let count = (&input[self.at..]).read(into)?;
        self.at += count;
        Ok(count)
    }
}

struct Discard;

impl Sink for Discard {
    fn write(&mut self, _: u32, _: Stream, _: &[u8]) -> io::Result<()> {
        Ok(())
    }

    fn notice(&mut self, _: &Notice) -> io::Result<()> {
        Ok(())
    }
}

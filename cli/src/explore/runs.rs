//! One run of an exploration, and the command that repeats it.

use std::io;
use std::mem;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rmpi_wasm::{Exploration, Job, Matches, Notice, Outcome, Sink, Stream};

use super::printed::Printed;
use crate::replay::Replay;

/// Builds a job, passes it through the function that it is given, and runs it.
pub type Launcher<'a> = &'a dyn Fn(&dyn for<'b> Fn(Job<'b>) -> Job<'b>) -> Result<Outcome>;

pub struct Runner<'a> {
    launch: Launcher<'a>,
    program_args: usize,
    input: Replay,
}

pub struct Run {
    pub seed: u32,
    pub exploration: Exploration,
    pub outcome: Outcome,
    pub printed: Printed,
    pub matches: Matches,
    program_args: usize,
}

impl<'a> Runner<'a> {
    pub fn new(launch: Launcher<'a>, program_args: usize) -> Self {
        Self { launch, program_args, input: Replay::default() }
    }

    pub fn run(&self, seed: u32, exploration: Exploration) -> Result<Run> {
        let (record, program_args) = (Record::default(), self.program_args);
        let outcome = (self.launch)(&|job| {
            job.seed(seed).exploration(exploration).stdin(self.input.clone()).output(record.clone())
        })?;
        let (printed, matches) = mem::take(&mut *record.0.lock().unwrap());
        Ok(Run { seed, exploration, outcome, printed, matches, program_args })
    }
}

impl Run {
    /// This command line, with `--seed` and `--matches` in place of `--explore`.
    pub fn command(&self) -> Result<String> {
        let all: Vec<_> =
            std::env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
        let (ours, programs) = all.split_at(all.len() - self.program_args);
        let (mut args, mut ours) = (Vec::new(), ours.iter());
        while let Some(arg) = ours.next() {
            match arg.split('=').next() {
                Some("--explore" | "--seed") if !arg.contains('=') => _ = ours.next(),
                Some("--explore" | "--seed") => {}
                _ => args.push(arg.clone()),
            }
        }
        let matches = self.exploration.choices.map(|it| ["--matches".into(), it.to_string()]);
        let added = ["--seed".into(), self.seed.to_string()].into_iter();
        args.splice(2..2, added.chain(matches.into_iter().flatten()));
        Ok(shlex::try_join(args.iter().chain(programs).map(String::as_str))?)
    }
}

/// Keeps what a run prints and how it has matched, and shows nothing.
#[derive(Clone, Default)]
struct Record(Arc<Mutex<(Printed, Matches)>>);

impl Sink for Record {
    fn write(&mut self, rank: u32, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        if stream == Stream::Stdout {
            self.0.lock().unwrap().0.add(rank, bytes);
        }
        Ok(())
    }

    fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        if let Notice::Matches(matches) = notice {
            self.0.lock().unwrap().1.clone_from(matches);
        }
        Ok(())
    }
}

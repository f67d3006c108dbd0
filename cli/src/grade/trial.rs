//! One run of a submission, within limits.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, mem, thread};

use anyhow::Result;
use regex_lite::Regex;
use rmpi_wasm::{Canceller, Grant, Job, Notice, Outcome, Recorder, Sink, Stream};

use super::Verdict;
use super::build::Built;
use crate::exercises::{Check, Settings};

const DEFAULT_SECONDS: u32 = 30;
const MAX_THREADS: u32 = 128;
/// Of each rank's standard output. The page keeps as much.
const MAX_OUTPUT: usize = 1_000_000;
/// Of all files, each of which counts as a block at least.
const MAX_DISK: u64 = 256 << 20;
const DISK_INTERVAL: Duration = Duration::from_millis(50);

pub struct Ran {
    pub outcome: Outcome,
    /// Each rank's standard output in turn.
    pub printed: String,
    /// The functions that its trace has.
    pub called: BTreeSet<String>,
    pub simulated_seconds: f64,
}

pub fn run(
    built: &Built,
    settings: &Settings,
    check: &Check,
    ranks: u32,
    max_memory: u64,
) -> Result<Verdict<Ran>> {
    let folder = tempfile::tempdir()?;
    let work = folder.path().join("work");
    fs::create_dir(&work)?;
    for (name, text) in &settings.files {
        let path = work.join(name.trim_start_matches('/'));
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, text)?;
    }

    let (printed, recorder, canceller) = (Printed::default(), Recorder::new(), Canceller::new());
    let job = Job::new(&built.program)
        .ranks(ranks)
        .args(built.args.iter().cloned().chain(split_arguments(&check.args)?))
        .stdin(Cursor::new(check.stdin.clone()))
        .grant(Grant::new(&work).named("."))
        .temporary_folder(folder.path())
        .check(check.cluster.is_none())
        .trace(&recorder)
        .output(printed.clone())
        .timeout(Duration::from_secs(check.seconds.unwrap_or(DEFAULT_SECONDS).into()))
        .max_memory(max_memory)
        .max_threads(MAX_THREADS)
        .max_ranks(2 * ranks + 60)
        .cancel_with(&canceller);
    let job = check.seed.into_iter().fold(job, Job::seed);
    let job = check.cluster.into_iter().fold(job, Job::simulate);
    let job = check.kill.iter().copied().fold(job.survive(!check.kill.is_empty()), Job::kill);
    let outcome = match within_disk(folder.path(), &canceller, || job.run()) {
        Ok(Outcome::Cancelled) => return Ok(Err("it writes more than 256 MiB of files.".into())),
        Ok(outcome) => outcome,
        Err(error) => return Ok(Err(format!("it cannot start.\n{error}"))),
    };
    let (by_rank, simulated_seconds) = mem::take(&mut *printed.0.lock().unwrap());
    let printed = Vec::from_iter(by_rank.values().map(|it| String::from_utf8_lossy(it))).join("\n");
    let called = recorder.take().sites.into_iter().map(|site| site.call).collect();
    Ok(Ok(Ran { outcome, printed, called, simulated_seconds }))
}

/// As the page does: at spaces, except within single or double quotes.
fn split_arguments(line: &str) -> Result<Vec<String>> {
    let quoted = r#""([^"]*)"|'([^']*)'"#;
    let (words, quoted) = (Regex::new(&format!(r"(?:{quoted}|\S)+"))?, Regex::new(quoted)?);
    Ok(words.find_iter(line).map(|word| quoted.replace_all(word.as_str(), "$1$2").into()).collect())
}

fn within_disk<T>(folder: &Path, canceller: &Canceller, work: impl FnOnce() -> T) -> T {
    let (running, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(DISK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let files = walkdir::WalkDir::new(folder)
                    .into_iter()
                    .flatten()
                    .flat_map(|it| it.metadata());
                if files.map(|it| it.len().clamp(4096, MAX_DISK + 1)).sum::<u64>() > MAX_DISK {
                    canceller.cancel();
                }
            }
        });
        let result = work();
        drop(running);
        result
    })
}

type ByRank = BTreeMap<u32, Vec<u8>>;

/// Keeps the standard output, and a simulated job's seconds.
#[derive(Clone, Default)]
struct Printed(Arc<Mutex<(ByRank, f64)>>);

impl Sink for Printed {
    fn write(&mut self, rank: u32, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        let by_rank = &mut self.0.lock().unwrap().0;
        let kept = by_rank.entry(rank).or_default();
        if stream == Stream::Stdout && kept.len() < MAX_OUTPUT {
            kept.extend(bytes);
        }
        Ok(())
    }

    fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        if let Notice::Simulated(time) = notice {
            self.0.lock().unwrap().1 = time.seconds;
        }
        Ok(())
    }
}

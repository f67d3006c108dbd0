//! The debugging options of `run`, and the source files that its reports quote.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use rmpi_wasm::trace::Trace;
use rmpi_wasm::{Choices, Recorder, Sources};

use crate::report;

/// A module's debug information may name any path, so only files with these extensions and up to
/// this size are quoted.
const SOURCE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inc", "rs", "f", "for", "ftn", "fpp",
    "f77", "f90", "f95", "f03", "f08",
];
const MAX_SOURCE_BYTES: u64 = 16 << 20;

#[derive(Args)]
#[command(next_help_heading = "Debugging")]
pub struct DebuggingOptions {
    /// Look for a run that fails or gives another result: try this many seeds, from --seed or else
    /// from 1 on, and as many ways to match wildcard receives
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u32).range(1..), conflicts_with_all = ["trace", "profile"])]
    pub explore: Option<u32>,

    /// Match wildcard receives as in a run that --explore has reported
    #[arg(long, value_name = "CHOICES", requires = "seed", conflicts_with = "explore")]
    pub matches: Option<Choices>,

    /// Make these ranks wait for gdb or lldb; compile with -g -O0
    #[arg(long, value_name = "RANK,...", value_delimiter = ',', conflicts_with_all = ["explore", "browser"])]
    pub debug: Vec<u32>,

    #[command(flatten)]
    pub tracing: TraceOptions,
}

/// What `run` and `submit` share of them.
#[derive(Args)]
pub struct TraceOptions {
    /// Record the MPI calls in a file that Perfetto opens
    #[arg(long, value_name = "FILE", help_heading = "Debugging")]
    trace: Option<PathBuf>,

    /// Print the time and the bytes of MPI, by call, line and rank
    #[arg(long, help_heading = "Debugging")]
    profile: bool,
}

impl TraceOptions {
    /// Creates the file for `--trace` now, so that a bad path is reported before the job runs.
    pub fn recording(&self) -> Result<Option<Recording>> {
        let open = |path: &PathBuf| {
            File::create(path).map(|file| (path.clone(), file)).with_context(|| cannot_write(path))
        };
        let file = self.trace.as_ref().map(open).transpose()?;
        let wanted = file.is_some() || self.profile;
        Ok(wanted.then(|| Recording { recorder: Recorder::new(), file, profile: self.profile }))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the trace to {}", path.display())
}

pub fn local_sources() -> Sources {
    Sources::new(read_source)
}

fn read_source(path: &str) -> Option<String> {
    let path = fs::canonicalize(path).ok()?;
    let extension = path.extension().and_then(OsStr::to_str)?.to_lowercase();
    let metadata = path.metadata().ok()?;
    let is_source = SOURCE_EXTENSIONS.contains(&&*extension)
        && metadata.is_file()
        && metadata.len() <= MAX_SOURCE_BYTES;
    Some(String::from_utf8_lossy(&is_source.then(|| fs::read(path))?.ok()?).into())
}

pub struct Recording {
    pub recorder: Recorder,
    file: Option<(PathBuf, File)>,
    profile: bool,
}

impl Recording {
    /// Prints the profile and writes the trace, once the job has ended.
    pub fn deliver(self) -> Result<()> {
        let trace = self.recorder.take();
        self.deliver_trace(trace)
    }

    /// The same with a trace from elsewhere.
    pub fn deliver_trace(self, trace: Trace) -> Result<()> {
        if self.profile {
            report(trace.profile());
        }
        let Some((path, file)) = self.file else { return Ok(()) };
        if trace.dropped > 0 {
            report(format_args!(
                "the trace holds the last {} calls; {} earlier ones were dropped",
                trace.events.len(),
                trace.dropped
            ));
        }
        trace.write_perfetto(BufWriter::new(file)).with_context(|| cannot_write(&path))
    }
}

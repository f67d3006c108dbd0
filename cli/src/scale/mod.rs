//! `rmpi-wasm scale`: runs a program on a series of rank counts.

mod plot;
mod series;
mod table;

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rmpi_wasm::{
    Cluster, Console, Grant, Job, Notice, Outcome, Program, Recorder, Signaller, Sink, Stream,
    TimeSpent,
};

use self::series::Series;
use self::table::Row;
use crate::debugging::local_sources;
use crate::options::{JobOptions, describe, grant};
use crate::replay::Replay;
use crate::run::{FILE_LOST, cached, prepare_for_ranks, report_outcome};
use crate::signals::SignalGuard;
use crate::{cluster, print, report};

#[derive(Parser)]
pub struct ScaleOptions {
    /// The numbers of ranks, in rising order; 1,2,4,...,64 goes on as it has begun
    #[arg(short = 'n', long, value_name = "N,N,...")]
    ranks: Series,

    /// Run on the modelled time of a cluster, as `run --simulate` does
    #[arg(long, value_name = "CLUSTER", value_parser = cluster::parse)]
    simulate: Option<Cluster>,

    /// The work grows with the ranks, so the ideal time stays the same. In the program's arguments,
    /// {n} stands for the number of ranks and {n*1000} for a multiple of it
    #[arg(long)]
    weak: bool,

    /// Write the table to this file, as CSV
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// Plot the speed-up beside the ideal one in this file
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,

    /// Let the ranks read and write a folder, under the path GUEST if one is given
    #[arg(long, value_name = "HOST[::GUEST]", value_parser = grant)]
    dir: Vec<Grant>,

    #[command(flatten)]
    job: JobOptions,
}

/// Runs the series up to its first failure, and returns the exit status.
pub fn scale(options: &ScaleOptions) -> Result<u8> {
    let programs: Vec<_> = options.job.load()?.into_iter().map(cached).collect();
    let create = |path: &PathBuf| {
        File::create(path).with_context(|| format!("cannot write {}", path.display()))
    };
    let (csv, svg) = (
        options.csv.as_ref().map(create).transpose()?,
        options.svg.as_ref().map(create).transpose()?,
    );
    let (counts, signaller, input) = (&options.ranks.0, Signaller::new(), Replay::default());
    prepare_for_ranks(counts.last().copied().unwrap_or(1));
    let signals = SignalGuard::begin(&signaller, None)?;

    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {msg} {elapsed}")?;
    let bar = ProgressBar::new(counts.len() as u64)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(250));
    let (mut rows, mut status) = (Vec::<Row>::new(), 0);
    for &ranks in counts {
        bar.set_message(format!("-n {ranks}"));
        let watched = |job| Job::stdin(job, input.clone()).signal_with(&signaller);
        match options.measure(&programs, ranks, &bar, watched) {
            Ok(Ok(time)) => {
                rows.push(Row::new(ranks, time, rows.first(), options.weak));
                let heading = if rows.len() == 1 { table::HEADING } else { "" };
                bar.suspend(|| print(format_args!("{heading}{}", rows[rows.len() - 1])))?;
                bar.inc(1);
            }
            failure => {
                bar.finish_and_clear();
                report(format_args!("the run with -n {ranks} has failed"));
                status = match failure {
                    // `MPI_Abort` may give the status 0.
                    Ok(outcome) => outcome.err().map_or(1, |it| report_outcome(&it, false).max(1)),
                    Err(error) => {
                        report(format_args!("{error:#}"));
                        crate::CANNOT_START
                    }
                };
                break;
            }
        }
    }
    drop(bar);

    let write_plot =
        |mut file: File| Ok(file.write_all(plot::draw(&rows, options.weak)?.as_bytes())?);
    let written = [csv.map(|file| table::write_csv(&rows, file)), svg.map(write_plot)];
    for error in written.into_iter().flatten().filter_map(Result::err) {
        report(format_args!("cannot write the results: {error:#}"));
        status = if status == 0 { FILE_LOST } else { status };
    }
    signals.end()?;
    Ok(status)
}

impl ScaleOptions {
    /// One run's time, or else how it has failed.
    fn measure<'a>(
        &self,
        programs: &'a [Program],
        ranks: u32,
        bar: &ProgressBar,
        watched: impl FnOnce(Job<'a>) -> Job<'a>,
    ) -> Result<Result<TimeSpent, Outcome>> {
        let mut spec = self.job.spec(ranks)?;
        spec.args.iter_mut().for_each(|arg| *arg = series::fill_in(arg, ranks));
        let job = self.dir.iter().cloned().fold(describe(&spec, programs)?, Job::grant);
        let job = self.job.timeout.into_iter().fold(job, Job::timeout);
        let (recorder, simulated) = (Recorder::new(), Arc::default());
        let job = match self.simulate {
            Some(cluster) => job.simulate(cluster),
            None => job.trace(&recorder),
        };
        let console = Console::new().tagged(self.job.tag_output);
        let sink = OnlyErrors { console, bar: bar.clone(), simulated: Arc::clone(&simulated) };
        let outcome = watched(job).sources(local_sources()).output(sink).run()?;
        let time = simulated.lock().unwrap().unwrap_or_else(|| recorder.take().time_spent(ranks));
        Ok(if outcome.is_success() { Ok(time) } else { Err(outcome) })
    }
}

/// Leaves standard output to the table, and takes a simulated job's time.
struct OnlyErrors {
    console: Console,
    bar: ProgressBar,
    simulated: Arc<Mutex<Option<TimeSpent>>>,
}

impl Sink for OnlyErrors {
    fn write(&mut self, rank: u32, stream: Stream, text: &[u8]) -> io::Result<()> {
        match stream {
            Stream::Stdout => Ok(()),
            Stream::Stderr => self.bar.suspend(|| {
                self.console.write(rank, stream, text)?;
                self.console.flush()
            }),
        }
    }

    fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        if let Notice::Simulated(time) = notice {
            *self.simulated.lock().unwrap() = Some(*time);
            return Ok(());
        }
        self.bar.suspend(|| self.console.notice(notice))
    }
}

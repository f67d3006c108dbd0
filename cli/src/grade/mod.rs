//! `rmpi-wasm grade`: runs an exercise's checks on students' work, as the playground's Check does.

mod build;
mod judge;
mod submission;
mod trial;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use rmpi_report::Escaped;
use serde::Serialize;

use crate::exercises::{self, Exercise};
use crate::installed::share;
use crate::options::size;
use submission::Submission;

#[derive(Args)]
pub struct GradeOptions {
    /// An exercise's folder, or the name of a built-in one
    exercise: PathBuf,
    /// Source files, folders, zips, share links, or text files that hold one
    #[arg(required = true)]
    submissions: Vec<OsString>,
    /// Print JSON instead of CSV
    #[arg(long)]
    json: bool,
    /// Limit each rank's memory
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "1G")]
    max_memory: u64,
}

#[derive(Serialize)]
struct Row {
    submission: String,
    solved: bool,
    reason: String,
}

/// The student's work is wrong or cannot be read, for this reason. Any other error is the teacher's to mend.
type Verdict<T = ()> = Result<T, String>;

pub fn grade(options: &GradeOptions) -> Result<u8> {
    let forms = exercises::read("", &find(&options.exercise)?)?;
    let rows = options.submissions.iter().map(|given| {
        let verdict = match Submission::read(given) {
            Ok(submission) => check(&forms, &submission, options.max_memory)?,
            Err(error) => Err(format!("it cannot be read: {error:#}")),
        };
        let submission = given.to_string_lossy().into_owned();
        Ok(Row { submission, solved: verdict.is_ok(), reason: verdict.err().unwrap_or_default() })
    });
    if options.json {
        crate::print(serde_json::to_string_pretty(&rows.collect::<Result<Vec<_>>>()?)?)?;
        return Ok(0);
    }
    let mut table = csv::Writer::from_writer(io::stdout());
    table.write_record(["submission", "solved", "reason"])?;
    for row in rows {
        let Row { submission, solved, reason } = row?;
        table.write_record([
            cell(&submission).as_str(),
            if solved { "yes" } else { "no" },
            &cell(&reason),
        ])?;
        table.flush()?;
    }
    Ok(0)
}

fn find(exercise: &Path) -> Result<PathBuf> {
    let built_in = share(&[])?.join("exercises").join(exercise);
    let found = [exercise.into(), built_in].into_iter().find(|it: &PathBuf| it.is_dir());
    found.with_context(|| {
        format!("{} is neither a folder nor a built-in exercise", exercise.display())
    })
}

fn check(forms: &[Exercise], submission: &Submission, max_memory: u64) -> Result<Verdict> {
    let is_python = submission.is_python();
    let Some(Exercise { settings, .. }) =
        forms.iter().find(|it| (it.extension == ".py") == is_python)
    else {
        return Ok(Err(format!(
            "the exercise is not one for {}.",
            if is_python { "Python" } else { "C or C++" }
        )));
    };
    // The sanitizers' instructions would count in a simulated run's time, so that has its own build.
    let mut builds = [None, None];
    for check in &settings.checks {
        let is_strict = check.cluster.is_none();
        let (built, _) = match &mut builds[usize::from(is_strict)] {
            Some(kept) => kept,
            missing => {
                let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
                match build::build(submission, settings, folder.path(), is_strict)? {
                    Ok(built) => missing.insert((built, folder)),
                    Err(reason) => return Ok(Err(reason)),
                }
            }
        };
        let run = |ranks| trial::run(built, settings, check, ranks, max_memory);
        let mut verdict = run(check.ranks)?
            .and_then(|ran| judge::judge(settings, check, &ran, is_python).map(|()| ran));
        if let (Ok(ran), Some(wanted)) = (&verdict, check.efficiency) {
            let judged =
                run(1)?.and_then(|alone| judge::judge_efficiency(wanted, check.ranks, ran, &alone));
            verdict = judged.and(verdict);
        }
        if let Err(fault) = verdict {
            let kind = if is_strict { "strict" } else { "simulated" };
            let plural = if check.ranks == 1 { "" } else { "s" };
            let given = if check.args.is_empty() {
                String::new()
            } else {
                format!(" with the arguments {}", check.args)
            };
            return Ok(Err(format!(
                "in a {kind} run on {} rank{plural}{given}, {fault}",
                check.ranks
            )));
        }
    }
    Ok(Ok(()))
}

/// One line, which a spreadsheet does not take for a formula nor a terminal for a command.
fn cell(text: &str) -> String {
    let line = Escaped(&Vec::from_iter(text.lines().map(str::trim)).join(" ")).to_string();
    if line.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{line}") } else { line }
}

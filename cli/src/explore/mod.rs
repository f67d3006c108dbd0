//! `rmpi-wasm run --explore`: looks for a run that fails or gives another result, first by seeds, and
//! then through the ways in which wildcard receives can match.

mod printed;
mod runs;

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use rmpi_wasm::{Choice, Choices, Exploration, Outcome};

use self::printed::{Comparison, Difference};
pub use self::runs::Launcher;
use self::runs::{Run, Runner};
use crate::report;

/// The status when two runs succeed with different results.
const DIFFERS: u8 = 1;

/// Tries `count` seeds, and as many ways to match. The last `program_args` arguments of the command
/// belong to the program.
pub fn explore(first: u32, count: u32, program_args: usize, launch: Launcher) -> Result<u8> {
    ensure!(first.checked_add(count - 1).is_some(), "the last seed is {}", u32::MAX);
    let (last, runner) = (first + (count - 1), Runner::new(launch, program_args));
    let (mut comparison, mut differing) = (None, None);
    for seed in first..=last {
        let run = runner.run(seed, Exploration::default())?;
        if let Some(status) = failure(&run, &format!("seed {seed}"), None)? {
            return Ok(status);
        }
        match &comparison {
            None => comparison = Some((calibrate(&runner, &run)?, run)),
            Some((comparison, usual)) if differing.is_none() => {
                differing = comparison.difference(&usual.printed, &run.printed).map(|it| (it, run));
            }
            Some(_) => {}
        }
    }
    report(format_args!("no seed from {first} to {last} fails"));
    let (_, usual) = comparison.expect("there is a first seed");
    match (try_matches(&runner, first, count)?, differing) {
        (Err(status), _) => Ok(status),
        (Ok(_), Some((difference, other))) => {
            let cause = "no wildcard receive was found to decide it; look at MPI_Waitany, tests, locks and threads";
            report_difference(&difference, cause, [&usual, &other])
        }
        (Ok(summary), None) => {
            report(summary);
            Ok(0)
        }
    }
}

/// Finds out what of a run's output depends on clocks and random numbers.
fn calibrate(runner: &Runner, run: &Run) -> Result<Comparison> {
    let skewed = runner.run(run.seed, Exploration { is_skewed: true, ..run.exploration })?;
    Ok(Comparison::new(&run.printed, &skewed.printed))
}

/// Goes through up to `count` ways to match, those that differ least from the first way first. Gives
/// what has been tried in words, or the exit status once a run has been reported.
fn try_matches(runner: &Runner, seed: u32, count: u32) -> Result<Result<String, u8>> {
    let with = |choices| runner.run(seed, Exploration { choices: Some(choices), is_skewed: false });
    let usual = with(Choices::default())?;
    if let Some(status) = failure(&usual, "the first way to match", None)? {
        return Ok(Err(status));
    }
    let mut search = Search { waiting: VecDeque::new(), room: count - 1, is_complete: true };
    search.follow(&usual);
    let (mut ways, mut comparison) = (1, None);
    while let Some((choices, instead_of)) = search.waiting.pop_front() {
        let run = with(choices)?;
        let number = choices.latest().expect("it differs from the first way");
        let source = run.matches.choices.get(number as usize).and_then(|it| it.source);
        let cause = decided_by(&instead_of, source);
        if let Some(status) = failure(&run, "this way to match", Some(&cause))? {
            return Ok(Err(status));
        }
        search.follow(&run);
        if run.matches.is_repetition {
            continue;
        }
        let comparison = match &mut comparison {
            Some(known) => known,
            unknown => unknown.insert(calibrate(runner, &usual)?),
        };
        if let Some(difference) = comparison.difference(&usual.printed, &run.printed) {
            return report_difference(&difference, &cause, [&usual, &run]).map(Err);
        }
        ways += 1;
    }
    Ok(Ok(match (search.is_complete, ways) {
        (true, 1) => "no wildcard receive can match in more than one way".into(),
        (true, _) => format!("all {ways} ways to match the wildcard receives give the same result"),
        (false, _) => format!(
            "ways to match the wildcard receives that were tried: {ways}, with one result; there may be more"
        ),
    }))
}

/// The ways to match that are yet to be tried.
struct Search {
    /// Each with the choice that it makes differently from the run which it was found in.
    waiting: VecDeque<(Choices, Choice)>,
    /// How many more may be added.
    room: u32,
    is_complete: bool,
}

impl Search {
    /// Adds the other options of each choice that a run has made after its latest given one.
    fn follow(&mut self, run: &Run) {
        let given = run.exploration.choices.unwrap_or_default();
        let free =
            (0..).zip(&run.matches.choices).skip(given.latest().map_or(0, |it| it as usize + 1));
        self.is_complete &= run.matches.is_complete;
        for (number, choice) in free {
            for option in 1..choice.options {
                let Some(next) = given.and(number, option).filter(|_| self.room > 0) else {
                    return self.is_complete = false;
                };
                self.room -= 1;
                self.waiting.push_back((next, choice.clone()));
            }
        }
    }
}

fn decided_by(usual: &Choice, other: Option<u32>) -> String {
    let [usual_source, other_source] = [usual.source, other]
        .map(|it| it.map_or("a later sender".into(), |it| format!("rank {it}")));
    format!(
        "{usual}\n  it matches {other_source} here, where it could match {usual_source}; \
         name the source, or use the status to keep the data apart"
    )
}

/// Reports a run that has failed, and gives its status.
fn failure(run: &Run, name: &str, cause: Option<&str>) -> Result<Option<u8>> {
    let status = Some(run.outcome.exit_status()).filter(|&status| status != 0);
    if status.is_some() && !matches!(run.outcome, Outcome::Cancelled) {
        report(&run.outcome);
        cause.into_iter().for_each(report);
        report(format_args!("{name} fails; to repeat it, with its output:\n{}", run.command()?));
    }
    Ok(status)
}

fn report_difference(
    difference: &Difference,
    cause: &str,
    [usual, other]: [&Run; 2],
) -> Result<u8> {
    report(format_args!("the result depends on the order of events\n  {difference}\n  {cause}"));
    report(format_args!("to repeat both runs:\n{}\n{}", usual.command()?, other.command()?));
    Ok(DIFFERS)
}

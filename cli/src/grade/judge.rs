//! Says what is wrong with a run. `failureOf` in `web/playground/src/exercises.ts` does so for the
//! page, whose thread may hold no WebAssembly memory. A test gives both the same programs.

use std::sync::LazyLock;

use regex_lite::Regex;
use rmpi_wasm::Outcome;

use super::Verdict;
use super::trial::Ran;
use crate::exercises::{Check, Settings};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?").expect("it is a valid pattern")
});

pub fn judge(settings: &Settings, check: &Check, ran: &Ran, is_python: bool) -> Verdict {
    match &ran.outcome {
        // The program must not lose ranks of its own accord.
        Outcome::Survived(lost)
            if lost.iter().all(|&rank| check.kill.iter().any(|it| it.rank == rank)) => {}
        Outcome::Success => {}
        Outcome::Deadlock(_) => return Err("it deadlocks.".into()),
        Outcome::TimedOut(_) => return Err("it takes too long.".into()),
        other => {
            return Err(format!(
                "it fails.\n{:.500}",
                other.to_string().lines().next().unwrap_or_default()
            ));
        }
    }

    let (mut wanted, mut found) = (lines(&check.output), lines(&ran.printed));
    loop {
        match [wanted.next(), found.next()] {
            [None, None] => break,
            [Some(one), Some(other)] if agrees(one, other, check.tolerance) => {}
            lines => {
                let [expected, got] = lines.map(|line| line.unwrap_or("(no more)"));
                return Err(format!(
                    "the output differs.\nexpected: {expected:.200}\n printed: {got:.200}"
                ));
            }
        }
    }

    // mpi4py receives an object by a matched probe, and calls the functions for large counts.
    let is_called = |name: &&str| {
        let mut calls = ran.called.iter().map(|call| call.trim_end_matches("_c"));
        calls.any(|call| *name == if is_python && call == "MPI_Mrecv" { "MPI_Recv" } else { call })
    };
    if let Some(missing) =
        settings.uses.iter().find(|names| !names.split('|').any(|it| is_called(&it)))
    {
        return Err(format!(
            "the output is right, but it must call {}.",
            missing.replace('|', " or ")
        ));
    }
    let barred = settings.avoids.iter().flat_map(|names| names.split('|')).find(is_called);
    barred
        .map_or(Ok(()), |name| Err(format!("the output is right, but it must do without {name}.")))
}

/// Takes a right run on some ranks, and the same on one.
pub fn judge_efficiency(wanted: f64, ranks: u32, ran: &Ran, alone: &Ran) -> Verdict {
    if !alone.outcome.is_success() {
        return Err("the output is right, but on 1 rank it fails, so it has no speed-up.".into());
    }
    let efficiency = alone.simulated_seconds / (f64::from(ranks) * ran.simulated_seconds);
    if efficiency >= wanted {
        return Ok(());
    }
    let [found, wanted] = [(100.0 * efficiency).floor(), (100.0 * wanted).round()];
    Err(format!("the output is right, but its efficiency is {found}%, and must be {wanted}%."))
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim_end).filter(|line| !line.is_empty())
}

fn agrees(wanted: &str, found: &str, tolerance: Option<f64>) -> bool {
    let Some(tolerance) = tolerance else { return wanted == found };
    let numbers = |line| NUMBER.find_iter(line).map(|it| it.as_str().parse().unwrap_or(f64::NAN));
    let is_near = |(one, other): (f64, f64)| {
        one == other || (one - other).abs() <= tolerance * one.abs().max(1.0)
    };
    NUMBER.split(wanted).eq(NUMBER.split(found)) && numbers(wanted).zip(numbers(found)).all(is_near)
}

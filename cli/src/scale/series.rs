//! The rank counts of a series, and the arguments that depend on them.

use std::str::FromStr;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

const MOST_RUNS: usize = 1000;

/// Rank counts in rising order.
#[derive(Clone)]
pub struct Series(pub Vec<u32>);

impl FromStr for Series {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut counts, mut goes_on) = (Vec::<u32>::new(), false);
        for part in text.split(',').map(str::trim) {
            if part == "..." || part == "…" {
                goes_on = true;
                continue;
            }
            let count = part.parse().ok().filter(|&count| count > 0);
            let count = count.ok_or_else(|| format!("{part:?} is not a number of ranks"))?;
            if counts.last().is_some_and(|&last| count <= last) {
                return Err("the numbers must rise".into());
            }
            if std::mem::take(&mut goes_on) {
                continue_below(&mut counts, count)?;
            }
            counts.push(count);
        }
        match counts.len() {
            _ if goes_on => Err("a last number must follow the dots".into()),
            ..=MOST_RUNS => Ok(Self(counts)),
            _ => Err(format!("a series may have {MOST_RUNS} runs")),
        }
    }
}

/// Goes on by the factor between the last three counts, or else by the step between the last two.
fn continue_below(counts: &mut Vec<u32>, end: u32) -> Result<(), String> {
    let (factor, step, last) = match counts[..] {
        [.., a, b, c] if b % a == 0 && b.checked_mul(b / a) == Some(c) => (b / a, 0, c),
        [.., b, c] => (1, c - b, c),
        _ => return Err("two numbers or more must come before the dots, as in 1,2,4,...,64".into()),
    };
    let next = |count: &u32| count.checked_mul(factor)?.checked_add(step);
    let more = std::iter::successors(next(&last), next).take_while(|&count| count < end);
    counts.extend(more.take(MOST_RUNS));
    Ok(())
}

/// Puts the number of ranks in place of `{n}`, and its multiple in place of `{n*1000}`.
pub fn fill_in(argument: &str, ranks: u32) -> String {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{n(?:\*(\d{1,18}))?\}").expect("it is valid"));
    let value = |found: &Captures| {
        let factor: u128 =
            found.get(1).map_or(1, |it| it.as_str().parse().expect("it has few digits"));
        (factor * u128::from(ranks)).to_string()
    };
    PLACEHOLDER.replace_all(argument, value).into()
}

//! Compares what two runs have printed, rank by rank, without what depends on clocks and random numbers.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::{self, Display, Formatter};

/// Of each rank's output, only so many bytes are compared.
const MOST_BYTES: usize = 1 << 20;
/// A longer line is cut short in a report.
const SHOWN_CHARS: usize = 200;

/// The standard output of each rank.
#[derive(Default)]
pub struct Printed(BTreeMap<u32, Vec<u8>>);

impl Printed {
    pub fn add(&mut self, rank: u32, bytes: &[u8]) {
        let kept = self.0.entry(rank).or_default();
        kept.extend(&bytes[..bytes.len().min(MOST_BYTES - kept.len())]);
    }

    fn lines(&self, rank: u32) -> Vec<String> {
        let text = String::from_utf8_lossy(self.0.get(&rank).map_or(&[], Vec::as_slice));
        text.lines().map(Into::into).collect()
    }

    fn ranks(&self, other: &Self) -> BTreeSet<u32> {
        self.0.keys().chain(other.0.keys()).copied().collect()
    }
}

/// A line without its numbers, by which the lines of one `printf` are recognised.
fn form(line: &str) -> String {
    let words = line.split_whitespace();
    Vec::from_iter(words.map(|it| if it.contains(char::is_numeric) { "#" } else { it })).join(" ")
}

/// What to leave out of a comparison.
#[derive(Default)]
pub struct Comparison {
    /// The positions of words in the lines of a form.
    words: HashSet<(String, usize)>,
    /// All of the output of these, whose very words vary.
    ranks: HashSet<u32>,
}

/// The first line in which a rank's output differs.
pub struct Difference {
    rank: u32,
    lines: [Option<String>; 2],
}

impl Comparison {
    /// Leaves out all that differs between a run and the same with other clocks and random numbers.
    pub fn new(run: &Printed, skewed: &Printed) -> Self {
        let mut varying = Self::default();
        for rank in run.ranks(skewed) {
            let (lines, others) = (run.lines(rank), skewed.lines(rank));
            if lines.len() != others.len() {
                varying.ranks.insert(rank);
                continue;
            }
            for (line, other) in lines.iter().zip(&others).filter(|(line, other)| line != other) {
                if form(line) != form(other) {
                    varying.ranks.insert(rank);
                }
                let words = line.split_whitespace().zip(other.split_whitespace()).enumerate();
                varying
                    .words
                    .extend(words.filter(|(_, (a, b))| a != b).map(|(at, _)| (form(line), at)));
            }
        }
        varying
    }

    fn steady_words<'a>(&self, line: &'a str) -> Vec<&'a str> {
        let (form, words) = (form(line), line.split_whitespace().enumerate());
        words.filter(|&(at, _)| !self.words.contains(&(form.clone(), at))).map(|it| it.1).collect()
    }

    pub fn difference(&self, usual: &Printed, other: &Printed) -> Option<Difference> {
        let mut ranks = usual.ranks(other).into_iter().filter(|rank| !self.ranks.contains(rank));
        ranks.find_map(|rank| {
            let both = [usual, other].map(|printed| printed.lines(rank));
            let pairs =
                (0..both[0].len().max(both[1].len())).map(|at| [0, 1].map(|it| both[it].get(at)));
            let steady = |line: Option<&String>| line.map(|line| self.steady_words(line).join(" "));
            let mut differing =
                pairs.filter(|&[one, other]| one != other && steady(one) != steady(other));
            differing.next().map(|lines| Difference { rank, lines: lines.map(|it| it.cloned()) })
        })
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let [usual, other] = self.lines.each_ref().map(|line| match line {
            Some(line) => format!("{:?}", String::from_iter(line.chars().take(SHOWN_CHARS))),
            None => "nothing more".into(),
        });
        write!(f, "rank {} prints {usual} in one run, and {other} in another", self.rank)
    }
}

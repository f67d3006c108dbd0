//! Formatting that several messages share.

use std::fmt::{self, Display, Formatter};

/// A number of bytes: "64 KiB", "8.1 MiB".
pub struct Size(pub u64);

impl Display for Size {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match [(30, "GiB"), (20, "MiB"), (10, "KiB")]
            .into_iter()
            .find(|(shift, _)| self.0 >> shift > 0)
        {
            Some((shift, unit)) => write!(
                f,
                "{} {unit}",
                (self.0 as f64 * 10.0 / (1u64 << shift) as f64).ceil() / 10.0
            ),
            None => write!(f, "{} bytes", self.0),
        }
    }
}

/// Some ranks, in order: "rank 2", "PEs 0-7, 9", "ranks 0, 2, 4, 6, 8, 10 and 40 more".
pub struct Ranks<'a> {
    pub noun: &'a str,
    pub ranks: &'a [u32],
}

impl<'a> Ranks<'a> {
    pub fn of(ranks: &'a [u32]) -> Self {
        Self { noun: "rank", ranks }
    }

    /// Picks the form of a verb that agrees with the number of ranks.
    pub fn verb(&self, [singular, plural]: [&'a str; 2]) -> &'a str {
        if self.ranks.len() == 1 { singular } else { plural }
    }
}

impl Display for Ranks<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const NAMED: usize = 6;
        const SHORTEST_RANGE: usize = 4;
        let runs = self.ranks.chunk_by(|low, high| low.checked_add(1) == Some(*high));
        let parts =
            runs.flat_map(|run| run.chunks(if run.len() < SHORTEST_RANGE { 1 } else { run.len() }));
        write!(f, "{}{}", self.noun, self.verb(["", "s"]))?;
        let mut rest = self.ranks.len();
        for (at, part) in parts.take(NAMED).enumerate() {
            write!(f, "{} {}", if at == 0 { "" } else { "," }, part[0])?;
            if let [_, .., last] = part {
                write!(f, "-{last}")?;
            }
            rest -= part.len();
        }
        if rest > 0 { write!(f, " and {rest} more") } else { Ok(()) }
    }
}

/// A time with four digits, in a unit that suits it.
pub struct Seconds(pub f64);

impl Display for Seconds {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (value, unit) = match self.0 {
            1.0.. => (self.0, "s"),
            1e-3.. => (self.0 * 1e3, "ms"),
            _ => (self.0 * 1e6, "µs"),
        };
        let decimals = [1000.0, 100.0, 10.0].iter().filter(|&&bound| value < bound).count();
        f.pad(&format!("{value:.decimals$} {unit}"))
    }
}

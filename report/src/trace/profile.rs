//! Formats a trace's totals as a profile: where the time and the bytes went.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};

use super::{Total, Trace};
use crate::Escaped;
use crate::text::Size;

/// The most source lines, and the most ranks, that the tables show.
const LINES: usize = 10;
const RANKS: usize = 16;

/// A trace's totals as tables: by call, by line and by rank.
pub struct Profile<'a>(&'a Trace);

impl Trace {
    /// Its totals as tables.
    pub fn profile(&self) -> Profile<'_> {
        Profile(self)
    }

    /// Sums the totals by a key, and sorts them by time, the longest first.
    fn sums<K: Ord>(&self, key: impl Fn(&Total) -> K) -> Vec<(K, Total)> {
        let mut sums = BTreeMap::<_, Total>::new();
        self.totals.iter().for_each(|total| sums.entry(key(total)).or_default().add(total));
        let mut sums = Vec::from_iter(sums);
        sums.sort_by(|(_, a), (_, b)| b.seconds.total_cmp(&a.seconds));
        sums
    }

    fn line_of(&self, site: u32) -> String {
        let site = &self.sites[site as usize];
        let place = site.place.as_ref().map(|place| match (&place.file, place.line) {
            (Some(file), Some(line)) => {
                format!(" at {}:{line}", file.rsplit('/').next().unwrap_or(file))
            }
            _ => format!(" in {}", place.function),
        });
        format!("{}{}", site.call, place.unwrap_or_default())
    }
}

impl Display for Profile<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let trace = self.0;
        let mut ranks = trace.sums(|total| total.rank);
        let (size, all_ranks) = (ranks.len(), ranks.len() as f64 * trace.duration);
        let inside: f64 = ranks.iter().map(|(_, total)| total.seconds).sum();
        let share = if inside > 0.0 { 100.0 * inside / all_ranks } else { 0.0 };
        write!(f, "profile: {:.3} s, {share:.1}% of it in MPI", trace.duration)?;

        let calls = trace.sums(|total| trace.sites[total.site as usize].call.clone());
        table(f, "call", &calls, all_ranks)?;
        let lines = trace.sums(|total| total.site).into_iter().take(LINES);
        table(
            f,
            "line",
            &Vec::from_iter(lines.map(|(site, sum)| (trace.line_of(site), sum))),
            all_ranks,
        )?;
        if size > RANKS {
            ranks.drain(RANKS / 2..size - RANKS / 2);
        }
        ranks.sort_by_key(|&(rank, _)| rank);
        table(
            f,
            "rank",
            &Vec::from_iter(ranks.iter().map(|(rank, sum)| (rank.to_string(), *sum))),
            trace.duration,
        )?;
        if size > RANKS {
            write!(
                f,
                "\n  These are the {0} ranks of {size} that spent the most time in MPI, and the {0} that spent the least.",
                RANKS / 2
            )?;
        }
        Ok(())
    }
}

/// `whole` is the time that makes a share of 100%.
fn table(f: &mut Formatter, heading: &str, rows: &[(String, Total)], whole: f64) -> fmt::Result {
    write!(f, "\n\n{:>12} {:>7} {:>11} {:>11}  {heading}", "seconds", "share", "calls", "bytes")?;
    for (name, Total { calls, seconds, bytes, .. }) in rows {
        let (share, bytes) = (100.0 * seconds / whole, Size(*bytes).to_string());
        write!(f, "\n{seconds:>12.6} {share:>6.1}% {calls:>11} {bytes:>11}  {}", Escaped(name))?;
    }
    Ok(())
}

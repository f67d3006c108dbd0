//! The results of a series, as text and as CSV.

use std::fmt::{self, Display, Formatter};
use std::fs::File;

use anyhow::Result;
use rmpi_report::Seconds;
use rmpi_wasm::TimeSpent;

pub const HEADING: &str =
    "  ranks        time  speed-up  efficiency  computing  transferring  waiting\n";
const COLUMNS: [&str; 7] =
    ["ranks", "seconds", "speedup", "efficiency", "computing", "transferring", "waiting"];

/// One run.
pub struct Row {
    pub ranks: u32,
    time: TimeSpent,
    efficiency: f64,
}

impl Row {
    /// The `first` run of the series counts as ideal, whatever its number of ranks.
    pub fn new(ranks: u32, time: TimeSpent, first: Option<&Self>, is_weak: bool) -> Self {
        let ideal_seconds = first.map_or(time.seconds, |first| {
            first.time.seconds
                * if is_weak { 1.0 } else { f64::from(first.ranks) / f64::from(ranks) }
        });
        Self { ranks, time, efficiency: ideal_seconds / time.seconds }
    }

    /// In weak scaling, this is the scaled speed-up of Gustafson's law.
    pub fn speed_up(&self) -> f64 {
        self.efficiency * f64::from(self.ranks)
    }

    fn shares(&self) -> [f64; 4] {
        [self.efficiency, self.time.computing, self.time.transferring, self.time.waiting]
    }
}

impl Display for Row {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{:>7} {:>11} {:>9.2}", self.ranks, Seconds(self.time.seconds), self.speed_up())?;
        let mut columns = self.shares().into_iter().zip([11, 10, 13, 8]);
        columns.try_for_each(|(share, width)| write!(f, "{:>width$.1}%", 100.0 * share))
    }
}

pub fn write_csv(rows: &[Row], file: File) -> Result<()> {
    let mut csv = csv::Writer::from_writer(file);
    csv.write_record(COLUMNS)?;
    for row in rows {
        let first = [row.ranks.to_string(), format!("{:.9}", row.time.seconds)];
        let ratios = [row.speed_up()].into_iter().chain(row.shares()).map(|it| format!("{it:.6}"));
        csv.write_record(first.into_iter().chain(ratios))?;
    }
    Ok(csv.flush()?)
}

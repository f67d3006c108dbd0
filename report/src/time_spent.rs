//! What a job has spent its time on.

use std::fmt::{self, Display, Formatter};

use rmpi_engine::Times;
use serde::{Deserialize, Serialize};

use crate::Seconds;

/// A job's time, and the shares of it that its ranks have spent in three states. The shares add up to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct TimeSpent {
    /// From the job's start until its last rank ended.
    pub seconds: f64,
    /// Outside MPI.
    pub computing: f64,
    /// In MPI, moving data.
    pub transferring: f64,
    /// In MPI with nothing to move, or ended before the others.
    pub waiting: f64,
}

/// None of its numbers is ever NaN.
impl Eq for TimeSpent {}

impl TimeSpent {
    /// From the job's seconds, and a rank's mean seconds in the first two states.
    pub fn new(seconds: f64, computing: f64, transferring: f64) -> Self {
        let share = |part: f64| if seconds > 0.0 { (part / seconds).clamp(0.0, 1.0) } else { 0.0 };
        let computing = share(computing);
        let transferring = share(transferring).min(1.0 - computing);
        Self { seconds, computing, transferring, waiting: 1.0 - computing - transferring }
    }
}

impl From<Times> for TimeSpent {
    fn from(times: Times) -> Self {
        let [seconds, computing, transferring] =
            [times.elapsed, times.computing, times.transferring].map(|it| it as f64 / 1e9);
        Self::new(seconds, computing, transferring)
    }
}

impl Display for TimeSpent {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let [computing, transferring, waiting] =
            [self.computing, self.transferring, self.waiting].map(|share| 100.0 * share);
        write!(
            f,
            "{} ({computing:.1}% computing, {transferring:.1}% transferring, {waiting:.1}% waiting)",
            Seconds(self.seconds)
        )
    }
}

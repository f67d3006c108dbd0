//! How a run of an exploration has matched its wildcard receives.

use std::fmt::{self, Display, Formatter};

use rmpi_engine::debug::{RawChoice, RawMatches};
use rmpi_loader::{Escaped, Frame, Symbols};
use serde::{Deserialize, Serialize};

use crate::frames::write_frames;

/// The choices of one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct Matches {
    /// In their order.
    pub choices: Vec<Choice>,
    /// Whether those are all, each with all of its options.
    pub is_complete: bool,
    /// Whether a receive has waited for a later sender in vain, so that the run repeats another.
    pub is_repetition: bool,
}

/// A receive or a probe of `MPI_ANY_SOURCE` that could have matched in several ways.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Choice {
    /// The receiver, in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// How many ways.
    pub options: u32,
    /// The source that it has matched, in its communicator; `None` if it has waited for a later one.
    pub source: Option<u32>,
    /// The C function, if it is known.
    pub call: Option<String>,
    /// Where the program called it, if that is known.
    pub place: Option<Frame>,
}

impl Matches {
    /// Resolves the call sites in an engine's log to the source lines of `module`.
    pub fn new(
        RawMatches { choices, is_complete, is_repetition }: RawMatches,
        module: &[u8],
    ) -> Self {
        // Reading symbols is slow.
        let symbols = Symbols::read(if choices.is_empty() { &[] } else { module });
        let resolve = |RawChoice { rank, site, options, source }| Choice {
            rank,
            options,
            source,
            call: symbols.call(site),
            place: symbols.place(site),
        };
        Self { choices: choices.into_iter().map(resolve).collect(), is_complete, is_repetition }
    }
}

impl Display for Choice {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let call = Escaped(self.call.as_deref().unwrap_or("a receive"));
        write!(f, "rank {} takes MPI_ANY_SOURCE in {call}", self.rank)?;
        write_frames(f, self.place.as_slice())
    }
}

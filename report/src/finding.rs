//! A mistake that takes more than one call to see.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use rmpi_engine::debug::{Misuse, Participant, RawFinding, Site};
use rmpi_loader::Inert;
use rmpi_loader::Symbols;
use serde::{Deserialize, Serialize};

use crate::frames::write_text;
use crate::{Frame, Notice};

/// A job gives at most so many warnings.
const MOST_WARNINGS: usize = 100;

/// A mistake, and the calls that it concerns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Finding {
    /// Its kind.
    pub kind: Misuse,
    /// What is wrong.
    pub message: String,
    /// The calls.
    pub mentions: Vec<Mention>,
}

/// One call's part in a mistake.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Mention {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// Words that follow the rank: "sent it".
    pub did: String,
    /// The C function, if it is known.
    pub call: Option<String>,
    /// Where the program called it, if that is known.
    pub place: Option<Frame>,
}

impl Finding {
    /// Finds the lines of an engine's accusation.
    pub fn new(RawFinding { kind, message, participants }: RawFinding, symbols: &Symbols) -> Self {
        let mut mentions: Vec<_> =
            participants.into_iter().map(|it| Mention::new(it, symbols)).collect();
        // A compiler may make several sites of one line.
        mentions.dedup();
        Self { kind, message, mentions }
    }
}

impl Mention {
    pub(crate) fn new(Participant { rank, did, site }: Participant, symbols: &Symbols) -> Self {
        Self { rank, did, call: symbols.call(site), place: symbols.place(site) }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Inert(&self.message).fmt(f)?;
        for Mention { rank, did, call, place } in &self.mentions {
            write!(f, "\n  rank {rank} {}", Inert(did))?;
            if let Some(call) = call.as_ref().filter(|&call| !did.ends_with(call)) {
                write!(f, " in {}", Inert(call))?;
            }
            if let Some(place) = place {
                write!(f, "\n    in {place}")?;
                write_text(f, place)?;
            }
        }
        let known = self.mentions.iter().filter(|mention| mention.place.is_some()).count();
        if (1..self.mentions.len()).contains(&known) {
            f.write_str("\n  --check shows both lines")?;
        }
        Ok(())
    }
}

/// Lets each warning through once for each place, however many ranks give it.
#[derive(Default)]
pub struct Warnings {
    sites: HashSet<(String, Vec<Site>)>,
    /// A compiler may make several sites of one line.
    places: HashSet<(String, Vec<Option<Frame>>)>,
}

impl Warnings {
    /// The notice for an accusation against `module`, if it is new.
    pub fn admit(&mut self, finding: RawFinding, module: &[u8]) -> Option<Notice> {
        let sites = finding.participants.iter().map(|participant| participant.site).collect();
        if self.sites.len() == MOST_WARNINGS || !self.sites.insert((finding.message.clone(), sites))
        {
            return None;
        }
        let finding = Finding::new(finding, &Symbols::read(module));
        let places = finding.mentions.iter().map(|mention| mention.place.clone()).collect();
        self.places.insert((finding.message.clone(), places)).then_some(Notice::Warning(finding))
    }
}

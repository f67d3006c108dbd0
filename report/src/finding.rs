//! Findings: misuses of MPI that no single call shows, such as a send and a receive with different
//! datatypes.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};

use rmpi_engine::debug::{Misuse, Participant, RawFinding, Site};
use rmpi_loader::{Escaped, Symbols};
use serde::{Deserialize, Serialize};

use crate::frames::{write_frames, write_text};
use crate::{Backtrace, Frame, Notice};

/// The most warnings for one job.
const MAX_WARNINGS: usize = 100;

/// A misuse of MPI, and the calls that are involved.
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

/// One of the calls that a [`Finding`] involves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
pub struct Mention {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// What the rank did, as text that follows its number: "sent it".
    pub did: String,
    /// The C function, if it is known.
    pub call: Option<String>,
    /// Where the program called it, if that is known.
    pub place: Option<Frame>,
}

impl Finding {
    /// Resolves the call sites in an engine's finding to source lines.
    pub fn new(RawFinding { kind, message, participants }: RawFinding, symbols: &Symbols) -> Self {
        let mut mentions: Vec<_> =
            participants.into_iter().map(|it| Mention::new(it, symbols)).collect();
        // Inlining and unrolling can give one source line several call sites.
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
        self.write(f, &[])
    }
}

impl Finding {
    /// Whether its first mention is what the program's own code has just done.
    fn is_of_sanitizer(&self) -> bool {
        matches!(self.kind, Misuse::InvalidAccess | Misuse::Undefined)
    }

    /// Gives the first mention of a sanitizer's finding the line that has ended the rank.
    pub fn locate(&mut self, backtrace: &Backtrace) {
        let own = backtrace.library_call().filter(|_| self.is_of_sanitizer());
        if let Some((first, (_, frames))) = self.mentions.first_mut().zip(own) {
            first.place = frames.first().cloned();
        }
    }

    /// `callers` are the program's calls at the time, the innermost first.
    pub(crate) fn write(&self, f: &mut Formatter, callers: &[Frame]) -> fmt::Result {
        Escaped(&self.message).fmt(f)?;
        for (index, Mention { rank, did, call, place }) in self.mentions.iter().enumerate() {
            write!(f, "\n  rank {rank} {}", Escaped(did))?;
            if let Some(call) = call.as_ref().filter(|&call| !did.ends_with(call)) {
                write!(f, " in {}", Escaped(call))?;
            }
            if index == 0 && self.is_of_sanitizer() && !callers.is_empty() {
                write_frames(f, callers)?;
            } else if let Some(place) = place {
                write!(f, "\n    in {place}")?;
                write_text(f, place)?;
            }
        }
        let known = self.mentions.iter().filter(|mention| mention.place.is_some()).count();
        if (1..self.mentions.len()).contains(&known) && !self.is_of_sanitizer() {
            f.write_str("\n  --check shows both lines")?;
        }
        Ok(())
    }
}

/// Removes repeated warnings: each is shown once for a source line, however many ranks give it.
#[derive(Default)]
pub struct Warnings {
    sites: HashSet<(String, Vec<Site>)>,
    /// Different call sites may be the same source line.
    places: HashSet<(String, Vec<Option<Frame>>)>,
}

impl Warnings {
    /// The notice for a finding in `module`, unless it has been shown already.
    pub fn admit(&mut self, finding: RawFinding, module: &[u8]) -> Option<Notice> {
        let sites = finding.participants.iter().map(|participant| participant.site).collect();
        if self.sites.len() == MAX_WARNINGS || !self.sites.insert((finding.message.clone(), sites))
        {
            return None;
        }
        let finding = Finding::new(finding, &Symbols::read(module));
        let places = finding.mentions.iter().map(|mention| mention.place.clone()).collect();
        self.places.insert((finding.message.clone(), places)).then_some(Notice::Warning(finding))
    }
}

//! Pieces of wording that several messages share.

use std::fmt::{self, Display, Formatter, Write};

/// Text from a guest, cut short and with its control characters escaped, so that it can neither
/// forge a line nor steer a terminal.
pub struct Inert<'a>(pub &'a str);

impl Display for Inert<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const LONGEST: usize = 1000;
        let mut characters = self.0.chars();
        for character in characters.by_ref().take(LONGEST) {
            if character.is_control() {
                write!(f, "{}", character.escape_default())
            } else {
                f.write_char(character)
            }?;
        }
        if characters.next().is_some() { f.write_str("...") } else { Ok(()) }
    }
}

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

/// Some ranks: "rank 2", "ranks 1, 2, 3, 4, 5, 6 and 40 more".
pub struct Ranks<'a>(pub &'a [u32]);

impl Display for Ranks<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const NAMED: usize = 6;
        let named: Vec<_> = self.0.iter().take(NAMED).map(u32::to_string).collect();
        write!(f, "{} {}", if self.0.len() == 1 { "rank" } else { "ranks" }, named.join(", "))?;
        if self.0.len() > NAMED { write!(f, " and {} more", self.0.len() - NAMED) } else { Ok(()) }
    }
}

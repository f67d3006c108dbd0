//! Makes text from an untrusted module safe to print.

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

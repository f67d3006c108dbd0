//! Makes text from an untrusted module safe to print.

use std::fmt::{self, Display, Formatter, Write};

/// Displays untrusted text truncated and with its control characters escaped, so that it can
/// neither forge a line of output nor send escape sequences to a terminal.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        const MAX_CHARS: usize = 1000;
        let mut characters = self.0.chars();
        for character in characters.by_ref().take(MAX_CHARS) {
            if character.is_control() {
                write!(f, "{}", character.escape_default())
            } else {
                f.write_char(character)
            }?;
        }
        if characters.next().is_some() { f.write_str("...") } else { Ok(()) }
    }
}

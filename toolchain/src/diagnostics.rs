//! Takes the false warnings out of clang's messages, and rewords those about MPI's datatypes.

use std::borrow::Cow;

use crate::intmax;
use crate::type_tags::Mismatch;

/// A line without the escape sequences that colour it.
fn plain(line: &str) -> Cow<'_, str> {
    let mut pieces = line.split('\x1b');
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, text)| text));
    if first.len() == line.len() { line.into() } else { [first].into_iter().chain(rest).collect() }
}

/// Whether `-Werror` has made an error of a false warning, and of no true one about a format.
pub fn has_only_false_errors(messages: &str) -> bool {
    let errors = messages.lines().map(plain).filter(|line| line.contains("[-Werror,-Wformat]"));
    errors.map(|line| intmax::is_false(&line)).reduce(|all, this| all && this) == Some(true)
}

/// Drops each false warning with the source lines and notes below it, and corrects the count.
pub fn revised(messages: Vec<u8>) -> Vec<u8> {
    let text = String::from_utf8_lossy(&messages);
    let (mut kept, mut dropped, mut is_dropping) = (String::new(), 0, false);
    let mut lines = text.split_inclusive('\n').peekable();
    while let Some(coloured) = lines.next() {
        let source = lines.peek().copied().unwrap_or_default();
        let line = plain(coloured);
        let mismatch = Mismatch::parse(coloured);
        if !line.starts_with(' ') && !line.contains(": note: ") {
            is_dropping = line.contains(": warning: ")
                && (intmax::is_false(&line)
                    || mismatch.as_ref().is_some_and(|it| !it.is_mistake(source)));
            dropped += usize::from(is_dropping);
        }
        match recount(&line, dropped) {
            Some(total) => (dropped, kept) = (0, kept + &total),
            None if is_dropping => {}
            None => kept += &mismatch.map_or(coloured.into(), |it| it.reworded()),
        }
    }
    if kept == text { messages } else { kept.into() }
}

/// For a file's last line, such as `3 warnings and 1 error generated.`
fn recount(line: &str, dropped: usize) -> Option<String> {
    let (count, rest) = line.split_once(" warning").filter(|_| dropped > 0)?;
    let rest = rest.trim_start_matches('s');
    Some(match count.parse::<usize>().ok()?.saturating_sub(dropped) {
        0 => rest.strip_prefix(" and ").unwrap_or_default().into(),
        1 => format!("1 warning{rest}"),
        left => format!("{left} warnings{rest}"),
    })
}

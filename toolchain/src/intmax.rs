//! `intmax_t` is `long` here, as on Linux, but clang's check of formats takes it for `long long` on
//! WebAssembly. So a correct `%jd` gets a warning, which this module takes out again.

use std::borrow::Cow;

/// A line without the escape sequences that colour it.
fn plain(line: &str) -> Cow<'_, str> {
    let mut pieces = line.split('\x1b');
    let first = pieces.next().unwrap_or_default();
    let rest = pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, text)| text));
    if first.len() == line.len() { line.into() } else { [first].into_iter().chain(rest).collect() }
}

/// Such as `format specifies type 'intmax_t' (aka 'long long') but the argument has type 'long'`.
fn is_false(line: &str) -> bool {
    let Some((wanted, given)) = line.split_once("') but the argument has type ") else {
        return false;
    };
    let given = given.rsplit('\'').nth(1).unwrap_or_default().trim_start_matches("unsigned ");
    wanted.contains("intmax_t") && ["long", "long *"].contains(&given)
}

/// Whether `-Werror` has made an error of a false warning, and of no true one about a format.
pub fn has_only_false_errors(messages: &str) -> bool {
    let errors = messages.lines().map(plain).filter(|line| line.contains("[-Werror,-Wformat]"));
    errors.map(|line| is_false(&line)).reduce(|all, this| all && this) == Some(true)
}

/// Drops each false warning with the source lines and notes below it, and corrects the count.
pub fn without_false_warnings(messages: Vec<u8>) -> Vec<u8> {
    let text = String::from_utf8_lossy(&messages);
    let (mut kept, mut dropped, mut is_dropping) = (String::new(), 0, false);
    for coloured in text.split_inclusive('\n') {
        let line = plain(coloured);
        if !line.starts_with(' ') && !line.contains(": note: ") {
            is_dropping = line.contains(": warning: ") && is_false(&line);
            dropped += usize::from(is_dropping);
        }
        match recount(&line, dropped) {
            Some(total) => (dropped, kept) = (0, kept + &total),
            None if is_dropping => {}
            None => kept += coloured,
        }
    }
    if kept.len() == text.len() { messages } else { kept.into() }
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

//! Splits a function's IR into basic blocks, and finds and changes the local names in it.

use std::collections::HashMap;
use std::ops::Range;

use crate::ir::outermost_lists;

/// Where each local name in some text is, with its `%`.
fn name_ranges(text: &str) -> Vec<Range<usize>> {
    let (bytes, mut ranges, mut at) = (text.as_bytes(), Vec::new(), 0);
    let past_quote = |at: usize| text[at + 1..].find('"').map_or(text.len(), |it| at + it + 2);
    let is_letter = |byte: &&u8| byte.is_ascii_alphanumeric() || b"-$._".contains(byte);
    while at < bytes.len() {
        let end = match bytes[at..] {
            [b'%', b'"', ..] => past_quote(at + 1),
            [b'%', ..] => at + 1 + bytes[at + 1..].iter().take_while(is_letter).count(),
            [b'"', ..] => past_quote(at),
            _ => at + 1,
        };
        ranges.extend((bytes[at] == b'%').then_some(at..end));
        at = end;
    }
    ranges
}

pub fn names(text: &str) -> impl Iterator<Item = &str> {
    name_ranges(text).into_iter().map(|range| &text[range])
}

/// Replaces each local name for which `new` has another.
pub fn rename(text: &str, new: impl Fn(&str) -> Option<String>) -> String {
    let (mut renamed, mut done) = (String::new(), 0);
    for range in name_ranges(text) {
        if let Some(name) = new(&text[range.clone()]) {
            renamed.extend([&text[done..range.start], &name]);
            done = range.end;
        }
    }
    renamed + &text[done..]
}

/// A name that clang never makes, since it has a hyphen.
pub fn suffixed(name: &str, suffix: &str) -> String {
    match name.strip_suffix('"') {
        Some(start) => format!("{start}-{suffix}\""),
        None => format!("{name}-{suffix}"),
    }
}

/// Numbered values must stand in their order, so all get names. Each block then starts with a line that
/// holds just its label, with the `%`.
pub fn name_numbers(function: &str) -> Option<String> {
    let is_number = |name: &str| name[1..].starts_with(char::is_numeric);
    let named = |name: &str| is_number(name).then(|| format!("%value-{}", &name[1..]));
    let mut lines = function.lines().filter(|line| !line.is_empty()).peekable();
    let head = lines.next()?;
    let mut new = rename(head, named) + "\n";
    if lines.peek()?.starts_with(' ') {
        // The first block's label is not written if it is the number after those of the parameters.
        let parameters = &head[head.find('@')?..];
        let list = outermost_lists(parameters.as_bytes()).into_iter().next()?;
        let last_names =
            list.iter().filter_map(|&(start, end)| names(&parameters[start..end]).last());
        new += &format!("%value-{}\n", last_names.filter(|name| is_number(name)).count());
    }
    for line in lines {
        if line.starts_with(' ') {
            new += &rename(line, named);
        } else {
            new += &rename(names(&format!("%{line}")).next()?, named);
        }
        new += "\n";
    }
    Some(new)
}

pub struct Block<'a> {
    pub label: &'a str,
    /// Its instructions and debug records. A `switch` or an `invoke` has several lines.
    pub lines: Vec<&'a str>,
    /// By their indices. One that two branches lead from, or to, is there twice.
    pub predecessors: Vec<usize>,
    pub successors: Vec<usize>,
}

impl Block<'_> {
    /// Its text, with the targets of its branches changed as `new` says.
    pub fn write(&self, new: impl Fn(&str) -> Option<String>) -> String {
        let retarget = |line: &&str| match line.contains("label %") {
            true => rename(line, &new),
            false => line.to_string(),
        };
        write_block(self.label, self.lines.iter().map(retarget))
    }
}

pub fn write_block(label: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines = lines.into_iter().map(|line| format!("  {line}\n"));
    format!("{}:\n{}", &label[1..], lines.collect::<String>())
}

pub struct Function<'a> {
    /// The line with `define`.
    pub head: &'a str,
    pub blocks: Vec<Block<'a>>,
    /// For each name, the blocks whose instructions mention it.
    pub mentions: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Function<'a> {
    /// Takes what [`name_numbers`] has made.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (head, body) = text.split_once('\n')?;
        let mut blocks: Vec<Block> = Vec::new();
        for line in body.lines() {
            if line.starts_with(' ') {
                blocks.last_mut()?.lines.push(line.trim_start());
            } else {
                let (lines, predecessors, successors) = Default::default();
                blocks.push(Block { label: line, lines, predecessors, successors });
            }
        }
        let indices: HashMap<_, _> = blocks.iter().map(|block| block.label).zip(0..).collect();
        let mut mentions: HashMap<_, Vec<_>> = HashMap::new();
        for from in 0..blocks.len() {
            for line in blocks[from].lines.clone().into_iter().filter(|it| !it.starts_with('#')) {
                for range in name_ranges(line) {
                    if line[..range.start].ends_with("label ") {
                        let to: usize = *indices.get(&line[range])?;
                        blocks[from].successors.push(to);
                        blocks[to].predecessors.push(from);
                    } else {
                        mentions.entry(&line[range]).or_default().push(from);
                    }
                }
            }
        }
        Some(Self { head, blocks, mentions })
    }
}

//! Makes clang accept what gcc does: reads the diagnostics of one run, and changes the arguments
//! of the next.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

use crate::diagnostics;

struct Rule {
    /// The text in a diagnostic that a function's name follows.
    name_after: &'static str,
    /// The rule applies to that function once this text is in the same line or a later one.
    confirmed_by: &'static str,
    /// One function's entry in a list that commas separate. `{}` stands for its name.
    item: &'static str,
    /// The flags to add. `{}` stands for the list.
    flags: &'static [&'static str],
}

const RULES: &[Rule] = &[
    // gcc accepts a call before the function's definition. A header declares such functions first.
    Rule {
        name_after: "conflicting types for '",
        confirmed_by: "previous implicit declaration is here",
        item: "{}()",
        flags: &["-DRMPI_EARLY_FUNCTIONS={}", "-includermpi_early.h"],
    },
    // A call with the wrong type links to a stub that traps. The loader redirects it if the function
    // is exported and the stub has kept its name, which `-s` would strip.
    Rule {
        name_after: "function signature mismatch: ",
        confirmed_by: "function signature mismatch: ",
        item: "--export-if-defined={}",
        flags: &["-Wl,--keep-section=name,{}"],
    },
];

#[derive(Clone, Default, PartialEq)]
pub struct Remedies {
    /// Options for gcc's optimiser or for another processor, which are dropped.
    unknown_options: BTreeSet<String>,
    /// The list of each rule that applies, by the rule's index.
    items: BTreeMap<usize, BTreeSet<String>>,
    /// The linker does not check the type of a function that it pulls from a static library, and
    /// then writes an invalid module. It does check with `--whole-archive`, and still discards
    /// what is unused.
    pub whole_libraries: bool,
    /// `-Werror` has stopped at a correct format.
    allows_formats: bool,
}

impl Remedies {
    /// Adds the remedies that a run's diagnostics call for.
    pub fn and_for(mut self, messages: &str) -> Self {
        self.unknown_options.extend(refused_options(messages).map(Into::into));
        for (index, rule) in RULES.iter().enumerate() {
            let mut name = None;
            for line in messages.lines() {
                let rest = line.split_once(rule.name_after);
                name = rest.and_then(|(_, rest)| rest.split(['\'', '(', ' ']).next()).or(name);
                if let Some(name) = name.take_if(|_| line.contains(rule.confirmed_by)) {
                    self.items.entry(index).or_default().insert(rule.item.replace("{}", name));
                }
            }
        }
        self.allows_formats |= diagnostics::has_only_false_errors(messages);
        self
    }

    /// What the user must be told.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let note = |option| format!("ignoring {option}, which clang lacks for WebAssembly");
        self.unknown_options.iter().map(note)
    }

    pub fn apply(&self, args: &[OsString]) -> Vec<OsString> {
        let is_known = |arg: &&OsString| !self.unknown_options.iter().any(|it| *arg == &**it);
        let mut args: Vec<_> = args.iter().filter(is_known).cloned().collect();
        if self.whole_libraries {
            args.insert(0, "-Wl,--allow-multiple-definition,--whole-archive".into());
            args.push("-Wl,--no-whole-archive".into());
        }
        args.extend(self.allows_formats.then(|| "-Wno-error=format".into()));
        for (&index, items) in &self.items {
            let list = Vec::from_iter(items.clone()).join(",");
            args.extend(RULES[index].flags.iter().map(|flag| flag.replace("{}", &list).into()));
        }
        args
    }
}

/// The options that a compiler has refused, and that a program can do without.
pub fn refused_options(messages: &str) -> impl Iterator<Item = &str> {
    let starts = ["unknown argument: '", "unknown argument '", "unsupported option '"];
    let refused = messages.lines().filter_map(move |line| {
        starts.iter().find_map(|start| line.split_once(start)?.1.split_once('\''))
    });
    refused.map(|(option, _)| option).filter(|option| is_harmless(option))
}

/// `-fsanitize` is never dropped, since the user would believe that the program is being checked.
fn is_harmless(option: &str) -> bool {
    (option.starts_with("-f") || option.starts_with("-m")) && !option.starts_with("-fsanitize")
}

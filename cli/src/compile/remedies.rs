//! What gcc lets pass and clang does not, found from clang's own messages and mended by another run.

use std::collections::BTreeSet;
use std::ffi::OsString;

#[derive(Clone, Default, PartialEq)]
pub struct Remedies {
    /// Options for gcc's optimiser or for another processor.
    pub unknown_options: BTreeSet<String>,
    /// Functions that are called before their definition.
    early: BTreeSet<String>,
    /// Functions that are called with another type. The host adapts a call to one that is exported.
    mismatched: BTreeSet<String>,
    /// The linker compares no types with a function that it takes from a static library on demand,
    /// and then makes a module that is not valid. Of a whole library it keeps only what is used.
    pub whole_libraries: bool,
}

impl Remedies {
    /// Adds those that the messages of a run call for.
    pub fn and_for(mut self, messages: &str) -> Self {
        let mut conflicting = None;
        for line in messages.lines() {
            let quoted = |start| Some(line.split_once(start)?.1.split_once('\'')?.0.to_owned());
            let refused = quoted("unknown argument: '")
                .or_else(|| quoted("unknown argument '"))
                .or_else(|| quoted("unsupported option '"));
            self.unknown_options.extend(refused.filter(|option| is_harmless(option)));
            conflicting = quoted("conflicting types for '").or(conflicting);
            if line.contains("previous implicit declaration is here") {
                self.early.extend(conflicting.take());
            }
            let mismatched = line.split_once("function signature mismatch: ");
            self.mismatched.extend(mismatched.map(|(_, name)| name.trim().into()));
        }
        self
    }

    pub fn apply(&self, words: &[OsString]) -> Vec<OsString> {
        let is_known = |word: &&OsString| !self.unknown_options.iter().any(|it| *word == &**it);
        let mut words: Vec<_> = words.iter().filter(is_known).cloned().collect();
        if !self.mismatched.is_empty() {
            // The host finds the linker's stubs by their names, which any form of `-s` would strip.
            words.push("-Wl,--keep-section=name".into());
        }
        if self.whole_libraries {
            words.insert(0, "-Wl,--allow-multiple-definition,--whole-archive".into());
            words.push("-Wl,--no-whole-archive".into());
        }
        if !self.early.is_empty() {
            let list: Vec<_> = self.early.iter().map(|name| format!("{name}()")).collect();
            let list = format!("-DRMPI_EARLY_FUNCTIONS={}", list.join(","));
            words.extend([list.into(), "-include".into(), "rmpi_early.h".into()]);
        }
        let export = |name| format!("-Wl,--export-if-defined={name}").into();
        words.into_iter().chain(self.mismatched.iter().map(export)).collect()
    }
}

/// A program that asks for a checker must not seem to have one.
fn is_harmless(option: &str) -> bool {
    (option.starts_with("-f") || option.starts_with("-m")) && !option.starts_with("-fsanitize")
}

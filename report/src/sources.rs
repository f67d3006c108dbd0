//! Adds the text of source lines to reports.

use std::collections::HashMap;

use rmpi_loader::MAX_LINE_CHARS;

use crate::trace::Trace;
use crate::{Cause, Finding, Frame, Group, Notice, Outcome};

type Reader = Box<dyn Fn(&str) -> Option<String> + Send>;

/// A program's source files, each read when it is first needed.
#[derive(Default)]
pub struct Sources {
    read: Option<Reader>,
    files: HashMap<String, Vec<String>>,
}

impl Sources {
    /// `read` gets a path as the module has it, which may be any text, and gives the file's contents.
    pub fn new(read: impl Fn(&str) -> Option<String> + Send + 'static) -> Self {
        Self { read: Some(Box::new(read)), files: HashMap::new() }
    }

    /// Looks files up by a suffix of their path: `pi.c` matches `/home/ada/pi.c`. The longest match
    /// wins.
    pub fn by_name(files: Vec<(String, String)>) -> Self {
        Self::new(move |path| {
            let ends_with = |name: &str| {
                let before = path.strip_suffix(name.trim_start_matches("./"));
                before.is_some_and(|before| before.is_empty() || before.ends_with(['/', '\\']))
            };
            let fitting = files.iter().filter(|(name, _)| ends_with(name));
            fitting.max_by_key(|(name, _)| name.len()).map(|(_, text)| text.clone())
        })
    }

    fn quote<'a>(&mut self, frames: impl IntoIterator<Item = &'a mut Frame>) {
        let Some(read) = &self.read else { return };
        // A script's frames have their text already.
        for frame in frames.into_iter().filter(|frame| frame.text.is_none()) {
            let (Some(file), Some(line)) = (&frame.file, frame.line) else { continue };
            let lines = self.files.entry(file.clone()).or_insert_with(|| {
                let text = read(file).unwrap_or_default();
                let tidy = |line: &str| {
                    line.trim().replace('\t', " ").chars().take(MAX_LINE_CHARS).collect()
                };
                text.trim_start_matches('\u{feff}').lines().map(tidy).collect()
            });
            frame.text = lines.get((line as usize).wrapping_sub(1)).cloned();
        }
    }

    fn quote_finding(&mut self, finding: &mut Finding) {
        self.quote(finding.mentions.iter_mut().flat_map(|mention| &mut mention.place));
    }

    fn quote_groups(&mut self, groups: &mut [Group]) {
        self.quote(groups.iter_mut().flat_map(|it| it.calls.iter_mut().chain(&mut it.started)));
    }

    /// Fills in the text of every frame of an outcome.
    pub fn quote_outcome(&mut self, outcome: &mut Outcome) {
        match outcome {
            Outcome::Failed(failure) => {
                self.quote(&mut failure.backtrace.0);
                if let Cause::Misuse(finding) = &mut failure.cause {
                    self.quote_finding(finding);
                }
            }
            Outcome::Deadlock(deadlock) => {
                for wait in &mut deadlock.waits {
                    self.quote(wait.backtrace.0.iter_mut().chain(&mut wait.place));
                }
                self.quote_groups(&mut deadlock.groups);
                self.quote(deadlock.causes.iter_mut().flat_map(|reason| &mut reason.place));
            }
            _ => {}
        }
    }

    /// The same for a notice.
    pub fn quote_notice(&mut self, notice: &mut Notice) {
        match notice {
            Notice::Warning(finding) => self.quote_finding(finding),
            Notice::Whereabouts(groups) => self.quote_groups(groups),
            Notice::Matches(it) => self.quote(it.choices.iter_mut().flat_map(|it| &mut it.place)),
            _ => {}
        }
    }

    /// The same for a node's part of a trace.
    pub fn quote_node_trace(&mut self, trace: &mut crate::trace::NodeTrace) {
        self.quote(trace.sites.iter_mut().flat_map(|(_, site)| &mut site.place));
    }

    /// The same for a trace.
    pub fn quote_trace(&mut self, trace: &mut Trace) {
        self.quote(trace.sites.iter_mut().flat_map(|site| &mut site.place));
    }
}

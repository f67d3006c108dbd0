//! Runs the programs of `tests/programs.txt` through the real command.
//!
//! `PROGRAMS=heat cargo test --release --test programs` runs only the lines that hold that word.

mod support;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use support::{Finished, Scratch, finish, job, root};

/// One line of the list.
struct Entry<'a> {
    source: &'a str,
    rank_counts: Vec<u32>,
    options: Vec<&'a str>,
    outcome: &'a str,
}

impl<'a> Entry<'a> {
    fn parse(line: &'a str) -> Self {
        let [source, rank_counts, options, outcome] =
            line.splitn(4, '|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{line:?} does not have four columns")
        };
        let rank_counts: Vec<_> =
            rank_counts.split_whitespace().map(|count| count.parse().unwrap()).collect();
        assert!(!rank_counts.is_empty(), "{line:?} runs nothing");
        Self { source, rank_counts, options: options.split_whitespace().collect(), outcome }
    }

    fn accepts(&self, finished: &Finished) -> bool {
        match self.outcome.strip_prefix("fails: ") {
            Some(phrase) => !finished.status.success() && finished.stderr.contains(phrase),
            None => {
                finished.status.success()
                    && finished.stdout.lines().any(|line| line == self.outcome)
            }
        }
    }
}

fn list() -> String {
    fs::read_to_string(root().join("tests/programs.txt")).unwrap()
}

fn lines(list: &str) -> impl Iterator<Item = &str> {
    list.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn build(source: &Path, scratch: &Scratch) -> PathBuf {
    if source.extension().unwrap() != "rs" {
        return scratch.compile(source, &["-Wall", "-Werror"]);
    }
    let name = source.file_stem().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--target", "wasm32-wasip1", "--bin"]).arg(name);
    finish(cargo.current_dir(source.parent().unwrap())).exits(0);
    support::target().join("wasm32-wasip1/release").join(name).with_extension("wasm")
}

/// Runs every `step`th job of the list. `launch` makes the command for one on a transport, given
/// its ranks, options and module.
fn run_list(step: usize, launch: impl Fn(u32, &[&str], &Path) -> Command) {
    // What `--dir .` grants.
    let files = Scratch::new();
    let mut turns = (0..step).cycle();
    let (list, wanted) = (list(), env::var("PROGRAMS").unwrap_or_default());
    let (scratch, mut modules, mut failures) = (Scratch::new(), HashMap::new(), String::new());
    for entry in lines(&list).filter(|line| line.contains(&wanted)).map(Entry::parse) {
        for &ranks in entry.rank_counts.iter().filter(|_| turns.next() == Some(0)) {
            let module = modules
                .entry(entry.source)
                .or_insert_with(|| build(&root().join(entry.source), &scratch));
            let finished =
                finish(launch(ranks, &entry.options, module).current_dir(files.folder()));
            if !entry.accepts(&finished) {
                let Entry { source, options, outcome, .. } = &entry;
                failures += &format!(
                    "\n=== {source} on {ranks} ranks {options:?}: want {outcome:?}\n{finished}"
                );
            }
        }
    }
    assert!(!modules.is_empty(), "no line holds {wanted:?}");
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn natively() {
    run_list(1, job);
}

fn in_browser(browser: &str) -> impl Fn(u32, &[&str], &Path) -> Command {
    move |ranks, options, module| {
        let mut command = job(ranks, &[&["--browser"], options].concat(), module);
        command.env("RMPI_WASM_BROWSER", browser);
        command
    }
}

#[test]
fn in_chromium() {
    run_list(1, in_browser("chromium"));
}

#[test]
fn a_sample_in_firefox() {
    run_list(7, in_browser(support::firefox()));
}

#[test]
fn the_list_has_every_program() {
    let list = list();
    let listed: Vec<_> = lines(&list).map(|line| root().join(Entry::parse(line).source)).collect();
    for folder in
        ["examples/c", "examples/rust/src/bin", "tests/programs", "tests/programs/rust/src/bin"]
    {
        for path in fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
            let is_program = path.extension().is_some_and(|extension| extension != "h");
            assert!(
                !is_program || listed.contains(&path),
                "tests/programs.txt lacks {}",
                path.display()
            );
        }
    }
}

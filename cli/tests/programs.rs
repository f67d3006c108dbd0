//! Runs the programs of `tests/programs.txt` through the real command.
//!
//! `PROGRAMS=heat cargo test --release --test programs` runs only the lines that hold that word.

mod support;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::{env, fs, thread};

use support::cluster::{RelayProcess, under_mpiexec};
use support::service::Service;
use support::{Finished, Scratch, build, finish, job, root};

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

/// Each source is built once, by the first test that needs it.
fn module(source: &str) -> PathBuf {
    static MODULES: LazyLock<Mutex<HashMap<String, Arc<OnceLock<PathBuf>>>>> =
        LazyLock::new(Mutex::default);
    static FOLDER: LazyLock<Scratch> = LazyLock::new(|| Scratch::kept("programs"));
    let module = MODULES.lock().unwrap().entry(source.into()).or_default().clone();
    module.get_or_init(|| build(&root().join(source), &FOLDER, &["-Wall", "-Werror"])).clone()
}

/// Runs every `step`th job of the list. `launch` makes the commands for one on a transport, given
/// its ranks, options and module. They run together, and there may be none.
fn run_list<C: IntoIterator<Item = Command>>(
    step: usize,
    launch: impl Fn(u32, &[&str], &Path) -> C,
) {
    run_lines(step, |_| true, |_| true, launch);
}

/// The same for the `chosen` lines, of whose jobs `also` must hold too.
fn run_lines<C: IntoIterator<Item = Command>>(
    step: usize,
    chosen: impl Fn(&str) -> bool,
    also: impl Fn(&Finished) -> bool,
    launch: impl Fn(u32, &[&str], &Path) -> C,
) {
    // What `--dir .` grants.
    let files = Scratch::new();
    let mut turns = (0..step).cycle();
    let (list, wanted) = (list(), env::var("PROGRAMS").unwrap_or_default());
    let mut failures = String::new();
    for entry in
        lines(&list).filter(|line| line.contains(&wanted) && chosen(line)).map(Entry::parse)
    {
        for &ranks in entry.rank_counts.iter().filter(|_| turns.next() == Some(0)) {
            let commands = launch(ranks, &entry.options, &module(entry.source));
            let finished = finish_together(commands, files.folder());
            if let Some(finished) = finished.filter(|it| !(entry.accepts(it) && also(it))) {
                let Entry { source, options, outcome, .. } = &entry;
                failures += &format!(
                    "\n=== {source} on {ranks} ranks {options:?}: want {outcome:?}\n{finished}"
                );
            }
        }
    }
    assert!(lines(&list).any(|line| line.contains(&wanted)), "no line holds {wanted:?}");
    assert!(failures.is_empty(), "{failures}");
}

/// The output of all, and the status of one that has failed if any has.
fn finish_together(commands: impl IntoIterator<Item = Command>, folder: &Path) -> Option<Finished> {
    let run = |mut command: Command| finish(command.current_dir(folder));
    let all: Vec<_> = commands.into_iter().collect();
    thread::scope(|scope| {
        let running: Vec<_> =
            all.into_iter().map(|command| scope.spawn(move || run(command))).collect();
        running.into_iter().map(|node| node.join().unwrap()).reduce(|first, second| Finished {
            status: if first.status.success() { second.status } else { first.status },
            stdout: first.stdout + &second.stdout,
            stderr: first.stderr + &second.stderr,
        })
    })
}

#[test]
fn natively() {
    run_list(1, |ranks, options, module| [job(ranks, options, module)]);
}

#[test]
fn legal_programs_pass_the_checks() {
    let is_legal = |line: &str| !line.contains("| fails: ") && !line.contains("ILLEGAL");
    let has_no_warning = |finished: &Finished| finished.stderr.is_empty();
    run_lines(1, is_legal, has_no_warning, |ranks, options, module| {
        [job(ranks, &[&["--check"], options].concat(), module)]
    });
}

#[test]
fn across_two_nodes() {
    run_list(1, |ranks, options, module| {
        (ranks > 1).then(|| job(ranks, &[&["--nodes", "2"], options].concat(), module))
    });
}

#[test]
fn across_the_clusters_mpi() {
    run_list(1, |ranks, options, module| {
        let node = job(ranks, &[&["--fabric", "mpi"], options].concat(), module);
        (ranks > 1).then(|| under_mpiexec(2, &node))
    });
}

#[test]
fn across_a_process_and_a_tab() {
    let relay = RelayProcess::start();
    run_list(1, |ranks, options, module| {
        // A tab has files of its own, so it cannot write one together with a process.
        let shares_files = fs::read(module).unwrap().windows(14).any(|it| it == b"PMPI_File_open");
        let node = |(index, host): (u32, &[&str])| {
            let place = [
                "--nodes",
                "2",
                "--relay",
                &relay.url,
                "--job",
                "list",
                "--node",
                &index.to_string(),
            ];
            job(ranks, &[&place, host, options].concat(), module)
        };
        let nodes = [(ranks % 2, &["--browser"][..]), (1 - ranks % 2, &[])].map(node);
        nodes.into_iter().filter(move |_| ranks > 1 && !shares_files)
    });
}

#[test]
fn on_the_service() {
    let service = Service::start(&[]);
    let tenant =
        service.tenant("ada", &["ranks=1000000000", "memory=16G", "disk=16G", "storage=1T"]);
    run_list(1, |ranks, options, module| {
        // A job there has a folder without asking.
        [tenant.submit(ranks, options.strip_prefix(&["--dir", "."]).unwrap_or(options), module)]
    });
}

#[test]
fn in_chromium() {
    run_list(1, |ranks, options, module| [job(ranks, &[&["--browser"], options].concat(), module)]);
}

#[test]
fn a_sample_in_firefox() {
    run_list(7, |ranks, options, module| {
        let mut command = job(ranks, &[&["--browser"], options].concat(), module);
        command.env("RMPI_WASM_BROWSER", support::firefox());
        [command]
    });
}

#[test]
fn the_list_has_every_program() {
    let list = list();
    let listed: Vec<_> = lines(&list).map(|line| root().join(Entry::parse(line).source)).collect();
    for folder in ["examples/c", "examples/rust", "tests/programs", "tests/programs/rust/examples"]
    {
        for path in fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path()) {
            let is_program = path.extension().is_some_and(|it| it != "h" && it != "toml");
            assert!(
                !is_program || listed.contains(&path),
                "tests/programs.txt lacks {}",
                path.display()
            );
        }
    }
}

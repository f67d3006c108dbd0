//! Runs the jobs of `tests/programs.txt` through the real command, on every transport.
//!
//! Each is a test, named as in `natively::examples/c/pi.c -n 3`. `PROGRAMS=heat` keeps only the
//! lines of the list that hold that word.

mod support;

use std::collections::HashMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, LazyLock, OnceLock};
use std::{env, fs, thread};

use clap::Parser;
use libtest_mimic::{Arguments, Failed, Trial};
use support::cluster::machines::{MACHINES, Machines};
use support::cluster::{RelayProcess, under_mpiexec};
use support::service::{Service, Tenant};
use support::{Finished, Scratch, browsers, build, finish, job, root};

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    harness: Arguments,
    /// Further filters, as the standard harness takes them
    more_filters: Vec<String>,
}

/// One line of the list, with one of its rank counts.
#[derive(Clone)]
struct Case {
    source: &'static str,
    ranks: u32,
    options: Vec<&'static str>,
    outcome: &'static str,
    /// Whether it has the last rank count of its source's first line.
    is_last: bool,
    /// Built by the first test that needs it, and shared by all cases with this source.
    module: Arc<OnceLock<PathBuf>>,
}

/// One way to run the list.
struct Transport {
    name: &'static str,
    /// Whether it runs a case, given the case's position in the list.
    takes: fn(usize, &Case) -> bool,
    /// The commands for one job, which run at the same time.
    commands: fn(&Case, &Servers) -> Vec<Command>,
}

const CHECKED: &str = "legal_programs_pass_the_checks";
const SANITIZED: &str = "legal_programs_pass_the_sanitizers";

const TRANSPORTS: [Transport; 11] = [
    Transport { name: "natively", takes: |_, _| true, commands: |case, _| vec![case.job(&[])] },
    Transport {
        name: CHECKED,
        takes: |_, case| case.is_legal(),
        commands: |case, _| vec![case.job(&["--check"])],
    },
    Transport {
        name: SANITIZED,
        takes: |_, case| {
            // These two need the memory that the shadow takes.
            let fills_memory =
                ["whole_memory", "file_large"].iter().any(|it| case.source.contains(it));
            case.is_legal() && case.is_last && case.source.contains(".c") && !fills_memory
        },
        commands: |case, _| {
            static FOLDER: LazyLock<Scratch> = LazyLock::new(|| Scratch::kept("sanitized"));
            let module =
                build(&root().join(case.source), &FOLDER, &["-fsanitize=address,undefined"]);
            vec![job(case.ranks, &[&["--check"], &case.options[..]].concat(), &module)]
        },
    },
    Transport {
        name: "on_modelled_time",
        takes: |_, case| case.is_last && !case.is_dynamic() && !case.survives(),
        commands: |case, _| {
            // This program takes ranks on different nodes to have different files.
            let on_one_node = case.source.contains("shared_files");
            let cluster =
                if on_one_node { "cores=8" } else { "infiniband,cores=8,ranks-per-node=2" };
            vec![case.job(&["--simulate", cluster, "--env", "SEEDED=1"])]
        },
    },
    Transport {
        name: "across_two_nodes",
        takes: |_, case| case.ranks > 1,
        commands: |case, _| vec![case.job(&["--nodes", "2"])],
    },
    Transport {
        name: "across_machines",
        takes: |_, case| case.ranks > 1,
        commands: across_machines,
    },
    Transport {
        name: "across_the_clusters_mpi",
        takes: |_, case| case.ranks > 1,
        commands: |case, _| vec![under_mpiexec(2, &case.job(&["--fabric", "mpi"]))],
    },
    Transport { name: "on_the_service", takes: |_, _| true, commands: on_the_service },
    Transport {
        name: "in_chromium",
        takes: |_, _| true,
        commands: |case, _| vec![case.job(&["--browser"])],
    },
    Transport {
        name: "across_a_process_and_a_tab",
        takes: |_, case| case.ranks > 1,
        commands: across_a_process_and_a_tab,
    },
    Transport {
        name: "a_sample_in_firefox",
        takes: |position, _| position % 7 == 0,
        commands: |case, _| {
            let mut command = case.job(&["--browser"]);
            command.env("RMPI_WASM_BROWSER", browsers::shared_firefox());
            vec![command]
        },
    },
];

/// Each starts when a test first needs it.
#[derive(Default)]
struct Servers {
    relay: OnceLock<RelayProcess>,
    machines: OnceLock<Machines>,
    service: OnceLock<(Service, Tenant)>,
}

fn on_the_service(case: &Case, servers: &Servers) -> Vec<Command> {
    let (_, tenant) = servers.service.get_or_init(|| {
        let service = Service::start(&[]);
        let limits = ["ranks=1000000000", "threads=1024", "memory=16G", "disk=16G", "storage=1T"];
        let tenant = service.tenant("ada", &limits);
        (service, tenant)
    });
    // A job of the service has a working folder without `--dir`.
    let options = case.options.strip_prefix(&["--dir", "."]).unwrap_or(&case.options);
    vec![tenant.submit(case.ranks, options, case.module())]
}

/// A node in each of up to four network namespaces, of which one pair has only the relay.
fn across_machines(case: &Case, servers: &Servers) -> Vec<Command> {
    let (machines, nodes) =
        (servers.machines.get_or_init(|| Machines::start(&[])), case.ranks.min(MACHINES));
    let job = |place: &[&str]| case.job(&[place, &["--listen", "0.0.0.0"]].concat());
    (0..nodes).map(|index| machines.node(&case.name(), index, nodes, job)).collect()
}

fn across_a_process_and_a_tab(case: &Case, servers: &Servers) -> Vec<Command> {
    // A tab works on a copy of the files, so it cannot share an MPI file with a process.
    if fs::read(case.module()).unwrap().windows(14).any(|it| it == b"PMPI_File_open") {
        return Vec::new();
    }
    let (relay, name) = (servers.relay.get_or_init(RelayProcess::start), case.name());
    let node = |index: u32, host: &[&str]| {
        let index = index.to_string();
        let placement = ["--nodes", "2", "--relay", &relay.url, "--job", &name, "--node", &index];
        case.job(&[&placement, host].concat())
    };
    // Rank 0 is in the tab in some jobs, and in the process in others.
    vec![node(case.ranks % 2, &["--browser"]), node(1 - case.ranks % 2, &[])]
}

impl Case {
    fn name(&self) -> String {
        [&[self.source, "-n", &self.ranks.to_string()], &self.options[..]].concat().join(" ")
    }

    fn failure(&self) -> Option<&str> {
        self.outcome.strip_prefix("fails: ")
    }

    fn is_legal(&self) -> bool {
        self.failure().is_none() && !self.options.concat().contains("ILLEGAL")
    }

    /// Whether it spawns or opens ports, which a simulated job cannot.
    fn survives(&self) -> bool {
        self.options.contains(&"--survive")
    }

    fn is_dynamic(&self) -> bool {
        let names = ["spawn", "port", "processes.rs", "mandelbrot", "threads.py"];
        names.iter().any(|name| self.source.contains(name))
    }

    fn module(&self) -> &Path {
        static FOLDER: LazyLock<Scratch> = LazyLock::new(|| Scratch::kept("programs"));
        self.module.get_or_init(|| build(&root().join(self.source), &FOLDER, &["-Wall", "-Werror"]))
    }

    fn job(&self, options: &[&str]) -> Command {
        job(self.ranks, &[options, &self.options].concat(), self.module())
    }

    fn run(&self, transport: &Transport, servers: &Servers) -> Result<(), Failed> {
        let Some(ran) = finish_together((transport.commands)(self, servers)) else { return Ok(()) };
        let has_outcome = match self.failure() {
            Some(phrase) => !ran.status.success() && ran.stderr.contains(phrase),
            None => ran.status.success() && ran.stdout.lines().any(|line| line == self.outcome),
        };
        // A job that survives reports its losses.
        let is_silent = ran.stderr.is_empty() || self.survives() && !ran.stderr.contains("warning");
        if has_outcome && (transport.name != CHECKED || is_silent) {
            return Ok(());
        }
        Err(format!("want {:?}\n{ran}", self.outcome).into())
    }
}

/// The cases of the lines that hold `word`.
fn read_list(word: &str) -> Vec<Case> {
    let list: &str = fs::read_to_string(root().join("tests/programs.txt")).unwrap().leak();
    let (mut cases, mut modules) = (Vec::new(), HashMap::<_, Arc<OnceLock<PathBuf>>>::new());
    for line in
        list.lines().filter(|it| !it.is_empty() && !it.starts_with('#') && it.contains(word))
    {
        let [source, rank_counts, options, outcome] =
            line.splitn(4, '|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            panic!("{line:?} does not have four columns")
        };
        assert!(!rank_counts.is_empty(), "{line:?} runs nothing");
        let last = rank_counts.rsplit(' ').next().filter(|_| !modules.contains_key(source));
        cases.extend(rank_counts.split_whitespace().map(|ranks| Case {
            source,
            ranks: ranks.parse().unwrap(),
            options: options.split_whitespace().collect(),
            outcome,
            is_last: last == Some(ranks),
            module: modules.entry(source).or_default().clone(),
        }));
    }
    assert!(!cases.is_empty(), "no line holds {word:?}");
    cases
}

/// Runs commands at the same time in an empty folder, which `--dir .` grants. Returns the output of
/// all, and the status of one that has failed if any has.
fn finish_together(commands: Vec<Command>) -> Option<Finished> {
    let scratch = Scratch::new();
    let run = |mut command: Command| finish(command.current_dir(scratch.folder()));
    thread::scope(|scope| {
        let running: Vec<_> =
            commands.into_iter().map(|command| scope.spawn(move || run(command))).collect();
        running.into_iter().map(|node| node.join().unwrap()).reduce(|first, second| Finished {
            status: if first.status.success() { second.status } else { first.status },
            stdout: first.stdout + &second.stdout,
            stderr: first.stderr + &second.stderr,
        })
    })
}

fn the_list_has_every_program() -> Result<(), Failed> {
    let listed: Vec<_> = read_list("").iter().map(|case| root().join(case.source)).collect();
    for folder in [
        "examples/c",
        "examples/fortran",
        "examples/rust",
        "tests/programs",
        "tests/programs/rust/examples",
    ] {
        for path in fs::read_dir(root().join(folder))?.map(|entry| entry.unwrap().path()) {
            let is_program = path.extension().is_some_and(|it| it != "h" && it != "toml");
            assert!(!is_program || listed.contains(&path), "the list lacks {}", path.display());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let Options { mut harness, more_filters } = Options::parse();
    let mut cases = Vec::from_iter(
        read_list(&env::var("PROGRAMS").unwrap_or_default()).into_iter().enumerate(),
    );
    // Tests that run at the same time get different programs, so that none waits for a compile,
    // and no module is compiled to machine code twice.
    let mut seen = HashMap::<_, u32>::new();
    cases.sort_by_cached_key(|(_, case)| {
        *seen.entry(case.source).and_modify(|it| *it += 1).or_default()
    });

    let servers = Arc::new(Servers::default());
    let mut tests = vec![Trial::test("the_list_has_every_program", the_list_has_every_program)];
    for transport in &TRANSPORTS {
        for (_, case) in cases.iter().filter(|(at, case)| (transport.takes)(*at, case)) {
            let name = format!("{}::{}", transport.name, case.name());
            let (case, servers) = (case.clone(), servers.clone());
            tests.push(Trial::test(name, move || case.run(transport, &servers)));
        }
    }
    let filters = Vec::from_iter(harness.filter.take().into_iter().chain(more_filters));
    let matches =
        |name: &str, it: &String| if harness.exact { name == it } else { name.contains(it) };
    tests.retain(|test| filters.is_empty() || filters.iter().any(|it| matches(test.name(), it)));
    // A job spends part of its time waiting for other processes, so one test a core leaves cores idle.
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    harness.test_threads.get_or_insert(cores + 1);
    libtest_mimic::run(&harness, tests).exit_code()
}

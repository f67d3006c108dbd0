//! The service and `run` on a real Slurm of two nodes.

use std::process::{Child, ChildStdout, Stdio};
use std::sync::Mutex;

use super::*;
use crate::support::cluster::RelayProcess;
use crate::support::{Finished, root, under};

/// A partition whose jobs take the nodes from the others.
const URGENT: &[&str] = &[
    "PreemptType=preempt/partition_prio",
    "PreemptMode=CANCEL",
    "PartitionName=urgent Nodes=n1,n2 PriorityTier=9 State=UP",
];

struct Slurm {
    script: Mutex<(Child, BufReader<ChildStdout>)>,
    home: tempfile::TempDir,
}

impl Slurm {
    fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut script = Command::new(root().join("tests/slurm.sh"));
        script.arg(home.path()).args(URGENT).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut script = script.spawn().unwrap();
        let mut lines = BufReader::new(script.stdout.take().unwrap());
        assert!(lines.read_line(&mut String::new()).unwrap() > 0, "run `make schedulers` first");
        Self { script: (script, lines).into(), home }
    }

    /// `kill NAME` or `start NAME`.
    fn order(&self, line: &str) {
        let (script, lines) = &mut *self.script.lock().unwrap();
        writeln!(script.stdin.as_mut().unwrap(), "{line}").unwrap();
        assert!(lines.read_line(&mut String::new()).unwrap() > 0);
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(line.split(' ').next().unwrap());
        command
            .args(line.split(' ').skip(1))
            .envs(self.setup().variables)
            .current_dir(self.home.path());
        command
    }

    fn run(&self, line: &str) -> Finished {
        finish(&mut self.command(line)).exits(0)
    }
}

impl Drop for Slurm {
    fn drop(&mut self) {
        // This closes its stdin first.
        self.script.get_mut().unwrap_or_else(|it| it.into_inner()).0.wait().ok();
    }
}

impl Cluster for Slurm {
    fn setup(&self) -> Setup {
        let variables = vec![("SLURM_CONF", self.home.path().join("slurm.conf"))];
        Setup { options: vec!["--cluster=slurm".into()], variables }
    }

    fn allocations(&self) -> usize {
        self.run("squeue --noheader").stdout.lines().count()
    }

    fn hold(&self, is_held: bool) {
        self.run(&format!(
            "scontrol update partition=all state={}",
            if is_held { "down" } else { "up" }
        ));
    }

    fn preempt(&self) {
        self.run("srun --partition=urgent --nodes=2 --exclusive true");
    }
}

macro_rules! on_slurm {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            super::$name(&Slurm::start());
        }
    )*};
}
for_each_test!(on_slurm);

#[test]
fn a_refused_allocation_fails_its_job_with_the_reason() {
    let slurm = Slurm::start();
    let mut service = serve(&slurm, &[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    let refusal = ["the cluster has refused it: it needs more nodes"];
    finish(&mut ada.submit(64, &["--nodes", "4"], &sum)).exits(70).says(&refusal);
    for (option, phrase) in [
        ("--srun-option=--partition=absent", "refused it: Invalid partition name"),
        ("--node-command=/absent", "its nodes did not start"),
    ] {
        service.signal(Signal::TERM);
        service.restart(&[option]);
        finish(&mut ada.submit(1, &[], &sum)).exits(70).says(&[phrase]);
    }
    assert!(service.log().contains("/absent: No such file"));
    assert!(ada.jobs().iter().all(|job| job["state"] == "failed" && job["started"].is_null()));
    leaves_nothing(&slurm, &service);
}

#[test]
fn a_machine_that_dies_ends_only_its_own_job() {
    let slurm = Slurm::start();
    let service = serve(&slurm, &[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    let client = until_up(&mut ada.submit(2, TWO, &service.scratch.program("wait", WAIT_FOR_ALL)));
    let waiting = start(&mut ada.submit(4, TWO, &sum));
    slurm.order("kill n2");
    collect(client).exits(69).says(&["interrupted: its node 1 was lost"]);
    slurm.order("start n2");
    assert_eq!(collect(waiting).exits(0).stdout, "6\n");
    leaves_nothing(&slurm, &service);
}

#[test]
fn a_frozen_node_is_lost() {
    let slurm = Slurm::start();
    let service = serve(&slurm, &[]);
    let client = service.tenant("ada", &[]).start(1, &service.scratch.program("sleep", SLEEP));
    signal(nodes(&service)[0], Signal::STOP);
    collect(client).exits(69).says(&["its node 0 was lost", "silent for 10 s"]);
    leaves_nothing(&slurm, &service);
}

#[test]
fn a_job_waits_for_a_controller_that_is_down() {
    let slurm = Slurm::start();
    let service = serve(&slurm, &[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    slurm.order("kill controller");
    let client = start(&mut ada.submit(3, &[], &sum));
    eventually(|| service.log().contains("Unable to contact"));
    slurm.order("start controller");
    assert_eq!(collect(client).exits(0).stdout, "3\n");
    leaves_nothing(&slurm, &service);
}

#[test]
fn run_takes_its_place_from_srun_and_none_from_an_allocations_shell() {
    let (slurm, scratch, relay) = (Slurm::start(), Scratch::new(), RelayProcess::start());
    let body = r#"char name[MPI_MAX_PROCESSOR_NAME]; int length;
        MPI_Get_processor_name(name, &length); MPI_Barrier(WORLD); printf("%d %s\n", rank, name);"#;
    let node = job(2, &["--relay", &relay.url], &scratch.program("where", body));
    let manual = fs::read_to_string(root().join("docs/clusters.md")).unwrap();
    let srun = manual.lines().find(|line| line.starts_with("srun ")).unwrap();
    let srun = srun
        .split_once(" rmpi-wasm")
        .unwrap()
        .0
        .replace("-N 4", "-N 2")
        .replace("task 64", "task 2");
    for (launcher, lines) in [
        (&*srun, ["0 node0", "1 node1"]),
        ("salloc -N 2 -n 4 srun -n 2", ["0 node0", "1 node1"]),
        // What `salloc` starts as its shell, where Slurm has `use_interactive_step`.
        ("salloc -N 2 -n 2 srun --interactive --preserve-env", ["0 localhost", "1 localhost"]),
    ] {
        let ran = finish(&mut under(slurm.command(launcher), &node)).exits(0);
        assert_eq!(ran.sorted_lines(), lines, "{launcher}");
    }
    let cores = slurm.run(&format!("{srun} printenv SLURM_CPUS_ON_NODE"));
    assert_eq!(cores.stdout, "2\n2\n");
}

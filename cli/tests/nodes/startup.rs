//! How nodes find each other, and agree on their job's end.

use super::support::cluster::{mpiexec, under_mpiexec};
use super::support::{
    Scratch, collect, finish, finish_with_input, process_status, root, until_up, variables_of,
};
use super::*;

const HELLO: &str = r#"
    char name[MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(name, &(int){0});
    printf("%d of %d on %s\n", rank, size, name);
"#;
const HELLO_LINES: [&str; 4] =
    ["0 of 4 on node0", "1 of 4 on node0", "2 of 4 on node1", "3 of 4 on node1"];

#[test]
fn a_node_says_for_whom_it_waits_and_those_that_disagree_are_told() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let (module, other) = (scratch.program("hello", HELLO), scratch.program("other", ""));
    let mut first = relay.node(Host::Native, 0, &module);
    await_line(&mut first.stderr, "waiting for node 1 of job é job");

    for host in [Host::Native, Host::Tab] {
        collect(relay.node(host, 1, &other)).exits(2).says(&["module"]);
    }
    let stranger = |ranks, options: &[&str]| {
        let options = [&["--nodes", "2", "--job", "é job"], options].concat();
        finish(&mut relay.job(Host::Native, ranks, &options, &module)).exits(2)
    };
    stranger(6, &[]).says(&["6", "4", "ranks"]);
    stranger(4, &["--coll", "tuned=0"]).says(&["tuned=0"]);
    stranger(4, &["--check"]).says(&["--check"]);
    stranger(4, &["--node", "0"]).says(&["node 0"]);

    let second = collect(relay.node(Host::Tab, 1, &module)).exits(0);
    assert_eq!(collect(first).exits(0).sorted_lines(), HELLO_LINES[..2]);
    assert_eq!(second.sorted_lines(), HELLO_LINES[2..]);
}

#[test]
fn a_time_out_ends_the_wait_for_other_nodes() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let module = scratch.program("hello", HELLO);
    for host in [Host::Native, Host::Tab] {
        let options = ["--nodes", "2", "--job", "lonely", "--timeout", "1"];
        finish(&mut relay.job(host, 2, &options, &module)).exits(110);
    }
}

#[test]
fn without_a_relay_all_nodes_run_here() {
    let scratch = Scratch::new();
    let module = scratch.program("hello", HELLO);
    let reader = scratch.program("read", r#"printf("%d: %d\n", rank, getchar());"#);
    for options in [&["--nodes", "2"][..], &["--nodes", "2", "--browser"]] {
        let finished = finish(&mut job(4, options, &module)).exits(0);
        assert_eq!((finished.sorted_lines(), &*finished.stderr), (HELLO_LINES.into(), ""));
        let finished = finish_with_input(&mut job(2, options, &reader), b"A").exits(0);
        assert_eq!(finished.sorted_lines(), ["0: 65", "1: -1"]);
        finish(&mut job(1, options, &module)).exits(2).says(&["from 1 to 1 nodes, not 2"]);
    }
}

#[test]
fn bad_options_are_explained() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let module = scratch.program("hello", HELLO);
    let refused =
        |host, options: &[&str]| finish(&mut relay.job(host, 4, options, &module)).exits(2);
    refused(Host::Native, &["--nodes", "2"]).says(&["--job NAME"]);
    refused(Host::Native, &["--nodes", "2", "--job", "j", "--node", "2"]).says(&["no node 2"]);

    let mut gone = RelayProcess::start();
    gone.child.kill().unwrap();
    gone.child.wait().unwrap();
    for host in [Host::Native, Host::Tab] {
        finish(&mut gone.job(host, 1, &[], &module)).exits(2).says(&["relay", &gone.url]);
    }
}

#[test]
fn a_token_admits_a_process_or_a_tab() {
    let scratch = Scratch::new();
    let relay = RelayProcess::new(RelayProcess::command().env("RMPI_WASM_TOKEN", "sésame"));
    let module = scratch.program("hello", HELLO);
    for host in [Host::Native, Host::Tab] {
        let attempt =
            |token| finish(relay.job(host, 1, &[], &module).env("RMPI_WASM_TOKEN", token));
        attempt("sésame").exits(0);
        assert!(!attempt("barley").exits(2).says(&["token"]).stderr.contains("barley"));
    }
}

#[test]
fn a_launcher_numbers_the_nodes() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let module = scratch.program("hello", HELLO);
    let node = || relay.job(Host::Native, 4, &["--job", "j"], &module);
    assert_eq!(finish(&mut under_mpiexec(2, &node())).exits(0).sorted_lines(), HELLO_LINES);

    let task = |index| {
        let step = [
            ("SLURM_PROCID", index),
            ("SLURM_NTASKS", "2"),
            ("SLURM_JOB_ID", "7"),
            ("SLURM_STEP_ID", "0"),
        ];
        start(relay.job(Host::Native, 4, &[], &module).envs(step))
    };
    let mut second = task("1");
    await_line(&mut second.stderr, "waiting for node 0 of job 7.0");
    assert_eq!(collect(task("0")).exits(0).sorted_lines(), HELLO_LINES[..2]);
    assert_eq!(collect(second).exits(0).sorted_lines(), HELLO_LINES[2..]);
}

#[test]
fn every_node_ends_as_the_job_does() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let endings = [
        (
            "if (rank == 3) MPI_Abort(WORLD, 7); while (forever) {}",
            7,
            "rank 3 called MPI_Abort with code 7",
        ),
        ("if (rank == 0) __builtin_trap();", 134, "rank 0 trapped"),
        ("MPI_Finalize(); return rank == 2 ? 5 : 0;", 5, "rank 2 exited with status 5"),
        ("return 0;", 1, "ranks 0-3 exited without calling MPI_Finalize"),
        ("MPI_Ssend(0, 0, MPI_INT, (rank + 2) % 4, 0, WORLD);", 1, "deadlock"),
    ];
    for (body, status, report) in endings {
        let module = scratch.program("ending", body);
        let nodes = [relay.node(Host::Native, 0, &module), relay.node(Host::Tab, 1, &module)];
        for node in nodes {
            collect(node).exits(status).says(&[report]);
        }
    }
}

#[test]
fn a_rank_that_is_slow_on_one_node_is_no_deadlock_on_another() {
    let scratch = Scratch::new();
    let body = "if (rank == 1) usleep(900000); MPI_Barrier(WORLD);
        for (double began = MPI_Wtime(); rank == 1 && MPI_Wtime() < began + 0.9;) {}";
    finish(&mut job(2, &["--nodes", "2"], &scratch.program("slow", body))).exits(0);
}

#[test]
fn a_payload_crosses_between_nodes_by_their_leaders() {
    let scratch = Scratch::new();
    let module = scratch.program("bcast", "MPI_Bcast(&size, 1, MPI_INT, 1, WORLD);");
    let choices = [
        "MPI_Bcast on 6 ranks: hierarchical leaders",
        "MPI_Bcast on 2 ranks",
        "MPI_Bcast on 3 ranks",
    ];
    finish(&mut job(6, &["--nodes", "2", "-v"], &module)).exits(0).says(&choices);
}

#[test]
fn nodes_that_do_not_share_a_folder_cannot_write_one_file() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let module = scratch.compile(&root().join("examples/c/picture.c"), &[]);
    scratch.write("data/picture.pgm", "precious");
    let node = |host| {
        let options = ["--nodes", "2", "--job", "j", "--dir", "."];
        start(relay.job(host, 2, &options, &module).current_dir(scratch.path("data")))
    };
    for node in [node(Host::Native), node(Host::Tab)] {
        collect(node).exits(55).says(&["nodes do not share the folder of \"picture.pgm\""]);
    }
    assert_eq!(std::fs::read_dir(scratch.path("data")).unwrap().count(), 1);
    assert_eq!(std::fs::read(scratch.path("data/picture.pgm")).unwrap(), b"precious");
}

#[test]
fn a_program_that_checks_no_code_is_told_why_it_has_no_file() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let body = r#"MPI_File file; char text[MPI_MAX_ERROR_STRING]; int code, len;
        for (int i = 0; i < 2; i++) code = MPI_File_open(WORLD, "out", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        MPI_File_write_all(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE), MPI_File_close(&file);
        MPI_Error_string(code, text, &len), puts(text);"#;
    let module = scratch.program("save", body);
    let node = |(host, index)| {
        let options = ["--nodes", "2", "--job", "j", "--dir", ".", "--node", index];
        start(relay.job(host, 2, &options, &module).current_dir(scratch.folder()))
    };
    let cause =
        "the ranks' nodes do not share the folder of \"out\", so they cannot write one file";
    for hosts in [[Host::Native, Host::Tab], [Host::Tab, Host::Native]] {
        let ran = [(hosts[0], "0"), (hosts[1], "1")].map(node).map(|it| collect(it).exits(0));
        assert_eq!(
            ran[0].stderr.matches(&format!("rmpi-wasm: MPI_File_open failed: {cause}\n")).count(),
            1
        );
        assert!(ran.iter().all(|node| node.stdout.contains(cause)), "{ran:?}");
    }
}

#[test]
fn a_launcher_that_the_clusters_mpi_does_not_know_is_refused() {
    let scratch = Scratch::new();
    let module = scratch.program("whole", r#"puts("ran");"#);
    let node = |variables: &str| {
        let mut command = job(4, &["--fabric", "mpi"], &module);
        command.envs(variables_of(&mpiexec(1)));
        finish(command.envs(variables.split(' ').filter_map(|pair| pair.split_once('='))))
    };
    for (variables, phrase) in [
        ("SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=2", "Slurm has started 2 processes"),
        ("OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3", "Open MPI has started 3 processes"),
        ("JOB_COMPLETION_INDEX=1", "Kubernetes has started at least 2 processes"),
    ] {
        assert_eq!(node(variables).exits(2).says(&[phrase, "MPI_COMM_WORLD has 1"]).stdout, "");
    }
    let alone = node("SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=1");
    assert_eq!(alone.exits(0).stdout, "ran\n".repeat(4));
}

#[test]
fn a_million_small_accesses_in_one_epoch_take_little_memory() {
    let scratch = Scratch::new();
    let body = r#"int one = 1, sum = 0; MPI_Win win;
        MPI_Win_create(&sum, sizeof sum, 1, MPI_INFO_NULL, WORLD, &win);
        MPI_Win_fence(0, win);
        for (int i = 0; rank == 1 && i < 1000000; i++) MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
        MPI_Win_fence(0, win);
        if (rank == 0) puts("up"), getchar(), printf("%d\n", sum);
        MPI_Win_free(&win);"#;
    let mut child = until_up(&mut job(2, &["--nodes", "2"], &scratch.program("count", body)));
    let peak_kib = process_status(child.id(), "VmHWM");
    drop(child.stdin.take());
    assert_eq!(collect(child).exits(0).stdout, "1000000\n");
    assert!(peak_kib < 150 << 10, "{peak_kib} KiB");
}

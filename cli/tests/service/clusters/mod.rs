//! What a service does on any cluster. Each scheduler's file runs all of these.

/// Passes the names of the tests to another macro.
macro_rules! for_each_test {
    ($action:ident) => {
        $action!(
            one_job_spans_nodes_that_share_no_files,
            jobs_end_as_under_run_and_within_their_limits,
            a_node_is_confined_and_its_credential_is_for_its_job_alone,
            jobs_are_cancelled_whether_they_run_or_wait_for_nodes,
            a_lost_node_interrupts_its_job_unless_that_survives,
            a_restart_loses_no_job_and_runs_none_twice
        );
    };
}

mod kubernetes;
mod slurm;

use std::io::Write;

use super::*;
use crate::support::{collect, descendants, finish_with_input, job, process_status, start};

trait Cluster {
    fn setup(&self) -> Setup;
    /// How many allocations it has, whether they wait or run.
    fn allocations(&self) -> usize;
    /// Keeps new allocations waiting, or lets them start.
    fn hold(&self, is_held: bool);
    /// Ends the running job as for one of a higher priority.
    fn preempt(&self);
}

const TWO: &[&str] = &["--nodes", "2"];
/// Rank 0 says that all run, and they wait until its input ends.
const WAIT_FOR_ALL: &str =
    r#"MPI_Barrier(WORLD); if (!rank) puts("up"), getchar(); MPI_Barrier(WORLD);"#;

/// Its nodes keep their files in its scratch folder, by which their processes are also known.
fn serve(cluster: &dyn Cluster, options: &[&str]) -> Service {
    let scratch = Scratch::new();
    let mut setup = with_tls(&scratch, cluster.setup());
    setup.options.push(format!("--node-folder={}", scratch.path("nodes").display()));
    Service::start_with(scratch, setup, options)
}

fn variable(process: u32, name: &str) -> Option<String> {
    let all = fs::read_to_string(format!("/proc/{process}/environ")).ok()?;
    all.split('\0').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
}

/// The processes of a service's nodes, by index.
fn nodes(service: &Service) -> Vec<u32> {
    let own = format!("--folder={}", service.scratch.path("nodes").display());
    let is_own = |process: &u32| {
        let line = fs::read_to_string(format!("/proc/{process}/cmdline")).unwrap_or_default();
        line.split('\0').skip(1).take(2).eq(["serve-node", &own])
    };
    let all = fs::read_dir("/proc").unwrap().flatten();
    let mut nodes: Vec<u32> =
        all.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_own).collect();
    nodes.sort_by_key(|&it| variable(it, "SLURM_PROCID").or(variable(it, "JOB_COMPLETION_INDEX")));
    nodes
}

fn signal(process: u32, signal: Signal) {
    kill_process(Pid::from_raw(process as i32).unwrap(), signal).unwrap();
}

/// Waits until no allocation and no process is left.
#[track_caller]
fn leaves_nothing(cluster: &dyn Cluster, service: &Service) {
    let recorded = || {
        let store = rusqlite::Connection::open(service.state().join("service.sqlite")).unwrap();
        store.query_row("SELECT count(*) FROM allocations", [], |row| row.get::<_, u32>(0)).unwrap()
    };
    eventually(|| recorded() == 0 && cluster.allocations() == 0 && nodes(service).is_empty());
}

fn job_folders(service: &Service) -> usize {
    let root = fs::read_dir(service.scratch.path("nodes")).unwrap().next().unwrap().unwrap();
    fs::read_dir(root.path().join("jobs")).unwrap().count()
}

fn one_job_spans_nodes_that_share_no_files(cluster: &dyn Cluster) {
    let service = serve(cluster, &[]);
    let (ada, scratch) = (service.tenant("ada", &["ranks=4", "nodes=2"]), &service.scratch);
    scratch.write("data/é 1.txt", "\u{feff}7\r\n");
    fs::create_dir(scratch.path("data/empty")).unwrap();
    let body = r#"char name[MPI_MAX_PROCESSOR_NAME], text[9] = ""; int length, sum;
        MPI_Get_processor_name(name, &length);
        fread(text, 1, 8, fopen("data/é 1.txt", "r"));
        long bytes = 0; while (getchar() != EOF) bytes++;
        int own = rank * atoi(text + 3); MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        if (rank % 4 == 0) {
            printf("%s %d %ld\n", name, sum, bytes);
            char path[64]; sprintf(path, "data/empty/%s", name);
            put(path, "own"), put("same", "on all"), put("differs", name);
            if (rank) mkdir("clash", 0777), put("clash/in", "a folder"); else put("clash", "a file");
        }
        MPI_Barrier(WORLD);
        assert(access(rank < 4 ? "data/empty/node1" : "data/empty/node0", F_OK));"#;
    let module = scratch.program("spread", &format!("{PUT} {body}"));
    for input in [&[][..], &["--stdin", "-"]] {
        let mut submit = ada.submit(8, &[TWO, &["-i", "data"], input].concat(), &module);
        let ran = finish_with_input(submit.current_dir(scratch.folder()), &[0; 300_000]).exits(0);
        assert_eq!(ran.sorted_lines(), ["node0 196 300000", "node1 196 0"]);
        assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
    }
    let files = [
        ("clash", "a file"),
        ("data/empty/node0", "own"),
        ("data/empty/node1", "own"),
        ("differs", "node0"),
        ("node1/clash/in", "a folder"),
        ("node1/differs", "node1"),
        ("same", "on all"),
    ];
    assert_files(&ada, &ada.newest(), &files);
    finish(&mut ada.submit(10, TWO, &module)).exits(2).says(&["past the limit \"ranks\""]);
    finish(&mut ada.submit(3, &["--nodes", "3"], &module))
        .exits(2)
        .says(&["past the limit \"nodes\""]);

    operating::check_the_files_of_a_running_job(&service, "2");
    operating::check_traces(&service, "2");
    leaves_nothing(cluster, &service);
    assert_eq!(job_folders(&service), 0);
}

fn jobs_end_as_under_run_and_within_their_limits(cluster: &dyn Cluster) {
    let service = serve(cluster, &[]);
    let ada = service.tenant("ada", &["memory=128M", "output=1M", "disk=1M"]);
    let body = r#"int how = atoi(argv[1]); MPI_Barrier(WORLD);
        if (how == 1 && rank) MPI_Abort(WORLD, 9);
        if (how == 2) MPI_Recv(0, 0, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        while (how == 3) sleep(1);
        while (how == 4 && rank) { char *volatile block = malloc(1 << 20); memset(block, 1, 1 << 20); }
        while (how == 5 && rank) printf("%0999d\n", 0);
        if (how == 6 && rank) ftruncate(open("large", O_CREAT | O_WRONLY), 2 << 20);
        MPI_Barrier(WORLD);"#;
    let module = service.scratch.program("ends", body);
    for (how, status) in [("1", 9), ("2", 1)] {
        let [ran, submitted] = [job(2, TWO, &module), ada.submit(2, TWO, &module)]
            .map(|mut it| finish(it.arg(how)).exits(status));
        assert_eq!(submitted.stderr, ran.stderr);
    }
    finish(ada.submit(2, &[TWO, &["--timeout", "0.5"]].concat(), &module).arg("3")).exits(110);
    for (how, limit) in [("4", "memory"), ("5", "output"), ("6", "disk")] {
        finish(ada.submit(2, TWO, &module).arg(how)).exits(137);
        assert_eq!(ada.jobs()[0]["limit"], limit);
    }
    leaves_nothing(cluster, &service);
}

fn a_node_is_confined_and_its_credential_is_for_its_job_alone(cluster: &dyn Cluster) {
    let service = serve(cluster, &[]);
    let ada = service.tenant("ada", &[]);
    let mut client =
        until_up(&mut ada.submit(2, TWO, &service.scratch.program("wait", WAIT_FOR_ALL)));
    let node = nodes(&service)[1];
    let worker = descendants(node)[0];
    assert_eq!(process_status(worker, "Seccomp:"), 2);
    assert!(fs::read(format!("/proc/{worker}/environ")).unwrap().is_empty());
    assert_eq!(variable(node, "SECRET"), None);

    let credential = variable(node, "RMPI_WASM_NODE_TOKEN").unwrap();
    service.with_token(&credential).job(&["list"]).exits(2).says(&["the token is unknown"]);
    let again = |credential: &str| {
        let mut node = rmpi_wasm();
        node.args(["serve-node", "--folder"]).arg(service.scratch.path("elsewhere"));
        node.env(
            "RMPI_WASM_NODE_CA",
            fs::read_to_string(service.scratch.path("cert.pem")).unwrap(),
        );
        node.env("RMPI_WASM_SERVER", &service.url).env("RMPI_WASM_NODE_TOKEN", credential);
        finish(node.env("JOB_COMPLETION_INDEX", "1")).exits(2)
    };
    again(&credential).says(&["does not wait for this node"]);
    again(&ada.token).says(&["no job has this credential"]);
    drop(client.stdin.take());
    collect(client).exits(0);
    again(&credential).says(&["no job has this credential"]);
    assert!(!service.log().contains(&credential));
    leaves_nothing(cluster, &service);
}

fn jobs_are_cancelled_whether_they_run_or_wait_for_nodes(cluster: &dyn Cluster) {
    let mut service = serve(cluster, &[]);
    let ada = service.tenant("ada", &[]);
    let body = format!(r#"{PUT} if (rank) put("made", "so far"); {WAIT_FOR_ALL}"#);
    let module = service.scratch.program("wait", &body);
    let (client, running) = (until_up(&mut ada.submit(2, TWO, &module)), ada.newest());
    cluster.hold(true);
    let waiting = ada.detach(1, &module, &[]);
    eventually(|| cluster.allocations() == 2);
    assert_eq!(ada.status(&waiting)["state"], "queued");
    for id in [&waiting, &running] {
        assert!(ada.job(&["cancel", id]).exits(0).stdout.contains(" cancelled "));
    }
    collect(client).exits(130);
    assert!(ada.status(&waiting)["started"].is_null());
    assert_files(&ada, &running, &[("made", "so far")]);
    leaves_nothing(cluster, &service);

    service.signal(Signal::TERM);
    service.restart(&["--max-wait", "1s"]);
    finish(&mut ada.submit(1, &[], &module)).exits(70).says(&["has not started it within 1s"]);
    leaves_nothing(cluster, &service);
    cluster.hold(false);
}

fn a_lost_node_interrupts_its_job_unless_that_survives(cluster: &dyn Cluster) {
    let service = serve(cluster, &[]);
    let ada = service.tenant("ada", &[]);
    let body = format!(r#"{PUT} if (!rank) put("made", "so far"); {WAIT_FOR_ALL}"#);
    let module = service.scratch.program("wait", &body);
    let client = until_up(&mut ada.submit(2, TWO, &module));
    signal(nodes(&service)[1], Signal::KILL);
    collect(client).exits(69).says(&["interrupted: its node"]);
    assert_eq!(ada.jobs()[0]["state"], "interrupted");
    leaves_nothing(cluster, &service);

    let client = until_up(&mut ada.submit(2, TWO, &module));
    cluster.preempt();
    collect(client).exits(69).says(&["interrupted: its node"]);
    leaves_nothing(cluster, &service);

    let body = r#"MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN); MPI_Barrier(WORLD);
        if (rank) sleep(1000);
        puts("up");
        printf("%d\n", MPI_Recv(0, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS);"#;
    let module = service.scratch.program("survive", body);
    let client = until_up(&mut ada.submit(2, &[TWO, &["--survive"]].concat(), &module));
    signal(nodes(&service)[1], Signal::KILL);
    assert_eq!(collect(client).exits(0).says(&["goes on without rank 1"]).stdout, "1\n");
    leaves_nothing(cluster, &service);

    finish(&mut ada.submit(1, &[], &service.scratch.program("sum", SUM))).exits(0);
    eventually(|| job_folders(&service) == 0);
    assert_eq!(service.log().matches("job started").count(), 4);
    leaves_nothing(cluster, &service);
}

fn a_restart_loses_no_job_and_runs_none_twice(cluster: &dyn Cluster) {
    let mut service = serve(cluster, &[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    let module = service.scratch.program("wait", WAIT_FOR_ALL);
    for stop in [Signal::KILL, Signal::TERM] {
        let mut running = until_up(&mut ada.submit(2, TWO, &module));
        cluster.hold(true);
        let waiting = start(&mut ada.submit(4, TWO, &sum));
        eventually(|| cluster.allocations() == 2);
        service.signal(stop);
        if stop == Signal::TERM {
            eventually(|| cluster.allocations() == 1);
            running.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
            assert!(service.child.wait().unwrap().success());
            eventually(|| cluster.allocations() == 0);
        }
        service.restart(&[]);
        collect(running).exits(if stop == Signal::TERM { 0 } else { 69 });
        cluster.hold(false);
        assert_eq!(collect(waiting).exits(0).stdout, "6\n");
        leaves_nothing(cluster, &service);
    }
    assert_eq!((ada.jobs().len(), service.log().matches("job started").count()), (4, 4));
}

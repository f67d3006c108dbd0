//! `run --simulate`.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::support::{Finished, Scratch, finish, job, root};

pub const NETWORK: &str = "latency=50us,bandwidth=1GB/s,cores=1";
/// Its latency, and its time for a byte.
pub const ALPHA: f64 = 50e-6;
const BETA: f64 = 1e-9;

fn simulate(ranks: u32, cluster: &str, module: &Path) -> Finished {
    finish(&mut job(ranks, &["--simulate", cluster], module))
}

fn numbers(ran: &Finished) -> Vec<f64> {
    ran.stdout.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

#[track_caller]
fn assert_near(what: &str, found: f64, wanted: f64) {
    assert!((found / wanted - 1.0).abs() < 0.05, "{what} takes {found} s, and not {wanted}");
}

/// Each case is a pattern of `costs.c`, its bytes, and the seconds that it should take.
#[track_caller]
pub fn assert_costs(ranks: u32, cluster: &str, cases: &[(&str, f64, f64)]) {
    static FOLDER: LazyLock<Scratch> = LazyLock::new(|| Scratch::kept("costs"));
    static MODULE: LazyLock<PathBuf> =
        LazyLock::new(|| FOLDER.compile(&root().join("tests/simulated/costs.c"), &[]));
    let args = cases.iter().flat_map(|(name, bytes, _)| [name.to_string(), bytes.to_string()]);
    let times = numbers(&finish(job(ranks, &["--simulate", cluster], &MODULE).args(args)).exits(0));
    assert_eq!(times.len(), cases.len());
    for ((name, bytes, wanted), found) in cases.iter().zip(times) {
        assert_near(&format!("{name} of {bytes} bytes on {cluster}"), found, *wanted);
    }
}

#[test]
fn a_message_costs_its_latency_and_its_size() {
    let one_way = |bytes: f64| ALPHA + bytes * BETA;
    let trips = [0.0, 8192.0, 20_000.0, 1e6].map(|n| ("round-trip", n, 2.0 * one_way(n)));
    assert_costs(2, NETWORK, &trips);
    let others = [
        // More than the network holds at once.
        ("burst", 1000.0, one_way(5000.0 * 1000.0)),
        ("late-receive", 1e6, 0.01 + one_way(1e6)),
        ("late-receive", 8.0, 0.01),
        ("overlap", 5e6, 0.01),
        ("polling", 1e6, one_way(1e6)),
        ("probing", 8.0, one_way(8.0)),
        ("partitions", 1e6, ALPHA + one_way(1e6)),
        ("put-fence", 1e6, 3.0 * ALPHA + one_way(1e6)),
        ("locked-get", 1e5, 3.0 * ALPHA + one_way(1e5)),
    ];
    assert_costs(2, NETWORK, &others);
    for (preset, latency, bandwidth) in
        [("ethernet", 50e-6, 125e6), ("infiniband", 1.5e-6, 12.5e9), ("internet", 0.02, 12.5e6)]
    {
        assert_costs(2, preset, &[("round-trip", 1e5, 2.0 * (latency + 1e5 / bandwidth))]);
    }
}

#[test]
fn collectives_cost_what_their_algorithms_send() {
    let (p, log_p, short, long) = (8.0, 3.0, 64.0, 1e6);
    let rounds = |n: f64| log_p * (ALPHA + n * BETA);
    let fan = |n: f64| ALPHA + (p - 1.0) * n * BETA;
    let ring = |n: f64| (p - 1.0) * (ALPHA + n * BETA);
    let two_passes = 2.0 * (p - 1.0) / p * long * BETA;
    let cases = [
        ("barrier", 0.0, rounds(0.0)),
        ("bcast", short, rounds(short)),
        ("bcast", long, (log_p + p - 1.0) * ALPHA + two_passes),
        ("reduce", short, rounds(short)),
        ("reduce", long, rounds(long)),
        ("allreduce", short, rounds(short)),
        ("allreduce", long, 2.0 * log_p * ALPHA + two_passes),
        ("gather", 1e5, fan(1e5)),
        ("scatter", 1e5, fan(1e5)),
        ("allgather", short, log_p * ALPHA + (p - 1.0) * short * BETA),
        ("allgather", 1e5, ring(1e5)),
        ("alltoall", 1e5, fan(1e5)),
        ("reduce-scatter", 1e5, ring(1e5)),
        ("scan", short, rounds(short)),
        ("exscan", short, rounds(short)),
    ];
    assert_costs(8, NETWORK, &cases);
    // On two nodes of four ranks, only one round of each crosses the network.
    let placed = [("barrier", 0.0, ALPHA), ("allreduce", short, ALPHA), ("bcast", short, ALPHA)];
    assert_costs(8, &format!("{NETWORK},cores=4,local-latency=0"), &placed);
}

#[test]
fn transfers_share_their_links_and_the_switch() {
    let slowed = |factor: f64| [("halves", 1e6, ALPHA + factor * 1e6 * BETA)];
    assert_costs(8, NETWORK, &slowed(1.0));
    assert_costs(8, &format!("{NETWORK},cores=4"), &slowed(4.0));
    assert_costs(8, &format!("{NETWORK},switch=2GB/s"), &slowed(2.0));
    let on_one_node = "cores=8,local-latency=0.1ms,local-bandwidth=40Gbit/s";
    assert_costs(8, on_one_node, &[("halves", 1e6, 1e-4 + 1e6 / 5e9)]);
}

#[test]
fn wildcards_match_in_the_order_of_arrival() {
    // Rank 3 sends first, but far more. Rank 1 sends last, but is on the receiver's node.
    let body = r#"
        static char data[16000];
        usleep((int[]){0, 1030, 1010, 1000}[rank]);
        if (rank) MPI_Send(data, rank == 3 ? sizeof data : 1, MPI_CHAR, 0, 0, WORLD);
        for (int i = 1; !rank && i < size; i++) {
            MPI_Status status;
            MPI_Recv(data, sizeof data, MPI_CHAR, MPI_ANY_SOURCE, 0, WORLD, &status);
            printf("%d\n", status.MPI_SOURCE);
        }"#;
    let scratch = Scratch::new();
    let ran = simulate(4, "ethernet,cores=2", &scratch.program("wildcards", body)).exits(0);
    assert_eq!(numbers(&ran), [1.0, 2.0, 3.0]);
}

pub const WORK: &str = r#"
    double began = MPI_Wtime(), sum = 0;
    #pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 8000000; i++) sum += 1.0 / (i + argc);
    printf("%.9f %.9f %d\n", MPI_Wtime() - began, (double)clock() / CLOCKS_PER_SEC, sum > 16);"#;

#[test]
fn computing_takes_the_time_that_the_cores_need() {
    let scratch = Scratch::new();
    let module = scratch.program("work", WORK);
    let time = |cluster: &str, threads: &str| {
        let options = ["--simulate", cluster, "--env", &format!("OMP_NUM_THREADS={threads}")];
        numbers(&finish(&mut job(1, &options, &module)).exits(0))
    };
    let [alone, processor, is_right] = time("cores=1", "1")[..] else { panic!() };
    assert_eq!(is_right, 1.0);
    assert_near("the loop, by its processor time,", processor, alone);
    assert_near("a core of half the speed", time("speed=1500MHz", "1")[0], 2.0 * alone);
    assert_near("a team of 4 on 4 cores", time("cores=4", "4")[0], alone / 4.0);
    assert!(time("cores=2", "4")[0] > 0.95 * alone / 2.0, "4 threads cannot outrun their 2 cores");
}

#[test]
fn a_chain_of_dependent_instructions_costs_its_latency_across_a_branch() {
    let body = r#"
        double x = 1, factor = 0.5 * argc, began = MPI_Wtime();
        for (int i = 0; i < 1000000; i++) {
            x *= factor;
            if (x > 100) break;
            x += 1;
        }
        printf("%.9f %f\n", MPI_Wtime() - began, x);"#;
    let ran = simulate(1, "speed=1GHz", &Scratch::new().program("chain", body)).exits(0);
    let [seconds, limit] = numbers(&ran)[..] else { panic!() };
    assert_eq!(limit, 2.0);
    assert_near("a million products and sums of 2.5 cycles each", seconds, 5e-3);
}

#[test]
fn clocks_profiles_and_traces_show_modelled_time() {
    let body = r#"
        time_t before = time(NULL);
        if (rank == 0) sleep(1000);
        MPI_Barrier(WORLD);
        char name[MPI_MAX_PROCESSOR_NAME];
        MPI_Get_processor_name(name, &(int){0});
        if (rank == 1) printf("%.2f %ld %s\n", MPI_Wtime(), (long)(time(NULL) - before), name);"#;
    let (scratch, options) = (Scratch::new(), ["--simulate", "internet", "--profile", "--trace"]);
    let trace = scratch.path("trace.json");
    let options = [&options[..], &[trace.to_str().unwrap()]].concat();
    let ran = finish(&mut job(2, &options, &scratch.program("sleeper", body))).exits(0).says(&[
        "simulated time: 1000 s (50.0% computing, 0.0% transferring, 50.0% waiting)",
        "profile: 1000.0",
        "50.0% of it in MPI",
    ]);
    assert_eq!(ran.stdout, "1000.02 1000 node1\n");
    let trace: serde_json::Value = serde_json::from_slice(&std::fs::read(trace).unwrap()).unwrap();
    let durations =
        trace["traceEvents"].as_array().unwrap().iter().filter_map(|it| it["dur"].as_f64());
    assert_near("the barrier", durations.fold(0.0, f64::max) / 1e6, 1000.0);
}

#[test]
fn failures_keep_their_lines() {
    let scratch = Scratch::new();
    let stuck = "usleep(rank);\nMPI_Recv(0, 0, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);";
    simulate(2, "ethernet", &scratch.program("stuck", stuck)).exits(1).says(&[
        "deadlock",
        "in MPI_Recv",
        "stuck.c:2",
    ]);
    let crash = "MPI_Barrier(WORLD);\nif (rank) *(volatile int *)(long)(argc - 1) = 1;";
    simulate(2, "ethernet", &scratch.program("crash", crash)).exits(134).says(&[
        "rank 1 trapped",
        "null pointer",
        "crash.c:2",
    ]);
    let endless = scratch.program("endless", "MPI_Barrier(WORLD);\nwhile (rank == 0 && forever);");
    let ran = finish(&mut job(2, &["--simulate", "ethernet", "--timeout", "2"], &endless));
    let ran = ran.exits(110).says(&["rank 1 waits in MPI_Finalize"]);
    assert!(!ran.stderr.contains("rank 0 waits"), "{ran}");
}

#[test]
fn a_cluster_may_be_a_file_and_a_bad_one_names_its_key() {
    let scratch = Scratch::new();
    let text = "\u{feff}preset = \"internet\"\r\nlatency = \"1 ms\"\r\nranks_per_node = 1\r\ncores = 4\r\n";
    let file = scratch.write("ma grappe é.toml", text);
    assert_costs(2, file.to_str().unwrap(), &[("round-trip", 25_000.0, 2.0 * (0.001 + 0.002))]);

    let module = scratch.program("nothing", "");
    let bad_file = scratch.write("bad.toml", "latency = 0.5");
    for (cluster, phrase) in [
        ("latency=50", "latency cannot be \"50\""),
        ("latency=-1us", "latency cannot be"),
        ("bandwidth=0GB/s", "bandwidth cannot be"),
        ("local-bandwidth=fast", "local-bandwidth cannot be"),
        ("speed=3GB/s", "speed cannot be"),
        ("cores=0", "cores cannot be"),
        ("cores=2,ranks-per-node=3", "ranks-per-node is 3"),
        ("latancy=1us", "no setting \"latancy\""),
        ("myrinet", "neither a preset (ethernet, infiniband, internet)"),
        ("cores=2,ethernet", "must come first"),
        ("absent.toml", "cannot read it"),
        (bad_file.to_str().unwrap(), "latency must be"),
    ] {
        simulate(2, cluster, &module).exits(2).says(&[phrase]);
    }
    let options = ["--simulate", "ethernet", "--nodes", "2"];
    finish(&mut job(2, &options, &module)).exits(2).says(&["a simulation needs a job of one node"]);
}

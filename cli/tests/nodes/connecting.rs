//! Jobs that were started separately, and jobs that others spawn.

use std::fs;

use super::support::{
    Scratch, collect, cpu_ticks, descendants, eventually, finish, process_status, root, until_up,
};
use super::*;

const SERVER: &str = r#"
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port), MPI_Publish_name("sums", MPI_INFO_NULL, port), puts(port);
    for (int total = 0, class; total == 0;) {
        MPI_Comm client;
        fflush(stdout);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &client);
        MPI_Error_class(MPI_Recv(&total, 1, MPI_INT, MPI_ANY_SOURCE, 0, client, MPI_STATUS_IGNORE), &class);
        if (rank == 0) printf("%s %d\n", class == MPI_ERR_PROC_ABORTED ? "lost" : "got", total);
        MPI_Comm_disconnect(&client);
    }
"#;

const CLIENT: &str = r#"
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm server;
    if (argc > 2) strcpy(port, argv[2]); else MPI_Lookup_name("sums", MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &server);
    puts("connected");
    fflush(stdout);
    if (!strcmp(argv[1], "trap")) __builtin_trap();
    if (!strcmp(argv[1], "leave")) return MPI_Finalize();
    while (!strcmp(argv[1], "stay")) sleep(1);
    for (int to = 0; rank == 0 && to < 2; to++) MPI_Send(&size, 1, MPI_INT, to, 0, server);
    MPI_Comm_disconnect(&server);
"#;

#[test]
fn a_server_outlives_its_clients_and_is_not_deadlocked_between_them() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let (server, client) = (scratch.program("server", SERVER), scratch.program("client", CLIENT));
    for (home, away) in [(Host::Native, Host::Tab), (Host::Tab, Host::Native)] {
        let mut serving = start(&mut relay.job(home, 2, &[], &server));
        let port = await_line(&mut serving.stdout, "rmpi-");
        let visit = |what| start(relay.job(away, 3, &[], &client).arg(what));
        std::thread::sleep(std::time::Duration::from_secs(1));
        collect(visit("trap")).exits(134);
        collect(visit("leave")).exits(0);
        let mut staying = visit("stay");
        await_line(&mut staying.stdout, "connected");
        signal(&staying, if away == Host::Tab { Signal::TERM } else { Signal::KILL });
        collect(staying);
        collect(visit("sum")).exits(0);
        assert_eq!(collect(serving).exits(0).stdout, "lost 0\nlost 0\nlost 0\ngot 3\n");

        finish(relay.job(away, 1, &[], &client).args(["sum", &port]))
            .exits(43)
            .says(&["does not run"]);
        finish(relay.job(away, 1, &[], &client).arg("sum")).exits(38);
    }
}

#[test]
fn tokens_keep_names_and_ports_apart() {
    let scratch = Scratch::new();
    let relay = RelayProcess::new(
        RelayProcess::command().arg("--token-file").arg(scratch.write("tokens", "a\nb\n")),
    );
    let (server, client) = (scratch.program("server", SERVER), scratch.program("client", CLIENT));
    let mut serving = start(relay.job(Host::Native, 2, &[], &server).env("RMPI_WASM_TOKEN", "a"));
    let port = await_line(&mut serving.stdout, "rmpi-");
    let visit = |token, arguments: &[&str]| {
        finish(
            relay.job(Host::Native, 1, &[], &client).args(arguments).env("RMPI_WASM_TOKEN", token),
        )
    };
    visit("b", &["sum"]).exits(38);
    visit("b", &["sum", &port]).exits(43);
    visit("a", &["sum", &port]).exits(0);
    collect(serving).exits(0);
}

#[test]
fn an_accept_that_nobody_can_reach_is_a_deadlock() {
    let scratch = Scratch::new();
    let server = scratch.program("server", SERVER);
    for options in [&[][..], &["--nodes", "2"], &["--browser"]] {
        finish(&mut job(2, options, &server)).exits(1).says(&["deadlock", "MPI_Comm_accept"]);
    }
}

#[test]
fn the_picture_is_right_while_tabs_join_and_leave() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let module = scratch.compile(&root().join("examples/c/mandelbrot.c"), &[]);
    finish(job(2, &["--dir", "."], &module).current_dir(scratch.folder())).exits(0);
    let expected = fs::read(scratch.path("mandelbrot.pgm")).unwrap();
    fs::remove_file(scratch.path("mandelbrot.pgm")).unwrap();

    let mut master = start(
        relay
            .job(Host::Native, 1, &["--dir", "."], &module)
            .arg("master")
            .current_dir(scratch.folder()),
    );
    let tab = |ranks| start(relay.job(Host::Tab, ranks, &[], &module).arg("helper"));
    let first = tab(1);
    await_line(&mut master.stdout, "has joined");
    signal(&first, Signal::TERM);
    await_line(&mut master.stdout, "has left");
    let second = tab(8);
    collect(master).exits(0);
    collect(first);
    collect(second).exits(0);
    assert!(fs::read(scratch.path("mandelbrot.pgm")).unwrap() == expected);
}

#[test]
fn only_granted_modules_are_spawned() {
    let scratch = Scratch::new();
    let body = r#"
        MPI_Comm children;
        char *commands[] = {"./ouvrier é", argv[0]}, *last[] = {"child", NULL}, **lists[] = {last + 1, last};
        MPI_Info infos[] = {MPI_INFO_NULL, MPI_INFO_NULL};
        if (argc == 1) MPI_Comm_spawn_multiple(2, commands, lists, (int[]){2, 1}, infos, 0, WORLD, &children, MPI_ERRCODES_IGNORE);
        else printf("boss %d of %d\n", rank, size);
    "#;
    let boss = scratch.program("boss", body);
    let worker = scratch.program("ouvrier é", r#"printf("%s %d of %d\n", argv[0], rank, size);"#);
    for host in [&[][..], &["--browser"]] {
        finish(&mut job(2, host, &boss))
            .exits(53)
            .says(&["\"./ouvrier é\" is not a module", "--spawn"]);
        let options = [host, &["--tag-output", "--spawn", worker.to_str().unwrap()]].concat();
        let lines = ["[2] ./ouvrier é 0 of 3", "[3] ./ouvrier é 1 of 3", "[4] boss 2 of 3"];
        assert_eq!(finish(&mut job(2, &options, &boss)).exits(0).sorted_lines(), lines);
    }
}

#[test]
fn a_job_and_its_spawned_jobs_end_together() {
    let scratch = Scratch::new();
    let spawn = "MPI_Comm link; MPI_Comm_get_parent(&link); int child = link != MPI_COMM_NULL;
        if (!child) MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE);";
    let endings = [
        ("if (child) usleep(200000), exit(6);", 6, &["in the spawned job", "status 6"][..]),
        ("while (child && forever) {} MPI_Abort(WORLD, 4);", 4, &["MPI_Abort"]),
        ("MPI_Recv(0, 0, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);", 1, &["deadlock"]),
    ];
    for (body, status, report) in endings {
        let module = scratch.program("family", &format!("{spawn} {body}"));
        for host in [&[][..], &["--browser"]] {
            finish(&mut job(1, host, &module)).exits(status).says(report);
        }
    }
}

#[test]
fn endless_spawning_meets_a_limit() {
    let scratch = Scratch::new();
    let body = "MPI_Comm link; MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE);";
    finish(&mut job(1, &[], &scratch.program("bomb", body))).exits(53).says(&["256 spawned jobs"]);
}

#[test]
fn a_tab_spawns_more_jobs_than_it_has_room_for_at_once() {
    let scratch = Scratch::new();
    let body = "MPI_Comm link; MPI_Comm_get_parent(&link);
        if (link != MPI_COMM_NULL) MPI_Comm_disconnect(&link);
        else for (int i = 0; i < 20; i++) {
            MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 5, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE);
            MPI_Comm_disconnect(&link);
        }";
    finish(&mut job(1, &["--browser"], &scratch.program("many", body))).exits(0);
}

#[test]
fn a_rank_that_computes_stops_with_its_spawned_job_and_its_memory_goes() {
    let scratch = Scratch::new();
    let body = r#"MPI_Comm link; MPI_Comm_get_parent(&link);
        if (link != MPI_COMM_NULL) {
            char *volatile block = malloc(200 << 20);
            memset(block, 1, 200 << 20);
            MPI_Barrier(WORLD);
            if (rank == 0) usleep(100000), MPI_Abort(WORLD, 9);
            for (;;);
        }
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &link, MPI_ERRCODES_IGNORE);
        MPI_Comm_set_errhandler(link, MPI_ERRORS_RETURN);
        assert(MPI_Recv(0, 0, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE) == MPI_ERR_PROC_ABORTED);
        puts("up"), getchar();"#;
    let module = scratch.program("parent", body);
    for host in [&[][..], &["--browser"]] {
        let mut child = until_up(job(1, host, &module).env("RMPI_WASM_BROWSER", "chromium"));
        let mut processes = descendants(child.id());
        processes.retain(|pid| {
            fs::read_to_string(format!("/proc/{pid}/cmdline"))
                .is_ok_and(|it| it.contains("--type=renderer"))
        });
        processes.push(child.id());
        let ticks = || processes.iter().map(|&pid| cpu_ticks(pid)).sum::<u64>();
        let largest = || processes.iter().map(|&pid| process_status(pid, "RssAnon")).max().unwrap();
        eventually(|| {
            let before = ticks();
            std::thread::sleep(std::time::Duration::from_millis(500));
            ticks().saturating_sub(before) < 5 && largest() < 200 << 10
        });
        drop(child.stdin.take());
        collect(child).exits(9).says(&["MPI_Abort with code 9"]);
    }
}

#[test]
fn a_spawn_leaves_the_fast_path_to_communicators_within_the_job() {
    let scratch = Scratch::new();
    let source = r#"#include <assert.h>
        #include <mpi.h>
        __attribute__((import_module("rmpi:mpi/shortcuts@0.1.0"), import_name("start-receive")))
        unsigned start_receive(unsigned buffer, int count, unsigned type, unsigned comm, long source, long tag);
        #define START(buffer, comm) (MPI_Request)(long)start_receive((long)buffer, 1, (long)MPI_INT, (long)comm, 0, 0)
        int main(int argc, char **argv) {
            MPI_Comm link;
            int value;
            MPI_Init(&argc, &argv);
            MPI_Comm_get_parent(&link);
            if (link == MPI_COMM_NULL) MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link, MPI_ERRCODES_IGNORE);
            // A named type is made at its first use, which takes the general path.
            MPI_Sendrecv(&argc, 1, MPI_INT, 0, 0, &value, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
            MPI_Request request = START(&value, MPI_COMM_WORLD);
            assert(request && !START(&value, link));
            MPI_Send(&argc, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Comm_disconnect(&link);
            return MPI_Finalize() || value != argc;
        }"#;
    finish(&mut job(1, &[], &scratch.compile(&scratch.write("fast.c", source), &[]))).exits(0);
}

#[test]
fn survivors_accept_a_replacement() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let shrinking = "MPI_Comm team; MPIX_Comm_shrink(WORLD, &team); MPI_Comm_rank(team, &rank);";
    let server =
        scratch.program("server", &(shrinking.to_owned() + &SERVER.replace("WORLD", "team")));
    let mut serving =
        start(&mut relay.job(Host::Native, 3, &["--survive", "--kill", "0@2"], &server));
    await_line(&mut serving.stdout, "rmpi-");
    let client = scratch.program("client", CLIENT);
    finish(relay.job(Host::Native, 1, &[], &client).arg("sum")).exits(0);
    assert_eq!(collect(serving).exits(0).says(&["has lost rank 0"]).stdout, "got 1\n");
}

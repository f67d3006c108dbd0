//! `--seed` and `--explore`.

use std::process::Command;

use crate::support::{Scratch, finish, finish_with_input, job};

/// Its output depends on who runs first, on wildcards, on polling, on clocks and on randomness.
const RACY: &str = r#"
    unsigned random, flag = 0; MPI_Status status; MPI_Request request;
    getentropy(&random, sizeof random);
    printf("%d starts at %lld with %u\n", rank, (long long)time(0), random);
    usleep(random % 30);
    for (int i = 0; i < 3; i++) if (rank) MPI_Send(0, 0, MPI_INT, 0, 0, WORLD), sched_yield();
    for (int i = 0; rank == 0 && i < 3 * (size - 1); i++) {
        MPI_Recv(0, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        printf("from %d\n", status.MPI_SOURCE);
    }
    MPI_Ibarrier(WORLD, &request);
    for (random = 0; !flag; random++) MPI_Test(&request, (int *)&flag, &status);
    printf("%d polled %u times until %.6f\n", rank, random, MPI_Wtime());
    sleep(1000);
    assert(MPI_Wtime() > 1000);"#;

#[test]
fn a_seed_gives_the_same_run_on_every_host() {
    let scratch = Scratch::new();
    let module = scratch.program("racy", RACY);
    let output = |seed| finish(&mut job(5, &["--seed", seed], &module)).exits(0).stdout;
    let matches =
        |output: &str| output.lines().filter(|line| line.starts_with("from")).collect::<String>();
    let first = output("1");
    assert_eq!(output("1"), first);
    assert_ne!(matches(&output("2")), matches(&first));

    let mut native = crate::support::rmpi_wasm();
    assert_eq!(finish(native.args(["run", "-n", "5", "--seed", "1"]).arg(&module)).stdout, first);
}

#[test]
fn explore_prints_a_command_that_repeats_the_failure() {
    let scratch = Scratch::new();
    let body = r#"MPI_Status status;
        if (rank) MPI_Send(0, 0, MPI_INT, 0, 0, WORLD);
        if (rank == 0) assert(getchar() == 'x' && !strcmp(argv[1], "it's --explore"));
        if (rank == 0) MPI_Recv(0, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status), puts("got one");
        if (rank == 0 && argc == 2) MPI_Recv(0, 0, MPI_INT, 2, 0, WORLD, &status);"#;
    let module = scratch.program("race", body);
    let explore = |count| {
        let mut command = job(3, &["--explore", count], &module);
        command.arg("it's --explore");
        command
    };
    let found =
        finish_with_input(&mut explore("20"), b"x").exits(1).says(&["deadlock", "race.c:5"]);
    assert_eq!(found.stdout, "");

    let mut shell = Command::new("sh");
    shell.env("RMPI_WASM_CACHE", "").arg("-c").arg(found.stderr.lines().last().unwrap());
    let again = finish_with_input(&mut shell, b"x").exits(1);
    assert!(found.stderr.starts_with(&again.stderr) && again.stdout == "got one\n", "{again}");

    finish_with_input(explore("3").arg("safe"), b"x").exits(0).says(&["no seed from 1 to 3 fails"]);
}

#[test]
fn a_seed_needs_one_node() {
    let scratch = Scratch::new();
    finish(&mut job(2, &["--seed", "1", "--nodes", "2"], &scratch.program("idle", "")))
        .exits(2)
        .says(&["a seed needs a job of one node"]);
}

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

/// Rank 0 receives each other rank's number by a wildcard, and folds it into `total`.
fn folding(fold: &str) -> String {
    format!(
        r#"int got, total = 0; double began = MPI_Wtime();
        if (rank) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
        for (int i = 1; rank == 0 && i < size; i++) {{
            MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
            total = {fold};
        }}
        printf("rank %d has %d after %f s\n", rank, total, MPI_Wtime() - began);"#
    )
}

#[test]
fn explore_names_the_wildcard_that_decides_a_result() {
    let scratch = Scratch::new();
    let module = scratch.program("digits", &folding("10 * total + got"));
    let found = finish(&mut job(3, &["--explore", "2"], &module)).exits(1).says(&[
        "the result depends on the order of events",
        "rank 0 has 12 after",
        "rank 0 has 21 after",
        "digits.c:4\n",
    ]);
    for (command, total) in found.stderr.lines().rev().zip(["has 21 ", "has 12 "]) {
        let mut shell = Command::new("sh");
        shell.envs(crate::support::variables_of(&crate::support::rmpi_wasm()));
        assert!(finish(shell.arg("-c").arg(command)).exits(0).stdout.contains(total));
    }
}

#[test]
fn explore_says_whether_it_has_tried_every_match() {
    let scratch = Scratch::new();
    let module = scratch.program("sum", &folding("total + got"));
    let explore = |count| finish(&mut job(4, &["--explore", count], &module)).exits(0);
    explore("6").says(&["all 6 ways to match the wildcard receives give the same result"]);
    explore("3").says(&["that were tried: 3, with one result; there may be more"]);
}

#[test]
fn explore_waits_for_a_sender_that_another_match_sets_going() {
    let scratch = Scratch::new();
    let body = r#"int got = rank; MPI_Status status;
        if (rank == 2 || rank == 3) MPI_Send(&got, 1, MPI_INT, rank - 2, 0, WORLD);
        if (rank < 2) MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);
        if (rank == 1) MPI_Send(&got, 1, MPI_INT, 0, 0, WORLD);
        if (rank == 0) MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &status);"#;
    finish(&mut job(4, &["--explore", "2"], &scratch.program("late", body)))
        .exits(0)
        .says(&["all 2 ways to match"]);
}

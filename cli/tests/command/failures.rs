//! `--survive` and `--kill`.

use crate::support::{Finished, Scratch, finish, job, shell};

/// Each rank counts the barriers that have worked for it.
const BARRIERS: &str = r#"MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    int passed = 0;
    while (passed < 5 && MPI_Barrier(WORLD) == MPI_SUCCESS) passed++;
    printf("%d passed %d\n", rank, passed);"#;

fn run(options: &str, body: &str) -> Finished {
    let scratch = Scratch::new();
    finish(&mut job(3, &Vec::from_iter(options.split(' ')), &scratch.program("app", body)))
}

#[test]
fn a_killed_rank_is_named_with_its_line_and_the_status_is_the_survivors() {
    let ran = run("--survive --kill 1@4", BARRIERS).exits(0);
    assert_eq!(ran.sorted_lines(), ["0 passed 2", "2 passed 2"]);
    ran.says(&["process failure: rank 1", "killed at its call 4", ":3", "has lost rank 1"]);
    run("--survive --kill 1@2", &format!("{BARRIERS} MPI_Finalize(); return 7;")).exits(7);
}

#[test]
fn without_surviving_a_killed_rank_ends_the_job() {
    run("--kill 1@4", BARRIERS).exits(137).says(&["rank 1 failed: it was killed at its call 4"]);
}

#[test]
fn a_job_that_loses_all_ranks_fails() {
    run("--survive", "exit(4);").exits(4).says(&["exited with status 4"]);
    run("--survive", "exit(0);").exits(1).says(&["without calling MPI_Finalize"]);
}

#[test]
fn an_abort_and_a_fatal_error_still_end_the_job() {
    run("--survive", "if (rank == 1) MPI_Abort(WORLD, 9); sleep(100);").exits(9);
    let ran = run("--survive --kill 1@2", "MPI_Barrier(WORLD);");
    ran.exits(63).says(&["MPI_Barrier", "rank 1 has failed"]);
}

#[test]
fn survivors_that_wait_for_each_other_are_a_deadlock() {
    let body =
        "if (rank == 0) abort(); MPI_Recv(0, 0, MPI_INT, 3 - rank, 0, WORLD, MPI_STATUS_IGNORE);";
    for options in ["--survive", "--survive --nodes 3"] {
        run(options, body).exits(1).says(&["deadlock", "MPI_Recv"]);
    }
}

#[test]
fn a_seed_repeats_a_failure() {
    let body = format!(r#"{BARRIERS} printf("%.9f\n", MPI_Wtime());"#);
    let [first, second] = [(); 2].map(|()| run("--survive --kill 0@4 --seed 5", &body).exits(0));
    assert_eq!(first.stdout.lines().count(), 4);
    assert_eq!(first.stdout, second.stdout);
}

#[test]
fn bad_requests_name_their_cause() {
    for (options, cause) in [
        ("--kill 1", "is not RANK@CALL"),
        ("--kill 1@0", "is not RANK@CALL"),
        ("--kill 3@1", "no rank 3 to kill"),
        ("--survive --simulate ethernet", "a simulated job cannot survive"),
        ("--check", "run it with --survive"),
    ] {
        assert!(!run(options, "MPIX_Comm_revoke(WORLD);").says(&[cause]).status.success());
    }
}

#[test]
fn mpiexec_takes_open_mpis_option() {
    let scratch = Scratch::new();
    scratch.program("app", BARRIERS);
    shell(&scratch, "mpiexec -n 3 --with-ft ulfm --kill 0@2 ./app.wasm")
        .exits(0)
        .says(&["lost rank 0"]);
}

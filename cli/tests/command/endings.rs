//! Exit statuses, and the reports that go with them.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Scratch, collect, finish, in_browser, job, under, until_up};

#[test]
fn every_rank_runs_with_the_arguments_after_the_module() {
    let scratch = Scratch::new();
    let module = scratch.program(
        "args",
        r#"printf("%d/%d %d %s|%s|%s\n", rank, size, argc, argv[1], argv[2], argv[3]);"#,
    );
    let ran = finish(job(3, &[], &module).args(["-n", "é b", "--help"])).exits(0);
    assert_eq!(
        ran.sorted_lines(),
        ["0/3 4 -n|é b|--help", "1/3 4 -n|é b|--help", "2/3 4 -n|é b|--help"]
    );
    assert_eq!(ran.stderr, "");
}

#[test]
fn the_status_is_the_abort_code_and_never_0_by_accident() {
    let scratch = Scratch::new();
    let module = scratch.program("abort", "if (rank == 2) MPI_Abort(WORLD, atoi(argv[1]));\nwhile (rank == 1 && forever);\nMPI_Barrier(WORLD);");
    for (code, status) in [("7", 7), ("-1", 255), ("256", 1), ("300", 44), ("0", 0)] {
        let report = format!("rank 2 called MPI_Abort with code {code}");
        finish(job(4, &[], &module).arg(code)).exits(status).says(&[&report, "abort.c:1"]);
    }
}

#[test]
fn a_rank_that_fails_before_finalizing_ends_the_job() {
    let scratch = Scratch::new();
    let module = scratch.program(
        "exit",
        "if (rank == 1) exit(atoi(argv[1]));\nMPI_Barrier(WORLD);\nputs(\"passed\");",
    );
    for (code, status) in [("3", 3), ("-1", 255), ("200", 200), ("512", 1)] {
        let ran = finish(job(4, &[], &module).arg(code))
            .exits(status)
            .says(&["rank 1 exited with status"]);
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn after_finalizing_the_others_finish_and_the_first_failure_counts() {
    let scratch = Scratch::new();
    let body = "MPI_Finalize(); if (rank == 1) return 5; usleep(600000); puts(\"done\"); return 9;";
    let ran = finish(&mut job(3, &[], &scratch.program("late", body)))
        .exits(5)
        .says(&["rank 1 exited with status 5"]);
    assert_eq!(ran.stdout, "done\ndone\n");
}

#[test]
fn rank_0_gets_to_explain_why_all_quit() {
    let scratch = Scratch::new();
    let body = r#"if (rank == 0) { MPI_Recv(0, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE); puts("usage"); }
        if (rank == 1) MPI_Send(0, 0, MPI_INT, 0, 0, WORLD);
        MPI_Abort(WORLD, 2);"#;
    assert_eq!(
        finish(&mut job(8, &[], &scratch.program("usage", body))).exits(2).stdout,
        "usage\n"
    );
}

#[test]
fn a_trap_names_the_rank_and_each_file_and_line() {
    let scratch = Scratch::new();
    let source = "#include <mpi.h>
        __attribute__((noinline)) void scribble(volatile int *where) {
            *where = 1;
        }
        int main(int argc, char **argv) {
            int rank;
            MPI_Init(&argc, &argv);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            if (rank == 3) scribble((int *)(0x70000000 + 4 * argc));
            MPI_Finalize();
        }";
    let module = scratch.compile(&scratch.write("wild.c", source), &[]);
    // The second run has its code from the cache.
    for _ in 0..2 {
        let phrases = [
            "rank 3 trapped: out of bounds memory access",
            "in scribble at ",
            "wild.c:3",
            "in main at ",
            "wild.c:9",
        ];
        let ran = finish(&mut job(4, &[], &module)).exits(134).says(&phrases);
        assert_eq!(ran.stderr.lines().count(), 4, "{ran}");
    }
}

#[test]
fn a_rust_panic_shows_only_the_programs_own_calls() {
    let scratch = Scratch::new();
    let source = "fn pick(index: usize) -> i32 { [1][index] }\nfn main() { pick(std::env::args().count()); }";
    let (source, module) = (scratch.write("pick.rs", source), scratch.path("pick.wasm"));
    finish(
        Command::new("rustc").args(["-g", "--target=wasm32-wasip1", "-o"]).args([&module, &source]),
    )
    .exits(0);
    let ran = finish(&mut job(1, &[], &module)).exits(134).says(&[
        "trapped: a Rust panic",
        "in pick::pick at ",
        "pick.rs:2",
    ]);
    assert_eq!(ran.stderr.matches("\n    in ").count(), 2, "{ran}");
}

#[test]
fn the_stack_holds_nearly_8_mib_and_traps_past_that() {
    let scratch = Scratch::new();
    let source = "#include <stdlib.h>
        int descend(int depth) { volatile char pad[64]; pad[depth % 64] = 1; return depth ? descend(depth - 1) + pad[depth % 64] : 0; }
        int main(int argc, char **argv) { return descend(atoi(argv[1])) != atoi(argv[1]); }";
    let module = scratch.compile(&scratch.write("deep.c", source), &[]);
    // A browser sets the size of the call stack itself.
    finish(job(2, &[], &module).arg(if in_browser() { "4000" } else { "120000" })).exits(0);
    let ran = finish(job(2, &[], &module).arg("140000"))
        .exits(134)
        .says(&["trapped", "stack", "deep.c:2", "times)"]);
    assert!(ran.stderr.lines().count() < 6, "{ran}");
}

#[test]
fn a_stack_overflow_says_how_to_get_more() {
    let scratch = Scratch::new();
    let source = "int main(int argc, char **argv) {
        volatile char grid[20 << 20]; grid[argc] = 0; return grid[argc]; }";
    let source = scratch.write("wide.c", source);
    finish(&mut job(2, &[], &scratch.compile(&source, &[]))).exits(134).says(&[
        "stack overflow",
        "-Wl,-z,stack-size=",
        "wide.c:2",
    ]);
    finish(&mut job(2, &[], &scratch.compile(&source, &["-Wl,-z,stack-size=33554432"]))).exits(0);
}

#[test]
fn a_fatal_mpi_error_names_the_cause_and_the_callers_line() {
    let scratch = Scratch::new();
    let module = scratch
        .program("fatal", "int x = 0;\nif (rank == 1) MPI_Send(&x, 1, MPI_INT, 9, 0, WORLD);");
    let mpi_err_rank = 6;
    let ran = finish(&mut job(2, &[], &module)).exits(mpi_err_rank).says(&[
        "rank 1 failed",
        "MPI_Send",
        "9",
        "fatal.c:2",
    ]);
    assert_eq!(ran.stderr.lines().count(), 3, "{ran}");
}

#[test]
fn ranks_that_leave_without_finalizing_are_named() {
    let scratch = Scratch::new();
    let module =
        scratch.program("leave", "if (rank >= atoi(argv[1])) return 0;\nMPI_Barrier(WORLD);");
    finish(job(3, &[], &module).arg("2")).exits(1).says(&[
        "deadlock",
        "leave.c:2",
        "rank 2 exited without calling MPI_Finalize",
    ]);
    finish(job(3, &[], &module).arg("0"))
        .exits(1)
        .says(&["ranks 0, 1, 2 exited without calling MPI_Finalize"]);
}

#[test]
fn a_time_out_ends_computing_sleeping_and_talking_ranks() {
    let scratch = Scratch::new();
    let body = r#"printf("begun"); fflush(stdout);
        while (forever) { if (*argv[1] == 's') sleep(1000); if (*argv[1] == 't') MPI_Barrier(WORLD); }"#;
    let module = scratch.program("endless", body);
    for activity in ["compute", "sleep", "talk"] {
        let ran = finish(job(3, &["--timeout", "0.7"], &module).arg(activity))
            .exits(110)
            .says(&["timed out after 0.7 s"]);
        assert_eq!(ran.sorted_lines(), ["begun"; 3]);
    }
}

#[test]
fn ctrl_c_ends_a_computing_job_and_its_unfinished_lines_are_shown() {
    let scratch = Scratch::new();
    let body = r#"if (rank == 1) printf("so far"), fflush(stdout);
        MPI_Barrier(WORLD);
        if (rank == 0) puts("up");
        while (forever);"#;
    let module = scratch.program("spin", body);
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let child = until_up(&mut job(4, &[], &module));
        kill_process(Pid::from_child(&child), signal).unwrap();
        let ran = collect(child);
        assert_eq!((ran.status.signal(), &*ran.stdout), (Some(signal.as_raw()), "so far"));
    }
}

#[test]
fn a_job_under_nohup_outlives_its_terminal() {
    let scratch = Scratch::new();
    let module = scratch.program("wait", r#"puts("up"); getchar(); usleep(300000); puts("done");"#);
    let mut child = until_up(&mut under(Command::new("nohup"), &job(1, &[], &module)));
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    drop(child.stdin.take());
    assert_eq!(collect(child).exits(0).stdout, "done\n");
}

#[test]
fn a_guests_names_cannot_steer_the_terminal() {
    let scratch = Scratch::new();
    let text = r#"(module (memory (export "memory") 1) (func (@name "\1b[2J\nforged") (export "_start") unreachable))"#;
    finish(&mut job(1, &[], &scratch.assemble("names.wasm", text)))
        .exits(134)
        .says(&[r"in \u{1b}[2J\nforged"]);
}

#[test]
fn verbose_shows_the_collective_module_that_coll_chose() {
    let scratch = Scratch::new();
    let module = scratch.program("barrier", "MPI_Barrier(WORLD);");
    finish(&mut job(4, &["-v"], &module)).exits(0).says(&["shared"]);
    let ran = finish(&mut job(4, &["-v", "--coll", "basic=100,shared=0"], &module))
        .exits(0)
        .says(&["basic"]);
    assert!(!ran.stderr.contains("shared"), "{ran}");
}

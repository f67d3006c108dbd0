//! Runs the cases of `tests/faulty`, whose form `cases.h` describes.

use std::fs;
use std::path::Path;

use crate::support::{Finished, Scratch, build, finish, in_browser, job, root};

const RUST: &str = "tests/programs/rust/examples/faulty.rs";

/// Runs each case of a file with more options, and asserts all that its comments say.
fn run_cases(file: &str, more: &[&str]) {
    let (scratch, path) = (Scratch::new(), root().join(file));
    let source = fs::read_to_string(&path).unwrap();
    let flags = Vec::from_iter(source.lines().next().unwrap().strip_prefix("// flags: "));
    let module = build(&path, &scratch, &flags);
    let lines: Vec<_> = (1..).zip(source.lines().map(str::trim)).collect();
    let mut cases = lines.chunk_by(|_, (_, line)| !line.starts_with("// run: ")).skip(1).peekable();
    assert!(cases.peek().is_some());
    for case in cases {
        let fields: Vec<_> = case[0].1.split(' ').skip(2).collect();
        let (_, header) = case.iter().find(|(_, line)| !line.starts_with("//")).unwrap();
        let name = header.split(['(', ')']).nth(1).unwrap().trim_matches('"');
        if fields[0] == "1" && more.contains(&"--nodes") {
            continue;
        }
        let options = [&fields[2..], more].concat();
        let ran = finish(job(fields[0].parse().unwrap(), &options, &module).arg(name));
        println!("{name}: {ran}");
        case.iter().fold(ran.exits(fields[1].parse().unwrap()), |ran, &line| {
            check_comment(ran, &path, line)
        });
    }
}

fn check_comment(ran: Finished, path: &Path, (number, line): (u32, &str)) -> Finished {
    match line.split_once(": ") {
        _ if line.ends_with("// FAULT") => {
            let place = format!("{}:{number}\n", path.file_name().unwrap().display());
            return ran.says(&[&format!("{place}{number:>9} | {line}")]);
        }
        Some(("// says", phrase)) => return ran.says(&[phrase]),
        Some(("// never", phrase)) => {
            let without_paths = ran.stderr.replace(root().to_str().unwrap(), "");
            assert!(!without_paths.contains(phrase), "{ran}");
        }
        Some(("// warnings", count)) => {
            assert_eq!(ran.stderr.matches("warning: ").count().to_string(), count, "{ran}");
        }
        _ => {}
    }
    ran
}

#[test]
fn deadlocks() {
    run_cases("tests/faulty/deadlocks.c", &[]);
}

#[test]
fn mismatches() {
    run_cases("tests/faulty/mismatches.c", &[]);
}

#[test]
fn checks() {
    run_cases("tests/faulty/checks.c", &[]);
}

#[test]
fn threads() {
    run_cases("tests/faulty/threads.c", &[]);
}

#[test]
fn the_address_sanitizer() {
    run_cases("tests/faulty/memory.c", &[]);
    run_cases("tests/faulty/containers.cpp", &[]);
}

#[test]
fn a_blocking_collective_matches_no_nonblocking_one_where_the_members_meet() {
    let scratch = Scratch::new();
    let body = "int sum; MPI_Request request;
        if (rank == 0) MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        else MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request), MPI_Wait(&request, 0);";
    let ran = finish(&mut job(4, &[], &scratch.program("forms", body)));
    assert!(!ran.says(&["blocking form instead", "forms.c:"]).status.success());
}

#[test]
fn undefined_behaviour() {
    run_cases("tests/faulty/undefined.c", &[]);
}

#[test]
fn a_stopped_job_says_where_each_rank_is() {
    let scratch = Scratch::new();
    let body = "MPI_Barrier(WORLD);
        if (rank == 0) for (volatile int spins = 1; spins;) {}
        MPI_Recv(0, 0, MPI_INT, 0, 4, WORLD, MPI_STATUS_IGNORE);";
    let module = scratch.program("slow", body);
    for options in [&[][..], &["--check"], &["--nodes", "2"]] {
        finish(&mut job(4, &[&["--timeout", "1.5"], options].concat(), &module)).exits(110).says(
            &[
                "rank 0 is running, and last called MPI_Barrier\n    in main at ",
                "slow.c:1\n",
                " in MPI_Recv for a message from rank 0 with tag 4\n    in main at ",
                "slow.c:3\n",
            ],
        );
    }
}

#[test]
fn in_cxx_rust_and_openshmem() {
    for file in ["tests/faulty/classes.cpp", RUST, "tests/faulty/shmem.c"] {
        run_cases(file, &[]);
    }
}

#[test]
fn across_two_nodes() {
    // A tab's nodes differ from a process's only in how they collect a deadlock's wait states.
    let files = ["deadlocks", "mismatches", "checks", "memory"];
    for name in &files[..if in_browser() { 1 } else { files.len() }] {
        run_cases(&format!("tests/faulty/{name}.c"), &["--nodes", "2"]);
    }
}

#[test]
fn the_report_on_many_ranks_fits_a_screen() {
    let (scratch, ranks) = (Scratch::new(), if in_browser() { 30 } else { 1000 });
    let body = "int x;
        if (rank % 2) MPI_Recv(&x, 1, MPI_INT, rank * 7 % size, rank, WORLD, MPI_STATUS_IGNORE);
        else MPI_Barrier(WORLD);";
    let ran = finish(&mut job(ranks, &[], &scratch.program("many", body))).exits(1).says(&[
        &format!("ranks 0, 2, 4, 6, 8, 10 and {} more wait in MPI_Barrier", ranks / 2 - 6),
        "wait in MPI_Recv for a message from ranks 7, 21, ",
        "with tags 1, 3, 5, ",
    ]);
    assert!(ran.stderr.lines().count() < 12, "{ran}");
}

#[test]
fn a_source_is_quoted_as_text_however_it_was_saved() {
    let scratch = Scratch::new();
    let source =
        "\u{feff}#include <mpi.h>\r\nint main(void) {\r\n\tMPI_Barrier(0); // é \x1b[2J\r\n}\r\n";
    let module = scratch.compile(&scratch.write("a é.c", source), &[]);
    finish(&mut job(1, &[], &module))
        .says(&["a é.c:3\n        3 | MPI_Barrier(0); // é \\u{1b}[2J\n"]);
}

#[test]
fn a_module_cannot_have_other_files_quoted() {
    let scratch = Scratch::new();
    let secret = scratch.write("secret", "password\n");
    let body = format!("#line 1 {secret:?}\nMPI_Abort(WORLD, 3);");
    let ran =
        finish(&mut job(1, &[], &scratch.program("nosy", &body))).exits(3).says(&["secret:1"]);
    assert!(!ran.stderr.contains("password"), "{ran}");
}

#[test]
fn a_stripped_module_is_reported_without_lines() {
    let scratch = Scratch::new();
    let module = scratch.compile(&root().join("tests/faulty/deadlocks.c"), &["-s"]);
    finish(job(2, &["--check", "--profile"], &module).arg("both_receive_first")).exits(1).says(&[
        "ranks 0, 1 wait in MPI_Recv",
        "cycle: rank 0 -> 1 -> 0",
        "2     0 bytes  MPI_Recv",
    ]);
}

//! Loops whose checks the compiler makes before they start.

use std::path::PathBuf;

use crate::support::{Scratch, finish, job, rmpi_wasm, root};

const BOTH: &str = "-fsanitize=address,undefined";
const ON_THE_HEAP: [&str; 10] = [
    "up",
    "down",
    "bytes",
    "pointer",
    "neighbours",
    "mirrored",
    "fields",
    "column",
    "stepped",
    "twice",
];

fn source() -> PathBuf {
    root().join("cli/tests/command/debugging/sanitized_loops.c")
}

#[test]
fn loops_compute_the_same_without_their_checks() {
    let scratch = Scratch::new();
    for flags in [[BOTH, "-O1"], [BOTH, "-O3"], [BOTH, "-g"], ["-fsanitize=address", "-O2"]] {
        let ran = finish(&mut job(1, &["--check"], &scratch.compile(&source(), &flags))).exits(0);
        assert_eq!((&*ran.stdout, &*ran.stderr), ("ok\n", ""), "{flags:?}");
    }
}

#[test]
fn counted_loops_are_checked_before_they_start() {
    let compiled = finish(rmpi_wasm().args(["cc", BOTH, "-S", "-o", "-"]).arg(source())).exits(0);
    for name in ON_THE_HEAP {
        let (_, code) = compiled.stdout.split_once(&format!("\n{name}:")).unwrap();
        let (code, _) = code.split_once("end_function").unwrap();
        assert!(code.contains("__asan_allows_stores"), "{name}");
    }
}

#[test]
fn a_mistake_in_the_first_or_the_last_round_is_found() {
    let scratch = Scratch::new();
    let module = scratch.compile(&source(), &[BOTH]);
    let run = |arguments: &[&str]| finish(job(1, &["--check"], &module).args(arguments)).exits(1);
    for name in ON_THE_HEAP {
        let place = format!("in {name} at");
        run(&[name, "0", "100"]).says(&["past the end of a block", &place]);
        run(&[name, "-1", "99"]).says(&["starts before a block", &place]);
    }
    run(&["bounded", "0", "100"]).says(&["index 100", "in bounded at"]);
    run(&["bounded", "-1", "99"]).says(&["index -1", "in bounded at"]);
    run(&["overflowing", "0", "100"]).says(&["does not fit into 'int'", "in overflowing at"]);
    run(&["overflowing", "-1", "99"]).says(&["does not fit into 'int'", "in overflowing at"]);
    for name in ["up", "column"] {
        run(&[name, "0", "99", "receiving"]).says(&["MPI_Irecv", &format!("in {name} at")]);
    }
}

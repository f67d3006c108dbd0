//! What cannot start gets a short message with the cause and a remedy.

use std::path::Path;
use std::process::Command;

use crate::support::{Scratch, finish, job};

const PARTS: &str = r#"(memory (export "memory") 200) (func (export "_start"))"#;

#[track_caller]
fn refused(mut command: Command, phrases: &[&str]) {
    let ran = finish(&mut command).exits(2).says(phrases);
    assert!(ran.stderr.lines().count() <= 5 && ran.stdout.is_empty(), "{ran}");
}

#[test]
fn files_that_are_not_modules() {
    let scratch = Scratch::new();
    refused(
        job(2, &[], &scratch.path("none.wasm")),
        &["none.wasm", "No such file", "rmpi-wasm cc"],
    );
    refused(job(2, &[], scratch.folder()), &["directory"]);
    refused(
        job(2, &[], Path::new(env!("CARGO_BIN_EXE_rmpi-wasm"))),
        &["native executable", "rmpi-wasm cc"],
    );
    refused(job(2, &[], &scratch.write("empty.wasm", "")), &["not a WebAssembly module"]);
    let source = scratch.write("app.c", "int main() {}");
    refused(job(2, &[], &source), &["not a WebAssembly module", "rmpi-wasm cc"]);
    refused(job(2, &[], &scratch.compile(&source, &["-c"])), &["object file", "Link"]);
    refused(
        job(2, &[], &scratch.write("component.wasm", b"\0asm\x0d\0\x01\0")),
        &["component", "wasm32-wasip1"],
    );
    let whole = wat::parse_str(format!("(module {PARTS})")).unwrap();
    refused(job(2, &[], &scratch.write("cut.wasm", &whole[..whole.len() - 2])), &["damaged"]);
}

#[test]
fn modules_that_cannot_be_ranks() {
    let scratch = Scratch::new();
    let start = r#"(func (export "_start"))"#;
    let cases: &[(String, &[&str])] = &[
        (
            format!(r#"(import "env" "MPI_Init" (func)) {PARTS}"#),
            &["`MPI_Init` from `env`", "rmpi-wasm cc"],
        ),
        (
            format!(r#"(import "rmpi:mpi/environment@9.0.0" "time" (func (result f64))) {PARTS}"#),
            &["@9.0.0", "this version"],
        ),
        (
            format!(r#"(import "rmpi:mpi/environment@0.1.0" "time" (func (result i32))) {PARTS}"#),
            &["`time`", "i32", "f64"],
        ),
        (
            format!(r#"(import "wasi_snapshot_preview1" "fd_close" (func)) {PARTS}"#),
            &["`fd_close`", "its type is"],
        ),
        (
            format!(r#"(import "wasi_snapshot_preview1" "fd_close" (global i32)) {PARTS}"#),
            &["other than a function"],
        ),
        (r#"(memory (export "memory") 1)"#.into(), &["`_start`"]),
        (
            r#"(memory (export "memory") 1) (func (export "_start") (param i32))"#.into(),
            &["`_start`"],
        ),
        (format!("(memory 1) {start}"), &["`memory`"]),
        (
            format!(r#"(memory (export "memory") 1 1 shared) (data (i32.const 99) "x") {start}"#),
            &["active data segments in a shared memory"],
        ),
        (format!(r#"(memory (export "memory") i64 65537) {start}"#), &["more than 4 GiB"]),
        (
            format!(r#"(memory (export "memory") i64 2) (data (i64.const 1024) "a") {start}"#),
            &["first 64 KiB", "null pointer"],
        ),
        (format!("(memory 1) {PARTS}"), &["more than one memory"]),
        (format!("(table 9000000 funcref) {PARTS}"), &["table"]),
        (format!("(func i32.add) {PARTS}"), &["damaged", "type mismatch"]),
    ];
    for (parts, phrases) in cases {
        refused(job(2, &[], &scratch.assemble("odd.wasm", &format!("(module {parts})"))), phrases);
    }
}

#[test]
fn jobs_that_cannot_be() {
    let scratch = Scratch::new();
    let module = scratch.assemble("nothing.wasm", &format!("(module {PARTS})"));
    finish(&mut job(2, &[], &module)).exits(0);
    refused(job(0, &[], &module), &["at least one rank", "-n 1"]);
    for ranks in [1_000_000, u32::MAX] {
        refused(job(ranks, &[], &module), &["do not fit", "fewer ranks"]);
    }
    refused(job(2, &["--max-memory", "1M"], &module), &["12.5 MiB", "1 MiB", "--max-memory"]);
    refused(job(2, &["--dir", "no such folder"], &module), &["no such folder", "--dir"]);
    refused(job(2, &["--dir", module.to_str().unwrap()], &module), &["Not a directory"]);
    let bad_values = [
        ["--timeout", "0"],
        ["--timeout", "nan"],
        ["--max-memory", "lots"],
        ["--env", "=1"],
        ["--dir", "::a"],
        ["--coll", "none=1"],
    ];
    for option in bad_values {
        refused(job(2, &option, &module), &option);
    }

    let mut limited = Command::new("sh");
    limited
        .args([
            "-c",
            r#"ulimit -v 20000000 && exec "$0" run -n 64 "$1""#,
            env!("CARGO_BIN_EXE_rmpi-wasm"),
        ])
        .arg(&module);
    refused(limited, &["64 ranks do not fit", "ulimit -v"]);
}

#[test]
fn the_room_that_a_refusal_names_is_really_there() {
    let scratch = Scratch::new();
    let throwing = "#include <mpi.h>
        int main() { MPI_Init(0, 0); try { throw 1; } catch (int) { MPI_Barrier(MPI_COMM_WORLD); } MPI_Finalize(); }";
    let throwing = scratch.compile(&scratch.write("throwing.cpp", throwing), &[]);
    // A default Linux holds so many in wasmtime's own layout.
    let modules = [(scratch.program("barrier", "MPI_Barrier(WORLD);"), 8790), (throwing, 6153)];
    for (module, usual_room) in modules {
        finish(&mut job(usual_room, &[], &module)).exits(0);
        let refusal = finish(&mut job(u32::MAX, &[], &module)).exits(2).stderr;
        let room = refusal.lines().next().unwrap().rsplit(' ').next().unwrap().parse().unwrap();
        assert!(room >= 20_000, "{refusal}");
        finish(&mut job(room, &[], &module)).exits(0);
    }
}

#[test]
fn ranks_past_the_usual_room_are_kept_apart_too() {
    let scratch = Scratch::new();
    let source = r#"#include <cstdlib>
        #include <exception>
        #include <mpi.h>
        volatile int forever = 1;
        int deeper(int n) { return forever ? deeper(n + 1) * n + deeper(n) : 0; }
        void nest(int n) { try { throw n; } catch (int caught) { if (n) nest(n - 1); if (caught != n) abort(); } }
        int main(int, char **argv) {
            int rank; MPI_Init(0, 0); MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 5 && *argv[1] == 'w') *(volatile char *)0xfffffff0 = 1;
            if (rank == 5 && *argv[1] == 'd') deeper(0);
            if (rank == 5) nest(5000), ((volatile char *)malloc(1 << 30))[(1 << 30) - 1] = 1;
            MPI_Finalize();
        }"#;
    let module = scratch.compile(&scratch.write("apart.cpp", source), &[]);
    let run = |how| finish(job(7000, &[], &module).arg(how));
    run("fine").exits(0);
    run("wild").exits(134).says(&["rank 5", "apart.cpp:10"]);
    run("deep").exits(134).says(&["rank 5", "stack"]);
}

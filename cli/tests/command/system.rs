//! What a 64-bit rank has of an operating system: a working directory, /tmp, links, locks, signals
//! and a clock of its processor time.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{
    Scratch, collect, finish, finish_with_input, in_browser, job, root, until_up,
};

/// Runs one of the cases of `system.c`.
fn case(name: &str, ranks: u32, options: &[&str]) -> Command {
    static FOLDER: LazyLock<Scratch> =
        LazyLock::new(|| Scratch::kept(concat!(env!("CARGO_CRATE_NAME"), "-system")));
    static MODULE: LazyLock<PathBuf> =
        LazyLock::new(|| FOLDER.compile(&root().join("cli/tests/command/system.c"), &[]));
    let mut command = job(ranks, options, &MODULE);
    command.arg(name);
    command
}

fn send(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

#[test]
fn a_job_that_handles_a_signal_saves_its_state_and_ends_by_itself() {
    for (signal, nodes) in [(Signal::TERM, "1"), (Signal::INT, "2")] {
        let child = until_up(&mut case("save", 3, &["--nodes", nodes]));
        send(&child, signal);
        let expected = format!("saved after {}\n", signal.as_raw()).repeat(3);
        assert_eq!(collect(child).exits(3).stdout, expected);
    }
}

#[test]
fn a_handler_runs_in_a_blocked_rank_and_an_unhandled_or_second_signal_ends_the_job() {
    for last in [Signal::TERM, Signal::USR2] {
        let mut child = until_up(&mut case("block", 2, &[]));
        for (signal, expected) in
            [(Signal::USR1, b"u1\n"), (Signal::TERM, b"te\n"), (Signal::USR1, b"u1\n")]
        {
            let mut line = [0; 3];
            send(&child, signal);
            child.stdout.as_mut().unwrap().read_exact(&mut line).unwrap();
            assert_eq!(&line, expected);
        }
        send(&child, last);
        let ran = collect(child);
        assert_eq!((ran.status.signal(), &*ran.stdout), (Some(last.as_raw()), ""), "{ran}");
    }
}

#[test]
fn handlers_alone_do_not_hide_a_deadlock() {
    let ran = finish(&mut case("deadlock", 2, &[])).says(&["deadlock", "MPI_Recv"]);
    assert!(!ran.status.success());
}

#[test]
fn with_a_seed_an_alarm_takes_no_real_time_and_processor_time_repeats() {
    let [first, second] =
        [(); 2].map(|()| finish(&mut case("watchdog", 3, &["--seed", "5"])).exits(7).stdout);
    assert_eq!(first, second);
    assert!((1..1_000_000).contains(&first.trim().parse::<u64>().unwrap()), "{first}");
}

#[test]
fn processor_time_goes_to_the_rank_that_has_computed() {
    finish(&mut case("compute", 6, &[])).exits(0);
}

#[test]
fn the_working_directory_is_real_only_beside_a_real_path() {
    let work = Scratch::new();
    let real = format!("{}\n", work.folder().canonicalize().unwrap().display());
    for (options, expected) in
        [(&[][..], "/work\n"), (&["--dir", ".::."], "/work\n"), (&["--dir", "."], &real)]
    {
        assert_eq!(
            finish(case("where", 1, options).current_dir(work.folder())).exits(0).stdout,
            expected
        );
    }
}

#[test]
fn tmp_is_private_unless_it_is_granted() {
    let (work, real) = (Scratch::new(), tempfile::NamedTempFile::new_in("/tmp").unwrap());
    fs::write(&real, "real").unwrap();
    let run = |name, options| {
        finish(case(name, 1, options).arg(real.path()).current_dir(work.folder())).exits(0)
    };
    let missing = run("read", &["--dir", "."]).says(&[real.path().to_str().unwrap(), "--dir"]);
    assert_eq!(missing.stdout, "No such file or directory\n");
    assert_eq!(run("write", &["--dir", "."]).stderr, "");
    assert_eq!(fs::read_dir(work.folder()).unwrap().count(), 0);
    run("write", &["--dir", ".::/tmp"]);
    let written = work.folder().join(real.path().file_name().unwrap());
    assert_eq!([real.path(), &written].map(|it| fs::read_to_string(it).unwrap()), ["real", "new"]);
}

#[test]
fn tmp_is_removed_however_the_job_ends() {
    // A tab keeps it in memory.
    if in_browser() {
        return;
    }
    let parent = Scratch::new();
    let count = || fs::read_dir(parent.folder()).unwrap().count();
    finish(case("abort", 2, &[]).env("TMPDIR", parent.folder())).exits(134);
    finish(case("block", 2, &["--timeout", "0.2"]).env("TMPDIR", parent.folder())).exits(110);
    assert_eq!(count(), 0);
    let child = until_up(case("block", 2, &["--nodes", "2"]).env("TMPDIR", parent.folder()));
    assert_eq!(count(), 2);
    send(&child, Signal::INT);
    assert_eq!((collect(child).status.signal(), count()), (Some(libc::SIGINT), 0));
}

#[test]
fn a_rename_out_of_tmp_fails_only_across_file_systems() {
    let (work, parent) = (Scratch::new(), "/dev/shm");
    let device = |path: &Path| path.metadata().unwrap().dev();
    let is_moved = in_browser() || device(work.folder()) == device(parent.as_ref());
    let mut command = case("move", 1, &["--dir", "."]);
    let ran = finish(command.env("TMPDIR", parent).current_dir(work.folder())).exits(0);
    assert_eq!(ran.stdout, if is_moved { "moved\n" } else { "EXDEV\n" });
    assert_eq!(work.path("file").exists(), is_moved);
}

#[test]
fn an_absolute_link_works_if_it_leads_into_a_grant() {
    let scratch = Scratch::new();
    let [file, secret] = [("data/in", "found"), ("secret", "secret")]
        .map(|(name, text)| scratch.write(name, text).canonicalize().unwrap());
    fs::create_dir(scratch.path("work")).unwrap();
    for (target, name) in [(&*file, "file"), (file.parent().unwrap(), "folder"), (&secret, "out")] {
        symlink(target, scratch.path("work").join(name)).unwrap();
    }
    let run = |name, data, args: &[&str]| {
        let mut command = case(name, 1, &["--dir", ".", "--dir", data]);
        finish(command.args(args).current_dir(scratch.path("work"))).exits(0)
    };
    for data in ["../data", "../data::/input"] {
        let ran = run("read", data, &["file", "folder/in", "out"]).says(&["\"out\"", "--dir"]);
        assert_eq!(ran.stdout, "found\nfound\nPermission denied\n");
    }
    let refused = run("link", "../data", &[secret.to_str().unwrap()]).says(&["--dir"]);
    assert_eq!(refused.stdout, "Permission denied\nNo such file or directory\n");
    assert_eq!(run("link", "../data::/input", &["/input/in"]).stdout, "made\nfound\n");
    assert_eq!(fs::read_link(scratch.path("work/made")).unwrap(), file);
}

#[test]
fn a_rank_that_ends_releases_its_locks() {
    finish(&mut case("end", 3, &[])).exits(0);
}

#[test]
fn locks_hold_between_processes() {
    // A tab has its own copy of each file.
    if in_browser() {
        return;
    }
    let work = Scratch::new();
    work.write("lock", "");
    let attempt =
        || finish(case("try", 1, &["--dir", "."]).current_dir(work.folder())).exits(0).stdout;
    let mut holder = until_up(case("hold", 1, &["--dir", "."]).current_dir(work.folder()));
    assert_eq!(attempt(), "-1 -1\n");
    drop(holder.stdin.take());
    collect(holder).exits(0);
    assert_eq!(attempt(), "0 0\n");
}

/// A module of 4 GiB whose `_start` is `body`, and traps if one of its `$expect`s fails.
fn module_with(body: &str) -> String {
    format!(
        r#"(module
        (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
        (import "wasi_snapshot_preview1" "path_open" (func $open (param i32 i32 i32 i32 i32 i64 i64 i32 i32) (result i32)))
        (import "rmpi:mpi/environment@0.1.0" "processor-name" (func $name (param i32 i32 i32)))
        (import "rmpi:system@0.1.0" "lock_file" (func $lock_file (param i32 i32) (result i32)))
        (import "rmpi:system@0.1.0" "lock_range" (func $lock (param i32 i32 i64 i64) (result i32)))
        (import "rmpi:system@0.1.0" "test_range" (func $test (param i32 i32 i64 i64 i32) (result i32)))
        (import "rmpi:system@0.1.0" "write_changes" (func $changes (param i32 i64 i32 i32 i32) (result i32)))
        (memory (export "memory") 1) (data (i32.const 100) "file")
        (func $expect (param i32 i32) (if (i32.ne (local.get 0) (local.get 1)) (then unreachable)))
        (func (export "_start")
            (call $expect (memory.grow (i32.const 65535)) (i32.const 1))
            (call $expect (i32.const 0) (call $open (i32.const 3) (i32.const 0) (i32.const 100) (i32.const 4)
                (i32.const 1) (i64.const 66) (i64.const 0) (i32.const 0) (i32.const -4)))
            (call $expect (i32.load (i32.const -4)) (i32.const 4))
            {body}))"#
    )
}

#[test]
fn buffers_may_reach_to_the_very_end_of_4_gib() {
    let work = Scratch::new();
    let body = r#"(i32.store (i32.const -32) (i32.const -9)) (i32.store (i32.const -28) (i32.const 9))
        (call $expect (call $random (i32.const -9) (i32.const 9)) (i32.const 0))
        (call $name (i32.const -9) (i32.const 9) (i32.const -24))
        (call $expect (call $write (i32.const 1) (i32.const -32) (i32.const 1) (i32.const -24)) (i32.const 0))
        (call $expect (call $read (i32.const 0) (i32.const -32) (i32.const 1) (i32.const -24)) (i32.const 0))
        (call $expect (call $write (i32.const 4) (i32.const -32) (i32.const 1) (i32.const -24)) (i32.const 0))
        (i32.store8 (i32.const -1) (i32.const 33))
        (call $expect (call $changes (i32.const 4) (i64.const 0) (i32.const -1) (i32.const 200) (i32.const 1)) (i32.const 0))
        (call $expect (call $test (i32.const 4) (i32.const 1) (i64.const 0) (i64.const 0) (i32.const -20)) (i32.const 0))
        (call $expect (i32.load (i32.const -4)) (i32.const 2))"#;
    let module = work.assemble("end.wasm", &module_with(body));
    let mut command = job(1, &["--dir", ".::."], &module);
    let ran = finish_with_input(command.current_dir(work.folder()), b"123456789").exits(0);
    assert_eq!(
        (&*ran.stdout, &*fs::read_to_string(work.path("file")).unwrap()),
        ("localhost", "!23456789")
    );
}

#[test]
fn bad_arguments_of_a_lock_or_a_mapping_fail_the_call_or_the_rank() {
    let (work, most) = (Scratch::new(), i64::MAX);
    let [badf, inval, overflow] = [8, 28, 61];
    let calls = [
        ("$lock_file (i32.const 1) (i32.const 1)".into(), badf),
        ("$lock_file (i32.const 4) (i32.const -1)".into(), inval),
        ("$lock (i32.const -1) (i32.const 1) (i64.const 0) (i64.const 0)".into(), badf),
        ("$lock (i32.const 4) (i32.const 1) (i64.const 5) (i64.const -1)".into(), inval),
        (format!("$lock (i32.const 4) (i32.const 1) (i64.const {most}) (i64.const 2)"), overflow),
        (format!("$lock (i32.const 4) (i32.const 1) (i64.const {most}) (i64.const 1)"), 0),
        (
            "$test (i32.const 4) (i32.const 2) (i64.const 0) (i64.const 0) (i32.const 0)".into(),
            inval,
        ),
        (
            "$changes (i32.const 4) (i64.const -1) (i32.const 100) (i32.const 0) (i32.const 4)"
                .into(),
            inval,
        ),
        (
            "$changes (i32.const 3) (i64.const 0) (i32.const 100) (i32.const 0) (i32.const 4)"
                .into(),
            badf,
        ),
        (
            format!(
                "$changes (i32.const 4) (i64.const {most}) (i32.const 100) (i32.const 0) (i32.const 4)"
            ),
            0,
        ),
    ];
    let checks = calls.map(|(call, errno): (String, _)| {
        format!("(call $expect (call {call}) (i32.const {errno}))")
    });
    let wild = "(drop (call $changes (i32.const 4) (i64.const 0) (i32.const -1) (i32.const 0) (i32.const 2)))";
    let module = work.assemble("bad.wasm", &module_with(&(checks.concat() + wild)));
    let ran = finish(job(1, &["--dir", ".::."], &module).current_dir(work.folder())).exits(134);
    assert!(!ran.stderr.contains("unreachable"), "{ran}");
    assert_eq!(fs::read(work.path("file")).unwrap(), b"");
}

//! Compiled code is kept, and trusted only if the command wrote it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::support::{Scratch, collect, finish, job, start};

fn exiting_with(scratch: &Scratch, status: i32) -> PathBuf {
    let text = format!(
        r#"(module (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (memory (export "memory") 1) (func (export "_start") (call $exit (i32.const {status}))))"#
    );
    scratch.assemble(&format!("{status}.wasm"), &text)
}

/// Runs the module, and returns the cache's only entry.
#[track_caller]
fn run_with(cache: &Path, module: &Path, status: i32) -> PathBuf {
    finish(job(1, &[], module).env("RMPI_WASM_CACHE", cache)).exits(status);
    let entries: Vec<_> = fs::read_dir(cache).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(entries.len(), 1);
    entries[0].clone()
}

#[test]
fn an_entry_is_reused_and_a_damaged_one_replaced() {
    let scratch = Scratch::new();
    let (cache, module) = (scratch.path("cache"), exiting_with(&scratch, 3));
    let entry = run_with(&cache, &module, 3);
    let (inode, code) = (entry.metadata().unwrap().ino(), fs::read(&entry).unwrap());
    assert_eq!(run_with(&cache, &module, 3).metadata().unwrap().ino(), inode);
    for damaged in [&[][..], &code[..code.len() / 2], &vec![0xcc; code.len()]] {
        fs::write(&entry, damaged).unwrap();
        assert!(fs::read(run_with(&cache, &module, 3)).unwrap() == code);
    }
}

#[test]
fn a_guest_that_was_granted_the_cache_cannot_plant_code_in_it() {
    let scratch = Scratch::new();
    let body = r#"static char code[1 << 20];
        size_t length = fread(code, 1, sizeof code, fopen(argv[2], "r"));
        if (*argv[1] != 'o') assert(remove(argv[3]) == 0);
        if (*argv[1] == 'l') assert(link(argv[2], argv[3]) == 0);
        else { FILE *file = fopen(argv[3], "w"); assert(fwrite(code, 1, length, file) == length); fclose(file); }"#;
    let planter = scratch.program("plant", body);
    let (cache, victim) = (scratch.path("cache"), exiting_with(&scratch, 3));
    let planted = run_with(&scratch.path("other"), &exiting_with(&scratch, 66), 66);
    let entry = run_with(&cache, &victim, 3);
    for way in ["overwrite", "replace", "link"] {
        finish(
            job(1, &["--dir", scratch.folder().to_str().unwrap()], &planter)
                .arg(way)
                .args([&planted, &entry]),
        )
        .exits(0);
        assert!(fs::read(&entry).unwrap() == fs::read(&planted).unwrap());
        run_with(&cache, &victim, 3);
    }
}

#[test]
fn a_home_that_cannot_be_written_costs_nothing_but_time() {
    let scratch = Scratch::new();
    // Not even root can make a folder inside a file.
    let home = scratch.write("home", "");
    let mut command = job(1, &[], &exiting_with(&scratch, 0));
    command
        .env_remove("RMPI_WASM_CACHE")
        .env_remove("XDG_CACHE_HOME")
        .env("HOME", &home)
        .env("TMPDIR", &home);
    assert_eq!(finish(&mut command).exits(0).stderr, "");
}

#[test]
fn processes_can_fill_one_cache_at_once() {
    let scratch = Scratch::new();
    let (cache, module) = (scratch.path("cache"), exiting_with(&scratch, 3));
    let children: Vec<_> =
        (0..8).map(|_| start(job(1, &[], &module).env("RMPI_WASM_CACHE", &cache))).collect();
    for child in children {
        collect(child).exits(3);
    }
    run_with(&cache, &module, 3);
}

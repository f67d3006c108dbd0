//! A guest has what it was granted, and no more.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Scratch, finish, in_browser, job};

/// Prints the first line of each file named, or why it cannot.
const READ: &str = r#"for (int i = 1; i < argc; i++) {
        char line[100]; FILE *file = fopen(argv[i], "r");
        puts(file ? fgets(line, sizeof line, file) : strerror(errno));
    }"#;

#[test]
fn only_the_variables_given_are_there() {
    let scratch = Scratch::new();
    let module = scratch
        .program("env", "extern char **environ; for (char **it = environ; *it; it++) puts(*it);");
    assert_eq!(finish(job(1, &[], &module).env("SECRET", "1")).exits(0).stdout, "");
    let options =
        ["--env", "A=0", "--env", "A=b=c", "--env", "MINE", "--env", "UNSET", "--env", "EMPTY="];
    let ran = finish(job(1, &options, &module).env("MINE", "é").env_remove("UNSET")).exits(0);
    assert_eq!(ran.sorted_lines(), ["A=b=c", "EMPTY=", "MINE=é"]);
}

#[test]
fn without_a_grant_every_path_is_refused_and_the_user_told_once() {
    let scratch = Scratch::new();
    let absolute = scratch.write("in.txt", "secret");
    let body = format!(
        r#"{READ} assert(!fopen("out.txt", "w") && mkdir("new", 0777) && remove("in.txt") && !opendir("."));"#
    );
    let module = scratch.program("read", &body);
    let mut command = job(4, &[], &module);
    command.args(["in.txt", "/etc/passwd"]).arg(&absolute);
    let ran = finish(command.current_dir(scratch.folder())).exits(0);
    // A job's /tmp is its own, and starts empty.
    let denied = "Permission denied";
    let last = if absolute.starts_with("/tmp") { "No such file or directory" } else { denied };
    assert_eq!(ran.sorted_lines(), [[last; 4], [denied; 4], [denied; 4]].concat());
    assert_eq!(ran.says(&["\"in.txt\"", "--dir"]).stderr.lines().count(), 1);
    assert!(absolute.exists() && !scratch.path("out.txt").exists());
}

#[test]
fn each_spelling_of_a_grant_allows_each_spelling_of_a_path() {
    let scratch = Scratch::new();
    let file = scratch.write("work/data/in.txt", "found").canonicalize().unwrap();
    let module = scratch.program("read", &format!(r#"{READ} assert(opendir("./data"));"#));
    let above: Vec<_> = file.ancestors().map(|folder| folder.to_str().unwrap()).collect();
    let folders = [".", "./", "data", "./data/", "..", "../work", above[1], above[2], above[3]];
    // A browser would have to copy the whole disk.
    for folder in folders.into_iter().chain((!in_browser()).then_some("/")) {
        let mut command = job(2, &["--dir", folder], &module);
        let ran =
            finish(command.args(["data/in.txt", "./data/in.txt", above[0]]).current_dir(above[2]))
                .exits(0);
        assert_eq!((ran.sorted_lines(), &*ran.stderr), (vec!["found"; 6], ""), "--dir {folder}");
    }
}

#[test]
fn a_grant_can_have_another_name_and_be_written() {
    let scratch = Scratch::new();
    let module = scratch
        .program("write", r#"FILE *file = fopen(argv[1], "a"); fputs("x", file); fclose(file);"#);
    for (guest, path) in [("/out", "/out/a"), (".", "b")] {
        let grant = format!("{}::{guest}", scratch.folder().display());
        finish(job(3, &["--dir", &grant], &module).arg(path)).exits(0);
    }
    assert_eq!(
        ["a", "b"].map(|name| fs::read_to_string(scratch.path(name)).unwrap()),
        ["xxx", "xxx"]
    );
}

#[test]
fn nothing_leads_out_of_a_grant() {
    let scratch = Scratch::new();
    let secret = scratch.write("secret.txt", "secret");
    scratch.write("work/in.txt", "found");
    symlink(&secret, scratch.path("work/absolute")).unwrap();
    symlink("../secret.txt", scratch.path("work/relative")).unwrap();
    let module = scratch.program("read", READ);
    let read = |path| {
        finish(job(1, &["--dir", "."], &module).arg(path).current_dir(scratch.path("work")))
            .exits(0)
    };
    for path in ["../secret.txt", "absolute", "relative", secret.to_str().unwrap()] {
        let ran = read(path).says(&["refused", "--dir"]);
        assert!(!ran.stdout.contains("secret"), "{ran}");
    }
    let missing = read("missing.txt");
    assert_eq!((&*missing.stdout, &*missing.stderr), ("No such file or directory\n", ""));
}

#[test]
fn a_rank_has_no_socket_and_does_not_learn_the_hosts_name() {
    let scratch = Scratch::new();
    let body = r#"int accept(int, void *, void *), length;
        for (int fd = 0; fd < 64; fd++) assert(accept(fd, 0, 0) < 0);
        char name[MPI_MAX_PROCESSOR_NAME];
        MPI_Get_processor_name(name, &length);
        puts(name);"#;
    assert_eq!(
        finish(&mut job(1, &[], &scratch.program("net", body))).exits(0).stdout,
        "localhost\n"
    );
}

#[test]
fn past_max_memory_malloc_fails_and_the_user_is_told_once() {
    let scratch = Scratch::new();
    let body = r#"void *volatile block = malloc(16 << 20); assert(block); block = malloc(16 << 20); puts(block ? "more" : "full");"#;
    let module = scratch.program("hog", body);
    let ran = finish(&mut job(3, &["--max-memory", "32M"], &module))
        .exits(0)
        .says(&["32 MiB", "--max-memory"]);
    assert_eq!((ran.sorted_lines(), ran.stderr.lines().count()), (vec!["full"; 3], 1));
    assert_eq!(finish(&mut job(1, &[], &module)).exits(0).stdout, "more\n");
}

#[test]
fn a_module_gets_no_deeper_calls_by_claiming_a_stack_that_it_lacks() {
    let scratch = Scratch::new();
    let text = r#"(module (memory (export "memory") 1)
        (global (export "__stack_pointer") (mut i32) (i32.const 0x40000000))
        (func $down (param i32) (if (local.get 0) (then (call $down (i32.sub (local.get 0) (i32.const 1))))))
        (func (export "_start") (call $down (i32.const 4000000))))"#;
    let module = scratch.assemble("deep.wasm", text);
    finish(&mut job(1, &[], &module)).exits(134).says(&["call stack exhausted"]);
}

#[test]
fn a_table_cannot_grow_without_bound() {
    let scratch = Scratch::new();
    let text = r#"(module (memory (export "memory") 1) (table 1 funcref)
        (func (export "_start") (if (i32.ne (table.grow (ref.null func) (i32.const 100000000)) (i32.const -1)) (then unreachable))))"#;
    finish(&mut job(1, &[], &scratch.assemble("table.wasm", text))).exits(0);
}

//! What crashes on Linux fails here, with the rank, the line and the cause.

use std::fs;

use crate::support::{Scratch, finish, job, root};

const MISTAKES: [(&str, &str); 17] = [
    ("branch", "null pointer"),
    ("store", "null pointer"),
    ("load", "null pointer"),
    ("atoi", "null pointer"),
    ("fopen", "null pointer"),
    ("memcpy", "null pointer"),
    ("double", "double free"),
    ("joined", "double free"),
    ("inner", "malloc did not return this pointer"),
    ("stack", "the pointer is to the stack"),
    ("global", "the pointer is to a global"),
    ("realloc", "double free"),
    ("overrun", "written past the end of this block"),
    (
        "smash",
        "stack smashing detected: this function has written past the end of a local array\n    in greet",
    ),
    ("assert", "the assertion `argc == 3` is false"),
    ("abort", "abort was called"),
    ("raise", "SIGTERM"),
];

#[test]
fn each_crash_is_reported_by_its_line_in_both_hosts() {
    let (scratch, source) = (Scratch::new(), root().join("tests/programs/crashes.c"));
    let module = scratch.compile(&source, &["-fstack-protector-strong"]);
    let text = fs::read_to_string(source).unwrap();
    for (mistake, cause) in MISTAKES {
        let line = text.lines().position(|line| line.ends_with(&format!("// {mistake}"))).unwrap();
        let (variable, place) = (format!("MISTAKE={mistake}"), format!("crashes.c:{}", line + 1));
        for host in [&[][..], &["--browser"]] {
            finish(&mut job(2, &[&["--env", &variable], host].concat(), &module))
                .exits(if mistake == "raise" { 143 } else { 134 })
                .says(&["rank 1 ", cause, &place]);
        }
    }
}

#[test]
fn an_allocation_past_4_gib_fails_with_the_reason() {
    let scratch = Scratch::new();
    let source = r#"#include <errno.h>
        #include <stdio.h>
        #include <stdlib.h>
        char *volatile block;
        int main(void) {
            block = calloc(2100, 1 << 20);
            block[0] = 1;
            block = realloc(block, 4080L << 20);
            block[(4080L << 20) - 1] = block[0];
            block = malloc(100 << 20);
            printf("%d\n", !block && errno == ENOMEM);
        }"#;
    let module = scratch.compile(&scratch.write("app.c", source), &[]);
    for host in [&[][..], &["--browser"]] {
        let ran = finish(&mut job(1, host, &module)).exits(0);
        assert_eq!(ran.says(&["could not allocate 104857600 bytes", "4 GiB"]).stdout, "1\n");
    }
}

//! `shmem.h` as a compiler and a linker see it, and what OpenSHMEM takes from the command.

mod support;

use std::fs;

use support::{Scratch, finish, job, root, target};

fn program(scratch: &Scratch, body: &str) -> std::path::PathBuf {
    let source = format!(
        "#include <mpp/shmemx.h>\n#include <stdio.h>\n\
         int main(void) {{\nshmem_init();\n{body}\nshmem_finalize();\n}}\n"
    );
    scratch.compile(&scratch.write("program.c", source), &["-Wall", "-Werror"])
}

#[test]
fn every_declared_function_links_under_both_names() {
    let header = fs::read_to_string(target().join("share/rmpi-wasm/include/pshmem.h")).unwrap();
    let names: Vec<_> = (header.lines().filter(|line| line.ends_with(");")))
        .map(|line| line.split('(').next().unwrap().rsplit([' ', '*']).next().unwrap())
        .flat_map(|name| [name, &name[1..]])
        .collect();
    assert!(names.len() >= 2 * 1700, "only {} names are declared", names.len());

    let scratch = Scratch::new();
    let source = format!(
        "#include <pshmem.h>\nvoid *volatile all[] = {{{}}};\nint main(int n, char **v) {{ return !all[n]; }}",
        names.join(",\n")
    );
    let module = scratch.compile(&scratch.write("all.c", source), &["-Wl,--fatal-warnings"]);
    finish(&mut job(1, &[], &module)).exits(0);
}

#[test]
fn an_mpi_program_holds_none_of_it() {
    let scratch = Scratch::new();
    let module = fs::read(scratch.compile(&root().join("examples/c/pi.c"), &[])).unwrap();
    for name in ["shmem_", "::shmem::", "rmpi:mpi/windows@0.1.0\x06create"] {
        assert!(!module.windows(name.len()).any(|word| word == name.as_bytes()), "it has {name}");
    }
}

#[test]
fn the_header_suits_old_and_new_languages() {
    let scratch = Scratch::new();
    let source = "#include <shmem.h>\nstatic long cell;\nint main(void) {\n\
                  shmem_init(); shmem_wait_until(&cell, SHMEM_CMP_EQ, 0); shmem_finalize(); return 0; }\n";
    for (file, standard) in [("a.c", "c89"), ("a.c", "c11"), ("a.cpp", "c++98")] {
        let flags = [&format!("-std={standard}"), "-Wall", "-Wextra", "-pedantic", "-Werror"];
        finish(&mut job(1, &[], &scratch.compile(&scratch.write(file, source), &flags))).exits(0);
    }
}

#[test]
fn a_global_exit_ends_the_job_with_its_status() {
    let scratch = Scratch::new();
    let module = program(&scratch, "if (shmem_my_pe() == 1) shmem_global_exit(7);");
    finish(&mut job(3, &[], &module))
        .exits(7)
        .says(&["PE 1 called shmem_global_exit with code 7\n    in main"]);
}

#[test]
fn the_heap_takes_only_the_memory_that_it_needs() {
    let scratch = Scratch::new();
    let module = program(
        &scratch,
        "if (shmem_malloc(40 << 20)) return 3;\n\
         if (!shmem_malloc(20 << 20) || !shmem_malloc(1 << 20)) return 4;",
    );
    let run = |variable| finish(&mut job(2, &["--max-memory", "32M", "--env", variable], &module));
    run("SHMEM_DEBUG=1").exits(0).says(&["the symmetric heap has grown to 20971520 bytes"]);
    run("SMA_VERSION=1").exits(0).says(&["OpenSHMEM 1.5, rmpi-wasm"]);
    run("SHMEM_INFO=1").exits(0).says(&["SHMEM_SYMMETRIC_SIZE"]);
    run("SHMEM_SYMMETRIC_SIZE=.02GB").exits(0);
    run("SHMEM_SYMMETRIC_SIZE=1g").exits(39).says(&["shmem_init: there is no memory for"]);
    run("SHMEM_SYMMETRIC_SIZE=lots").exits(13).says(&["\"lots\", not a size"]);
}

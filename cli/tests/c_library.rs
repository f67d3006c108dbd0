//! `mpi.h` and `libmpi.a` as a compiler and a linker see them.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use support::{Scratch, finish, job, root, target};

fn header() -> String {
    fs::read_to_string(target().join("share/rmpi-wasm/include/mpi.h")).unwrap()
}

/// The names of the functions that the header declares.
fn declared(header: &str) -> BTreeSet<&str> {
    let prototypes =
        header.lines().filter(|line| line.ends_with(");") && !line.starts_with("typedef"));
    prototypes.map(|line| line.split([' ', '(']).nth(1).unwrap()).collect()
}

fn holds(module: &Path, text: &str) -> bool {
    fs::read(module).unwrap().windows(text.len()).any(|window| window == text.as_bytes())
}

#[test]
fn every_declared_function_links_under_both_names() {
    let header = header();
    let names = declared(&header);
    let (profiling, plain): (Vec<&str>, Vec<&str>) =
        names.iter().partition(|name| name.starts_with('P'));
    assert!(plain.iter().eq(profiling.iter().map(|name| &name[1..]).collect::<Vec<_>>().iter()));
    assert!(plain.len() >= 610, "only {} functions are declared", plain.len());

    let scratch = Scratch::new();
    let table = Vec::from_iter(names).join(",\n");
    let source = format!(
        "#include <mpi.h>\nvoid *volatile all[] = {{{table}}};\nint main(int n, char **v) {{ return !all[n]; }}"
    );
    // A prototype that differs from its function is only a warning to the linker.
    let module = scratch.compile(&scratch.write("all.c", source), &["-Wl,--fatal-warnings"]);
    finish(&mut job(1, &[], &module)).exits(0);
}

#[test]
fn unused_functions_and_imports_drop_out() {
    let scratch = Scratch::new();
    let module = scratch.compile(&root().join("examples/c/hello.c"), &[]);
    assert!(holds(&module, "PMPI_Comm_rank"));
    assert!(!holds(&module, "PMPI_Send"));
    assert!(!holds(&module, "path_open"));
    // An import is its module's name and its own, each after its length.
    assert!(holds(&module, "rmpi:mpi/environment@0.1.0\x04open"));
    assert!(!holds(&module, "rmpi:mpi/messages@0.1.0\x04send"));
}

#[test]
fn the_header_suits_old_and_new_languages() {
    let scratch = Scratch::new();
    for (file, standard) in [("a.c", "c89"), ("a.c", "c23"), ("a.cpp", "c++98"), ("a.cpp", "c++23")]
    {
        let source = scratch.write(
            file,
            "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0) || MPI_Finalize(); }\n",
        );
        let module = scratch.compile(
            &source,
            &[&format!("-std={standard}"), "-Wall", "-Wextra", "-pedantic", "-Werror"],
        );
        finish(&mut job(1, &[], &module)).exits(0);
    }
}

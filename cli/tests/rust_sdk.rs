//! The `rmpi` crate as a project outside the checkout uses it.

mod support;

use std::fs;
use std::process::Command;

use support::{Scratch, finish, rmpi_wasm, root, target, variables_of};

/// Cargo for the wasm target, with `rmpi-wasm run` as its runner. It shares the checkout's built
/// dependencies.
fn cargo(subcommand: &str) -> Command {
    let runner = rmpi_wasm();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([subcommand, "--release", "--target", "wasm32-wasip1", "--config"]);
    cargo.arg(format!(
        "target.wasm32-wasip1.runner = [{:?}, 'run', '-n', '3']",
        runner.get_program()
    ));
    cargo.envs(variables_of(&runner));
    cargo.env("CARGO_TARGET_DIR", target());
    cargo
}

fn project(name: &str, main: &str) -> Scratch {
    let scratch = Scratch::new();
    let sdk = root().join("guest-sdk/rust");
    let manifest = format!(
        "[package]\nname = {name:?}\nedition = '2024'\n[dependencies]\nrmpi.path = {sdk:?}\n"
    );
    scratch.write("Cargo.toml", manifest);
    scratch.write("Cargo.lock", fs::read(root().join("Cargo.lock")).unwrap());
    scratch.write("src/main.rs", main);
    scratch
}

#[test]
fn cargo_runs_an_outside_project() {
    let project =
        project("outside", &fs::read_to_string(root().join("examples/rust/hello.rs")).unwrap());
    let finished = finish(cargo("run").current_dir(project.folder())).exits(0);
    assert_eq!(
        finished.sorted_lines(),
        [0, 1, 2].map(|rank| format!("Hello from rank {rank} of 3"))
    );
}

#[test]
fn the_examples_in_its_documentation_run() {
    let finished = finish(cargo("test").args(["--doc", "-p", "rmpi"]).current_dir(root())).exits(0);
    assert!(
        finished.stdout.contains("scope") && finished.stdout.contains(" 0 ignored"),
        "{finished}"
    );
}

/// In `tests/rejected`, a comment after code holds a part of the error that its line must get.
#[test]
fn unsound_programs_do_not_compile() {
    for entry in fs::read_dir(root().join("tests/rejected")).unwrap() {
        let source = fs::read_to_string(entry.unwrap().path()).unwrap();
        let project = project("rejected", &source);
        let finished =
            finish(cargo("build").arg("--message-format=short").current_dir(project.folder()))
                .exits(101);
        for (line, number) in source.lines().zip(1..) {
            let place = format!("src/main.rs:{number}:");
            let mut errors = finished
                .stderr
                .lines()
                .filter(|error| error.starts_with(&place) && error.contains(": error"));
            let as_marked = match line.split_once(" // ") {
                Some((_, wanted)) => errors.any(|error| error.contains(wanted)),
                None => errors.next().is_none(),
            };
            assert!(as_marked, "line {number}: {line}\n{}", finished.stderr);
        }
    }
}

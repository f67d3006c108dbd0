//! The `rmpi` crate as a project outside the checkout uses it.

mod support;

use std::fs;
use std::process::Command;

use support::{Finished, Scratch, finish, rmpi_wasm, root, shell, target, variables_of};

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

/// Runs the manual's set-up in a project, and then a line of shell script.
fn set_up_and(project: &Scratch, name: &str, line: &str) -> Finished {
    project.write("Cargo.toml", format!("[package]\nname = {name:?}\nedition = '2024'\n"));
    project.write("Cargo.lock", fs::read(root().join("Cargo.lock")).unwrap());
    let manual = fs::read_to_string(root().join("docs/rust.md")).unwrap();
    let steps = manual.split("```").find_map(|block| block.strip_prefix("sh\n")).unwrap();
    let start = r#"export PATH="$SHARE/../../release:$PATH" CARGO_TARGET_DIR="$SHARE/../..""#;
    shell(project, &format!("{start}\n{steps}\n{line}"))
}

#[test]
fn a_project_set_up_as_the_manual_says_checks_for_the_host_and_runs_each_test() {
    let project = Scratch::new();
    let tests = r#"fn main() { rmpi::run(|world| Ok(world.barrier()?)) }
        fn size_is(size: usize) { rmpi::run(|world| Ok(assert_eq!(world.size(), size, "a wrong size"))) }
        #[test] fn first() { size_is(4) }
        #[test] fn second() { size_is(4) }
        #[test] fn third() { main() }"#;
    project.write("src/main.rs", tests);
    let line = "cargo check --release --target host-tuple; cargo test --release";
    let finished = set_up_and(&project, "rmpi-tested", line).exits(0);
    assert_eq!(finished.stdout.matches("3 passed").count(), 4, "{finished}");
    let line = "RMPI_WASM_RANKS=2 cargo test --release";
    fs::remove_dir_all(project.path(".cargo")).unwrap();
    set_up_and(&project, "rmpi-tested", line).exits(134).says(&["a wrong size"]);
}

/// The steps are those of rsmpi's build script, which takes `MPICC` from the configuration.
#[test]
fn a_program_links_the_c_interface_as_rsmpi_does() {
    let scratch = Scratch::new();
    for name in ["binding.c", "binding.rs"] {
        scratch.write(name, fs::read(root().join("tests/programs/rust").join(name)).unwrap());
    }
    let config = finish(rmpi_wasm().args(["rust", "config", "--rsmpi"])).exits(0).stdout;
    let config: toml::Table = toml::from_str(&config).unwrap();
    scratch.write("MPICC", config["env"]["MPICC"]["value"].as_str().unwrap());
    let line = r#"eval "set -- $("$(cat MPICC)" -show)"; "$1" "$2" -c binding.c
        rustc --edition 2024 --target wasm32-wasip1 binding.rs -Clink-arg=binding.o "$3" "$4"
        for how in '' --check '--nodes 2' --browser; do mpiexec -n 3 $how binding.wasm; done"#;
    assert_eq!(shell(&scratch, line).exits(0).stdout, "ok\n".repeat(4));
}

#[test]
fn rsmpis_closures_need_no_libffi() {
    let scratch = Scratch::new();
    let manifest =
        "[package]\nname = 'closures'\nedition = '2024'\n[dependencies]\nlibffi = '5.1'\n";
    scratch.write("Cargo.toml", manifest);
    scratch.write("src/main.rs", fs::read(root().join("tests/programs/rust/closures.rs")).unwrap());
    let config = finish(rmpi_wasm().args(["rust", "config", "--rsmpi"])).exits(0).stdout;
    scratch.write(".cargo/config.toml", config);
    let line = "cargo build --offline --target-dir built; mpiexec -n 1 built/*/debug/closures.wasm";
    assert_eq!(shell(&scratch, line).exits(0).stdout, "ok\n");
}

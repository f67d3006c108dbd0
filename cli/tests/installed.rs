//! The three ways to have rmpi-wasm without a checkout.

mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use support::{Scratch, finish, rmpi_wasm, root, start, target};

/// For what may take longer than [`finish`] waits.
#[track_caller]
fn succeed(command: &mut Command) {
    let ran = command.output().unwrap();
    assert!(ran.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&ran.stderr));
}

/// A repository with the checkout's files as they are now, and its URL.
fn repository() -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"git init -q "$0"; export GIT_DIR="$0/.git" GIT_WORK_TREE=.
        git add -A; git -c user.name=test -c user.email=test@localhost commit -qm all"#;
    succeed(Command::new("sh").args(["-ec", script]).arg(folder.path()).current_dir(root()));
    let url = format!("file://{}", folder.path().display());
    (folder, url)
}

#[test]
fn the_archive_works_wherever_it_is_unpacked() {
    let scratch = Scratch::new();
    let archive = fs::read_dir(target().join("dist")).expect("run `make dist` first").next();
    let mut tar = Command::new("tar");
    succeed(
        tar.arg("-xf")
            .arg(archive.unwrap().unwrap().path())
            .arg("--strip-components=1")
            .current_dir(scratch.folder()),
    );
    let shell = |line: &str| {
        let mut shell = Command::new("sh");
        let line = format!(r#"PATH="$PWD/bin:$PWD/share/rmpi-wasm/bin:$PATH"; {line}"#);
        shell.args(["-ec", &line]).env("RMPI_WASM_CACHE", "").current_dir(scratch.folder());
        shell
    };
    assert_eq!(
        fs::read_dir(scratch.path("bin")).unwrap().count(),
        1,
        "nothing is shadowed unasked"
    );
    let links = finish(&mut shell("find . -type l -exec readlink -f {} +")).exits(0).stdout;
    let own = scratch.path("bin/rmpi-wasm").canonicalize().unwrap();
    assert!(links.lines().count() >= 6 && links.lines().all(|it| Path::new(it) == own), "{links}");
    let shown = finish(&mut shell("mpicc -show")).exits(0).stdout;
    assert!(!shown.contains(root().to_str().unwrap()), "{shown}");

    let line =
        r"cd share/rmpi-wasm/docs; grep -oh ']([^)#:]*[)#]' *.md | tr -d '])(#' | xargs ls -d";
    assert!(finish(&mut shell(line)).exits(0).stdout.contains("../examples/c/"), "no link is dead");

    let line = "mpicc -o pi share/rmpi-wasm/examples/c/pi.c; mpiexec -n 4 pi; rmpi-wasm run --browser -n 2 pi";
    assert_eq!(finish(&mut shell(line)).exits(0).stdout.matches("3.14159").count(), 2);

    let mut server = start(&mut shell("exec rmpi-wasm playground --listen 127.0.0.1:0"));
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (address, mut page) = (url.split('/').nth(2).unwrap(), String::new());
    let mut stream = TcpStream::connect(address).unwrap();
    write!(stream, "GET / HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut page).unwrap();
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(page.starts_with("HTTP/1.1 200") && page.contains("id=\"run\""), "{page:.300}");
}

#[test]
fn cargo_install_gives_run_and_the_step_to_the_rest() {
    let (scratch, (_repository, url)) = (Scratch::new(), repository());
    // A copy of the built dependencies saves their build, and leaves the checkout's command alone.
    let built = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    // Other tests run Cargo, whose files must not come and go during the copy.
    let cargos_lock = fs::File::open(target().join("release/.cargo-lock")).unwrap();
    cargos_lock.lock().unwrap();
    succeed(Command::new("cp").arg("-a").arg(target().join("release")).arg(built.path()));
    drop(cargos_lock);
    // Stock Rust has none of these.
    for tool in ["clang", "clang-22", "node", "npm", "make", "wasm-pack"] {
        let absent = scratch.write(&format!("absent/{tool}"), "#!/bin/sh\nexit 127");
        succeed(Command::new("chmod").arg("+x").arg(absent));
    }
    let path = format!("{}:{}", scratch.path("absent").display(), env::var("PATH").unwrap());
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["install", "--locked", "--git", &url, "--root"]).arg(scratch.folder());
    // Our own crates build again, since they come from another place. They need not be fast here.
    for name in
        ["engine", "executor", "loader", "node", "relay", "report", "service", "wasm", "wire"]
    {
        cargo.arg(format!("--config=profile.release.package.rmpi-{name}.opt-level=0"));
    }
    succeed(
        cargo.arg("--target-dir").arg(built.path()).env("PATH", path).current_dir(scratch.folder()),
    );

    let installed = |args: &[&str]| {
        let mut command = Command::new(scratch.path("bin/rmpi-wasm"));
        finish(command.args(args).env("RMPI_WASM_CACHE", "").current_dir(scratch.folder()))
    };
    scratch.program("size", r#"if (!rank) printf("%d\n", size);"#);
    assert_eq!(installed(&["run", "-n", "3", "size.wasm"]).exits(0).stdout, "3\n");
    let lacking = [&["cc", "size.c"][..], &["playground"], &["run", "--browser", "size.wasm"]];
    let steps = lacking.map(|args| {
        let message = installed(args).exits(2).says(&["is missing"]).stderr;
        message.split_once("run: ").unwrap().1.to_owned()
    });
    assert!(steps.iter().all(|step| *step == steps[0]), "{steps:?}");
    // All is built, and other tests are using it.
    let step = steps[0].replace("make ", "make --old-file=all ");
    succeed(Command::new("sh").args(["-c", &step]).env_remove("MAKEFLAGS").current_dir(root()));
    installed(&["cc", "size.c"]).exits(0);
}

#[test]
fn a_rust_project_uses_the_sdk_by_its_git_url() {
    let (scratch, (_repository, url)) = (Scratch::new(), repository());
    let manifest = format!(
        "[package]\nname = 'by-url'\nedition = '2024'\n[dependencies]\nrmpi.git = {url:?}\n"
    );
    scratch.write("Cargo.toml", manifest);
    scratch.write("Cargo.lock", fs::read(root().join("Cargo.lock")).unwrap());
    scratch.write("src/main.rs", fs::read(root().join("examples/rust/hello.rs")).unwrap());
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--target", "wasm32-wasip1", "--target-dir"]).arg(target());
    succeed(cargo.current_dir(scratch.folder()));
    let module = target().join("wasm32-wasip1/release/by-url.wasm");
    let ran = finish(rmpi_wasm().args(["run", "-n", "2"]).arg(module)).exits(0);
    assert_eq!(ran.sorted_lines(), ["Hello from rank 0 of 2", "Hello from rank 1 of 2"]);
}

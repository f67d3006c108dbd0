//! The ways to have rmpi-wasm without a checkout.

mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use support::{Finished, Scratch, finish, rmpi_wasm, root, start, target};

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

/// The file in `target/dist` with this extension.
fn packed(extension: &str) -> PathBuf {
    let files = fs::read_dir(target().join("dist")).expect("run `make dist` first");
    let mut paths = files.map(|file| file.unwrap().path());
    paths.find(|path| path.extension().is_some_and(|it| it == extension)).unwrap()
}

/// Runs a line in the scratch folder, with only these folders of it on `PATH` and no other variable.
fn bare_shell(scratch: &Scratch, folders: &[&str], line: &str) -> Finished {
    let path = env::join_paths(folders.iter().map(|folder| scratch.path(folder))).unwrap();
    let mut shell = Command::new("/bin/sh");
    shell.args(["-ec", line]).env_clear().env("PATH", path).env("RMPI_WASM_CACHE", "");
    finish(shell.current_dir(scratch.folder()))
}

#[track_caller]
fn builds_c_and_cxx_with_nothing_but(scratch: &Scratch, folders: &[&str]) {
    scratch.write("pi.c", fs::read(root().join("examples/c/pi.c")).unwrap());
    scratch.write(
        "caught.cpp",
        r#"#include <mpi.h>
        #include <cstdio>
        #include <string>
        int main() {
            int size;
            MPI_Init(0, 0), MPI_Comm_size(MPI_COMM_WORLD, &size);
            try { throw std::to_string(size); } catch (std::string &text) { printf("of %s\n", text.c_str()); }
            return MPI_Finalize();
        }"#,
    );
    let line = "mpicc -c pi.c; mpicc -o pi pi.o; mpiexec -n 4 pi
        mpicxx -o caught caught.cpp; rmpi-wasm run -n 2 caught";
    let printed = bare_shell(scratch, folders, line).exits(0).stdout;
    assert!(printed.contains("3.14159") && printed.ends_with("of 2\nof 2\n"), "{printed}");
}

#[test]
fn the_archive_works_wherever_it_is_unpacked() {
    let scratch = Scratch::new();
    let mut tar = Command::new("tar");
    succeed(
        tar.arg("-xf").arg(packed("gz")).arg("--strip-components=1").current_dir(scratch.folder()),
    );
    builds_c_and_cxx_with_nothing_but(&scratch, &["bin", "share/rmpi-wasm/bin"]);
    let shell = |line: &str| {
        let mut shell = Command::new("sh");
        let line = format!(r#"PATH="$PWD/bin:$PWD/share/rmpi-wasm/bin:$PATH"; {line}"#);
        shell.args(["-ec", &line]).env("RMPI_WASM_CACHE", "").current_dir(scratch.folder());
        shell
    };
    // This machine has LLVM's libraries too, which would hide that the archive lacks one.
    let loaded = finish(&mut shell("ldd share/rmpi-wasm/clang/bin/*")).exits(0).stdout;
    let of_any_linux = ["c", "m", "dl", "rt", "pthread", "gcc_s", "stdc++"];
    for (name, path) in loaded.lines().filter_map(|line| line.trim().split_once(" => ")) {
        let is_common = of_any_linux.iter().any(|it| name.starts_with(&format!("lib{it}.so")));
        assert!(is_common || path.contains("/share/rmpi-wasm/clang/"), "{loaded}");
    }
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
fn pip_installs_the_command_and_its_wrappers_and_removes_them() {
    let scratch = Scratch::new();
    let pip = || {
        let mut pip = Command::new(target().join("peers/wheel/bin/pip"));
        pip.arg("--python").arg(scratch.path("env"));
        pip
    };
    succeed(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(scratch.path("env")));
    succeed(pip().args(["install", "--no-index"]).arg(packed("whl")));
    builds_c_and_cxx_with_nothing_but(&scratch, &["env/bin"]);

    // Build systems call the wrapper that `-show` names, and users make links.
    symlink(scratch.path("env/bin/mpirun"), scratch.path("link")).unwrap();
    let line = "env/share/rmpi-wasm/bin/mpicc -o again pi.o; ./link -n 2 again";
    assert!(bare_shell(&scratch, &["nothing"], line).exits(0).stdout.contains("3.14159"));

    succeed(pip().args(["uninstall", "--yes", "rmpi-wasm"]));
    for file in ["bin/rmpi-wasm", "bin/mpicc", "share/rmpi-wasm/clang/bin/clang"] {
        assert!(!scratch.path("env").join(file).exists(), "{file}");
    }
}

#[test]
fn setup_takes_only_what_fits_the_command() {
    let scratch = Scratch::new();
    let kept = scratch.write("share/rmpi-wasm/kept", "");
    fs::create_dir(scratch.path("bin")).unwrap();
    // A copy that this process wrote could still be open in another test's child, and so not run.
    succeed(Command::new("cp").arg(rmpi_wasm().get_program()).arg(scratch.path("bin")));
    let setup = |source: &str| bare_shell(&scratch, &["bin"], &format!("rmpi-wasm setup {source}"));
    let pack = |top: &str, files: &[&str]| {
        files.iter().for_each(|file| drop(scratch.write(&format!("{top}/{file}"), "")));
        succeed(Command::new("tar").args(["-czf", "a.tgz", top]).current_dir(scratch.folder()));
    };
    setup("absent").exits(2).says(&["cannot install from absent", "No such file"]);
    setup("bin").exits(2).says(&["bin is not a checkout"]);
    setup("bin/rmpi-wasm").exits(2).says(&["cannot be unpacked"]);
    pack("other", &["file"]);
    setup("a.tgz").exits(2).says(&["not an archive of rmpi-wasm"]);
    let files = ["share/rmpi-wasm/clang/bin/clang", "share/rmpi-wasm/include/mpi.h"];
    pack("rmpi-wasm-0.0.1-x86_64-linux", &files);
    setup("a.tgz").exits(2).says(&["it holds rmpi-wasm-0.0.1-", env!("CARGO_PKG_VERSION")]);
    finish(rmpi_wasm().arg("setup").arg(scratch.path("a.tgz"))).exits(2).says(&["run: make"]);
    assert!(kept.exists());

    pack(concat!("rmpi-wasm-", env!("CARGO_PKG_VERSION"), "-s390x-linux"), &files);
    setup("a.tgz").exits(0).says(&["clang is for s390x-linux"]);
    assert_eq!(files.map(|file| scratch.path(file).exists()), [false, true]);
    assert!(!kept.exists());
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
    assert_eq!(steps, ["rmpi-wasm setup ARCHIVE_OR_CHECKOUT\n"; 3]);

    symlink(packed("gz"), scratch.path("archive")).unwrap();
    bare_shell(&scratch, &["bin"], "rmpi-wasm setup archive").exits(0);
    builds_c_and_cxx_with_nothing_but(&scratch, &["bin", "share/rmpi-wasm/bin"]);
    installed(&["playground", "--export", "site"]).exits(0);
    assert!(scratch.path("site/index.html").exists());

    fs::remove_dir_all(scratch.path("share")).unwrap();
    // All is built, and other tests are using it.
    let make = "#!/bin/sh\nPATH=${PATH#*:} exec make --old-file=all \"$@\"";
    succeed(Command::new("chmod").arg("+x").arg(scratch.write("built/make", make)));
    let path = format!("{}:{}", scratch.path("built").display(), env::var("PATH").unwrap());
    let mut setup = Command::new(scratch.path("bin/rmpi-wasm"));
    succeed(setup.arg("setup").arg(root()).env("PATH", path).env_remove("MAKEFLAGS"));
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

//! Compiles and runs programs through the real command.

// Each test file uses its own share of these.
#![allow(dead_code)]

pub mod browsers;
pub mod cluster;
pub mod service;

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tempfile::TempDir;

/// Far longer than any test needs, so that only a hang reaches it.
const HANG_TIMEOUT: Duration = Duration::from_secs(180);

/// Whether this is the test crate `browser`, in which every [`job`] runs with `--browser`.
pub fn in_browser() -> bool {
    env!("CARGO_CRATE_NAME") == "browser"
}

/// The name of the Firefox on `PATH`, for `RMPI_WASM_BROWSER`.
pub fn firefox() -> &'static str {
    if which::which("firefox-esr").is_ok() { "firefox-esr" } else { "firefox" }
}

/// The root of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Cargo's target folder.
pub fn target() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// The command, with a code cache that is not the user's. Its `--browser` opens a tab in the
/// Chromium that the tests share.
pub fn rmpi_wasm() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rmpi-wasm"));
    command.env("RMPI_WASM_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
    command.env("RMPI_WASM_BROWSER", browsers::shared_chromium());
    command
}

/// The variables that have been set for a command.
pub fn variables_of(command: &Command) -> impl Iterator<Item = (&OsStr, &OsStr)> {
    command.get_envs().filter_map(|(name, value)| Some((name, value?)))
}

/// Makes one command start another, as `nohup` and `mpiexec` do.
pub fn under(mut outer: Command, inner: &Command) -> Command {
    outer.arg(inner.get_program()).args(inner.get_args());
    outer.envs(variables_of(inner));
    outer
}

/// `rmpi-wasm run -n RANKS OPTIONS MODULE`, to which the program's arguments can be added.
pub fn job(ranks: u32, options: &[&str], module: &Path) -> Command {
    let mut command = rmpi_wasm();
    command.args(["run", "-n", &ranks.to_string()]).args(in_browser().then_some("--browser"));
    command.args(options).arg(module);
    command
}

/// Runs a line in a shell that has the wrappers on its `PATH`.
pub fn shell(scratch: &Scratch, line: &str) -> Finished {
    let share = target().join("share/rmpi-wasm");
    let path = format!("{}:{}", share.join("bin").display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell.envs(variables_of(&rmpi_wasm()));
    shell.env("PATH", path).env("SHARE", share).env_remove("MAKEFLAGS");
    finish(shell.args(["-ec", line]).current_dir(scratch.folder()))
}

/// What a command printed, and how it ended.
#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.status.code(), Some(code), "{self}");
        self
    }

    /// Asserts that stderr holds each of the phrases.
    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "stderr lacks {phrase:?}\n{self}");
        }
        self
    }

    /// The lines of stdout, sorted, since ranks print in any order.
    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.stdout.lines().collect();
        lines.sort_unstable();
        lines
    }
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{}\n--- stdout\n{:.4000}\n--- stderr\n{:.4000}",
            self.status, self.stdout, self.stderr
        )
    }
}

/// Runs a command to its end with an empty stdin.
pub fn finish(command: &mut Command) -> Finished {
    finish_with_input(command, b"")
}

/// Runs a command to its end with `input` as its stdin.
pub fn finish_with_input(command: &mut Command, input: &[u8]) -> Finished {
    let mut child = start(command);
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.to_vec());
    // The program may end without reading it all.
    thread::spawn(move || stdin.write_all(&input).ok());
    collect(child)
}

/// Starts a command with pipes for all three streams.
pub fn start(command: &mut Command) -> Child {
    // A script's background job ignores SIGINT, one under `nohup` SIGHUP, and children inherit that.
    for signal in [libc::SIGINT, libc::SIGHUP] {
        // SAFETY: the tests have no handler of their own for it.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Starts a command, and returns once it has printed the line `up`.
pub fn until_up(command: &mut Command) -> Child {
    let (mut child, mut word) = (start(command), [0; 3]);
    let read = child.stdout.as_mut().unwrap().read_exact(&mut word);
    assert!(read.is_ok() && &word == b"up\n", "{}", collect(child));
    child
}

/// Waits for a child, reading the pipes that have not been taken from it. Panics if it hangs.
pub fn collect(mut child: Child) -> Finished {
    let (stdout, stderr) = (read_all(child.stdout.take()), read_all(child.stderr.take()));
    let deadline = Instant::now() + HANG_TIMEOUT;
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(2));
    }
    let hung = child.try_wait().unwrap().is_none();
    child.kill().unwrap();
    let status = child.wait().unwrap();
    let finished =
        Finished { status, stdout: stdout.join().unwrap(), stderr: stderr.join().unwrap() };
    assert!(!hung, "the command hung\n{finished}");
    finished
}

/// Stops a child, and waits for that: its threads run on for a moment after the signal.
pub fn freeze(child: &Child) {
    let pid = Pid::from_child(child);
    kill_process(pid, Signal::STOP).unwrap();
    assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
}

fn read_all(pipe: Option<impl Read + Send + 'static>) -> thread::JoinHandle<String> {
    thread::spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut pipe) = pipe {
            pipe.read_to_end(&mut bytes).unwrap();
        }
        String::from_utf8_lossy(&bytes).into_owned()
    })
}

/// A folder for one test's files, removed when it is dropped. Its name has a space and an accent,
/// to catch bad quoting.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("rmpi é ").unwrap())
    }

    /// For a `static`, which is never dropped: the next run removes it.
    pub fn kept(name: &str) -> Self {
        let above = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::remove_dir_all(&above).ok();
        fs::create_dir_all(&above).unwrap();
        Self(TempDir::with_prefix_in("rmpi é ", above).unwrap())
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Builds a file with the compiler of its language, into this folder. A source that has OpenMP's
    /// directives gets `-fopenmp`.
    #[track_caller]
    pub fn compile(&self, source: &Path, flags: &[&str]) -> PathBuf {
        let driver = match source.extension().and_then(OsStr::to_str) {
            Some("c") => "cc",
            Some("f" | "f90") => "fortran",
            _ => "c++",
        };
        let module = self.folder().join(source.file_name().unwrap()).with_extension("wasm");
        let text = String::from_utf8_lossy(&fs::read(source).unwrap()).into_owned();
        let has_openmp = text.contains("#pragma omp") || text.contains("!$omp");
        let flags = [flags, if has_openmp { &["-fopenmp"] } else { &[] }].concat();
        let mut command = rmpi_wasm();
        command.arg(driver).args(flags).arg(source).arg("-o").arg(&module);
        if driver == "fortran" {
            command.arg("-J").arg(self.folder());
        }
        finish(&mut command).exits(0);
        module
    }

    /// Builds `NAME.c`, whose `main` runs `body` between `MPI_Init` and `MPI_Finalize` with `rank`
    /// and `size` set. The body starts on line 1, as far as backtraces say.
    #[track_caller]
    pub fn program(&self, name: &str, body: &str) -> PathBuf {
        let source = include_str!("program.c.in").replace("@BODY@", body.trim_start_matches('\n'));
        self.compile(&self.write(&format!("{name}.c"), source), &[])
    }

    /// Assembles a module from the text format.
    #[track_caller]
    pub fn assemble(&self, name: &str, text: &str) -> PathBuf {
        self.write(name, wat::parse_str(text).unwrap())
    }
}

/// Builds a program of the checkout: a Rust one with Cargo, and any other with these flags. A stored
/// module or a script stays as it is.
pub fn build(source: &Path, scratch: &Scratch, flags: &[&str]) -> PathBuf {
    match source.extension().and_then(OsStr::to_str) {
        Some("rs") => {}
        Some("wasm" | "py") => return source.into(),
        _ => return scratch.compile(source, flags),
    }
    let name = source.file_stem().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    let triple = if name == "threads" { "wasm32-wasip1-threads" } else { "wasm32-wasip1" };
    cargo.args(["build", "--release", "--target", triple, "--example"]).arg(name);
    finish(cargo.current_dir(source.parent().unwrap())).exits(0);
    target().join(triple).join("release/examples").join(name).with_extension("wasm")
}

/// A number from Linux's `/proc/PID/status`, such as `Threads`, or `VmHWM` in KiB.
pub fn process_status(pid: u32, name: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(name)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

/// The CPU time that a process has used, in Linux's hundredths of a second.
pub fn cpu_ticks(pid: u32) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let after_name = stat.rsplit_once(") ").unwrap().1;
    after_name.split(' ').skip(11).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum()
}

/// The processes below `pid`.
pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children = threads.flat_map(|thread| fs::read_to_string(thread.path().join("children")));
    let children: Vec<u32> =
        children.collect::<String>().split_whitespace().flat_map(str::parse).collect();
    children.into_iter().flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

/// Waits until something holds. Panics if it never does.
#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came true");
        thread::sleep(Duration::from_millis(25));
    }
}

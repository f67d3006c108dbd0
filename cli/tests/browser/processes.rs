//! The browser and its server belong to one job, and go with it.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Scratch, collect, cpu_ticks, descendants, finish, firefox, job, start};

/// A job that has written a file and waits for input, with a folder of its own for temporary files.
struct Waiting {
    child: Child,
    scratch: Scratch,
}

impl Waiting {
    fn start(browser: &str) -> Self {
        let scratch = Scratch::new();
        let body = r#"if (rank == 0) write(creat("work/out", 0666), "kept", 4), puts("ready"), getchar();
            if (rank == 1) sleep(3);
            MPI_Barrier(WORLD);"#;
        let mut command = job(4, &["--dir", "work"], &scratch.program("wait", body));
        ["tmp", "work"].iter().for_each(|name| fs::create_dir(scratch.path(name)).unwrap());
        command.env("RMPI_WASM_BROWSER", browser).env("TMPDIR", scratch.path("tmp"));
        let mut child = start(command.current_dir(scratch.folder()));
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        Self { child, scratch }
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

fn proc_file(pid: u32, name: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{name}")).unwrap_or_default()).into()
}

/// A process that has ended has no command line, even while it waits to be reaped.
fn is_running(pid: &u32) -> bool {
    !proc_file(*pid, "cmdline").is_empty()
}

#[test]
fn nothing_is_left_after_an_end_or_a_signal_and_files_are_kept() {
    let signals = [None, Some(Signal::INT), Some(Signal::TERM)];
    for (browser, signal) in
        signals.map(|it| ("chromium", it)).into_iter().chain([(firefox(), None)])
    {
        let mut job = Waiting::start(browser);
        let processes = descendants(job.child.id());
        assert!(processes.len() > 2);
        match signal {
            Some(signal) => job.signal(signal),
            None => drop(job.child.stdin.take()),
        }
        let ran = collect(job.child);
        assert_eq!(ran.status.signal(), signal.map(Signal::as_raw));
        let reports = Vec::from_iter(ran.stderr.lines().filter(|line| !line.starts_with("  ")));
        let whereabouts = signal.map(|_| "rmpi-wasm: the job is being stopped here:");
        assert_eq!(reports, whereabouts.as_slice(), "{ran}");
        assert_eq!(processes.into_iter().find(is_running), None, "{browser}");
        assert_eq!(fs::read_dir(job.scratch.path("tmp")).unwrap().count(), 0);
        assert_eq!(fs::read(job.scratch.path("work/out")).unwrap(), b"kept");
    }
}

/// No snap is run. Its stand-in refuses each path that a snap could not see, and starts the browser.
#[test]
fn a_browser_from_a_snap_gets_its_profile_where_it_can_see_it() {
    let scratch = Scratch::new();
    let module = scratch.program("size", r#"if (!rank) printf("%d\n", size);"#);
    let script = |name: &str, text: &str| {
        let path = scratch.write(name, format!("#!/bin/sh\n{text}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    };
    let snap = script(
        "usr/bin/snap",
        r#"for word; do
            case ${word#--user-data-dir=} in
            "$HOME/snap/${0##*/}/common/"*) ;;
            /*) echo "cannot see $word"; exit 1 ;;
            esac
        done
        exec chromium "$@""#,
    );
    let command = scratch.path("snap/bin/chromium");
    fs::create_dir_all(command.parent().unwrap()).unwrap();
    symlink(snap, &command).unwrap();
    let ubuntus = script("chromium-browser", &format!(r#"exec "{}" "$@""#, command.display()));
    for browser in [command, ubuntus] {
        let mut job = job(2, &[], &module);
        job.env("RMPI_WASM_BROWSER", browser).env("HOME", scratch.path("home"));
        assert_eq!(finish(&mut job).exits(0).stdout, "2\n");
        assert_eq!(fs::read_dir(scratch.path("home/snap/chromium/common")).unwrap().count(), 0);
    }
}

#[test]
fn the_browser_ends_even_if_the_command_is_killed() {
    let job = Waiting::start("chromium");
    let processes = descendants(job.child.id());
    job.signal(Signal::KILL);
    collect(job.child);
    let began = Instant::now();
    while processes.iter().any(is_running) {
        assert!(began.elapsed() < Duration::from_secs(60));
        thread::sleep(Duration::from_millis(20));
    }
}

fn renderers(job: &Waiting) -> Vec<u32> {
    let mut processes = descendants(job.child.id());
    processes.retain(|&pid| proc_file(pid, "cmdline").contains("--type=renderer"));
    assert!(!processes.is_empty());
    processes
}

#[test]
fn a_tab_that_crashes_fails_the_job() {
    let job = Waiting::start("chromium");
    for pid in renderers(&job) {
        kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL).ok();
    }
    collect(job.child).exits(2).says(&["lost the job's tab"]);
}

#[test]
fn ranks_that_sleep_or_wait_do_not_spin() {
    let mut job = Waiting::start("chromium");
    let is_tab = |pid: &u32| {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        threads
            .flat_map(|it| fs::read_to_string(it.path().join("comm")))
            .any(|it| it.contains("Dedicated"))
    };
    let tab = renderers(&job).into_iter().find(is_tab).unwrap();
    let before = cpu_ticks(tab);
    thread::sleep(Duration::from_secs(2));
    assert!(cpu_ticks(tab) - before < 40);
    drop(job.child.stdin.take());
    collect(job.child).exits(0);
}

#[test]
fn the_server_answers_nobody_without_the_secret_which_no_command_line_shows() {
    let mut job = Waiting::start("chromium");
    let profile = fs::read_dir(job.scratch.path("tmp")).unwrap().next().unwrap().unwrap().path();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&profile).unwrap()) & 0o77, 0);
    let redirect = fs::read_to_string(profile.join("job.html")).unwrap();
    let [_, _, address, secret, ..] = redirect.split('/').collect::<Vec<_>>()[..] else {
        panic!("{redirect}")
    };
    assert!(address.starts_with("127.0.0.1:"));
    assert!(
        descendants(job.child.id()).iter().all(|&pid| !proc_file(pid, "cmdline").contains(secret))
    );

    let status = |path: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(format!("POST {path} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        String::from_utf8_lossy(&start[9..]).into_owned()
    };
    assert_eq!(status(&format!("/{secret}/module")), "200");
    for path in ["/", "/module", "//module", "/0/refused", &format!("/{secret}/../log")] {
        assert_eq!(status(path), "404", "{path}");
    }
    assert_eq!(status("? ?"), "400");
    assert_eq!(status(&format!("/{secret}/module?{}", "a".repeat(17 << 10))), "431");
    let oversized = format!("/{secret}/end HTTP/1.1\r\nContent-Length: 3000000000\r\nRest:");
    assert_eq!(status(&oversized), "404");
    drop(job.child.stdin.take());
    collect(job.child).exits(0);
}

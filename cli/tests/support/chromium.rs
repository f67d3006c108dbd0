//! One Chromium for all jobs of a test crate, since it starts much more slowly than a tab opens.
//!
//! The command takes a script for its browser. The script passes its arguments on to this process,
//! which opens the job's page in a new tab, and closes the tab when the command ends the script.
//! A test of the browser's own process names `chromium` in `RMPI_WASM_BROWSER`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use rustix::process::{Signal, set_parent_process_death_signal};

/// The script, for `RMPI_WASM_BROWSER`.
pub fn stand_in() -> &'static Path {
    static SCRIPT: LazyLock<PathBuf> = LazyLock::new(|| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (folder, port) = (own_folder(), listener.local_addr().unwrap().port());
        let text = format!(
            "#!/usr/bin/env bash\nexec 3<>/dev/tcp/127.0.0.1/{port}\n\
             printf '%s\\n' \"$@\" '' >&3\nexec cat <&3\n"
        );
        let script = folder.join("browser");
        fs::write(&script, text).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
        thread::spawn(move || serve(&listener, &folder.join("profile")));
        script
    });
    &SCRIPT
}

/// A test process has no last step in which to clean up, so each removes what ended ones have left.
fn own_folder() -> PathBuf {
    let all = Path::new(env!("CARGO_TARGET_TMPDIR")).join("chromium");
    for left in fs::read_dir(&all).into_iter().flatten().flatten() {
        if !Path::new("/proc").join(left.file_name()).exists() {
            fs::remove_dir_all(left.path()).ok();
        }
    }
    let folder = all.join(process::id().to_string());
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(&folder).unwrap();
    folder
}

fn serve(listener: &TcpListener, profile: &Path) {
    let mut chromium = None;
    for script in listener.incoming().flatten() {
        let lines = BufReader::new(&script).lines().map_while(Result::ok);
        let mut flags: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        // The last argument is a file that leads to the job's page. Its job may have ended already.
        let Some(Ok(door)) = flags.pop().map(fs::read_to_string) else { continue };
        let &mut (_, port) = chromium.get_or_insert_with(|| launch(&flags, profile));
        thread::spawn(move || {
            let tab = devtools(port, &format!("new?{}", door.split('\'').nth(1).unwrap()));
            let tab: serde_json::Value = serde_json::from_str(&tab).unwrap();
            io::copy(&mut &script, &mut io::sink()).ok();
            devtools(port, &format!("close/{}", tab["id"].as_str().unwrap()));
        });
    }
}

/// Starts Chromium with the command's own flags, and gives the port of its DevTools.
fn launch(flags: &[String], profile: &Path) -> (Child, u16) {
    let mut command = Command::new("chromium");
    command.args(flags).arg(format!("--user-data-dir={}", profile.display()));
    command.args(["--remote-debugging-port=0", "about:blank"]).env("HOME", profile);
    // SAFETY: the closure makes one system call, and touches no memory.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    let (child, began) = (child.unwrap(), Instant::now());
    loop {
        let written = fs::read_to_string(profile.join("DevToolsActivePort")).unwrap_or_default();
        if let Some((port, _)) = written.split_once('\n') {
            return (child, port.parse().unwrap());
        }
        assert!(began.elapsed() < super::PATIENCE, "Chromium did not start");
        thread::sleep(Duration::from_millis(10));
    }
}

/// The body of the answer to one of DevTools' HTTP requests.
fn devtools(port: u16, request: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    write!(stream, "PUT /json/{request} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\n\r\n").unwrap();
    let (mut answer, mut body) = (BufReader::new(stream), String::new());
    let head = answer.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let length = head.filter_map(|line| line.strip_prefix("Content-Length:")?.trim().parse().ok());
    let length = length.last().unwrap_or(0);
    answer.take(length).read_to_string(&mut body).unwrap();
    body
}

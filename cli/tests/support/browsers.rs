//! One Chromium and one Firefox for all jobs of a test crate, since a browser starts much more
//! slowly than a tab opens.
//!
//! The command is given a script as its browser. The script passes its arguments on to this process,
//! which opens the job's page in a new tab, and closes the tab when the command ends the script.
//! Tests of the browser's own process name the real one in `RMPI_WASM_BROWSER`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::{fs, process, thread};

use rustix::process::{Signal, set_parent_process_death_signal};
use serde_json::{Value, json};

/// The script for `RMPI_WASM_BROWSER` that opens a tab in the shared Chromium.
pub fn shared_chromium() -> &'static Path {
    static SCRIPT: LazyLock<PathBuf> = LazyLock::new(|| share::<Chromium>("chromium"));
    &SCRIPT
}

/// The same for Firefox.
pub fn shared_firefox() -> &'static Path {
    static SCRIPT: LazyLock<PathBuf> = LazyLock::new(|| share::<Firefox>("firefox"));
    &SCRIPT
}

trait Browser: Send + Sync + Sized + 'static {
    /// Starts it with the flags that the command has chosen, but in another profile. Gives `None` if
    /// the command's own profile is needed, and has gone with its job.
    fn launch(flags: &[String], profile: &Path) -> Option<Self>;
    /// Returns the id of the new tab.
    fn open(&self, url: &str) -> String;
    fn close(&self, tab: &str);
}

/// Writes the script, and serves it on a thread. The command tells the browsers apart by `name`.
fn share<B: Browser>(name: &str) -> PathBuf {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (folder, port) = (own_folder(name), listener.local_addr().unwrap().port());
    let text = format!(
        "#!/usr/bin/env bash\nexec 3<>/dev/tcp/127.0.0.1/{port}\n\
         printf '%s\\n' \"$@\" '' >&3\nexec cat <&3\n"
    );
    let script = folder.join(name);
    fs::write(&script, text).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    thread::spawn(move || serve::<B>(&listener, &folder.join("profile")));
    script
}

/// A test process has no last step in which to clean up, so each removes what ended ones have left.
fn own_folder(name: &str) -> PathBuf {
    let all = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    for left in fs::read_dir(&all).into_iter().flatten().flatten() {
        if !Path::new("/proc").join(left.file_name()).exists() {
            fs::remove_dir_all(left.path()).ok();
        }
    }
    let folder = all.join(process::id().to_string());
    fs::remove_dir_all(&folder).ok();
    fs::create_dir_all(folder.join("profile")).unwrap();
    folder
}

fn serve<B: Browser>(listener: &TcpListener, profile: &Path) {
    let mut running = None;
    for script in listener.incoming().flatten() {
        let lines = BufReader::new(&script).lines().map_while(Result::ok);
        let mut flags: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        // The last argument is a file that redirects to the job's page. Its job may have ended already.
        let Some(Ok(redirect)) = flags.pop().map(fs::read_to_string) else { continue };
        running = running.or_else(|| B::launch(&flags, profile).map(Arc::new));
        let Some(browser) = running.clone() else { continue };
        thread::spawn(move || {
            let tab = browser.open(redirect.split('\'').nth(1).unwrap());
            io::copy(&mut &script, &mut io::sink()).ok();
            browser.close(&tab);
        });
    }
}

/// Starts a browser that ends with this process. Returns the port for its remote control, which it
/// writes to a file in its profile.
#[expect(clippy::zombie_processes, reason = "it runs for as long as this process")]
fn spawn(command: &mut Command, profile: &Path, port_file: &str) -> u16 {
    // SAFETY: the closure makes one system call, and touches no memory.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    command.env("HOME", profile).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().unwrap();
    let port = || fs::read_to_string(profile.join(port_file)).ok()?.lines().next()?.parse().ok();
    super::eventually(|| port().is_some());
    port().unwrap()
}

/// Controlled through the HTTP interface of its DevTools.
struct Chromium(u16);

impl Chromium {
    fn request(&self, path: &str) -> String {
        let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
        let response = agent.put(format!("http://127.0.0.1:{}/json/{path}", self.0)).send_empty();
        response.unwrap().body_mut().read_to_string().unwrap()
    }
}

impl Browser for Chromium {
    fn launch(flags: &[String], profile: &Path) -> Option<Self> {
        let mut command = Command::new("chromium");
        command.args(flags).arg(format!("--user-data-dir={}", profile.display()));
        command.args(["--remote-debugging-port=0", "about:blank"]);
        Some(Self(spawn(&mut command, profile, "DevToolsActivePort")))
    }

    fn open(&self, url: &str) -> String {
        let tab: Value = serde_json::from_str(&self.request(&format!("new?{url}"))).unwrap();
        tab["id"].as_str().unwrap().into()
    }

    fn close(&self, tab: &str) {
        self.request(&format!("close/{tab}"));
    }
}

/// Controlled through Marionette, whose messages are a length, a colon and JSON.
struct Firefox(Mutex<Marionette>);

struct Marionette {
    stream: BufReader<TcpStream>,
    /// Stays open, since a command needs a current window.
    first_window: Value,
}

impl Marionette {
    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.stream.read_until(b':', &mut length).unwrap();
        let length = str::from_utf8(&length).unwrap().trim_end_matches(':').parse().unwrap();
        serde_json::from_reader((&mut self.stream).take(length)).unwrap()
    }

    fn call(&mut self, command: &str, parameters: Value) -> Value {
        let message = json!([0, 0, format!("WebDriver:{command}"), parameters]).to_string();
        self.stream.get_mut().write_all(format!("{}:{message}", message.len()).as_bytes()).unwrap();
        let mut reply = self.receive();
        assert!(reply[2].is_null(), "{command}: {reply}");
        reply[3].take()
    }

    fn call_in(&mut self, window: &Value, command: &str, parameters: Value) -> Value {
        self.call("SwitchToWindow", json!({ "handle": window, "focus": false }));
        self.call(command, parameters)
    }
}

impl Browser for Firefox {
    fn launch(flags: &[String], profile: &Path) -> Option<Self> {
        let (own_profile, flags) = flags.split_last()?;
        let preferences = fs::read_to_string(Path::new(own_profile).join("user.js")).ok()?;
        // Marionette would otherwise change preferences that a user's job runs with.
        let more =
            "user_pref('marionette.port', 0);\nuser_pref('remote.prefs.recommended', false);";
        fs::write(profile.join("user.js"), preferences + more).unwrap();
        let mut command = Command::new(super::firefox());
        command.args(flags).arg(profile).args(["--marionette", "about:blank"]);
        let stream =
            TcpStream::connect(("127.0.0.1", spawn(&mut command, profile, "MarionetteActivePort")));
        let mut marionette =
            Marionette { stream: BufReader::new(stream.unwrap()), first_window: Value::Null };
        marionette.receive();
        marionette.call("NewSession", json!({ "pageLoadStrategy": "none" }));
        marionette.first_window = marionette.call("GetWindowHandle", json!({}))["value"].take();
        Some(Self(Mutex::new(marionette)))
    }

    fn open(&self, url: &str) -> String {
        let mut marionette = self.0.lock().unwrap();
        let first = marionette.first_window.clone();
        let tab = &marionette.call_in(&first, "NewWindow", json!({ "type": "tab" }))["handle"];
        marionette.call_in(tab, "Navigate", json!({ "url": url }));
        tab.as_str().unwrap().into()
    }

    fn close(&self, tab: &str) {
        self.0.lock().unwrap().call_in(&tab.into(), "CloseWindow", json!({}));
    }
}

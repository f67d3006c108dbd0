//! Finds a browser, starts it with a temporary profile, and removes both when the job ends.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::{self, File, Permissions};
use std::io;
use std::net::IpAddr;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rmpi_report::Escaped;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getuid, kill_process_group, waitpgid};
use tempfile::TempDir;

use super::snap;
use crate::Error;

const CHROMIUMS: &[&str] = &[
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
    #[cfg(target_os = "macos")]
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    #[cfg(target_os = "macos")]
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
];
const ADVICE: &str = "Install Chromium, or name a Chromium or Firefox in RMPI_WASM_BROWSER.";

/// Among other things, these keep its own services off the network.
const CHROMIUM_FLAGS: &[&str] = &[
    "--headless",
    "--no-first-run",
    "--no-default-browser-check",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-extensions",
    "--disable-crash-reporter",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-dev-shm-usage",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--disable-features=MediaRouter,OptimizationHints,SpareRendererForSitePerProcess",
    "--password-store=basic",
    "--use-mock-keychain",
];

/// The same for Firefox.
const FIREFOX_PREFERENCES: &str = r#"
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("browser.shell.checkDefaultBrowser", false);
user_pref("browser.aboutwelcome.enabled", false);
user_pref("browser.newtab.preload", false);
user_pref("browser.startup.homepage_override.mstone", "ignore");
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("termsofuse.bypassNotification", true);
"#;

/// An installed Chromium or Firefox, for [`Job::run_in`](crate::Job::run_in).
#[derive(Clone, Debug)]
pub struct Browser {
    program: PathBuf,
    pub(super) page: PathBuf,
}

impl Browser {
    /// The Chromium or Chrome on `PATH`. `page` is the folder `share/rmpi-wasm/web` that `make` fills.
    pub fn chromium(page: impl Into<PathBuf>) -> Result<Self, Error> {
        let found = CHROMIUMS.iter().find_map(|name| which::which(name).ok());
        let absent = || Error::Browser(format!("there is no Chromium on PATH\n{ADVICE}"));
        Ok(Self { program: found.ok_or_else(absent)?, page: page.into() })
    }

    /// The browser with this path, or this name on `PATH`. It is taken for a Firefox if its name
    /// says so, and else for a Chromium.
    pub fn named(name: impl AsRef<OsStr>, page: impl Into<PathBuf>) -> Result<Self, Error> {
        let name = name.as_ref();
        let absent = |_| Error::Browser(format!("there is no browser {name:?}\n{ADVICE}"));
        Ok(Self { program: which::which(name).map_err(absent)?, page: page.into() })
    }

    pub(super) fn error(&self, what: impl Display) -> Error {
        Error::Browser(format!("the browser {} {what}\n{ADVICE}", self.program.display()))
    }

    /// DNS is disabled in the browser, except as far as the job's relay needs it.
    fn command(&self, profile: &Path, relay_host: Option<&str>) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        let name = self.program.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        if name.contains("firefox") {
            let needs_names = relay_host.is_some_and(|host| host.parse::<IpAddr>().is_err());
            let names = format!("user_pref(\"network.dns.disabled\", {});", !needs_names);
            fs::write(profile.join("user.js"), names + FIREFOX_PREFERENCES)?;
            command.args(["--headless", "--no-remote", "--profile"]).arg(profile);
            command.env("MOZ_CRASHREPORTER_DISABLE", "1");
        } else {
            let known = relay_host.map(|host| format!(", EXCLUDE {host}")).unwrap_or_default();
            command
                .args(CHROMIUM_FLAGS)
                .arg(format!("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1{known}"));
            command.arg([OsStr::new("--user-data-dir"), profile.as_os_str()].join("=".as_ref()));
            // It refuses to start its sandbox for root.
            command.args(getuid().is_root().then_some("--no-sandbox"));
        }
        Ok(command)
    }
}

/// A running browser. Dropping it ends all of its processes and removes its profile.
pub struct Process<'a> {
    browser: &'a Browser,
    child: Child,
    profile: TempDir,
}

impl<'a> Process<'a> {
    /// The calling thread must outlive the process.
    pub fn start(browser: &'a Browser, url: &str, relay_host: Option<&str>) -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let snap_folder = snap::common_folder(&browser.program);
        // A snap makes this folder only when it first runs.
        snap_folder.iter().try_for_each(fs::create_dir_all)?;
        let parent = snap_folder.clone().unwrap_or_else(std::env::temp_dir);
        let profile =
            tempfile::Builder::new().prefix("rmpi-").permissions(private).tempdir_in(parent)?;
        // The URL is a secret, and every user can read a command line.
        let redirect = profile.path().join("job.html");
        fs::write(&redirect, format!("<!doctype html><script>location.replace('{url}')</script>"))?;
        let log = File::create(profile.path().join("log"))?;

        let mut command = browser.command(profile.path(), relay_host)?;
        // A snap sets these itself, from the user's real home.
        if snap_folder.is_none() {
            let folders = ["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "HOME"];
            command.envs(folders.map(|name| (name, profile.path())));
        }
        command.arg(redirect).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        #[cfg(target_os = "linux")]
        // SAFETY: the closure makes one system call, and touches no memory.
        unsafe {
            use rustix::process::set_parent_process_death_signal;
            command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?));
        }
        Ok(Self { browser, child: command.process_group(0).spawn()?, profile })
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    /// An error that says what the browser did, with the last line that it printed.
    pub fn error(&self, what: &str) -> Error {
        let log = fs::read(self.profile.path().join("log")).unwrap_or_default();
        match String::from_utf8_lossy(&log).trim_end().lines().last() {
            Some(last) => self.browser.error(format_args!("{what}; it said: {}", Escaped(last))),
            None => self.browser.error(what),
        }
    }
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        let group = Pid::from_child(&self.child);
        kill_process_group(group, Signal::KILL).ok();
        self.child.wait().ok();
        while let Ok(_) | Err(Errno::INTR) = waitpgid(group, WaitOptions::empty()) {}
    }
}

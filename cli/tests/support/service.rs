//! A job service and its tenants.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::{Finished, Scratch, finish, rmpi_wasm, until_up};

/// `rmpi-wasm serve` on a free port, which ends when this is dropped.
pub struct Service {
    pub scratch: Scratch,
    pub child: Child,
    pub url: String,
    setup: Setup,
}

/// What a service has at each of its starts.
#[derive(Default)]
pub struct Setup {
    pub options: Vec<String>,
    pub variables: Vec<(&'static str, PathBuf)>,
}

impl Service {
    pub fn start(options: &[&str]) -> Self {
        Self::start_with(Scratch::new(), Setup::default(), options)
    }

    pub fn start_with(scratch: Scratch, setup: Setup, options: &[&str]) -> Self {
        let (child, url) = Self::launch(&scratch, &setup, "127.0.0.1:0", options);
        Self { scratch, child, url, setup }
    }

    fn launch(
        scratch: &Scratch,
        setup: &Setup,
        address: &str,
        options: &[&str],
    ) -> (Child, String) {
        let log = File::options().create(true).append(true).open(scratch.path("log")).unwrap();
        // No job may inherit what the service does.
        let mut serve = Command::new("sh");
        serve
            .args(["-c", r#"trap '' XFSZ; exec "$0" "$@" 9</dev/null"#])
            .arg(rmpi_wasm().get_program());
        serve.args(["serve", "--listen", address, "--state"]).arg(scratch.path("state"));
        serve.args(&setup.options).envs(setup.variables.clone());
        serve.args(options).env("SECRET", "the operator's").stdout(Stdio::piped()).stderr(log);
        let mut child = serve.spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let log = || fs::read_to_string(scratch.path("log")).unwrap();
        (child, url.unwrap_or_else(|| panic!("{}", log())).unwrap())
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// Starts it again at the same address, once it has ended.
    pub fn restart(&mut self, options: &[&str]) {
        self.child.wait().unwrap();
        (self.child, self.url) = Self::launch(&self.scratch, &self.setup, self.address(), options);
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn state(&self) -> PathBuf {
        self.scratch.path("state")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.scratch.path("log")).unwrap()
    }

    /// `rmpi-wasm tenant ARGS`.
    pub fn operate(&self, args: &[&str]) -> Finished {
        finish(rmpi_wasm().arg("tenant").args(args).arg("--state").arg(self.state()))
    }

    pub fn tenant(&self, name: &str, limits: &[&str]) -> Tenant {
        let token = self.operate(&[&["add", name], limits].concat()).exits(0).stdout;
        self.with_token(token.strip_suffix('\n').unwrap())
    }

    pub fn with_token(&self, token: &str) -> Tenant {
        let authority = self.setup.variables.iter().find(|it| it.0 == "RMPI_WASM_CA");
        Tenant {
            url: self.url.clone(),
            token: token.into(),
            authority: authority.map(|it| it.1.clone()),
        }
    }

    /// The processes of its jobs.
    pub fn workers(&self) -> Vec<u32> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.child.id())).unwrap().flatten();
        let lists: Vec<_> =
            threads.flat_map(|it| fs::read_to_string(it.path().join("children"))).collect();
        lists
            .iter()
            .flat_map(|list| list.split_whitespace())
            .map(|id| id.parse().unwrap())
            .collect()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
        if std::thread::panicking() {
            self.log()
                .lines()
                .filter(|line| !line.contains("INFO"))
                .for_each(|it| eprintln!("{it}"));
        }
    }
}

pub struct Tenant {
    pub url: String,
    pub token: String,
    pub authority: Option<PathBuf>,
}

impl Tenant {
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = rmpi_wasm();
        command.args(args).env("RMPI_WASM_SERVER", &self.url).env("RMPI_WASM_TOKEN", &self.token);
        command.envs(self.authority.iter().map(|file| ("RMPI_WASM_CA", file)));
        command
    }

    /// `rmpi-wasm submit -n RANKS OPTIONS MODULE`, to which the program's arguments can be added.
    pub fn submit(&self, ranks: u32, options: &[&str], module: &Path) -> Command {
        let mut command = self.command(&["submit", "-n", &ranks.to_string()]);
        command.args(options).arg(module);
        command
    }

    /// Returns the job's id.
    pub fn detach(&self, ranks: u32, module: &Path, args: &[&str]) -> String {
        finish(self.submit(ranks, &["--detach"], module).args(args)).exits(0).stdout.trim().into()
    }

    /// `rmpi-wasm job ARGS`.
    pub fn job(&self, args: &[&str]) -> Finished {
        finish(self.command(&["job"]).args(args))
    }

    pub fn status(&self, id: &str) -> Value {
        serde_json::from_str(&self.job(&["status", id, "--json"]).exits(0).stdout).unwrap()
    }

    /// The id of its latest job.
    pub fn newest(&self) -> String {
        self.jobs()[0]["id"].as_str().unwrap().into()
    }

    /// Newest first.
    pub fn jobs(&self) -> Vec<Value> {
        serde_json::from_str(&self.job(&["list", "--json"]).exits(0).stdout).unwrap()
    }

    /// Starts a job, and returns its client once the job has printed `up`.
    pub fn start(&self, ranks: u32, module: &Path) -> Child {
        until_up(&mut self.submit(ranks, &[], module))
    }
}

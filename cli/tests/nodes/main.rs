//! Jobs that span processes and tabs, and jobs that connect to each other, through the real
//! commands.

mod connecting;
mod losses;
mod routes;
mod startup;
#[path = "../support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use support::cluster::RelayProcess;
use support::{job, start};

/// Where a node runs.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    Native,
    Tab,
}

impl RelayProcess {
    /// A job of one node that can connect to others.
    fn job(&self, host: Host, ranks: u32, options: &[&str], module: &Path) -> Command {
        let browser = if host == Host::Tab { &["--browser"][..] } else { &[] };
        job(ranks, &[&["--relay", &self.url], browser, options].concat(), module)
    }

    /// Starts one of the two nodes of a job of four ranks.
    fn node(&self, host: Host, index: u32, module: &Path) -> Child {
        let options = ["--nodes", "2", "--job", "é job", "--node", &index.to_string()];
        start(&mut self.job(host, 4, &options, module))
    }
}

/// Reads up to the first line that holds a phrase, and no further.
#[track_caller]
fn await_line(stream: &mut Option<impl Read>, phrase: &str) -> String {
    let mut lines =
        BufReader::with_capacity(1, stream.as_mut().unwrap()).lines().map(Result::unwrap);
    lines.find(|line| line.contains(phrase)).unwrap_or_else(|| panic!("no line holds {phrase:?}"))
}

fn signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
}

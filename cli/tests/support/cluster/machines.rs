//! Network namespaces that stand for machines, around a router's that runs a relay. They have no
//! route to any other network, and no names, so nothing of them outlives the test.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use super::RelayProcess;
use crate::support::{collect, finish, rmpi_wasm, start, under};

pub const MACHINES: u32 = 4;
const ROUTER: &str = "10.0.0.1";
const TOKEN: &str = "a token for the tests";

/// It lasts while a process in it waits for the end of its stdin.
pub struct Namespace(Child);

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl Namespace {
    fn new(unshare: &mut Command) -> Self {
        let mut holder = start(unshare.args(["--net", "sh", "-c", "echo && exec cat"]));
        let line = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(line.is_some(), "cannot make a network namespace\n{}", collect(holder));
        Self(holder)
    }

    fn enter(&self) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--target", &self.0.id().to_string(), "--net"]);
        command.args(if is_root() { &[][..] } else { &["--user", "--preserve-credentials"] });
        command
    }

    /// Runs lines of the shell, and gives their output.
    pub fn run(&self, script: &str) -> String {
        let script = format!("PATH=$PATH:/usr/sbin:/sbin; {script}");
        finish(self.enter().args(["sh", "-ec", &script])).exits(0).stdout
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Each machine reaches the relay and each other machine, but for the pair 1 and 2.
pub struct Machines {
    pub relay: RelayProcess,
    pub router: Namespace,
    pub machines: Vec<Namespace>,
}

pub fn address_of(machine: u32) -> String {
    format!("10.0.1.{}", machine + 10)
}

impl Machines {
    pub fn start(relay_options: &[&str]) -> Self {
        let as_root = if is_root() { &[][..] } else { &["--user", "--map-root-user"] };
        let router = Namespace::new(Command::new("unshare").args(as_root));
        router.run(&format!(
            "ip link set lo up; ip address add {ROUTER}/32 dev lo
            echo 1 >/proc/sys/net/ipv4/ip_forward"
        ));
        let machine = |index| {
            let machine = Namespace::new(router.enter().arg("unshare"));
            let (own, pid) = (address_of(index), machine.0.id());
            router.run(&format!(
                "ip link add port{index} type veth peer name eth0 netns {pid}
                ip link set port{index} up; ip route add {own} dev port{index}"
            ));
            machine.run(&format!(
                "ip link set lo up; ip link set eth0 up; ip address add {own}/32 dev eth0
                ip route add default via {ROUTER} dev eth0 onlink"
            ));
            machine
        };
        let machines = Vec::from_iter((0..MACHINES).map(machine));
        machines[1].run(&format!("ip route add blackhole {}", address_of(2)));

        let mut relay = rmpi_wasm();
        relay.args(["relay", "--listen", &format!("{ROUTER}:0")]).args(relay_options);
        let relay = RelayProcess::new(under(router.enter(), &relay).env("RMPI_WASM_TOKEN", TOKEN));
        Self { relay, router, machines }
    }

    /// The command that `job` gives for a node's options, on the machine with the node's index.
    pub fn node(
        &self,
        name: &str,
        index: u32,
        nodes: u32,
        job: impl Fn(&[&str]) -> Command,
    ) -> Command {
        let (nodes, node) = (nodes.to_string(), index.to_string());
        let job =
            job(&["--relay", &self.relay.url, "--job", name, "--nodes", &nodes, "--node", &node]);
        let mut command = under(self.machines[index as usize].enter(), &job);
        command.env("RMPI_WASM_TOKEN", TOKEN);
        command
    }
}

//! Connections that drop and resume, and direct links that form and fail.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use super::support::cluster::machines::{MACHINES, Machines, address_of};
use super::support::cluster::proxy::Proxy;
use super::support::{Scratch, collect, eventually};
use super::*;

/// All ranks exchange numbered messages, and add to a counter, which a repeated frame would spoil.
/// Every 50 rounds rank 0 prints a line, and ends the job if there is a file `stop`.
const EXCHANGE: &str = r#"
    static int out[4][20000], in[4][20000];
    int *counter, one = 1, round = 0, goes_on = 1;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &counter, &window);
    *counter = 0;
    for (MPI_Win_fence(0, window); goes_on; round++) {
        int count = round % 5 ? 1 + round % 100 : 20000;
        for (int peer = 0; peer < size; peer++) {
            out[peer][0] = out[peer][count - 1] = round * 16 + rank * 4 + peer;
            MPI_Accumulate(&one, 1, MPI_INT, peer, 0, 1, MPI_INT, MPI_SUM, window);
        }
        MPI_Request requests[8];
        for (int peer = 0; peer < size; peer++) {
            MPI_Irecv(in[peer], count, MPI_INT, peer, 0, WORLD, &requests[peer]);
            MPI_Isend(out[peer], count, MPI_INT, peer, 0, WORLD, &requests[size + peer]);
        }
        MPI_Waitall(2 * size, requests, MPI_STATUSES_IGNORE);
        for (int peer = 0; peer < size; peer++)
            assert(in[peer][0] == round * 16 + peer * 4 + rank && in[peer][count - 1] == in[peer][0]);
        MPI_Win_fence(0, window);
        assert(*counter == size * (round + 1));
        if (rank == 0 && round % 50 == 49) {
            FILE *stop = fopen("stop", "r");
            goes_on = !stop;
            puts("running");
            fflush(stdout);
        }
        MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, WORLD);
    }
    MPI_Win_free(&window);
"#;

/// A running job of four ranks of [`EXCHANGE`], whose first node is native.
struct Exchange {
    scratch: Scratch,
    nodes: Vec<Child>,
}

impl Exchange {
    fn start(nodes: u32, node: impl Fn(u32, &dyn Fn(&[&str]) -> Command) -> Command) -> Self {
        let scratch = Scratch::new();
        let module = scratch.program("exchange", EXCHANGE);
        let node = |index| {
            let folder = if index == 0 { &["--dir", ".", "--timeout", "150"][..] } else { &[] };
            let mut command = node(index, &|options| job(4, &[options, folder].concat(), &module));
            start(command.current_dir(scratch.folder()))
        };
        let mut exchange = Self { nodes: (0..nodes).map(node).collect(), scratch };
        await_line(&mut exchange.nodes[0].stdout, "running");
        exchange
    }

    /// With these options for each node.
    fn at(url: &str, options: &[&[&str]]) -> Self {
        let nodes = options.len().to_string();
        Self::start(options.len() as u32, |index, job| {
            let place =
                ["--relay", url, "--job", "a", "--nodes", &nodes, "--node", &index.to_string()];
            job(&[&place, options[index as usize]].concat())
        })
    }

    fn on(machines: &Machines, options: [&[&str]; MACHINES as usize]) -> Self {
        Self::start(MACHINES, |index, job| {
            let job = |place: &[&str]| job(&[place, options[index as usize]].concat());
            machines.node("a", index, MACHINES, job)
        })
    }

    /// Waits for rounds that have not begun yet.
    fn goes_on(&mut self) {
        let stdout = &mut self.nodes[0].stdout;
        let printed = rustix::io::ioctl_fionread(stdout.as_ref().unwrap()).unwrap();
        (0..printed / "running\n".len() as u64 + 2)
            .for_each(|_| drop(await_line(stdout, "running")));
    }

    fn ends_well(mut self) {
        self.scratch.write("stop", "");
        for node in self.nodes.drain(..) {
            collect(node).exits(0);
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        for mut node in self.nodes.drain(..) {
            node.kill().ok();
            eprintln!("{}", collect(node).stderr);
        }
    }
}

#[test]
fn a_process_and_a_tab_outlive_restarts_of_their_proxy() {
    let relay = RelayProcess::start();
    let mut proxy = Proxy::new(&relay.url);
    let mut exchange = Exchange::at(&proxy.url, &[&[], &["--browser"]]);
    for milliseconds in [0, 300, 3000] {
        proxy.stop();
        thread::sleep(Duration::from_millis(milliseconds));
        proxy.start();
        exchange.goes_on();
    }
    exchange.ends_well();
    assert!(proxy.counts.connections.load(SeqCst) >= 8);
}

#[test]
fn a_proxy_that_stays_away_fails_the_job() {
    let relay = RelayProcess::start();
    let mut proxy = Proxy::new(&relay.url);
    let mut exchange = Exchange::at(&proxy.url, &[&[], &["--browser"]]);
    proxy.stop();
    for node in exchange.nodes.drain(..) {
        collect(node).exits(69).says(&["lost the relay at", &proxy.url]);
    }
}

/// The bytes that pass the relay in at least 50 rounds.
fn relayed_bytes(exchange: &mut Exchange, proxy: &Proxy) -> u64 {
    let before = proxy.counts.bytes.load(SeqCst);
    exchange.goes_on();
    proxy.counts.bytes.load(SeqCst) - before
}

#[test]
fn nodes_of_one_machine_bypass_the_relay_unless_one_is_told_not_to() {
    let relay = RelayProcess::start();
    let proxy = Proxy::new(&relay.url);
    let mut direct = Exchange::at(&proxy.url, &[&[], &[]]);
    eventually(|| relayed_bytes(&mut direct, &proxy) < 1000);
    direct.ends_well();
    let mut relayed = Exchange::at(&proxy.url, &[&[], &["--no-direct"]]);
    assert!((0..3).all(|_| relayed_bytes(&mut relayed, &proxy) > 1 << 20));
    relayed.ends_well();
}

#[test]
fn processes_with_a_link_and_a_tab_share_a_job() {
    let relay = RelayProcess::start();
    let mut exchange = Exchange::at(&relay.url, &[&[], &["--browser"], &[]]);
    exchange.goes_on();
    exchange.ends_well();
}

#[test]
fn a_bad_address_to_listen_on_is_explained() {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let module = scratch.program("empty", "");
    let listen = |address| {
        let options = ["--nodes", "2", "--job", "a", "--listen", address];
        support::finish(&mut relay.job(Host::Native, 2, &options, &module))
    };
    listen("7471").exits(2).says(&["--listen", "an address such as"]);
    let taken = listen(&relay.url["ws://".len()..]).says(&["cannot listen on", "in use"]);
    assert!(!taken.status.success());
}

const LISTEN: &[&str] = &["--listen", "0.0.0.0"];

/// The pairs of machines that have a connection.
fn linked_pairs(machines: &Machines) -> BTreeSet<(u32, u32)> {
    let pairs_of = |low: u32| {
        let sockets = machines.machines[low as usize].run("ss -Htn state established");
        let is_linked = move |&high: &u32| sockets.contains(&format!("{}:", address_of(high)));
        (low + 1..MACHINES).filter(is_linked).map(move |high| (low, high))
    };
    (0..MACHINES).flat_map(pairs_of).collect()
}

#[test]
fn machines_link_where_they_can_and_return_to_the_relay() {
    let scratch = Scratch::new();
    let made = rcgen::generate_simple_self_signed(["10.0.0.1".to_owned()]).unwrap();
    let cert = scratch.write("cert", made.cert.pem());
    let key = scratch.write("key", made.signing_key.serialize_pem());
    let machines =
        Machines::start(&["--cert", cert.to_str().unwrap(), "--key", key.to_str().unwrap()]);
    let mut exchange = Exchange::start(MACHINES, |index, job| {
        let mut node = machines.node("a", index, MACHINES, |place| job(&[place, LISTEN].concat()));
        node.env("RMPI_WASM_CA", &cert);
        node
    });
    eventually(|| linked_pairs(&machines) == [(0, 1), (0, 2), (0, 3), (1, 3), (2, 3)].into());
    exchange.goes_on();

    // From now on the router drops their packets, and tells nobody.
    machines.router.run("echo 0 >/proc/sys/net/ipv4/ip_forward");
    exchange.goes_on();
    assert_eq!(linked_pairs(&machines), [].into());
    exchange.ends_well();
}

#[test]
fn a_machine_keeps_to_loopback_unless_told_and_resumes_from_another_address() {
    let machines = Machines::start(&[]);
    let mut exchange = Exchange::on(&machines, [LISTEN, LISTEN, LISTEN, &[]]);
    eventually(|| linked_pairs(&machines) == [(0, 1), (0, 2)].into());
    let roaming = &machines.machines[3];
    let listening = roaming.run("ss -Htln");
    assert!(listening.lines().count() == 1 && listening.contains(" 127.0.0.1:"), "{listening}");

    let (old, new) = (address_of(3), address_of(9));
    machines.router.run(&format!("ip route del {old}; ip route add {new} dev port3"));
    roaming.run(&format!("ip address add {new}/32 dev eth0; ip address del {old}/32 dev eth0"));
    exchange.goes_on();
    exchange.ends_well();
}

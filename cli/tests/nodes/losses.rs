//! A node or a relay that is killed, frozen or slow.

use super::support::{Scratch, collect, freeze, process_status};
use super::*;

const ENDLESS: &str = r#"
    puts("running");
    fflush(stdout);
    for (int total; forever; usleep(1000)) {
        MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD);
        assert(total == 6);
    }
"#;

/// Starts a job, does something to its relay or to one of its nodes, and checks the other's report.
fn survive(hosts: [Host; 2], blow: impl Fn(&Child, &Child), report: &[&str]) {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let module = scratch.program("endless", ENDLESS);
    let [mut survivor, mut victim] =
        [0, 1].map(|index| relay.node(hosts[index], index as u32, &module));
    await_line(&mut survivor.stdout, "running");
    await_line(&mut victim.stdout, "running");
    blow(&relay.child, &victim);
    let finished = collect(survivor);
    signal(&victim, Signal::CONT);
    assert!(!collect(victim).status.success());
    finished.exits(69).says(report);
}

const NATIVE_AND_TAB: [[Host; 2]; 2] = [[Host::Native, Host::Native], [Host::Tab, Host::Native]];

#[test]
fn a_killed_node_is_named() {
    for hosts in NATIVE_AND_TAB {
        survive(hosts, |_, node| signal(node, Signal::KILL), &["cannot go on", "node 1"]);
    }
}

#[test]
fn a_stopped_tab_is_named() {
    survive(
        [Host::Native, Host::Tab],
        |_, node| signal(node, Signal::INT),
        &["node 1 was stopped"],
    );
}

#[test]
fn a_frozen_node_is_named() {
    survive([Host::Native; 2], |_, node| freeze(node), &["node 1", "silent"]);
}

#[test]
fn a_killed_relay_fails_the_job() {
    for hosts in NATIVE_AND_TAB {
        survive(hosts, |relay, _| signal(relay, Signal::KILL), &["lost the relay"]);
    }
}

#[test]
fn a_frozen_relay_fails_the_job() {
    survive([Host::Tab, Host::Native], |relay, _| freeze(relay), &["relay has been silent"]);
}

#[test]
fn a_slow_receiver_slows_its_sender_and_nobody_hoards() {
    flood(&[]);
    flood(&["--no-direct"]);
}

fn flood(options: &[&str]) {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    // 640 MiB in eager messages, while rank 3 is away and rank 2 still answers.
    let body = r#"
        static int data[4096];
        if (rank == 3) { sleep(2); }
        if (rank == 1) { sleep(1); MPI_Ssend(0, 0, MPI_INT, 2, 0, WORLD); }
        if (rank == 2) MPI_Recv(0, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 2) MPI_Send(0, 0, MPI_INT, 3, 1, WORLD);
        if (rank == 3) MPI_Recv(0, 0, MPI_INT, 2, 1, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < 40960; i++) {
            if (rank == 0) data[4095] = i, MPI_Send(data, 4096, MPI_INT, 3, 0, WORLD);
            if (rank == 3) MPI_Recv(data, 4096, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE), assert(data[4095] == i);
        }
        if (rank == 3) puts("done"), fflush(stdout);
        if (rank == 0) getchar();
    "#;
    let module = scratch.program("flood", body);
    let mut nodes = ["0", "1"].map(|index| {
        let options = [&["--nodes", "2", "--job", "flood", "--node", index], options].concat();
        start(&mut relay.job(Host::Native, 4, &options, &module))
    });
    await_line(&mut nodes[1].stdout, "done");
    let peak = |child: &Child| process_status(child.id(), "VmHWM") >> 10;
    let peaks = [peak(&relay.child), peak(&nodes[0]), peak(&nodes[1])];
    assert!(peaks[0] < 48 && peaks[1] < 160 && peaks[2] < 200, "{peaks:?} MiB");
    drop(nodes[0].stdin.take());
    for node in nodes {
        collect(node).exits(0);
    }
}

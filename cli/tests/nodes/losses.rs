//! A node or a relay that is killed, frozen or slow.

use super::support::{Scratch, collect, freeze, process_status, root};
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

/// Four nodes draw a picture slowly. Those with these indices are dealt a blow, and the rest finish.
fn draw_despite(hosts: [Host; 4], options: &[&str], victims: &[usize], blow: impl Fn(&Child)) {
    let (scratch, relay) = (Scratch::new(), RelayProcess::start());
    let source = std::fs::read_to_string(root().join("examples/c/mandelbrot.c")).unwrap();
    let announced =
        source.replace("int status = 0;\n", "int status = 0; puts(\"drawing\"); fflush(stdout);\n");
    let module = scratch.compile(&scratch.write("drawing.c", announced), &[]);
    let mut nodes = [0, 1, 2, 3].map(|index| {
        let node = index.to_string();
        let place = ["--survive", "--dir", ".", "--nodes", "4", "--job", "draw", "--node", &node];
        let mut command = relay.job(hosts[index], 8, &[&place, options].concat(), &module);
        start(command.arg("together").current_dir(scratch.folder()))
    });
    nodes.iter_mut().for_each(|node| _ = await_line(&mut node.stdout, "drawing"));
    victims.iter().for_each(|&index| blow(&nodes[index]));
    let (lost, left): (Vec<_>, Vec<_>) =
        (0..).zip(nodes).partition(|(index, _)| victims.contains(index));
    let finished =
        left.into_iter().map(|(_, node)| collect(node).exits(0).says(&["has lost ranks"]));
    let printed: String = finished.map(|it| it.stdout).collect();
    assert!(printed.contains("a mean shade of 167.1381"), "{printed}");
    for (_, node) in lost {
        signal(&node, Signal::CONT);
        assert!(!collect(node).status.success());
    }
}

#[test]
fn a_job_survives_killed_nodes_and_its_first_among_them() {
    for options in [&[][..], &["--no-direct"]] {
        draw_despite([Host::Native; 4], options, &[0, 2], |node| signal(node, Signal::KILL));
    }
}

#[test]
fn a_job_survives_a_frozen_node() {
    draw_despite([Host::Native; 4], &[], &[0], freeze);
}

#[test]
fn a_tab_survives_a_closed_tab() {
    let hosts = [Host::Tab, Host::Tab, Host::Native, Host::Native];
    draw_despite(hosts, &[], &[0], |node| signal(node, Signal::INT));
}

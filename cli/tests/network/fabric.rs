//! Each test runs itself again under MPICH's `mpiexec`, where it is a node.

use std::os::unix::fs::symlink;
use std::process::{self, Command};
use std::{env, fs, thread};

use rmpi_wasm::cluster::Launch;
use rustix::process::{Signal, getpid, kill_process};

use super::support::Finished;
use super::support::cluster::mpiexec;
use super::*;

/// Runs `node` with its index in each of some processes.
fn launch(nodes: u32, node: fn(Network, u32)) -> Finished {
    if env::var_os(INSIDE).is_some() {
        let network = Network::mpi().unwrap();
        let launch = Launch::detect().unwrap().unwrap();
        assert_eq!(network.place(), Some((launch.index, nodes)));
        node(network, launch.index);
        eprintln!("node {} is through", launch.index);
        process::exit(0);
    }
    again(&mut mpiexec(nodes))
}

/// All nodes came through, and MPI found nothing amiss when it was finalized.
#[track_caller]
fn assert_clean(nodes: usize, finished: Finished) {
    let finished = finished.exits(0);
    assert_eq!(finished.stderr.matches("is through").count(), nodes, "{finished}");
    assert!(!finished.to_string().contains("UCX"), "{finished}");
}

#[test]
fn packets_arrive_whole_and_in_order() {
    let node = |network, index| Node::join(&network, Some(job_info(3, index))).unwrap().exchange(3);
    assert_clean(3, launch(3, node));
}

#[test]
fn jobs_meet_after_node_0_has_left() {
    let node = |network, index| {
        let mut node = Node::join(&network, Some(job_info(3, index))).unwrap();
        if index > 0 {
            node.try_the_doorbell();
            node.meet_a_stranger(&network);
            node.send(ToRelay::Packet(node.address.job().node(0)), &[0; 200_000]);
        }
        node.leave();
        assert!(Node::join(&network, None).is_err());
    };
    assert_clean(3, launch(3, node));
}

#[test]
fn nodes_that_disagree_all_end() {
    let node = |network, index| {
        let wrong = Node::join(&network, Some(job_info(3, index))).err().unwrap();
        assert!(wrong.to_string().contains(&format!("makes this node {index} of 2")));
        let job_info = JobInfo { module: [index as u8; 32], ..job_info(2, index) };
        eprintln!("{}", Node::join(&network, Some(job_info)).err().unwrap());
    };
    assert_clean(2, launch(2, node).says(&["disagree on the module", "the job cannot start"]));
}

#[test]
fn nobody_waits_for_a_node_that_never_joins() {
    let node = |network, index| {
        if index == 1 {
            let error = Node::join(&network, Some(job_info(2, index))).err().unwrap();
            assert!(error.to_string().ends_with("the job cannot start: node 0 has ended"));
        }
    };
    assert_clean(2, launch(2, node));
}

#[test]
fn a_dropped_link_fails_the_job() {
    let node = |network, index| {
        let mut node = Node::join(&network, Some(job_info(2, index))).unwrap();
        if index == 0 {
            assert_eq!(node.ending().unwrap(), "node 1 (here) closed its connection");
        }
    };
    assert_clean(2, launch(2, node));
}

/// One of two nodes gets a signal, and the other reports what it learns.
fn strike(network: Network, index: u32, victim: u32, signal: Signal) {
    let mut node = Node::join(&network, Some(job_info(2, index))).unwrap();
    let other = ToRelay::Packet(node.address.job().node(1 - index));
    if index == victim {
        node.next().unwrap();
        kill_process(getpid(), signal).unwrap();
        thread::sleep(HANG_TIMEOUT);
    }
    (0..20).for_each(|_| node.send(other.clone(), &[0; 200_000]));
    eprintln!("{:?}", node.next());
    node.link.close();
    drop(network);
    Network::abort_failed_mpi(1);
    process::exit(1);
}

#[test]
fn a_killed_node_ends_all() {
    let finished = launch(2, |network, index| strike(network, index, 1, Signal::KILL));
    assert!(!finished.status.success() && finished.stdout.contains("signal 9"), "{finished}");
}

#[test]
fn a_frozen_node_ends_all() {
    let finished = launch(2, |network, index| strike(network, index, 1, Signal::STOP));
    assert!(!finished.says(&["node 1 (here) has been silent for 10 s"]).status.success());
}

#[test]
fn a_frozen_node_0_ends_all() {
    let finished = launch(2, |network, index| strike(network, index, 0, Signal::STOP));
    assert!(!finished.says(&["node 0 has been silent for 10 s"]).status.success());
}

#[test]
fn a_wrong_library_is_explained() {
    if env::var_os(INSIDE).is_some() {
        return eprintln!("{}", Network::mpi().err().unwrap());
    }
    let with = |library| again(Command::new("env").env("RMPI_WASM_MPI_LIBRARY", library)).exits(0);
    with("libabsent.so").says(&["cannot load the cluster's MPI", "libabsent.so"]);
    with("libm.so.6").says(&["libm.so.6 does not have version 1 of MPI's standard ABI"]);
}

#[test]
fn a_library_with_the_number_0_is_found() {
    if env::var_os(INSIDE).is_some() {
        return assert_eq!(Network::mpi().unwrap().place(), Some((0, 1)));
    }
    // The library under that name alone, beside those that it needs.
    let scratch = support::Scratch::new();
    for entry in fs::read_dir(support::target().join("peers/mpich/lib")).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap().replace("abi.so.1", "abi.so.0");
        if !scratch.path(&name).exists() {
            symlink(entry.path(), scratch.path(&name)).unwrap();
        }
    }
    let mut launcher = mpiexec(1);
    launcher.env_remove("RMPI_WASM_MPI_LIBRARY").env("LD_LIBRARY_PATH", scratch.folder());
    again(&mut launcher).exits(0);
}

//! Both ends of the protocol, with no I/O.

mod client;
mod cuts;
mod hostile;
mod switch;

use std::time::Duration;

use rmpi_wire::*;

fn job_info(nodes: u32, index: Option<u32>) -> JobInfo {
    JobInfo {
        name: "X".into(),
        nodes,
        ranks: 16,
        module: [1; 32],
        settings: "a".into(),
        survives: false,
        index,
    }
}

fn hello(label: &str, job_info: Option<JobInfo>) -> Hello {
    Hello { token: None, job_info, label: label.into(), resume: None }
}

fn first_frame(hello: &Hello) -> Vec<u8> {
    Client::new(hello, Duration::ZERO).1
}

fn new_switch(seed: u64) -> Switch {
    let mut random = fastrand::Rng::with_seed(seed);
    Switch::new(move || random.u64(..))
}

fn offer() -> Offer {
    let address = ([127, 0, 0, 1], 9).into();
    Offer { address, machine: [0; 32], listener: [1; 32], password: [2; 32], public_key: None }
}

//! Parses and validates the first frame of a connection.

use crate::{Hello, JobInfo, NAME_LIMIT, NODE_LIMIT, ToRelay, VERSION, decode};

/// The most bytes in the text of a job's settings.
pub const SETTINGS_LIMIT: usize = 16 << 10;

/// Reads a node's first frame, or says why the node is refused.
pub fn parse_hello(frame: &[u8]) -> Result<Hello, String> {
    let rest = match decode(frame) {
        Ok((ToRelay::Version(VERSION), rest)) => rest,
        Ok((ToRelay::Version(other), _)) => {
            return Err(format!(
                "the node speaks protocol version {other} and the relay version {VERSION}: \
                 use one release of rmpi-wasm for both"
            ));
        }
        _ => return Err("the first frame does not give a protocol version".into()),
    };
    let (hello, _) = decode::<Hello>(rest).map_err(|error| error.to_string())?;
    check_length("the node's label", &hello.label, NAME_LIMIT)?;
    hello.job_info.as_ref().map_or(Ok(()), check)?;
    Ok(hello)
}

fn check(job_info: &JobInfo) -> Result<(), String> {
    check_length("the job's name", &job_info.name, NAME_LIMIT)?;
    check_length("the text of the job's settings", &job_info.settings, SETTINGS_LIMIT)?;
    let JobInfo { nodes, ranks, .. } = *job_info;
    if !(1..=NODE_LIMIT).contains(&nodes) {
        return Err(format!("a job has 1 to {NODE_LIMIT} nodes, not {nodes}"));
    }
    if nodes > ranks {
        return Err(format!("the job has more nodes ({nodes}) than ranks ({ranks})"));
    }
    match job_info.index {
        Some(index) if index >= nodes => {
            Err(format!("there is no node {index}: the job has nodes 0 to {}", nodes - 1))
        }
        _ => Ok(()),
    }
}

pub(crate) fn check_length(what: &str, text: &str, limit: usize) -> Result<(), String> {
    if text.len() > limit { Err(format!("{what} is longer than {limit} bytes")) } else { Ok(()) }
}

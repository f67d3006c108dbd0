//! Lists of hosts, as Hydra and Open MPI write them. Every host must be this machine.

use std::net::{IpAddr, UdpSocket};
use std::path::Path;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rmpi_wasm::cluster::host_name;

/// The slots of `-host a,b:2`, where a bare name stands for one. `None` if it names no host.
pub fn slots_in_list(list: &str) -> Result<Option<u32>> {
    Ok(sum(&read(list.split(','))?))
}

/// The slots of a hostfile. As under Open MPI, one bare name stands for all of the cores.
pub fn slots_in_file(path: &Path) -> Result<Option<u32>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {path:?}"))?;
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines();
    let hosts = read(lines.map(|line| line.split('#').next().unwrap_or_default()));
    match &hosts.with_context(|| format!("in {path:?}"))?[..] {
        [None] => cores().map(Some),
        hosts => Ok(sum(hosts)),
    }
}

pub fn cores() -> Result<u32> {
    Ok(thread::available_parallelism()?.get() as u32)
}

fn sum(hosts: &[Option<u32>]) -> Option<u32> {
    hosts.iter().map(|slots| slots.unwrap_or(1)).reduce(u32::saturating_add)
}

/// The slots of each entry that is not blank, if it gives a number.
fn read<'a>(entries: impl Iterator<Item = &'a str>) -> Result<Vec<Option<u32>>> {
    entries.filter(|entry| !entry.trim().is_empty()).map(slots_of).collect()
}

/// Reads `NAME`, `NAME:3` or `NAME slots=3 max_slots=8`.
fn slots_of(entry: &str) -> Result<Option<u32>> {
    let entry = entry.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut fields = entry.split_whitespace();
    let first = fields.next().unwrap_or_default();
    let (host, attached) = match first.split_once(':') {
        Some((host, slots)) if first.parse::<IpAddr>().is_err() => (host, Some(slots)),
        _ => (first, None),
    };
    ensure!(
        is_this_machine(host),
        "this mpiexec starts ranks only on this machine, not on {host:?}\n\
         To span machines, start `rmpi-wasm run --relay` or `--fabric mpi` on each."
    );
    let setting = |names: &[&str]| {
        let mut settings = fields.clone().filter_map(|field| field.split_once('='));
        settings.find(|(name, _)| names.contains(name)).map(|(_, value)| value)
    };
    let slots = attached.or_else(|| setting(&["slots", "count", "cpu"]));
    let parse = |text: &str| match text {
        "*" => cores(),
        _ => text.parse().with_context(|| format!("{text:?} is not a number of slots")),
    };
    slots.or_else(|| setting(&["max_slots", "max-slots"])).map(parse).transpose()
}

/// No name is looked up, so that a wrong one is refused at once.
fn is_this_machine(host: &str) -> bool {
    if let Ok(address) = host.parse::<IpAddr>() {
        // Only an address of one's own can be bound. Nothing is sent.
        return address.is_loopback() || UdpSocket::bind((address, 0)).is_ok();
    }
    let host = host.to_lowercase();
    let is_short_for = |short: &str, full: &str| full.split('.').next() == Some(short);
    ["localhost".into(), host_name().to_lowercase()]
        .iter()
        .any(|own| host == *own || is_short_for(&host, own) || is_short_for(own, &host))
}

//! The cluster that a simulated job runs on, and the settings by which a user describes one.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Slot;

/// A rate that takes no time worth counting.
const UNLIMITED: u64 = u64::MAX;
const MOST_CORES: u32 = 1024;
/// An hour, in nanoseconds.
const LONGEST_LATENCY: f64 = 3600e9;

/// What the way between two ranks costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkCost {
    /// Nanoseconds until the first byte arrives.
    pub latency: u64,
    /// Bytes a second, each way.
    pub bandwidth: u64,
}

/// Equal nodes, each with one link to a switch. As text it is a preset's name, settings such as
/// `latency=50us`, or both, with commas between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Cluster {
    pub(crate) network: LinkCost,
    /// Between the ranks of one node.
    pub(crate) local: LinkCost,
    /// Bytes a second, of all transfers between nodes together.
    pub(crate) switch: u64,
    /// A core's cycles a second.
    pub(crate) speed: u64,
    cores: u32,
    /// One for each core unless it is set.
    ranks_per_node: Option<u32>,
}

/// Each with its network's latency and bandwidth. The first is the one that bare settings change.
const PRESETS: [(&str, u64, u64); 3] = [
    ("ethernet", 50_000, 125_000_000),
    ("infiniband", 1_500, 12_500_000_000),
    ("internet", 20_000_000, 12_500_000),
];

const KEYS: &str =
    "latency, bandwidth, switch, cores, ranks-per-node, speed, local-latency and local-bandwidth";

impl Cluster {
    fn preset(&(_, latency, bandwidth): &(&str, u64, u64)) -> Self {
        Self {
            network: LinkCost { latency, bandwidth },
            local: LinkCost { latency: 300, bandwidth: 8_000_000_000 },
            switch: UNLIMITED,
            speed: 3_000_000_000,
            cores: 1,
            ranks_per_node: None,
        }
    }

    fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let refuse = |wanted| format!("{key} cannot be {value:?}: give {wanted}");
        let latency = || time(value).ok_or_else(|| refuse("a time of up to an hour, such as 50us"));
        let bandwidth = || {
            rate(value, BYTE_RATES)
                .ok_or_else(|| refuse("a rate such as 1GB/s or 10Gbit/s, or unlimited"))
        };
        let count = || {
            let count = value.parse().ok().filter(|count| (1..=MOST_CORES).contains(count));
            count.ok_or_else(|| refuse("a whole number from 1 to 1024"))
        };
        match &*key.replace('_', "-") {
            "latency" => self.network.latency = latency()?,
            "bandwidth" => self.network.bandwidth = bandwidth()?,
            "local-latency" => self.local.latency = latency()?,
            "local-bandwidth" => self.local.bandwidth = bandwidth()?,
            "switch" => self.switch = bandwidth()?,
            "speed" => {
                self.speed = rate(value, &[("Hz", 1.0)])
                    .ok_or_else(|| refuse("a frequency such as 3GHz, or unlimited"))?
            }
            "cores" => self.cores = count()?,
            "ranks-per-node" => self.ranks_per_node = Some(count()?),
            _ => return Err(format!("a cluster has no setting {key:?}; there are {KEYS}")),
        }
        Ok(())
    }

    fn ranks_per_node(&self) -> u32 {
        self.ranks_per_node.unwrap_or(self.cores)
    }

    /// The modelled node of a rank. Each node is filled before the next.
    pub(crate) fn node_of(&self, slot: Slot) -> u32 {
        slot / self.ranks_per_node()
    }

    /// Each rank's share of its node's cores, in a job of so many ranks.
    pub fn cores_per_rank(&self, ranks: u32) -> u32 {
        self.cores / self.ranks_per_node().min(ranks).max(1)
    }

    pub(crate) fn cost_between(&self, from: Slot, to: Slot) -> LinkCost {
        if self.node_of(from) == self.node_of(to) { self.local } else { self.network }
    }
}

/// A number that is not negative, and the unit after it.
fn quantity(text: &str) -> Option<(f64, &str)> {
    let number = text.trim_end_matches(|it: char| it.is_alphabetic() || it == '/');
    let value = number.trim().parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0)?;
    Some((value, &text[number.len()..]))
}

fn time(text: &str) -> Option<u64> {
    let nanoseconds = match quantity(text)? {
        (0.0, "") => 0.0,
        (value, "ns") => value,
        (value, "us" | "µs" | "μs") => value * 1e3,
        (value, "ms") => value * 1e6,
        (value, "s") => value * 1e9,
        _ => return None,
    };
    (nanoseconds <= LONGEST_LATENCY).then_some(nanoseconds.round() as u64)
}

const BYTE_RATES: &[(&str, f64)] =
    &[("B/s", 1.0), ("Bps", 1.0), ("bit/s", 0.125), ("b/s", 0.125), ("bps", 0.125)];

fn rate(text: &str, units: &[(&str, f64)]) -> Option<u64> {
    if text == "unlimited" {
        return Some(UNLIMITED);
    }
    let (value, unit) = quantity(text)?;
    let (prefix, factor) = units.iter().find_map(|it| Some((unit.strip_suffix(it.0)?, it.1)))?;
    let multiple: u64 = match prefix {
        "" => 1,
        "k" | "K" => 1_000,
        "M" => 1_000_000,
        "G" => 1_000_000_000,
        "T" => 1_000_000_000_000,
        "Ki" => 1 << 10,
        "Mi" => 1 << 20,
        "Gi" => 1 << 30,
        _ => return None,
    };
    Some((value * factor * multiple as f64).round() as u64).filter(|&rate| rate > 0)
}

impl FromStr for Cluster {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut cluster = Self::preset(&PRESETS[0]);
        for (index, part) in text.split(',').map(str::trim).enumerate() {
            match (part.split_once('='), PRESETS.iter().find(|preset| preset.0 == part)) {
                (Some((key, value)), _) => cluster.set(key.trim(), value.trim())?,
                (None, Some(preset)) if index == 0 => cluster = Self::preset(preset),
                (None, Some(_)) => return Err(format!("the preset {part} must come first")),
                (None, None) => {
                    let presets = PRESETS.map(|preset| preset.0).join(", ");
                    return Err(format!(
                        "{part:?} is neither a preset ({presets}) nor a setting such as latency=50us"
                    ));
                }
            }
        }
        let Self { cores, ranks_per_node, .. } = cluster;
        match ranks_per_node.filter(|&ranks| ranks > cores) {
            Some(ranks) => Err(format!("ranks-per-node is {ranks}, but cores is only {cores}")),
            None => Ok(cluster),
        }
    }
}

impl Display for Cluster {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some((name, ..)) = PRESETS.iter().find(|preset| Self::preset(preset) == *self) {
            return f.write_str(name);
        }
        let Self { network, local, switch, speed, cores, .. } = *self;
        write!(f, "latency={}ns,local-latency={}ns,cores={cores}", network.latency, local.latency)?;
        self.ranks_per_node.map_or(Ok(()), |ranks| write!(f, ",ranks-per-node={ranks}"))?;
        let rates = [
            ("bandwidth", network.bandwidth, "B/s"),
            ("local-bandwidth", local.bandwidth, "B/s"),
            ("switch", switch, "B/s"),
            ("speed", speed, "Hz"),
        ];
        rates.into_iter().try_for_each(|(key, rate, unit)| match rate {
            UNLIMITED => write!(f, ",{key}=unlimited"),
            _ => write!(f, ",{key}={rate}{unit}"),
        })
    }
}

impl TryFrom<String> for Cluster {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Cluster> for String {
    fn from(cluster: Cluster) -> Self {
        cluster.to_string()
    }
}

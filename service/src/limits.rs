//! What a tenant and each of its jobs may use.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use rmpi_report::Size;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a limit counts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Unit {
    Count,
    Bytes,
    Seconds,
}

macro_rules! limits {
    ($($variant:ident $name:ident: $unit:ident = $default:expr, $meaning:literal;)*) => {
        /// The name of a limit.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
        #[serde(rename_all = "lowercase")]
        pub enum Limit {
            $(#[doc = $meaning] $variant,)*
            /// the depth of a rank's calls, which no operator sets
            Stack,
        }

        /// A tenant's limits, in bytes, seconds or counts.
        #[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
        #[serde(default)]
        pub struct Limits {
            $(#[doc = $meaning] pub $name: u64,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl Limit {
            /// Those that an operator can set.
            pub const SETTABLE: &[Self] = &[$(Self::$variant,)*];

            fn description(self) -> (&'static str, Unit, &'static str) {
                match self {
                    $(Self::$variant => (stringify!($name), Unit::$unit, $meaning),)*
                    Self::Stack => ("stack", Unit::Bytes, "a rank's stack"),
                }
            }
        }

        impl Limits {
            pub(crate) fn slot(&mut self, limit: Limit) -> Option<&mut u64> {
                match limit {
                    $(Limit::$variant => Some(&mut self.$name),)*
                    Limit::Stack => None,
                }
            }
        }
    };
}

limits! {
    Ranks ranks: Count = 64, "a job's ranks at once, spawned ones too";
    Nodes nodes: Count = 8, "a job's nodes on a cluster";
    Threads threads: Count = 1, "a rank's threads at once";
    Memory memory: Bytes = 512 << 20, "a job's memory, with MPI's and the compiler's";
    Cpu cpu: Seconds = 600, "a job's processor time";
    Time time: Seconds = 600, "a job's wall time";
    Compile compile: Seconds = 30, "the time to compile a job's modules";
    Module module: Bytes = 32 << 20, "the size of a job's modules";
    Output output: Bytes = 16 << 20, "a job's log of output";
    Disk disk: Bytes = 256 << 20, "the size of a job's files";
    Files files: Count = 4096, "a job's files and folders";
    Running running: Count = 4, "a tenant's jobs that run at once";
    Queue queue: Count = 256, "a tenant's jobs that wait";
    Storage storage: Bytes = 4 << 30, "all that is kept for a tenant";
    Rate rate: Count = 200, "a tenant's requests in a second";
    Connections connections: Count = 128, "a tenant's connections, the relay's too";
}

impl Limit {
    /// What users call it.
    pub fn name(self) -> &'static str {
        self.description().0
    }

    /// What it counts.
    pub fn unit(self) -> Unit {
        self.description().1
    }

    /// A description of what it bounds.
    pub fn meaning(self) -> &'static str {
        self.description().2
    }

    /// The status of a job that it ends.
    pub fn exit_status(self) -> u8 {
        if self.unit() == Unit::Seconds { 110 } else { 137 }
    }
}

impl FromStr for Limit {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::SETTABLE.iter().copied().find(|limit| limit.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::SETTABLE.iter().map(|limit| limit.name()).collect();
            format!("there is no limit {name:?}; there are {}", names.join(", "))
        })
    }
}

impl Unit {
    /// The highest limit, which leaves room for sums.
    pub fn most(self) -> u64 {
        if self == Self::Bytes { 1 << 50 } else { 1_000_000_000 }
    }
}

impl Limits {
    /// A limit's value as text: "512 MiB".
    pub fn show(mut self, limit: Limit) -> String {
        let value = self.slot(limit).map_or(0, |value| *value);
        match limit.unit() {
            Unit::Count => value.to_string(),
            Unit::Bytes => Size(value).to_string(),
            Unit::Seconds => format!("{value} s"),
        }
    }

    /// The error for exceeding one of these.
    pub fn exceeded(&self, limit: Limit) -> LimitExceeded {
        LimitExceeded::new(limit, format_args!("{} for {}", self.show(limit), limit.meaning()))
    }

    /// Compares an amount with a limit.
    pub fn check(mut self, limit: Limit, amount: u64) -> Result<(), LimitExceeded> {
        let is_exceeded = self.slot(limit).is_some_and(|most| amount > *most);
        if is_exceeded { Err(self.exceeded(limit)) } else { Ok(()) }
    }
}

/// The error for a limit that has been exceeded.
#[derive(Clone, Debug, PartialEq)]
pub struct LimitExceeded {
    /// The limit.
    pub limit: Limit,
    detail: String,
}

impl LimitExceeded {
    /// `detail` gives the limit's value and meaning.
    pub fn new(limit: Limit, detail: impl Display) -> Self {
        Self { limit, detail: detail.to_string() }
    }
}

impl Display for LimitExceeded {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "past the limit \"{}\": {}", self.limit.name(), self.detail)
    }
}

impl std::error::Error for LimitExceeded {}

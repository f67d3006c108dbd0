//! The ways in which one module can be rewritten.

use rmpi_engine::Settings;

/// How a job needs its module rewritten. Only metering changes the code's offsets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variant {
    /// With threads: whether the memory is not shared after all, for a rank that may have only one.
    pub is_unshared: bool,
    /// With threads: whether loops give their turn away, for a job with a seed.
    pub is_seeded: bool,
    /// Whether it counts what its instructions cost, for a simulated job.
    pub is_metered: bool,
}

impl Variant {
    /// For a job with these settings.
    pub fn of(settings: &Settings) -> Self {
        let is_metered = settings.debugging.cluster.is_some();
        Self {
            is_unshared: settings.most_threads() == 1,
            // A metered loop gives its turn away already.
            is_seeded: settings.debugging.seed.is_some() && !is_metered,
            is_metered,
        }
    }
}

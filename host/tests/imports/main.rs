//! Whatever a guest passes to whichever import, the host does not panic.
//!
//! `SEEDS=100000 cargo test --release --test imports` searches further.

mod script;

use std::collections::BTreeSet;
use std::time::Duration;

use rmpi_engine::imports::ALL;
use rmpi_wasm::{Capture, Cause, Failure, Job, Misuse, Outcome, Program};

use script::{Contract, Script};

#[test]
fn wild_and_nearly_valid_arguments_never_panic_the_host() {
    let contract = Contract::read();
    let seeds = std::env::var("SEEDS").map_or(300, |seeds| seeds.parse().unwrap());
    let mut succeeded = BTreeSet::new();
    for seed in 0..seeds {
        let program =
            Program::new("script", wat::parse_str(Script::generate(&contract, seed)).unwrap())
                .unwrap();
        let output = Capture::new();
        let job = Job::new(&program)
            .ranks(1 + (seed % 4) as u32)
            .max_memory(32 << 20)
            .output(output.clone());
        let outcome = job.timeout(Duration::from_secs(60)).run().unwrap();
        let acceptable = match &outcome {
            // An argument that only a root reads fails there alone, and the ranks' calls then differ.
            Outcome::Failed(Failure { cause: Cause::Misuse(finding), .. }) => {
                // A script that has enabled the sanitizer also has its buffers checked, against wild marks.
                let is_sanitized = output.stdout().contains("sanitizer_enable");
                [Misuse::CollectiveMismatch, Misuse::Undefined].contains(&finding.kind)
                    || is_sanitized
            }
            Outcome::Failed(Failure { cause, .. }) => {
                matches!(cause, Cause::Abort(_) | Cause::Error { .. })
            }
            other => !matches!(other, Outcome::TimedOut(_)),
        };
        assert!(acceptable, "seed {seed}: {outcome}");
        succeeded.extend(output.stdout().lines().map(str::to_owned));
    }
    // Arguments that are always refused would test nothing but the first check.
    let never: Vec<_> = ALL
        .iter()
        .map(|import| import.function)
        .filter(|name| !succeeded.contains(*name))
        .collect();
    assert!(never.len() <= ALL.len() / 8, "these never succeeded: {never:?}");
}

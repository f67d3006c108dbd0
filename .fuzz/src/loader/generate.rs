//! Generates valid modules that have what a rank needs, and a 64-bit memory.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use wasm_smith::{Config, Module};

const MOST_ROUNDS: u32 = 30;

/// The memory reaches well past the null region, so that most offsets do too.
static EXPORTS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let text = r#"(module (memory (export "memory") i64 4 6) (func (export "_start"))
        (func (export "compute") (param i64 i64) (result i64 i64 i32) unreachable))"#;
    wat::parse_str(text).expect("the text is a module")
});

pub fn module(choices: &mut Unstructured) -> Result<Vec<u8>> {
    // The interpreter lacks some proposals, so half of the modules do without them.
    let [has_all_proposals, disallow_traps, has_data]: [bool; 3] = choices.arbitrary()?;
    let config = Config {
        exports: Some(EXPORTS.clone()),
        max_imports: 0,
        // Besides the one that is exported.
        max_memories: 0,
        max_tables: 1,
        max_table_elements: 100,
        // Data in the null region is refused.
        max_data_segments: if has_data { 3 } else { 0 },
        max_instructions: 300,
        disallow_traps,
        canonicalize_nans: true,
        memory64_enabled: true,
        exceptions_enabled: has_all_proposals,
        threads_enabled: has_all_proposals,
        relaxed_simd_enabled: has_all_proposals,
        gc_enabled: false,
        wide_arithmetic_enabled: false,
        ..Config::default()
    };
    let mut module = Module::new(config, choices)?;
    // Loops and recursion then end at the same point in the lowered module, with `unreachable`.
    module.ensure_termination(MOST_ROUNDS).expect("the module has generated bodies");
    Ok(module.to_bytes())
}

//! Runs a module and its lowered form in an interpreter, and compares what they compute.

use std::sync::LazyLock;

use wasmi::{Config, Engine, Error, Instance, Module, Store, StoreLimitsBuilder, TrapCode};

const NULL_REGION: usize = 1 << 16;
const FUEL: u64 = 200_000;

/// Fills two pages, so that an access to the wrong address shows. The last keeps its data segments.
static PATTERN: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..2 * NULL_REGION).map(|at| (at % 251) as u8).collect());

/// The results of `compute` unless it has reached `unreachable`, and the memory above the null region.
type Computed = (Option<(i64, i64, i32)>, Vec<u8>);

pub fn compare(original: &[u8], lowered: &[u8]) {
    // The lowered module may get past other traps: it ignores the upper half of an address, and adapts
    // calls of the wrong type.
    let Ok(expected) = run(original, FUEL) else { return };
    match run(lowered, 100 * FUEL) {
        Ok(computed) => {
            assert_eq!(computed.0, expected.0);
            assert!(computed.1 == expected.1, "the memories differ");
        }
        // It has used the null region, or its frames are larger.
        Err(error) => assert!(
            matches!(
                error.as_trap_code(),
                Some(TrapCode::MemoryOutOfBounds | TrapCode::StackOverflow)
            ),
            "{error}"
        ),
    }
}

fn run(module: &[u8], fuel: u64) -> Result<Computed, Error> {
    let engine = Engine::new(Config::default().consume_fuel(true));
    let mut store = Store::new(&engine, StoreLimitsBuilder::new().table_elements(1 << 12).build());
    store.limiter(|limits| limits);
    store.set_fuel(fuel)?;
    let instance = Instance::new(&mut store, &Module::new(&engine, module)?, &[])?;
    let compute = instance.get_typed_func(&store, "compute")?;
    let memory = instance.get_memory(&store, "memory").expect("the loader has found the export");
    memory.data_mut(&mut store)[NULL_REGION..][..PATTERN.len()].copy_from_slice(&PATTERN);
    let results = match compute.call(&mut store, (70_000i64, 140_000i64)) {
        Err(error) if error.as_trap_code() == Some(TrapCode::UnreachableCodeReached) => None,
        results => Some(results?),
    };
    Ok((results, memory.data(&store)[NULL_REGION..].into()))
}

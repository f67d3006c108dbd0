//! Generates the table of WASI preview 1's functions and their core types.
//!
//! Wasmtime publishes its preview 1 adapter as a module that exports each of them. The `witx` files
//! say the same, but no crate makes its copy of them available to a build script.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use wasi_preview1_component_adapter_provider::WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER;
use wasmparser::types::EntityType;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let (types, mut rows) = (wasmparser::validate(ADAPTER)?, String::new());
    for (name, export) in types.as_ref().core_exports().ok_or("the adapter is no core module")? {
        // It also exports its allocator, and a few helpers of its own.
        let is_wasi = !name.starts_with("cabi_") && !name.contains("adapter");
        if let (EntityType::Func(id), true) = (export, is_wasi) {
            let function = types[id].unwrap_func();
            writeln!(rows, "({name:?}, &{:?}, &{:?}),", function.params(), function.results())?;
        }
    }
    let table = format!("{{ use ValType::*; &[\n{rows}] }}");
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("wasi_functions.rs"), table)?)
}

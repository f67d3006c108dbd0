//! The `pub fn`s of `src/shmem`, as C declarations and Rust exports.
//!
//! Each is exported as `rmpi_shmem_NAME`, with the name of the program's call before its parameters.

use crate::source::{Parameter, Signature};

/// The result's type in C and in Rust.
fn result(entry: &Signature) -> (&'static str, &'static str) {
    match entry.result.as_str() {
        "Result" => ("void", ""),
        "Result<i32>" => ("int", "-> i32"),
        "Result<u32>" => ("size_t", "-> u32"),
        "Result<u64>" => ("uint64_t", "-> u64"),
        "Result<Address>" | "Result<TeamHandle>" => ("void *", "-> u32"),
        other => panic!("{} returns {other}, which C cannot take", entry.name),
    }
}

pub fn declaration(entry: &Signature) -> String {
    let parameter = |parameter: &Parameter| match parameter.kind.as_str() {
        "i32" | "bool" => ", int",
        "u32" => ", size_t",
        _ => ", const void *",
    };
    let parameters: String = entry.parameters.iter().map(parameter).collect();
    format!("{} rmpi_shmem_{}(const char *{parameters});\n", result(entry).0, entry.name)
}

pub fn export(entry: &Signature) -> String {
    let Signature { module, name, parameters, .. } = entry;
    let names = || parameters.iter().map(|parameter| &parameter.name);
    let declared: String = names().map(|name| format!(", {name}: i32")).collect();
    let arguments: String = names().map(|it| format!("FromC::from_c({it}, {it:?})?, ")).collect();
    format!(
        "#[unsafe(no_mangle)]\n\
         unsafe extern \"C\" fn rmpi_shmem_{name}(call: *const c_char{declared}) {} {{\n    \
         unsafe {{ enter(call, || super::{module}::{name}({arguments})) }}\n}}\n",
        result(entry).1
    )
}

//! The `pub fn`s of `src/shmem`, as C declarations and Rust exports.
//!
//! Each is exported as `rmpi_shmem_NAME`, with the name of the program's call before its parameters.

use crate::source::{Parameter, Signature};

/// The result's type in C and in Rust, and what converts the entry's own result to it.
fn result(entry: &Signature) -> (&'static str, &'static str, &'static str) {
    match entry.result.as_str() {
        "Result" => ("void", "", ""),
        "Result<i32>" => ("int", "-> i32", ""),
        // The largest stands for `SIZE_MAX`.
        "Result<u32>" => {
            ("size_t", "-> u64", "|it| if it == u32::MAX { u64::MAX } else { it.into() }")
        }
        "Result<u64>" => ("uint64_t", "-> u64", ""),
        "Result<Address>" | "Result<TeamHandle>" => ("void *", "-> u64", "u64::from"),
        other => panic!("{} returns {other}, which C cannot take", entry.name),
    }
}

fn is_int(parameter: &Parameter) -> bool {
    ["i32", "bool"].contains(&parameter.kind.as_str())
}

pub fn declaration(entry: &Signature) -> String {
    let parameter = |parameter: &Parameter| match parameter.kind.as_str() {
        _ if is_int(parameter) => ", int",
        "Aint" => ", ptrdiff_t",
        "u32" => ", size_t",
        _ => ", const void *",
    };
    let parameters: String = entry.parameters.iter().map(parameter).collect();
    format!("{} rmpi_shmem_{}(const char *{parameters});\n", result(entry).0, entry.name)
}

pub fn export(entry: &Signature) -> String {
    let Signature { module, name, parameters, .. } = entry;
    let declare =
        |it: &Parameter| format!(", {}: {}", it.name, if is_int(it) { "i32" } else { "i64" });
    let declared: String = parameters.iter().map(declare).collect();
    let convert =
        |Parameter { name, .. }: &Parameter| format!("FromC::from_c({name}, {name:?})?, ");
    let arguments: String = parameters.iter().map(convert).collect();
    let (_, result, widening) = result(entry);
    let widening = if widening.is_empty() { String::new() } else { format!(".map({widening})") };
    format!(
        "#[unsafe(no_mangle)]\n\
         unsafe extern \"C\" fn rmpi_shmem_{name}(call: *const c_char{declared}) {result} {{\n    \
         unsafe {{ enter(call, || super::{module}::{name}({arguments}){widening}) }}\n}}\n"
    )
}

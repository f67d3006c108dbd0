//! Generates everything that repeats a signature of the `MPI_*` functions in `src/api`: `mpi.h`,
//! the exported `PMPI_*` functions and the weak `MPI_*` forwarders. `shmem` does so for OpenSHMEM.

mod constants;
mod emit;
mod family;
mod shmem;
mod signature;
mod source;
mod type_tags;
mod wasm32;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

const API: &str = "src/api";
const FAST_PATH: &str = "src/fast_path.rs";
const CONSTANTS: &str = "../sys/src/abi.rs";
const TEMPLATE: &str = "mpi.h.in";

fn main() -> Result<(), Box<dyn Error>> {
    for input in [API, FAST_PATH, CONSTANTS, TEMPLATE] {
        println!("cargo::rerun-if-changed={input}");
    }
    let signatures = source::in_folder(API)?;
    let is_entry_point = |name: &str| name.starts_with("MPI_") || name.starts_with("MPIX_");
    let entry_points = signatures.iter().filter(|signature| is_entry_point(&signature.name));
    let mut functions = Vec::from_iter(entry_points.flat_map(signature::c_functions));
    functions.retain(|function| !(wasm32::is_target() && wasm32::lacks(function)));

    let constants = fs::read_to_string(CONSTANTS)?;
    let header = fs::read_to_string(TEMPLATE)?
        .replace("@CONSTANTS@", &constants::defines(&constants))
        .replace("@TYPE_TAGS@", &type_tags::declarations(&constants))
        .replace("@PROTOTYPES@", &emit::prototypes(&functions, ""))
        .replace("@PROFILING_PROTOTYPES@", &emit::prototypes(&functions, "P"));
    let header = if wasm32::is_target() { wasm32::header(header) } else { header };

    let fast_path = source::in_file(FAST_PATH.as_ref())?;
    let export = |it: &signature::Function| {
        emit::export(it, fast_path.iter().any(|fast| fast.name == it.name))
    };

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("mpi.h"), header)?;
    fs::write(out.join("forwarders.c"), emit::forwarders(&functions))?;
    fs::write(out.join("exports.rs"), functions.iter().map(export).collect::<String>())?;
    fs::write(out.join("datatype_names.rs"), constants::datatype_names(&constants))?;
    shmem::generate(&out)
}

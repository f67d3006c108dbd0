//! Derives everything that repeats a signature from the `MPI_*` functions in `src/api`:
//! `mpi.h`, the exported `PMPI_*` functions and the weak `MPI_*` forwarders.

mod constants;
mod emit;
mod shmem;
mod signature;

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
    let mut files =
        fs::read_dir(API)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let mut functions = Vec::new();
    for file in files {
        let module = file.file_stem().expect("a source file has a name").to_string_lossy();
        functions.extend(signature::functions_in(
            &module,
            &syn::parse_file(&fs::read_to_string(&file)?)?,
        ));
    }

    let constants = fs::read_to_string(CONSTANTS)?;
    let header = fs::read_to_string(TEMPLATE)?
        .replace("@CONSTANTS@", &constants::defines(&constants))
        .replace("@PROTOTYPES@", &emit::prototypes(&functions, ""))
        .replace("@PROFILING_PROTOTYPES@", &emit::prototypes(&functions, "P"));

    let fast_path = fs::read_to_string(FAST_PATH)?;
    let export = |it: &signature::Function| {
        emit::export(it, fast_path.contains(&format!("fn {}(", it.name)))
    };

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("mpi.h"), header)?;
    fs::write(out.join("forwarders.c"), emit::forwarders(&functions))?;
    fs::write(out.join("exports.rs"), functions.iter().map(export).collect::<String>())?;
    fs::write(out.join("datatype_names.rs"), constants::datatype_names(&constants))?;
    shmem::generate(&out)
}

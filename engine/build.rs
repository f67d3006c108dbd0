//! Generates the engine's side of the WIT package.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=../wit");
    let blocking = &[
        "requests.wait",
        "shortcuts.finish",
        "shortcuts.finish-all",
        "shortcuts.receive",
        "simulation.synchronize",
        "threads.wait",
        "threads.wait-wide",
        "threads.pause",
    ];
    let unobserved = &["sanitizer", "simulation", "threads"];
    let roles = rmpi_bindgen::Roles { blocking, declining: "shortcuts", unobserved };
    let generated = rmpi_bindgen::generate(Path::new("../wit"), &roles);
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("set by cargo"));
    fs::write(folder.join("wit.rs"), generated.types)?;
    fs::write(folder.join("imports.rs"), generated.imports)
}

//! Generates the engine's side of the WIT package.

use std::path::Path;
use std::{env, fs};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=../wit");
    let blocking = &["requests.wait", "shortcuts.finish", "shortcuts.receive"];
    let roles = rmpi_bindgen::Roles { blocking, declining: "shortcuts" };
    let source = rmpi_bindgen::generate(Path::new("../wit"), &roles);
    fs::write(Path::new(&env::var_os("OUT_DIR").expect("set by cargo")).join("wit.rs"), source)
}

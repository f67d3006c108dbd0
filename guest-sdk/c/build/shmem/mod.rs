//! Writes OpenSHMEM's headers, its typed C functions and the Rust exports that those call.

mod entries;
mod functions;
mod table;
mod types;

use std::error::Error;
use std::fs;
use std::path::Path;

use table::{Row, Section};

const SOURCE: &str = "src/shmem";
const TEMPLATES: &str = "shmem";

fn prototypes(sections: &[Section], prefix: &str) -> String {
    let section = |Section { title, rows }: &Section| {
        let functions = rows.iter().flat_map(Row::functions);
        let lines: String = functions.map(|function| function.prototype(prefix) + ";\n").collect();
        format!("\n/* {title} */\n{lines}")
    };
    sections.iter().map(section).collect()
}

pub fn generate(out: &Path) -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SOURCE}\ncargo::rerun-if-changed={TEMPLATES}");
    let entries = crate::source::in_folder(SOURCE)?;
    let sections = table::sections();
    let rows = || sections.iter().flat_map(|section| &section.rows);
    let template = |name: &str| fs::read_to_string(Path::new(TEMPLATES).join(name));
    let header = template("shmem.h.in")?
        .replace("@PROTOTYPES@", &prototypes(&sections, ""))
        .replace("@GENERICS@", &rows().filter_map(Row::generic).collect::<String>());
    fs::write(out.join("shmem.h"), header)?;
    let profiling = template("pshmem.h.in")?.replace("@PROTOTYPES@", &prototypes(&sections, "p"));
    fs::write(out.join("pshmem.h"), profiling)?;

    let mut shims = String::from("#include \"mpi.h\"\n#include \"pshmem.h\"\n");
    shims.extend(entries.iter().map(entries::declaration));
    shims.extend(rows().flat_map(Row::functions).map(|function| function.definition()));
    fs::write(out.join("shmem.c"), shims)?;
    let exports: String = entries.iter().map(entries::export).collect();
    Ok(fs::write(out.join("shmem_exports.rs"), exports)?)
}

//! Generates the imports. `wit-bindgen`'s macro makes them for wasm32 only, and the C library is
//! built for wasm64, where they must still take 32-bit addresses and lengths.

use std::error::Error;
use std::{env, fs};

use wit_bindgen_core::wit_parser::Resolve;
use wit_bindgen_core::{Files, WorldGenerator};
use wit_bindgen_rust::{Opts, Ownership};

const WIT: &str = "../../wit";

/// The generator declares each import between these: once for wasm32, and as a stub for the rest.
const START: &str = "#[cfg(target_arch = \"wasm32\")]";
const END: &str = "{ unreachable!() }";

/// The crates compile for any target, so that an editor can check a program for the host.
const ELSEWHERE: &str =
    "an MPI program runs under rmpi-wasm: build it with `--target wasm32-wasip1`";

/// A function that narrows its arguments and calls the import, in place of those two.
fn narrowing_function(declarations: &str) -> Option<String> {
    let between = |start, end| Some(declarations.split_once(start)?.1.split_once(end)?.0);
    let (module, import) = (between("wasm_import_module = ", ")]")?, between("link_name = ", "]")?);
    let (name, rest) = between("fn ", ";")?.split_once('(')?;
    let (parameters, result) = rest.split_once(')')?;
    let types = parameters.split(',').filter_map(|parameter| parameter.trim().strip_prefix("_: "));
    let (mut wide, mut narrow, mut arguments) = (String::new(), String::new(), String::new());
    for (at, kind) in types.enumerate() {
        wide += &format!("p{at}: {kind}, ");
        narrow +=
            &format!("_: {}, ", if matches!(kind, "*mut u8" | "usize") { "u32" } else { kind });
        arguments += &format!("p{at} as _, ");
    }
    Some(format!(
        "#[inline(always)] unsafe fn {name}({wide}){result} {{
            #[cfg(target_family = \"wasm\")]
            #[link(wasm_import_module = {module})]
            unsafe extern \"C\" {{ #[link_name = {import}] fn import({narrow}){result}; }}
            #[cfg(not(target_family = \"wasm\"))]
            unsafe fn import({narrow}){result} {{ panic!({ELSEWHERE:?}) }}
            unsafe {{ import({arguments}) }}
        }}"
    ))
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={WIT}");
    let (mut resolve, mut files) = (Resolve::default(), Files::default());
    let (package, _) = resolve.push_path(WIT)?;
    let world = resolve.select_world(&[package], Some("rank"))?;
    let options = Opts {
        ownership: Ownership::Borrowing { duplicate_if_necessary: false },
        generate_unused_types: true,
        // These keep out all that would need `wit-bindgen`'s own runtime.
        runtime_path: Some("crate::no_runtime".into()),
        std_feature: true,
        disable_custom_section_link_helpers: true,
        ..Opts::default()
    };
    options.build().generate(&mut resolve, world, &mut files)?;
    let source = str::from_utf8(files.iter().next().ok_or("there are no bindings")?.1)?;
    if source.contains("size_of::<*const u8>") {
        return Err("an import passes a pointer in memory, where the host expects 32 bits".into());
    }

    // The last piece has no end. It is the section for components, which a rank does without.
    let mut pieces = source.split(START);
    let mut bindings = pieces.next().unwrap_or_default().to_owned();
    for (declarations, rest) in pieces.filter_map(|piece| piece.split_once(END)) {
        bindings += &narrowing_function(declarations).ok_or("an import has an unknown form")?;
        bindings += rest;
    }
    Ok(fs::write(env::var("OUT_DIR")? + "/bindings.rs", bindings)?)
}

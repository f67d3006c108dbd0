//! What a tab cannot do is refused with the cause and a remedy.

use std::fs::File;

use crate::support::{Scratch, finish, job};

#[test]
fn the_room_that_a_refusal_names_is_really_there() {
    let scratch = Scratch::new();
    let module = scratch.program("barrier", "MPI_Barrier(WORLD);");
    finish(&mut job(121, &[], &module)).exits(2).says(&["a browser tab has room for 120", "fewer"]);
    finish(&mut job(120, &[], &module)).exits(0);
}

#[test]
fn code_that_the_browser_rejects_is_a_bad_module() {
    let scratch = Scratch::new();
    let text = r#"(module (memory (export "memory") 1) (func (export "_start") i32.add))"#;
    let module = scratch.assemble("odd.wasm", text);
    finish(&mut job(2, &[], &module)).exits(2).says(&["odd.wasm is damaged", "rmpi-wasm cc"]);
}

#[test]
fn a_missing_or_broken_browser_is_named() {
    let scratch = Scratch::new();
    let module = scratch.program("nothing", "");
    let refused = |name, value| {
        finish(job(1, &[], &module).env_remove("RMPI_WASM_BROWSER").env(name, value)).exits(2)
    };
    refused("PATH", "").says(&["no Chromium on PATH", "RMPI_WASM_BROWSER"]);
    refused("RMPI_WASM_BROWSER", "no such browser").says(&["no such browser", "Install"]);
    refused("RMPI_WASM_BROWSER", "false").says(&["false exited", "Install"]);
}

#[test]
fn a_folder_too_large_to_copy_is_refused() {
    let scratch = Scratch::new();
    File::create(scratch.path("huge")).unwrap().set_len(1 << 30).unwrap();
    let mut command = job(1, &["--dir", "."], &scratch.program("nothing", ""));
    finish(command.current_dir(scratch.folder())).exits(2).says(&["1 GiB", "Grant a folder"]);
}

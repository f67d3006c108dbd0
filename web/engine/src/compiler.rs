//! Lets the playground's compiler run [`rmpi_toolchain`].

use std::ffi::OsString;
use std::io;
use std::path::Path;

use js_sys::Uint8Array;
use rmpi_toolchain::{Arguments, Defaults, Language, Output, Tools};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(typescript_custom_section)]
const TOOLS: &str = r#"
export interface ToolOutput { status: number; stdout: Uint8Array; stderr: Uint8Array }
/** Runs a command of LLVM's to its end. */
export interface LlvmTools { run(command: string[], stdin: Uint8Array): ToolOutput }
"#;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "LlvmTools")]
    pub type LlvmTools;
    #[wasm_bindgen(method, js_name = run)]
    fn run_command(this: &LlvmTools, command: Vec<String>, stdin: Uint8Array) -> ToolOutput;

    type ToolOutput;
    #[wasm_bindgen(method, getter)]
    fn status(this: &ToolOutput) -> u8;
    #[wasm_bindgen(method, getter)]
    fn stdout(this: &ToolOutput) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    fn stderr(this: &ToolOutput) -> Vec<u8>;
}

impl Tools for LlvmTools {
    fn run(&mut self, command: &[OsString], stdin: &[u8]) -> io::Result<Output> {
        let words = command.iter().map(|word| word.to_string_lossy().into_owned()).collect();
        let ran = self.run_command(words, stdin.into());
        Ok(Output {
            status: ran.status(),
            stdout: ran.stdout(),
            stderr: ran.stderr(),
            linked: None,
        })
    }

    /// Only a link with static libraries of the user's can make one, and the playground has none.
    fn is_invalid_module(&mut self, _: &Path) -> bool {
        unreachable!("the playground links no libraries of the user's")
    }
}

/// Does what `rmpi-wasm cc` or `c++` does with these arguments, and returns the compiler's messages.
#[wasm_bindgen]
pub fn compile(
    mut tools: LlvmTools,
    share: &str,
    sysroot: &str,
    is_cxx: bool,
    args: Vec<String>,
) -> Result<String, JsError> {
    let arguments = Arguments::translate(args.into_iter().map(Into::into).collect());
    let language = if is_cxx { Language::Cxx } else { Language::C };
    let defaults = Defaults::new(share.as_ref(), sysroot.as_ref(), language, &arguments);
    let output = rmpi_toolchain::compile(&mut tools, "clang".as_ref(), &defaults, &arguments, &[])?;
    Ok(String::from_utf8_lossy(&output.stderr).into_owned())
}

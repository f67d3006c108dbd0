//! Shows that a large module is compiling.

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rmpi_report::Escaped;
use rmpi_wasm::{Error, Program};

const PERIOD: Duration = Duration::from_millis(500);

/// Compiles a program, and shows a progress line on a terminal if that takes long.
pub fn compile(program: &Program) -> Result<(), Error> {
    if !io::stderr().is_terminal() {
        return program.compile();
    }
    let (compiling, done) = mpsc::channel::<()>();
    let name = Path::new(program.name()).file_name().unwrap_or_default().to_string_lossy();
    thread::scope(|scope| {
        scope.spawn(move || {
            let (began, mut is_shown) = (Instant::now(), false);
            while done.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
                let seconds = began.elapsed().as_secs_f32();
                let line = format!("\rrmpi-wasm: compiling {}: {seconds:.1} s", Escaped(&name));
                is_shown = io::stderr().write_all(line.as_bytes()).is_ok();
            }
            is_shown.then(|| io::stderr().write_all(b"\r\x1b[K"));
        });
        let _compiling = compiling;
        program.compile()
    })
}

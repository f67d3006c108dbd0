//! Runs a module on 1, 2, 4 and 8 ranks, and counts the lines that it prints.
//!
//! `cargo run --release --example embed -- app.wasm`

use std::io;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use rmpi_wasm::{Job, Notice, Program, Sink, Stream};

/// Sends the number of lines in each piece of output to the thread that runs the job.
struct LineCounter(mpsc::Sender<usize>);

impl Sink for LineCounter {
    fn write(&mut self, _rank: u32, _stream: Stream, text: &[u8]) -> io::Result<()> {
        self.0.send(text.iter().filter(|&&byte| byte == b'\n').count()).map_err(io::Error::other)
    }

    fn notice(&mut self, notice: &Notice) -> io::Result<()> {
        eprintln!("{notice}");
        Ok(())
    }
}

fn main() -> anyhow::Result<()> {
    let path = std::env::args_os().nth(1).ok_or_else(|| anyhow::anyhow!("usage: embed MODULE"))?;
    // The first job compiles it, and the others reuse the code.
    let program = Program::load(path)?;
    for ranks in [1, 2, 4, 8] {
        let (sender, counts) = mpsc::channel();
        let began = Instant::now();
        let outcome = Job::new(&program)
            .ranks(ranks)
            .timeout(Duration::from_secs(10))
            .output(LineCounter(sender))
            .run()?;
        println!(
            "-n {ranks}: {} lines in {:.1?}; {outcome}",
            counts.try_iter().sum::<usize>(),
            began.elapsed()
        );
    }
    Ok(())
}

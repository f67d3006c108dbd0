//! A job's log on disk, which holds only whole lines.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;
use tokio::sync::watch;

use crate::{Limit, Limits};

/// The log of a job that has not ended.
pub struct Log {
    path: PathBuf,
    /// Opened by the first line, since a service may have more queued jobs than descriptors.
    file: Mutex<Option<File>>,
    /// Its length, or `None` once the job's end is recorded.
    pub length: watch::Sender<Option<u64>>,
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: Mutex::default(), length: watch::Sender::new(Some(0)) }
    }

    /// Adds lines, as many as the limit and the disk have room for. It blocks.
    pub fn append(&self, lines: &[u8], limits: &Limits) -> Result<()> {
        let mut slot = self.file.lock().unwrap();
        let Some(before) = *self.length.borrow() else { return Ok(()) };
        let file = match &mut *slot {
            Some(file) => file,
            None => slot.insert(File::options().read(true).append(true).open(&self.path)?),
        };
        let room = lines.len().min(limits.output.saturating_sub(before) as usize);
        let fitting = lines[..room].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let written = file.write_all(&lines[..fitting]);
        let length = if written.is_ok() { before + fitting as u64 } else { cut_torn_line(file)? };
        self.length.send_replace(Some(length));
        written?;
        Ok(limits.check(Limit::Output, before + lines.len() as u64)?)
    }

    /// Tells its followers that the job has ended.
    pub fn close(&self) {
        let _after_any_append = self.file.lock().unwrap();
        self.length.send_replace(None);
    }
}

/// The length of a log's whole lines. A crash or a full disk may leave a part of one after them.
pub fn whole_length(log: &File) -> io::Result<u64> {
    let (mut end, mut block) = (log.metadata()?.len(), [0; 4096]);
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - start) as usize];
        log.read_exact_at(block, start)?;
        match block.iter().rposition(|&byte| byte == b'\n') {
            Some(at) => return Ok(start + at as u64 + 1),
            None => end = start,
        }
    }
    Ok(0)
}

fn cut_torn_line(log: &File) -> io::Result<u64> {
    let length = whole_length(log)?;
    log.set_len(length).map(|()| length)
}

//! Line-buffers each rank's output, so that two ranks never mix within a line.

use std::collections::BTreeMap;
use std::mem;

use crate::Stream;

/// A longer line is passed on in pieces.
const MAX_LINE_BYTES: usize = 1 << 20;

/// The unfinished line of each rank and stream.
#[derive(Default)]
pub struct Lines(BTreeMap<(u32, Stream), Vec<u8>>);

impl Lines {
    /// Takes a write, and returns the text that can now be passed on.
    pub fn write(&mut self, rank: u32, stream: Stream, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut text = self.take_unfinished(rank, stream).unwrap_or_default();
        let lines_end = memchr::memrchr(b'\n', bytes).map(|newline| text.len() + newline + 1);
        text.extend(bytes);
        let rest = match lines_end {
            Some(end) => text.split_off(end),
            None if text.len() >= MAX_LINE_BYTES => Vec::new(),
            None => mem::take(&mut text),
        };
        if !rest.is_empty() {
            self.0.insert((rank, stream), rest);
        }
        (!text.is_empty()).then_some(text)
    }

    /// The line that a rank has begun, which stays here.
    pub fn unfinished(&self, rank: u32, stream: Stream) -> Option<&[u8]> {
        self.0.get(&(rank, stream)).map(Vec::as_slice)
    }

    /// Takes an unfinished line, to show it because the rank is prompting or has ended.
    pub fn take_unfinished(&mut self, rank: u32, stream: Stream) -> Option<Vec<u8>> {
        self.0.remove(&(rank, stream))
    }
}

impl IntoIterator for Lines {
    type Item = ((u32, Stream), Vec<u8>);
    type IntoIter = std::collections::btree_map::IntoIter<(u32, Stream), Vec<u8>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

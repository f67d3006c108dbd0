//! Standard input for a command that runs its program several times.

use std::io::{self, Read};
use std::sync::{Arc, Mutex};

/// Gives every run the same standard input, and reads the real one only as far as some run does. Each
/// run reads a clone.
#[derive(Clone, Default)]
pub struct Replay {
    input: Arc<Mutex<Vec<u8>>>,
    at: usize,
}

impl Read for Replay {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let mut input = self.input.lock().unwrap();
        if self.at == input.len() {
            let count = io::stdin().read(into)?;
            input.extend(&into[..count]);
        }
        let count = (&input[self.at..]).read(into)?;
        self.at += count;
        Ok(count)
    }
}

//! A pool of large buffers. A fresh one costs page faults and zeroing, and on some networks its
//! registration.

use std::sync::{Arc, Mutex};

use bytes::Bytes;

#[derive(Clone, Default)]
pub struct Buffers(Arc<Mutex<Vec<Vec<u8>>>>);

impl Buffers {
    const SMALLEST: usize = 32 << 10;
    const KEPT: usize = 32;

    /// A buffer with room for `length` bytes, which may still hold an earlier frame.
    pub fn take(&self, length: usize) -> Vec<u8> {
        if length < Self::SMALLEST {
            return Vec::with_capacity(length);
        }
        let kept = self.0.lock().unwrap().pop().filter(|kept| kept.capacity() >= length);
        // Frames that differ only in their headers can then use the same buffers.
        kept.unwrap_or_else(|| Vec::with_capacity(length.next_multiple_of(4 << 10)))
    }

    pub fn put(&self, buffer: Vec<u8>) {
        if buffer.capacity() >= Self::SMALLEST {
            let mut kept = self.0.lock().unwrap();
            if kept.len() < Self::KEPT {
                kept.push(buffer);
            }
        }
    }

    /// A frame whose buffer comes back when it is dropped.
    pub fn lend(&self, buffer: Vec<u8>) -> Bytes {
        if buffer.capacity() < Self::SMALLEST {
            return buffer.into();
        }
        Bytes::from_owner(Loan(buffer, self.clone()))
    }
}

struct Loan(Vec<u8>, Buffers);

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.1.put(std::mem::take(&mut self.0));
    }
}

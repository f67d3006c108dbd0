//! A direct link's stream, on which each frame follows its length.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};

use bytes::Bytes;
use rmpi_wire::FRAME_LIMIT;

use crate::cluster::buffers::Buffers;

const LENGTH_BYTES: usize = size_of::<u32>();
/// One read takes this much. Only the start of a longer frame is copied from here.
const READ_BYTES: usize = 20 << 10;
/// How far a read for a long frame goes beyond it, which saves a read for the next one's length.
const LOOK_AHEAD: usize = 256;
const FRAMES_A_WRITE: usize = 16;

pub struct Framed<S> {
    pub stream: S,
    unwritten: VecDeque<([u8; LENGTH_BYTES], Bytes)>,
    /// How much of the first of those has been written, its length included.
    written: usize,
    input: Box<[u8]>,
    unread: std::ops::Range<usize>,
    /// The frame that is being read, and how much of it has come.
    partial: Option<(Vec<u8>, usize)>,
}

impl<S: Read + Write> Framed<S> {
    pub fn new(stream: S) -> Self {
        let (unwritten, input) = (VecDeque::new(), vec![0; READ_BYTES].into());
        Self { stream, unwritten, written: 0, input, unread: 0..0, partial: None }
    }

    pub fn send(&mut self, frame: Bytes) {
        self.unwritten.push_back(((frame.len() as u32).to_le_bytes(), frame));
    }

    /// How many frames wait to be written.
    pub fn backlog(&self) -> usize {
        self.unwritten.len()
    }

    /// Writes what the stream takes, and returns whether that was all.
    pub fn flush(&mut self) -> io::Result<bool> {
        Ok(unless_blocked(self.write_all())?.is_some())
    }

    fn write_all(&mut self) -> io::Result<()> {
        while !self.unwritten.is_empty() {
            let mut parts = [IoSlice::new(&[]); 2 * FRAMES_A_WRITE];
            for (pair, (length, frame)) in parts.chunks_mut(2).zip(&self.unwritten) {
                (pair[0], pair[1]) = (IoSlice::new(length), IoSlice::new(frame));
            }
            let mut parts = &mut parts[..2 * self.unwritten.len().min(FRAMES_A_WRITE)];
            IoSlice::advance_slices(&mut parts, self.written);
            self.written += some_bytes(self.stream.write_vectored(parts))?;
            while let Some((_, frame)) =
                self.unwritten.pop_front_if(|(_, frame)| LENGTH_BYTES + frame.len() <= self.written)
            {
                self.written -= LENGTH_BYTES + frame.len();
            }
        }
        self.stream.flush()
    }

    /// The next frame, if it has come. The end of the stream is an error.
    pub fn receive(&mut self, buffers: &Buffers) -> io::Result<Option<Vec<u8>>> {
        unless_blocked(self.read_frame(buffers))
    }

    fn read_frame(&mut self, buffers: &Buffers) -> io::Result<Vec<u8>> {
        loop {
            if let Some((frame, _)) = self.partial.take_if(|(frame, filled)| *filled == frame.len())
            {
                return Ok(frame);
            }
            if let Some((frame, filled)) = &mut self.partial {
                let missing = frame.len() - *filled;
                let mut parts =
                    [&mut frame[*filled..], &mut self.input[..LOOK_AHEAD]].map(IoSliceMut::new);
                let count = some_bytes(self.stream.read_vectored(&mut parts))?;
                *filled += count.min(missing);
                self.unread = 0..count.saturating_sub(missing);
            } else if let Some((length, rest)) = self.input[self.unread.clone()].split_first_chunk()
            {
                let length = u32::from_le_bytes(*length) as usize;
                if length > FRAME_LIMIT {
                    return Err(ErrorKind::InvalidData.into());
                }
                let (mut frame, filled) = (buffers.take(length), length.min(rest.len()));
                frame.resize(length, 0);
                frame[..filled].copy_from_slice(&rest[..filled]);
                self.unread.start += LENGTH_BYTES + filled;
                self.partial = Some((frame, filled));
            } else {
                self.input.copy_within(self.unread.clone(), 0);
                self.unread = 0..self.unread.len();
                self.unread.end +=
                    some_bytes(self.stream.read(&mut self.input[self.unread.end..]))?;
            }
        }
    }
}

fn some_bytes(result: io::Result<usize>) -> io::Result<usize> {
    result
        .and_then(|count| if count == 0 { Err(ErrorKind::UnexpectedEof.into()) } else { Ok(count) })
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        _ => result.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives back what it is given, in pieces of any size, and often blocks.
    struct Echo(VecDeque<u8>, fastrand::Rng);

    impl Echo {
        fn piece(&mut self, most: usize) -> io::Result<usize> {
            let limit = [0, 3, 300, 1 << 20][self.1.usize(..4)];
            let piece = self.1.usize(..=limit).min(most);
            if piece == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(piece) }
        }
    }

    impl Read for Echo {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.read_vectored(&mut [IoSliceMut::new(buffer)])
        }

        fn read_vectored(&mut self, buffers: &mut [IoSliceMut]) -> io::Result<usize> {
            let piece = self.piece(self.0.len())?;
            let count = (&self.0.make_contiguous()[..piece]).read_vectored(buffers)?;
            self.0.drain(..count);
            Ok(count)
        }
    }

    impl Write for Echo {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.write_vectored(&[IoSlice::new(bytes)])
        }

        fn write_vectored(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
            let piece = self.piece(parts.iter().map(|part| part.len()).sum())?;
            self.0.extend(parts.iter().flat_map(|part| part.iter()).take(piece));
            Ok(piece)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn frames_survive_any_splitting_and_a_long_one_is_refused() {
        let (mut random, buffers) = (fastrand::Rng::with_seed(1), Buffers::default());
        let mut framed = Framed::new(Echo(VecDeque::new(), random.fork()));
        for _ in 0..100 {
            let frames = Vec::from_iter((0..random.usize(..40)).map(|_| {
                let limit = [0, 20, 500, 70_000][random.usize(..4)];
                let mut frame = vec![0; random.usize(..=limit)];
                random.fill(&mut frame);
                frame
            }));
            frames.iter().for_each(|frame| framed.send(frame.clone().into()));
            for frame in frames {
                let mut step = || framed.flush().and_then(|_| framed.receive(&buffers)).unwrap();
                let found = (0..10_000).find_map(|_| step()).unwrap();
                assert!(found == frame);
                buffers.put(found);
            }
        }
        framed.stream.0.extend((FRAME_LIMIT as u32 + 1).to_le_bytes());
        assert!((0..100).any(|_| framed.receive(&buffers).is_err()));
    }
}

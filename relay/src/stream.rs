//! A node's non-blocking stream, with TLS or without.

use std::io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::Connection;

/// Unlike rustls's own stream, this goes on reading while it cannot write, or two nodes that send
/// to each other could block for ever.
pub struct Stream {
    pub(crate) tcp: Arc<TcpStream>,
    pub(crate) tls: Option<Box<Connection>>,
    /// Whether the last read has emptied the socket. The next then reports that it would block,
    /// which saves a system call after each message.
    is_drained: bool,
}

impl Stream {
    pub(crate) fn new(tcp: TcpStream, tls: Option<Connection>) -> Self {
        Self { tcp: Arc::new(tcp), tls: tls.map(Box::new), is_drained: false }
    }

    /// The socket to wait on.
    pub fn tcp(&self) -> &Arc<TcpStream> {
        &self.tcp
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_vectored(&mut [IoSliceMut::new(buffer)])
    }

    fn read_vectored(&mut self, buffers: &mut [IoSliceMut]) -> io::Result<usize> {
        let mut tcp = &*self.tcp;
        let Some(tls) = &mut self.tls else {
            if std::mem::take(&mut self.is_drained) {
                return Err(ErrorKind::WouldBlock.into());
            }
            let count = match buffers {
                [only] => tcp.read(only)?,
                _ => tcp.read_vectored(buffers)?,
            };
            self.is_drained = count < buffers.iter().map(|buffer| buffer.len()).sum();
            return Ok(count);
        };
        loop {
            match tls.reader().read_vectored(buffers) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
            tls.read_tls(&mut tcp)?;
            tls.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, parts: &[IoSlice]) -> io::Result<usize> {
        self.flush()?;
        match (&mut self.tls, parts) {
            (Some(tls), _) => tls.writer().write_vectored(parts),
            (None, [only]) => (&*self.tcp).write(only),
            (None, _) => (&*self.tcp).write_vectored(parts),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(&mut &*self.tcp)?;
        }
        Ok(())
    }
}

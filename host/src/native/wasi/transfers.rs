//! Reads and writes that move all that they are asked to, as Linux's do on a file.
//!
//! Wasmtime's own take only the first buffer of a call, refuse one of 128 MiB, and end a `pread`
//! after 64 KiB. These call them once for each buffer.

use std::future::poll_fn;

use wasmtime::{Caller, Linker, Result};
use wasmtime_wasi::OpenMode;
use wasmtime_wasi::p1::types::{Errno, Error, Fd, Iovec, Whence};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wiggle::{GuestMemory, GuestPtr};

use super::stdio::Reader;
use super::{Rank, WASI, Wasi, errno, split, with_files};

/// Linux's `IOV_MAX`.
const MOST_BUFFERS: u32 = 1024;
/// Linux ends a call after this many bytes too, so that the count fits a signed result.
const MOST_BYTES: u32 = 0x7fff_f000;
/// Buffers that hold no more than this together are joined and written at once, so that what
/// another rank appends cannot land between them.
const LONGEST_JOINED: u32 = 1 << 20;
/// The size of a `struct iovec`.
const IOVEC_BYTES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Read,
    Write,
}

/// One call of a guest.
#[derive(Clone, Copy)]
struct Transfer {
    direction: Direction,
    fd: Fd,
    buffers: GuestPtr<[Iovec]>,
    /// `None` stands for the descriptor's position, which then moves.
    offset: Option<u64>,
}

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    for (direction, plain, positioned) in
        [(Direction::Read, "fd_read", "fd_pread"), (Direction::Write, "fd_write", "fd_pwrite")]
    {
        let transfer = move |fd: u32, buffers: (u32, u32), offset| Transfer {
            direction,
            fd: fd.into(),
            buffers: GuestPtr::new(buffers),
            offset,
        };
        linker.func_wrap_async(WASI, plain, move |caller, (fd, buffers, count, moved)| {
            Box::new(transfer(fd, (buffers, count), None).answer(caller, moved))
        })?;
        linker.func_wrap_async(
            WASI,
            positioned,
            move |caller, (fd, buffers, count, at, moved)| {
                Box::new(transfer(fd, (buffers, count), Some(at)).answer(caller, moved))
            },
        )?;
    }
    Ok(())
}

impl Transfer {
    /// Stores the count of bytes at the address `moved`, and returns the guest's `errno`.
    async fn answer(self, mut caller: Caller<'_, Rank>, moved: u32) -> Result<i32> {
        if self.direction == Direction::Read && caller.data().thread.is_some() {
            self.await_input(&mut caller).await?;
        }
        let mut caller = with_files(&mut caller).await?;
        let (mut memory, rank) = split(&mut caller)?;
        // Fuel limits what the host allocates for a call. These calls work in the guest's buffers.
        rank.wasi.context.set_hostcall_fuel(usize::MAX);
        let count = match self.check_room(rank, &memory) {
            Ok(()) => self.run(&mut rank.wasi, &mut memory).await,
            Err(error) => Err(error),
        };
        errno(count.and_then(|count| Ok(memory.write(GuestPtr::new(moved), count)?)))
    }

    /// A thread that waits for stdin must not keep the descriptors from the others.
    async fn await_input(self, caller: &mut Caller<'_, Rank>) -> Result<()> {
        let mut with_files = with_files(caller).await?;
        let (mut memory, Rank { wasi, .. }) = split(&mut with_files)?;
        let is_stdin = u32::from(self.fd) == 0 && self.would_wait(wasi, &mut memory);
        let stdin = wasi.stdin().filter(|_| is_stdin);
        drop(with_files);
        if let Some(stdin) = stdin {
            poll_fn(|context| stdin.poll_ready(context)).await;
        }
        Ok(())
    }

    fn check_room(self, rank: &Rank, memory: &GuestMemory) -> Result<(), Error> {
        let is_file = rank.wasi.files.file(self.fd.into(), OpenMode::WRITE).is_ok();
        if self.direction == Direction::Read || !is_file {
            return Ok(());
        }
        let mut bytes = 0;
        for buffer in self.buffers.iter().take(MOST_BUFFERS as usize) {
            bytes += u64::from(memory.read(buffer?)?.buf_len);
        }
        Ok(rank.folders().admit(bytes)?)
    }

    async fn run(self, wasi: &mut Wasi, memory: &mut GuestMemory<'_>) -> Result<u32, Error> {
        if self.buffers.len() > MOST_BUFFERS {
            return Err(Errno::Inval.into());
        }
        match (self.direction, self.offset) {
            (Direction::Read, Some(offset)) => {
                let offset = i64::try_from(offset).map_err(|_| Errno::Inval)?;
                let position = wasi.context.fd_tell(memory, self.fd)?;
                wasi.context.fd_seek(memory, self.fd, offset, Whence::Set).await?;
                let moved = self.each_buffer(wasi, memory).await;
                wasi.context.fd_seek(memory, self.fd, position as i64, Whence::Set).await?;
                moved
            }
            (Direction::Write, _) if let Some(mut joined) = self.join(memory)? => {
                let memory = &mut GuestMemory::Unshared(bytemuck::cast_slice_mut(&mut joined));
                Self { buffers: GuestPtr::new((0, 1)), ..self }.each_buffer(wasi, memory).await
            }
            _ => self.each_buffer(wasi, memory).await,
        }
    }

    /// A memory that holds one `iovec` and then the bytes of all buffers, if they are several and
    /// short. It is made of words because an `iovec` must be aligned.
    fn join(self, memory: &GuestMemory) -> Result<Option<Vec<u32>>, Error> {
        let mut parts = Vec::new();
        for buffer in self.buffers.iter() {
            let Iovec { buf, buf_len } = memory.read(buffer?)?;
            parts.extend((buf_len > 0).then(|| buf.as_array(buf_len)));
        }
        let len = parts.iter().map(|part| part.len()).fold(0, u32::saturating_add);
        if parts.len() < 2 || len > LONGEST_JOINED {
            return Ok(None);
        }
        let mut words = vec![(IOVEC_BYTES as u32).to_le(), len.to_le()];
        words.resize(words.len() + len.div_ceil(4) as usize, 0);
        let mut room = &mut bytemuck::cast_slice_mut(&mut words)[IOVEC_BYTES..];
        for part in parts {
            let bytes = memory.as_cow(part)?;
            room.split_off_mut(..bytes.len()).expect("all were counted").copy_from_slice(&bytes);
        }
        Ok(Some(words))
    }

    /// Goes on until a buffer is not moved whole. After some bytes have moved, an error is left
    /// for the guest's next call to meet.
    async fn each_buffer(
        self,
        wasi: &mut Wasi,
        memory: &mut GuestMemory<'_>,
    ) -> Result<u32, Error> {
        let mut total = 0;
        for buffer in self.buffers.iter() {
            let buffer = buffer?;
            let len = memory.read(buffer)?.buf_len;
            if len == 0 {
                continue;
            }
            let fits = len <= MOST_BYTES.saturating_sub(total);
            if total > 0 && (!fits || self.would_wait(wasi, memory)) {
                break;
            }
            match self.call(wasi, memory, buffer.as_array(1), total).await {
                Ok(moved) if moved == len => total += moved,
                Ok(moved) => return Ok(total + moved),
                Err(error) if total > 0 && error.downcast_ref().is_some() => break,
                Err(error) => return Err(error),
            }
        }
        match total {
            // A call with nothing to move still needs a good descriptor.
            0 => self.call(wasi, memory, GuestPtr::new((0, 0)), 0).await,
            _ => Ok(total),
        }
    }

    /// A read of stdin, which has no position, returns what has come and waits for no more.
    fn would_wait(self, wasi: &mut Wasi, memory: &mut GuestMemory) -> bool {
        self.direction == Direction::Read
            && wasi.context.fd_tell(memory, self.fd).is_err()
            && !wasi.stdin.as_ref().is_some_and(Reader::has_bytes)
    }

    /// Wasmtime's function, for the buffer that follows `done` bytes.
    async fn call(
        self,
        Wasi { context, .. }: &mut Wasi,
        memory: &mut GuestMemory<'_>,
        buffer: GuestPtr<[Iovec]>,
        done: u32,
    ) -> Result<u32, Error> {
        let constant = buffer.as_ptr().cast().as_array(buffer.len());
        match (self.direction, self.offset) {
            (Direction::Read, _) => context.fd_read(memory, self.fd, buffer).await,
            (Direction::Write, None) => context.fd_write(memory, self.fd, constant).await,
            (Direction::Write, Some(offset)) => {
                let offset = offset.saturating_add(done.into());
                context.fd_pwrite(memory, self.fd, constant, offset).await
            }
        }
    }
}

//! The few calls that we need from the cluster's MPI, by its standard ABI.

use std::ffi::{CStr, OsString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, mem, thread};

use super::huge_pages::{HugePage, HugePages};
use crate::cluster::LinkError;

/// In the order in which they are tried. Some releases give version 1 of the ABI the number 0.
const DEFAULT_NAMES: [&str; 2] = match cfg!(target_os = "macos") {
    true => ["libmpi_abi.1.dylib", "libmpi_abi.0.dylib"],
    false => ["libmpi_abi.so.1", "libmpi_abi.so.0"],
};

/// The ABI's handles are pointers that only the library follows.
type Handle = usize;

const COMM_WORLD: Handle = 0x101;
const ERRORS_RETURN: Handle = 0x143;
const BYTE: Handle = 0x247;
const ANY_SOURCE: c_int = -1;
const ANY_TAG: c_int = -2;
const THREAD_SERIALIZED: c_int = 2048;
const MAX_ERROR_STRING: usize = 512;

#[repr(C)]
#[derive(Default)]
struct Status {
    source: c_int,
    tag: c_int,
    rest: [c_int; 6],
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Functions {
            fn find(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: each has the signature that the standard ABI gives its name.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

functions! {
    MPI_Abi_get_version(*mut c_int, *mut c_int);
    MPI_Init_thread(*mut c_int, *mut c_void, c_int, *mut c_int);
    MPI_Finalize();
    MPI_Abort(Handle, c_int);
    MPI_Error_string(c_int, *mut c_char, *mut c_int);
    MPI_Comm_set_errhandler(Handle, Handle);
    MPI_Comm_rank(Handle, *mut c_int);
    MPI_Comm_size(Handle, *mut c_int);
    MPI_Barrier(Handle);
    MPI_Ibarrier(Handle, *mut Handle);
    MPI_Isend(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    MPI_Issend(*const u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    MPI_Irecv(*mut u8, c_int, Handle, c_int, c_int, Handle, *mut Handle);
    MPI_Get_count(*const Status, Handle, *mut c_int);
    MPI_Cancel(*mut Handle);
    MPI_Wait(*mut Handle, *mut Status);
    MPI_Test(*mut Handle, *mut c_int, *mut Status);
}

/// Calls a function of the library, and turns its error code into words.
macro_rules! call {
    ($mpi:expr, $name:ident($($argument:expr),*)) => {{
        let code = ($mpi.functions.$name)($($argument),*);
        if code == 0 { Ok(()) } else { Err($mpi.error(stringify!($name), code)) }
    }};
}

/// The library, between its start and its end. Taking `&mut self` serializes the calls.
pub struct Mpi {
    functions: Functions,
    pub rank: u32,
    pub size: u32,
    /// The receive for the next short message, and its buffer while none is posted.
    posted: Option<Transfer>,
    short_buffer: Vec<u8>,
    huge_pages: HugePages,
}

/// The most bytes in a message that needs no announcement: an eager message of ours with its headers.
pub const SHORT_LIMIT: usize = 32 << 10;

/// `MPI_Abort`, once the library has been abandoned.
static ABORT: OnceLock<unsafe extern "C" fn(Handle, c_int) -> c_int> = OnceLock::new();

/// Has the launcher end all processes, if the library has been abandoned. That this one exits is not
/// always enough: Hydra sometimes goes on waiting for the others.
pub fn abort_if_abandoned(status: u8) {
    if let Some(abort) = ABORT.get() {
        // A launcher that aborts drops the output which it has not yet passed on.
        thread::sleep(Duration::from_millis(500));
        // SAFETY: the library has been started, and no other call of it follows `abandon`.
        unsafe { abort(COMM_WORLD, status.into()) };
    }
}

/// A short message's sender, its tag and its bytes.
pub type Short<'a> = (u32, c_int, &'a [u8]);

/// A message on its way, with the buffer that the library may be using.
pub struct Transfer {
    request: Option<Handle>,
    buffer: Vec<u8>,
    /// A copy of the buffer that is sent in its place.
    page: Option<HugePage>,
    /// The other end, and the tag. A receive knows them once it has ended.
    pub peer: u32,
    pub tag: c_int,
    is_receive: bool,
}

impl Transfer {
    /// For a message that has come already, and waits behind an earlier one.
    pub fn ended(peer: u32, tag: c_int, buffer: Vec<u8>) -> Self {
        Self { request: None, page: None, buffer, peer, tag, is_receive: false }
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if self.request.is_some() {
            mem::forget((mem::take(&mut self.buffer), self.page.take()));
        }
    }
}

/// The library that the user has named, or else the first with a usual name, and that name.
fn load() -> Result<(OsString, libloading::Library), LinkError> {
    let named = env::var_os("RMPI_WASM_MPI_LIBRARY").filter(|name| !name.is_empty());
    let mut errors = Vec::new();
    for name in named.map_or_else(|| DEFAULT_NAMES.map(OsString::from).into(), |name| vec![name]) {
        // SAFETY: the user vouches for the library, whose initializers run here.
        match unsafe { libloading::Library::new(&name) } {
            Ok(library) => return Ok((name, library)),
            Err(error) => errors.push(error.to_string()),
        }
    }
    Err(LinkError::new(format!(
        "cannot load the cluster's MPI: {}; put its folder in LD_LIBRARY_PATH, \
         or its path in RMPI_WASM_MPI_LIBRARY",
        errors.join("; ")
    )))
}

impl Mpi {
    /// Loads and starts the library, and returns when all processes have done so.
    pub fn start() -> Result<Self, LinkError> {
        static HAS_STARTED: AtomicBool = AtomicBool::new(false);
        let (name, library) = load()?;
        let foreign = |why: String| {
            let name = name.display();
            LinkError::new(format!("{name} does not have version 1 of MPI's standard ABI: {why}"))
        };
        // It stays loaded, since it may leave threads and exit handlers behind.
        let functions = Functions::find(Box::leak(Box::new(library)));
        let functions = functions.map_err(|error| foreign(error.to_string()))?;
        let mpi = Self {
            functions,
            rank: 0,
            size: 0,
            posted: None,
            short_buffer: Vec::new(),
            huge_pages: HugePages::default(),
        };
        let [mut major, mut minor, mut level, mut rank, mut size] = [0; 5];
        // SAFETY: it may be called at any time, and writes to two locals.
        unsafe { call!(mpi, MPI_Abi_get_version(&mut major, &mut minor)) }?;
        if major != 1 {
            return Err(foreign(format!("it reports version {major}")));
        }
        if HAS_STARTED.swap(true, Ordering::SeqCst) {
            return Err(LinkError::new("a process can start the cluster's MPI only once"));
        }
        // SAFETY: this is the first start, the handles are the ABI's, and results go to locals.
        unsafe {
            call!(mpi, MPI_Init_thread(null_mut(), null_mut(), THREAD_SERIALIZED, &mut level))?;
            call!(mpi, MPI_Comm_set_errhandler(COMM_WORLD, ERRORS_RETURN))?;
            call!(mpi, MPI_Comm_rank(COMM_WORLD, &mut rank))?;
            call!(mpi, MPI_Comm_size(COMM_WORLD, &mut size))?;
            call!(mpi, MPI_Barrier(COMM_WORLD))?;
        }
        if level < THREAD_SERIALIZED {
            return Err(LinkError::new("the cluster's MPI lacks MPI_THREAD_SERIALIZED"));
        }
        Ok(Self { rank: rank as u32, size: size as u32, ..mpi })
    }

    /// Starts to send. If `until_matched`, the transfer ends only once the receiver has seen it.
    pub fn send(
        &mut self,
        peer: u32,
        tag: c_int,
        buffer: Vec<u8>,
        until_matched: bool,
    ) -> Result<Transfer, LinkError> {
        let (length, mut request) = (buffer.len(), 0);
        let count = c_int::try_from(length).map_err(|_| LinkError::new("a frame is too long"))?;
        let (mut page, to) = (self.huge_pages.hold(&buffer), peer as c_int);
        let data = page.as_mut().map_or(buffer.as_ptr(), |page| page.bytes().as_ptr());
        // SAFETY: the transfer keeps the data as it is until the request ends, or leaks it.
        unsafe {
            if until_matched {
                call!(self, MPI_Issend(data, count, BYTE, to, tag, COMM_WORLD, &mut request))
            } else {
                call!(self, MPI_Isend(data, count, BYTE, to, tag, COMM_WORLD, &mut request))
            }
        }?;
        Ok(Transfer { request: Some(request), page, buffer, peer, tag, is_receive: false })
    }

    /// The next message, if one has come. It must be short.
    ///
    /// A receive stays posted between calls. With a probe, the library would queue and copy each message first.
    pub fn receive_short(&mut self) -> Result<Option<Short<'_>>, LinkError> {
        let mut posted = match self.posted.take() {
            Some(posted) => posted,
            None => {
                let buffer = mem::take(&mut self.short_buffer);
                self.receive(ANY_SOURCE as u32, buffer, SHORT_LIMIT)?
            }
        };
        let Some(bytes) = self.finish(&mut posted)? else {
            self.posted = Some(posted);
            return Ok(None);
        };
        self.short_buffer = bytes;
        Ok(Some((posted.peer, posted.tag, &self.short_buffer)))
    }

    /// Starts to receive a peer's next message, of at most `room` bytes. Call it only just after
    /// [`receive_short`](Self::receive_short) has given a message, when no other receive is posted.
    pub fn receive(
        &mut self,
        peer: u32,
        mut buffer: Vec<u8>,
        room: usize,
    ) -> Result<Transfer, LinkError> {
        let count = c_int::try_from(room).map_err(|_| LinkError::new("a frame is too long"))?;
        buffer.clear();
        buffer.reserve(room);
        let (data, from, mut request) = (buffer.as_mut_ptr(), peer as c_int, 0);
        // SAFETY: there is room for `count` bytes, which the transfer keeps as `send` does.
        unsafe {
            call!(self, MPI_Irecv(data, count, BYTE, from, ANY_TAG, COMM_WORLD, &mut request))
        }?;
        Ok(Transfer {
            request: Some(request),
            page: None,
            buffer,
            peer,
            tag: ANY_TAG,
            is_receive: true,
        })
    }

    /// Starts a barrier, which is a transfer of nothing.
    pub fn barrier(&mut self) -> Result<Transfer, LinkError> {
        let mut request = 0;
        // SAFETY: the result goes to a local.
        unsafe { call!(self, MPI_Ibarrier(COMM_WORLD, &mut request)) }?;
        Ok(Transfer {
            request: Some(request),
            page: None,
            buffer: Vec::new(),
            peer: 0,
            tag: 0,
            is_receive: false,
        })
    }

    /// The message, if its transfer has ended. It must not be asked for again after that.
    pub fn finish(&mut self, transfer: &mut Transfer) -> Result<Option<Vec<u8>>, LinkError> {
        let (Some(request), mut has_ended) = (&mut transfer.request, 0) else {
            return Ok(Some(mem::take(&mut transfer.buffer)));
        };
        let (status, mut count) = (&mut Status::default(), 0);
        // SAFETY: the request is live, and results go to locals.
        unsafe { call!(self, MPI_Test(request, &mut has_ended, status)) }?;
        if has_ended == 0 {
            return Ok(None);
        }
        transfer.request = None;
        self.huge_pages.put(transfer.page.take());
        if transfer.is_receive {
            // SAFETY: the status is the receive's, so the library has written `count` bytes.
            unsafe {
                call!(self, MPI_Get_count(status, BYTE, &mut count))?;
                transfer.buffer.set_len(count as usize);
            }
            (transfer.peer, transfer.tag) = (status.source as u32, status.tag);
        }
        Ok(Some(mem::take(&mut transfer.buffer)))
    }

    /// Ends the library. The standard wants this on the thread that started it.
    pub fn finalize(mut self) {
        if let Some(request) = self.posted.as_mut().and_then(|posted| posted.request.as_mut()) {
            // SAFETY: the request is live, and a null status is the ABI's MPI_STATUS_IGNORE.
            unsafe {
                (self.functions.MPI_Cancel)(request);
                (self.functions.MPI_Wait)(request, null_mut());
            }
        }
        // SAFETY: taking `self` makes this the last call.
        unsafe { (self.functions.MPI_Finalize)() };
    }

    /// Gives the library up after an error. Only [`abort_if_abandoned`] may call it from then on.
    pub fn abandon(&mut self) {
        ABORT.get_or_init(|| self.functions.MPI_Abort);
    }

    fn error(&self, function: &str, code: c_int) -> LinkError {
        let (mut text, mut length) = ([0; MAX_ERROR_STRING + 1], 0);
        // SAFETY: it writes at most MAX_ERROR_STRING bytes, so a zero follows them.
        let text = unsafe {
            (self.functions.MPI_Error_string)(code, text.as_mut_ptr(), &mut length);
            CStr::from_ptr(text.as_ptr()).to_string_lossy()
        };
        LinkError::new(format!("the cluster's {function} failed: {text}"))
    }
}

//! Error handlers on objects of any kind (MPI-5 section 9.3).

use alloc::format;

use rmpi_sys::abi::*;
use rmpi_sys::environment;

use crate::arguments::Out;
use crate::callbacks::HandleError;
use crate::error::{Error, Result, ensure, error};
use crate::error_codes;
use crate::objects::{Kind, Object};
use crate::table::Table;

/// Objects hold a copy, so a handler outlives the program's references to it.
#[derive(Clone, Copy)]
pub struct Handler {
    handle: Errhandler,
    user: Option<(Kind, HandleError)>,
}

const INITIAL: Handler = Handler { handle: MPI_ERRORS_ARE_FATAL, user: None };
const INITIAL_FOR_FILES: Handler = Handler { handle: MPI_ERRORS_RETURN, user: None };

/// The host's handles for windows lie above those for communicators.
const FIRST_WINDOW: Win = 0x7000_0000;

/// The user's handlers, each with the number of references that the program holds.
static HANDLERS: Table<((Kind, HandleError), u32)> = Table::empty();

/// What a call is about, and so whose handler its error goes to.
#[derive(Clone, Copy)]
pub enum Subject {
    None,
    Comm(Comm),
    Session(Session),
    Win(Win),
    File(File),
    /// A file that the call has closed, with the handler that it had.
    Closed(Handler, File),
    /// The communicator or window of a request, which may have been freed since.
    Operation(Comm),
    /// The handler that is given to an object in the making.
    Errhandler(Errhandler),
}

/// Runs an entry point, and turns its result into what C gets.
#[inline(always)]
pub fn enter(function: &'static str, subject: Subject, body: impl FnOnce() -> Result) -> i32 {
    match body() {
        Ok(()) => MPI_SUCCESS,
        Err(error) => raise(function, subject, error),
    }
}

#[cold]
#[inline(never)]
fn raise(function: &str, subject: Subject, error: Error) -> i32 {
    let (handler, object) =
        error.subject.unwrap_or(subject).handler().unwrap_or_else(default_handler);
    let in_status = error.in_status;
    let code = handler.invoke(object, function, error);
    if in_status { MPI_ERR_IN_STATUS } else { code }
}

impl Subject {
    fn handler(self) -> Option<(Handler, u32)> {
        let (kind, handle) = match self {
            Self::None => return None,
            Self::Win(window) | Self::Operation(window @ FIRST_WINDOW..) => (Kind::Win, window),
            Self::Comm(comm) | Self::Operation(comm) => (Kind::Comm, comm),
            Self::File(file) => {
                let object = Object::new(Kind::File, file).unwrap_or(Object::NO_FILE);
                return Some((of(object), object.handle));
            }
            Self::Closed(handler, file) => return Some((handler, file)),
            Self::Session(session) => (Kind::Session, session),
            Self::Errhandler(handle) => {
                let handler = lookup(handle).ok()?;
                return Some((handler, handler.user.map_or(0, |(kind, _)| kind.null())));
            }
        };
        let pending = matches!(self, Self::Operation(_));
        let handler = Object { kind, handle }
            .read(|labels| (pending || !labels.freed).then_some(labels.handler))?;
        Some((handler.unwrap_or(INITIAL), handle))
    }
}

/// An error with no valid object goes to `MPI_COMM_SELF`. Before MPI-4 it went to `MPI_COMM_WORLD`,
/// as it still does here, and in MPICH, until the program gives `MPI_COMM_SELF` a handler.
fn default_handler() -> (Handler, u32) {
    let chosen = |object: Object| Some((object.read(|labels| labels.handler)?, object.handle));
    chosen(Object::SELF).or_else(|| chosen(Object::WORLD)).unwrap_or((INITIAL, MPI_COMM_SELF))
}

impl Handler {
    /// Returns the error's code, which a user's handler may change, as in MPICH.
    fn invoke(self, object: u32, function: &str, error: Error) -> i32 {
        let cause = error.cause.or_else(|| rmpi_sys::text(environment::explain).ok());
        let explanation = format!("{function}: {}", cause.unwrap_or_default());
        error_codes::remember(error.code, explanation.clone());
        if let Some((_, callback)) = self.user {
            return callback.handle(object, error.code);
        }
        if self.handle != MPI_ERRORS_RETURN {
            let class = error_codes::class(error.code)
                .ok()
                .filter(|class| (1..MPI_ERR_LASTCODE).contains(class));
            crate::runtime::flush_output();
            environment::fail(class.unwrap_or(MPI_ERR_OTHER), &explanation);
        }
        error.code
    }
}

fn lookup(handle: Errhandler) -> Result<Handler> {
    if matches!(handle, MPI_ERRORS_ARE_FATAL | MPI_ERRORS_ABORT | MPI_ERRORS_RETURN) {
        return Ok(Handler { handle, user: None });
    }
    let user = HANDLERS.with(|handlers| handlers.get(&handle).map(|(user, _)| *user));
    ensure!(user.is_some(), MPI_ERR_ERRHANDLER, "{handle:#x} is not an error handler");
    Ok(Handler { handle, user })
}

/// The handler, if it suits objects of this kind.
pub fn find(kind: Kind, handle: Errhandler) -> Result<Handler> {
    let handler = lookup(handle)?;
    match handler.user {
        Some((other, _)) if other != kind => Err(error!(
            MPI_ERR_ERRHANDLER,
            "the handler is for a {}, not a {}",
            other.noun(),
            kind.noun()
        )),
        _ => Ok(handler),
    }
}

pub fn create(kind: Kind, function: HandleError, into: Out<Errhandler>) -> Result {
    into.set(HANDLERS.add(((kind, function.required()?), 1)));
    Ok(())
}

pub fn free(handle: Errhandler) -> Result {
    lookup(handle)?;
    HANDLERS.with(|handlers| match handlers.get_mut(&handle) {
        Some((_, references)) if *references > 1 => *references -= 1,
        _ => _ = handlers.remove(&handle),
    });
    Ok(())
}

pub fn of(object: Object) -> Handler {
    let initial = if object.kind == Kind::File { INITIAL_FOR_FILES } else { INITIAL };
    object.read(|labels| labels.handler).unwrap_or(initial)
}

pub fn set(object: Object, handle: Errhandler) -> Result {
    let handler = find(object.kind, handle)?;
    object.edit(|labels| labels.handler = Some(handler));
    Ok(())
}

/// Gives the program a new reference to the object's handler.
pub fn get(object: Object, into: Out<Errhandler>) -> Result {
    let Handler { handle, user } = of(object);
    if let Some(user) = user {
        HANDLERS.with(|handlers| handlers.entry(handle).or_insert((user, 0)).1 += 1);
    }
    into.set(handle);
    Ok(())
}

pub fn call(object: Object, function: &str, code: i32) -> Result {
    let text = error_codes::text(code).unwrap_or_default();
    let error = error!(
        code,
        "the program raised error {code}: {}",
        alloc::string::String::from_utf8_lossy(&text)
    );
    of(object).invoke(object.handle, function, error);
    Ok(())
}

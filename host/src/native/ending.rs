//! Runs a guest's code, and finds out how it has ended.

use std::any::Any;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

use rmpi_engine::DataModel;
use rmpi_loader::Stack;
use rmpi_loader::stack::{self, STACK_POINTER};
use rmpi_node::Ending;
use rmpi_report::traps::{self, STACK_OVERFLOW, UNREACHABLE};
use wasmtime::{
    AsContextMut, FrameInfo, Global, Instance, Store, ThrownException, Trap, WasmBacktrace,
    WasmParams,
};

use crate::Cause;

/// The error that unwinds a rank which ends inside a host function.
#[derive(Debug, thiserror::Error)]
#[error("{0:?}")]
pub struct Unwind(pub Ending);

impl From<Cause> for Unwind {
    fn from(cause: Cause) -> Self {
        Self(Ending::Cause(cause))
    }
}

/// How a rank has ended and where, or what the system lacked to start it.
pub type Ended = Result<(Ending, Stack), String>;

/// Keeps a panic from dropping the store, whose memory peers may be copying.
pub async fn catching_panics<T>(future: impl Future<Output = T>) -> Result<T, Ending> {
    let mut future = pin!(future);
    poll_fn(|context| match catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(context))) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(Ending::Cause(host_fault(&*panic)))),
    })
    .await
}

/// Calls an export. If that fails with an access out of bounds, the error says why.
pub async fn call<T: Send>(
    store: &mut Store<T>,
    instance: Instance,
    model: DataModel,
    export: &str,
    arguments: impl WasmParams + Sync,
) -> wasmtime::Result<()> {
    let pointer = instance.get_global(&mut *store, STACK_POINTER);
    let read = |store: &mut Store<T>| address_in(pointer?, store);
    // A later thread's stack lies anywhere in the heap.
    let top = read(store).map(|top| if export == "_start" { top } else { u32::MAX });
    let function = instance.get_typed_func::<_, ()>(&mut *store, export)?;
    function.call_async(&mut *store, arguments).await.map_err(|error| {
        let is_wild = error.downcast_ref() == Some(&Trap::MemoryOutOfBounds);
        match top.zip(read(store)) {
            Some((top, now)) if is_wild && stack::has_overflowed(model, top, now) => {
                error.context(Unwind::from(Cause::Trap(STACK_OVERFLOW.into())))
            }
            // Code for a debugger checks its accesses itself, and does not say which address has failed.
            _ if is_wild && model == DataModel::Lp64 && !store.engine().get_guest_debug() => {
                let reason = traps::for_fault(fault_address(&error));
                error.context(Unwind::from(Cause::Trap(reason.into())))
            }
            _ => error,
        }
    })
}

/// The guest's address that a global of either data model holds.
pub fn address_in(global: Global, store: impl AsContextMut) -> Option<u32> {
    let value = global.get(store);
    value.i32().map(|it| it as u32).or(value.i64().map(|it| it as u32))
}

/// The guest's address at which an access has failed. Wasmtime gives it only as text.
fn fault_address(error: &wasmtime::Error) -> Option<u64> {
    error.chain().find_map(|cause| {
        let text = cause.to_string();
        let (digits, _) = text.strip_prefix("memory fault at wasm address 0x")?.split_once(' ')?;
        u64::from_str_radix(digits, 16).ok()
    })
}

pub fn of(result: wasmtime::Result<()>) -> Ended {
    let Err(error) = result else { return Ok((Ending::Cause(Cause::Exit(0)), Stack::default())) };
    let trace = error.downcast_ref::<WasmBacktrace>();
    let trap = |reason: &str| Ending::Cause(Cause::Trap(reason.into()));
    let ending = match (error.downcast_ref::<Unwind>(), error.downcast_ref::<Trap>()) {
        (Some(Unwind(ending)), _) => ending.clone(),
        (_, Some(Trap::UnreachableCodeReached)) => trap(UNREACHABLE),
        (_, Some(other)) => trap(other.to_string().trim_start_matches("wasm trap: ")),
        _ if error.is::<ThrownException>() => trap("an exception was not caught"),
        // WASI refused an argument.
        _ if trace.is_some() => trap(&error.root_cause().to_string()),
        _ => return Err(format!("{error:#}")),
    };
    let stack = trace.filter(|_| ending.exit_status() != Some(0)).map(stack_of);
    Ok((ending, stack.unwrap_or_default()))
}

pub fn stack_of(trace: &WasmBacktrace) -> Stack {
    let call = |frame: &FrameInfo| (frame.func_index(), frame.module_offset().unwrap_or(0) as u32);
    Stack(trace.frames().iter().map(call).collect())
}

fn host_fault(panic: &(dyn Any + Send)) -> Cause {
    let message = panic
        .downcast_ref::<String>()
        .map(String::as_str)
        .or(panic.downcast_ref::<&str>().copied());
    Cause::HostFault(message.unwrap_or("a panic").into())
}

//! Binds the `rmpi:mpi` imports for the threads of a rank.

use std::sync::Arc;

use rmpi_engine::Engine;
use wasmtime::{AsContextMut, Caller, Linker, Result, WasmBacktrace};

use super::Thread;
use crate::native::ending::stack_of;
use crate::native::rank::Rank;

pub fn add_to(linker: &mut Linker<Rank>) -> Result<()> {
    macro_rules! bind {
        (blocking $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
            linker.func_wrap_async($module, $name, |mut caller: Caller<'_, Rank>, ($($arg,)*): ($($type,)*)| {
                Box::new(async move {
                    let thread = enter(&mut caller);
                    let import = move |engine: &mut Engine| rmpi_engine::imports::$function(engine, $($arg),*);
                    thread.block(import, move || stack_of(&WasmBacktrace::force_capture(&caller))).await
                })
            })?
        };
        // The fast path never parks a thread.
        ($kind:ident $module:literal $name:literal $function:ident ($($arg:ident: $type:ty),*) -> $result:ty) => {
            linker.func_wrap($module, $name, |mut caller: Caller<'_, Rank>, $($arg: $type),*| -> Result<$result> {
                enter(&mut caller).call(|engine| rmpi_engine::imports::$function(engine, $($arg),*))
            })?
        };
    }
    rmpi_engine::for_each_import!(bind);
    Ok(())
}

fn enter(caller: &mut Caller<'_, Rank>) -> Arc<Thread> {
    Rank::expose_growth(caller);
    caller.data().thread.clone().expect("these imports are bound only for threads")
}

/// Tells the user if a thread has been refused memory, which no limiter does for a shared one.
pub fn notice_refusal(mut store: impl AsContextMut<Data = Rank>) {
    let mut store = store.as_context_mut();
    let refused = store.data().thread.as_ref().and_then(|thread| thread.refused.get().copied());
    let is_limited = store.data().state.max_memory < 1 << 32;
    if is_limited && refused.is_some_and(|global| global.get(&mut store).i32() != Some(0)) {
        store.data().notice_refused_memory();
    }
}

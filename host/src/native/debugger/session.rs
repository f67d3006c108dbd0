//! Stops a rank where its debugger wants it to, and where it fails.

use std::collections::BTreeSet;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};
use std::{future, io, mem, thread};

use gdbstub::common::Signal;
use rmpi_loader::CodeMap;
use rmpi_node::{Ending, Event};
use wasmtime::{
    AsContextMut, DebugEvent, DebugHandler, FrameHandle, Instance, Memory, Module, ModulePC,
    Result, RootScope, Store, StoreContextMut, Trap, Val, format_err,
};

use super::Debuggee;
use super::layout::{Call, Stack};
use super::remote::{Gone, PERIOD, Remote, StopReason};
use super::target::Target;
use crate::Outcome;
use crate::native::ending::Unwind;
use crate::native::rank::Rank;

/// One rank under a debugger.
#[derive(Clone)]
pub struct Session(Arc<Mutex<State>>);

struct State {
    target: Target,
    /// Until a debugger has connected.
    listener: Option<UnixListener>,
    /// From then until it is gone.
    remote: Option<Remote>,
    module: Module,
    memory: Memory,
    /// The offsets of the breakpoints that the machine code has now.
    inserted: BTreeSet<u32>,
    /// Whether the debugger has asked to stop the rank wherever it is.
    is_interrupted: bool,
    /// The signal that stands for the rank's failure.
    failure: Signal,
}

impl Session {
    /// The rank will wait for its debugger at its first instruction.
    pub fn start(
        debuggee: Debuggee,
        store: &mut Store<Rank>,
        instance: Instance,
        memory: Memory,
    ) -> Result<Self> {
        let Debuggee { map, layout, listener, invitation, .. } = debuggee;
        let platform = store.data().state.platform(store.data().slot());
        platform.output.remark(invitation);
        let (stack, breakpoints) = (Stack::default(), BTreeSet::new());
        let mut state = State {
            target: Target { platform, map, layout, stack, breakpoints, is_stepping: true },
            listener: Some(listener),
            remote: None,
            module: instance.module(&*store).clone(),
            memory,
            inserted: BTreeSet::new(),
            is_interrupted: false,
            failure: Signal::SIGABRT,
        };
        state.patch_code(store.as_context_mut())?;
        let session = Self(Arc::new(Mutex::new(state)));
        session.start_epochs(store.engine().clone())?;
        store.set_debug_handler(session.clone());
        Ok(session)
    }

    /// Each epoch gives a rank that computes an event, in which it looks at the connection.
    fn start_epochs(&self, engine: wasmtime::Engine) -> io::Result<()> {
        let session = Arc::downgrade(&self.0);
        let tick = move || {
            while session.strong_count() > 0 {
                thread::sleep(PERIOD);
                engine.increment_epoch();
            }
        };
        thread::Builder::new().name("rmpi-debugger".into()).spawn(tick).map(drop)
    }

    /// Tells the debugger how the rank's code has ended.
    pub fn end(&self, result: &Result<()>) {
        let State { target, remote, failure, .. } = &mut *self.0.lock().unwrap();
        let reason = match result.as_ref().map_or_else(exit_status, |()| Some(0)) {
            Some(status) => StopReason::Exited(status as u8),
            None => StopReason::Terminated(*failure),
        };
        drop(remote.take().map(|remote| remote.stop(target, reason)));
    }
}

impl DebugHandler for Session {
    type Data = Rank;

    fn handle(
        &self,
        mut store: StoreContextMut<'_, Rank>,
        event: DebugEvent<'_>,
    ) -> impl Future<Output = ()> + Send {
        let mut state = self.0.lock().unwrap();
        if let Err(error) = state.handle(store.as_context_mut(), event) {
            state.let_go(store.data(), Gone::Failed(format!("{error:#}")));
        }
        future::ready(())
    }
}

impl State {
    fn handle(&mut self, mut store: StoreContextMut<Rank>, event: DebugEvent) -> Result<()> {
        if self.listener.is_none() && self.remote.is_none() {
            return Ok(());
        }
        self.failure = match event {
            DebugEvent::Breakpoint => return self.arrive(store),
            // The calls cannot be read here, so the rank goes on to its next instruction.
            DebugEvent::EpochYield => {
                self.is_interrupted = self.remote.as_ref().is_some_and(Remote::has_request);
                return self.patch_code(store);
            }
            // The job has ended, or the innermost call has no frame yet.
            DebugEvent::Trap(Trap::Interrupt | Trap::StackOverflow) => return Ok(()),
            DebugEvent::Trap(Trap::MemoryOutOfBounds) => Signal::SIGSEGV,
            DebugEvent::Trap(Trap::IntegerDivisionByZero | Trap::IntegerOverflow) => Signal::SIGFPE,
            DebugEvent::Trap(_) => Signal::SIGILL,
            DebugEvent::HostcallError(error) if exit_status(error).is_none() => Signal::SIGABRT,
            DebugEvent::HostcallError(_) | DebugEvent::Exception(_) => return Ok(()),
        };
        let Some(frame) = store.debug_exit_frames().next() else { return Ok(()) };
        let is_in_call = matches!(event, DebugEvent::HostcallError(_));
        let offset = offset_of(&frame, &mut store)? - u32::from(is_in_call);
        let reason = StopReason::SignalWithThread { tid: (), signal: self.failure };
        self.stop(store, frame, self.target.map.address(offset), reason)
    }

    /// The rank is about to run an instruction, which may be one that the loader has added.
    fn arrive(&mut self, mut store: StoreContextMut<Rank>) -> Result<()> {
        let Some(frame) = store.debug_exit_frames().next() else { return Ok(()) };
        for address in self.target.map.starting_at(offset_of(&frame, &mut store)?) {
            let reason = if mem::take(&mut self.is_interrupted) {
                StopReason::SignalWithThread { tid: (), signal: Signal::SIGINT }
            } else if self.target.is_stepping {
                StopReason::SignalWithThread { tid: (), signal: Signal::SIGTRAP }
            } else if self.target.breakpoints.contains(&address) {
                StopReason::SwBreak(())
            } else {
                continue;
            };
            self.stop(store.as_context_mut(), frame.clone(), Some(address), reason)?;
        }
        Ok(())
    }

    /// Serves the debugger until it lets the rank go on. `address` is that of the innermost frame.
    fn stop(
        &mut self,
        mut store: StoreContextMut<Rank>,
        innermost: FrameHandle,
        address: Option<u32>,
        reason: StopReason,
    ) -> Result<()> {
        let calls = calls(&self.target.map, innermost, address, &mut store)?;
        self.target.stack = self.target.layout.stack(&calls);
        Rank::expose(&mut store, self.memory);
        let remote = match self.listener.take() {
            Some(listener) => Remote::accept(&listener, &mut self.target),
            None => self.remote.take().ok_or(Gone::Left),
        };
        match remote.and_then(|remote| remote.stop(&mut self.target, reason)) {
            Ok(remote) => self.remote = Some(remote),
            Err(gone) => self.let_go(store.data(), gone),
        }
        self.patch_code(store)
    }

    /// The rank goes on without a debugger, unless that has killed it.
    fn let_go(&mut self, rank: &Rank, gone: Gone) {
        (self.listener, self.remote, self.target.is_stepping) = (None, None, false);
        self.target.breakpoints.clear();
        let state = &rank.state;
        match gone {
            Gone::Left => {}
            Gone::Failed(cause) => state
                .output
                .remark(format!("rank {} has lost its debugger: {cause}", rank.number())),
            Gone::Killed => {
                state.events.send(Event::Interrupted(Outcome::Cancelled));
                while !state.executor.is_stopped() {
                    thread::sleep(PERIOD);
                }
            }
        }
    }

    /// Makes the machine code stop where the target says. Debuggers remove and insert all breakpoints
    /// at each stop, so only the differences are applied.
    fn patch_code(&mut self, store: StoreContextMut<Rank>) -> Result<()> {
        let mut code = store.edit_breakpoints().expect("the code was compiled for debugging");
        let Target { breakpoints, map, .. } = &self.target;
        let wanted = breakpoints.iter().filter_map(|&address| map.offset_of(address)).collect();
        for &offset in self.inserted.difference(&wanted) {
            code.remove_breakpoint(&self.module, ModulePC::new(offset))?;
        }
        for &offset in wanted.difference(&self.inserted) {
            code.add_breakpoint(&self.module, ModulePC::new(offset))?;
        }
        self.inserted = wanted;
        code.single_step(self.target.is_stepping || self.is_interrupted)
    }
}

fn exit_status(error: &wasmtime::Error) -> Option<i32> {
    error.downcast_ref::<Unwind>().map(|it| &it.0).and_then(Ending::exit_status)
}

/// For a frame that is in a call, the offset after that call.
fn offset_of(frame: &FrameHandle, store: impl AsContextMut) -> Result<u32> {
    let place = frame.wasm_function_index_and_pc(store)?;
    Ok(place.ok_or_else(|| format_err!("a frame lies in no function"))?.1.raw())
}

/// The rank's calls, innermost first, without those of functions that the loader has added.
fn calls(
    map: &CodeMap,
    mut frame: FrameHandle,
    mut address: Option<u32>,
    store: impl AsContextMut,
) -> Result<Vec<Call>> {
    // A local that holds an exception would else keep it for as long as the store lives.
    let (mut store, mut calls) = (RootScope::new(store), Vec::new());
    loop {
        if let Some(address) = address {
            let count = frame.num_locals(&mut store)?;
            let locals = (0..count).map(|index| frame.local(&mut store, index).map(bits));
            let start = map.functions().binary_search_by_key(&address, |(_, body)| body.start);
            calls.push(Call {
                address,
                is_entering: start.is_ok(),
                locals: locals.collect::<Result<_>>()?,
            });
        }
        let Some(caller) = frame.parent(&mut store)? else { return Ok(calls) };
        address = map.return_address(offset_of(&caller, &mut store)? - 1);
        frame = caller;
    }
}

/// No variable lies in a reference.
fn bits(local: Val) -> u128 {
    match local {
        Val::I32(value) => (value as u32).into(),
        Val::I64(value) => (value as u64).into(),
        Val::F32(bits) => bits.into(),
        Val::F64(bits) => bits.into(),
        Val::V128(vector) => vector.as_u128(),
        _ => 0,
    }
}

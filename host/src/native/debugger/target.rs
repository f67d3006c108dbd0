//! Answers a debugger's requests about a rank that has stopped, and notes how it is to go on.

use std::collections::BTreeSet;
use std::convert::Infallible;

use gdbstub::common::Signal;
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::singlethread::{
    SingleThreadBase, SingleThreadResume, SingleThreadResumeOps, SingleThreadSingleStep,
    SingleThreadSingleStepOps,
};
use gdbstub::target::ext::breakpoints::{
    Breakpoints, BreakpointsOps, SwBreakpoint, SwBreakpointOps,
};
use gdbstub::target::{TargetError, TargetResult};
use rmpi_engine::{Memory, Place};
use rmpi_loader::CodeMap;

use super::layout::{Layout, Stack};
use super::registers::{GeneralRegisters, X86_64};
use crate::native::platform::NativePlatform;

/// What all code reads as. Debuggers look in it for the ends of functions, and must find none.
const NO_OPERATION: u8 = 0x90;

pub struct Target {
    pub platform: NativePlatform,
    pub map: CodeMap,
    pub layout: Layout,
    pub stack: Stack,
    /// Their addresses in the code section.
    pub breakpoints: BTreeSet<u32>,
    /// Whether the rank is to stop at its next instruction.
    pub is_stepping: bool,
}

impl Target {
    /// An address as one in the module's code section.
    fn in_code(&self, address: u64) -> Option<u32> {
        let offset = u32::try_from(address.checked_sub(self.layout.code)?).ok()?;
        (offset < self.map.code_size()).then_some(offset)
    }

    fn stack_start(&self) -> u64 {
        self.layout.code - self.stack.bytes.len() as u64
    }

    /// How many bytes of the rank's memory follow an address. It has none that the rank cannot read.
    fn memory_from(&self, address: u64) -> usize {
        let end = self.platform.guest_size().min(self.stack_start());
        if address < self.layout.null_region { 0 } else { end.saturating_sub(address) as usize }
    }

    fn breakpoint_at(&self, address: u64) -> TargetResult<u32, Self> {
        self.in_code(address)
            .filter(|&it| self.map.offset_of(it).is_some())
            .ok_or(TargetError::NonFatal)
    }
}

impl gdbstub::target::Target for Target {
    type Arch = X86_64;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, X86_64, Infallible> {
        BaseOps::SingleThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadBase for Target {
    fn read_registers(&mut self, registers: &mut GeneralRegisters) -> TargetResult<(), Self> {
        let Stack { pointer, frame_pointer, instruction_pointer, .. } = self.stack;
        *registers =
            GeneralRegisters { rbp: frame_pointer, rsp: pointer, rip: instruction_pointer };
        Ok(())
    }

    fn write_registers(&mut self, _: &GeneralRegisters) -> TargetResult<(), Self> {
        Err(TargetError::NonFatal)
    }

    fn read_addrs(&mut self, address: u64, data: &mut [u8]) -> TargetResult<usize, Self> {
        if self.in_code(address).is_some() {
            data.fill(NO_OPERATION);
            return Ok(data.len());
        }
        if (self.stack_start()..self.layout.code).contains(&address) {
            let frames = &self.stack.bytes[(address - self.stack_start()) as usize..];
            let length = frames.len().min(data.len());
            data[..length].copy_from_slice(&frames[..length]);
            return Ok(length);
        }
        let length = self.memory_from(address).min(data.len());
        if length == 0 {
            return Err(TargetError::NonFatal);
        }
        self.platform.read(Place::guest(self.platform.slot, address), &mut data[..length]);
        Ok(length)
    }

    /// The stack is only a copy of the locals, so it cannot be written.
    fn write_addrs(&mut self, address: u64, data: &[u8]) -> TargetResult<(), Self> {
        if data.len() > self.memory_from(address) {
            return Err(TargetError::NonFatal);
        }
        // Gdb asks with an empty write, to any address, whether it may send binary data.
        if !data.is_empty() {
            self.platform.write(Place::guest(self.platform.slot, address), data);
        }
        Ok(())
    }

    fn support_resume(&mut self) -> Option<SingleThreadResumeOps<'_, Self>> {
        Some(self)
    }
}

/// The signal is that of a failure, which ends the rank whether it is passed on or not.
impl SingleThreadResume for Target {
    fn resume(&mut self, _: Option<Signal>) -> Result<(), Infallible> {
        self.is_stepping = false;
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<SingleThreadSingleStepOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadSingleStep for Target {
    fn step(&mut self, _: Option<Signal>) -> Result<(), Infallible> {
        self.is_stepping = true;
        Ok(())
    }
}

impl Breakpoints for Target {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Target {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.insert(self.breakpoint_at(address)?);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.breakpoints.remove(&self.breakpoint_at(address)?);
        Ok(true)
    }
}

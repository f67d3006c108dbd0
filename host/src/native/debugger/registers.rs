//! The registers of the x86-64 process that the debugger is shown. Only three have values.

use gdbstub::arch::lldb::{Encoding, Format, Generic, Register, RegisterInfo};
use gdbstub::arch::{Arch, Registers};

/// Their numbers, both in the protocol and in DWARF.
const RBP: usize = 6;
const RSP: usize = 7;
const RIP: usize = 16;

pub enum X86_64 {}

impl Arch for X86_64 {
    type Usize = u64;
    type Registers = GeneralRegisters;
    type BreakpointKind = usize;
    type RegId = ();

    fn lldb_register_info(index: usize) -> Option<RegisterInfo<'static>> {
        let all = [
            ("rbp", RBP, Some(Generic::Fp)),
            ("rsp", RSP, Some(Generic::Sp)),
            ("rip", RIP, Some(Generic::Pc)),
            // Lldb crashes at the end of `finish` without those that would hold the result.
            ("rax", 0, None),
            ("rdx", 1, None),
            ("xmm0", 2, None),
            ("xmm1", 3, None),
        ];
        let Some((name, number, generic)) = all.into_iter().nth(index) else {
            return Some(RegisterInfo::Done);
        };
        Some(RegisterInfo::Register(Register {
            name,
            alt_name: None,
            bitsize: 64,
            offset: number * 8,
            encoding: Encoding::Uint,
            format: Format::Hex,
            set: "General Purpose Registers",
            gcc: Some(number),
            dwarf: Some(number),
            generic,
            container_regs: None,
            invalidate_regs: None,
        }))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct GeneralRegisters {
    pub rbp: u64,
    pub rsp: u64,
    pub rip: u64,
}

impl Registers for GeneralRegisters {
    type ProgramCounter = u64;

    fn pc(&self) -> u64 {
        self.rip
    }

    /// Gdb expects all general registers, the flags and the six segment registers.
    fn gdb_serialize(&self, write_byte: impl FnMut(Option<u8>)) {
        let mut words = [0; 17];
        (words[RBP], words[RSP], words[RIP]) = (self.rbp, self.rsp, self.rip);
        let bytes = words.into_iter().flat_map(u64::to_le_bytes).chain([0; 7 * 4]);
        bytes.map(Some).for_each(write_byte);
    }

    fn gdb_deserialize(&mut self, _bytes: &[u8]) -> Result<(), ()> {
        // Failing here would end the session. `write_registers` refuses instead.
        Ok(())
    }
}

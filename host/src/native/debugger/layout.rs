//! Where the code and the stack lie in the process that the debugger is shown.

use rmpi_engine::DataModel;

/// The room for one local, which may be a vector.
const LOCAL_BYTES: u64 = 16;
/// Lldb reads aligned blocks, so the stack has whole pages.
const PAGE_BYTES: usize = 4096;

/// The rank's memory lies below the stack, and that below the code.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The address of the module's code section, where the stack also ends.
    pub code: u64,
    /// The size of the memory's start, through which null pointers trap.
    pub null_region: u64,
}

/// One of a rank's calls.
pub struct Call {
    /// Where it goes on, in the module's code section.
    pub address: u32,
    /// Whether that is its function's own address.
    pub is_entering: bool,
    pub locals: Vec<u128>,
}

/// A rank's calls as the frames of x86-64: each has its return address, its caller's frame pointer,
/// and then its locals. A frame keeps its address while it lives, by which debuggers recognise it.
///
/// At a function's own address, the registers are as a `call` leaves them, which lldb takes for granted.
#[derive(Default)]
pub struct Stack {
    /// They end where the code starts.
    pub bytes: Vec<u8>,
    pub pointer: u64,
    pub frame_pointer: u64,
    pub instruction_pointer: u64,
}

impl Layout {
    pub fn of(model: DataModel) -> Self {
        let code = match model {
            DataModel::Lp64 => 1 << 40,
            // Its DWARF has 32-bit addresses, so these hide what a memory has near 4 GiB.
            DataModel::Ilp32 => 0xf000_0000,
        };
        Self { code, null_region: model.null_region().into() }
    }

    /// How far a local lies below the top of its frame.
    pub fn depth_of_local(index: u32) -> u64 {
        2 * 8 + (u64::from(index) + 1) * LOCAL_BYTES
    }

    /// Takes the calls with the innermost first.
    pub fn stack(self, calls: &[Call]) -> Stack {
        // The stack grows down, so it is written backwards and then turned round.
        let mut stack = Stack::default();
        for call in calls.iter().rev() {
            stack.bytes.extend(stack.instruction_pointer.to_be_bytes());
            stack.pointer = self.code - stack.bytes.len() as u64;
            stack.bytes.extend(stack.frame_pointer.to_be_bytes());
            stack.instruction_pointer = self.code + u64::from(call.address);
            stack.bytes.extend(call.locals.iter().flat_map(|local| local.to_be_bytes()));
            if !call.is_entering {
                stack.frame_pointer = stack.pointer - 8;
                stack.pointer = self.code - stack.bytes.len() as u64;
            }
        }
        stack.bytes.resize(stack.bytes.len().next_multiple_of(PAGE_BYTES), 0);
        stack.bytes.reverse();
        stack
    }
}

//! What each instruction costs, in ticks of an eighth of a cycle.
//!
//! A core runs several instructions in a cycle, so most cost less than one. The weights are fitted to
//! the kernels of `bench/kernels.c`. Changing one changes every simulated time.

use wasmparser::Operator::{self, *};

pub const MISPREDICTION: i64 = 200;
/// Of a copy or a fill.
pub const BYTES_PER_TICK: i64 = 2;
/// An access adds a base, a shifted index and a constant for nothing.
pub const MOST_ADDRESS_WORK: i64 = 3;

pub fn may_be_part_of_address(operator: &Operator) -> bool {
    matches!(operator, I32Add | I64Add | I32Shl | I64Shl | I32WrapI64)
}

pub fn is_store(operator: &Operator) -> bool {
    matches!(operator, I32Store { .. } | I64Store { .. } | F32Store { .. } | F64Store { .. })
        || matches!(operator, I32Store8 { .. } | I32Store16 { .. } | V128Store { .. })
        || matches!(operator, I64Store8 { .. } | I64Store16 { .. } | I64Store32 { .. })
}

pub fn is_load(operator: &Operator) -> bool {
    matches!(
        operator,
        I32Load { .. }
            | I64Load { .. }
            | F32Load { .. }
            | F64Load { .. }
            | V128Load { .. }
            | I32Load8S { .. }
            | I32Load8U { .. }
            | I32Load16S { .. }
            | I32Load16U { .. }
            | I64Load8S { .. }
            | I64Load8U { .. }
            | I64Load16S { .. }
            | I64Load16U { .. }
            | I64Load32S { .. }
            | I64Load32U { .. }
    )
}

/// How long an instruction keeps the core busy, and how long it takes until its result is there.
pub struct Weight {
    pub work: i64,
    pub latency: i64,
}

pub fn of(operator: &Operator) -> Weight {
    let (work, latency) = match operator {
        // These become registers, operands and labels in machine code.
        LocalGet { .. } | LocalSet { .. } | LocalTee { .. } | Drop | Nop => (0, 0),
        I32Const { .. }
        | I64Const { .. }
        | F32Const { .. }
        | F64Const { .. }
        | V128Const { .. } => (0, 0),
        Block { .. } | Loop { .. } | TryTable { .. } | End | I32WrapI64 | I64ExtendI32U => (0, 0),
        _ if is_load(operator) => (2, 32),
        _ if is_store(operator) => (3, 0),
        Br { .. } | BrIf { .. } | If { .. } | Else | Return => (2, 0),
        I32Mul | I64Mul => (3, 24),
        F32Add | F32Sub | F32Mul | F64Add | F64Sub | F64Mul => (2, 20),
        F32x4Add | F32x4Sub | F32x4Mul | F64x2Add | F64x2Sub | F64x2Mul => (2, 20),
        F32Div | F64Div | F32x4Div | F64x2Div => (32, 104),
        F32Sqrt | F64Sqrt | F32x4Sqrt | F64x2Sqrt => (44, 160),
        I32DivS | I32DivU | I32RemS | I32RemU | I64DivS | I64DivU | I64RemS | I64RemU => (32, 96),
        BrTable { .. } | Call { .. } | ReturnCall { .. } => (20, 0),
        CallIndirect { .. } | ReturnCallIndirect { .. } => (40, 0),
        MemoryCopy { .. } | MemoryFill { .. } => (160, 0),
        _ => (1, 8),
    };
    Weight { work, latency }
}

//! The predefined datatypes. The sizes of a few depend on the module's [`DataModel`].

use crate::DataModel;

/// How a number is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    I8,
    I16,
    I32,
    I64,
    I128,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
    F128,
}

impl Number {
    pub fn size(self) -> u32 {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::I128 | Self::F128 => 16,
        }
    }
}

/// What a predefined type is to a reduction: the standard's groups (MPI-5 section 6.9.2).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    Integer(Number),
    Real(Number),
    Complex(Number),
    Logical(Number),
    Byte,
    /// Characters and packed bytes, which no op combines.
    Opaque(Number),
    /// A value and an index, each a named type, for `MPI_MINLOC` and `MPI_MAXLOC`.
    Pair(u32, u32),
    /// MPI-1's `MPI_LB` and `MPI_UB`, which hold nothing.
    Marker {
        upper: bool,
    },
}

#[derive(Debug)]
pub struct Named {
    pub handle: u32,
    pub name: &'static str,
    pub element: Element,
    /// Of the module that has this type.
    pub model: DataModel,
}

impl Named {
    /// The number that the type is made of; for a pair, its value's.
    pub fn number(&self) -> Number {
        match self.element {
            Integer(number) | Real(number) | Complex(number) | Logical(number) | Opaque(number) => {
                number
            }
            Byte | Marker { .. } => U8,
            Pair(value, _) => self.part(value).number(),
        }
    }

    /// The value's or the index's type in a pair, given its handle.
    pub fn part(&self, handle: u32) -> &'static Self {
        find(handle, self.model).expect("pairs are made of named types")
    }

    /// The size of one such number in external32, where the standard fixes it for every data model.
    pub fn external_number_size(&self) -> u32 {
        match self.handle {
            AINT => 8,
            LONG | UNSIGNED_LONG => 4,
            WCHAR => 2,
            _ => self.number().size(),
        }
    }
}

/// Every named type's handle is less than 256 above this.
pub const FIRST: u32 = crate::abi::DATATYPE_NULL;

use Element::*;
use Number::*;

macro_rules! named_types {
    ($($name:ident $($spelling:literal)? = $handle:literal $element:expr,)*) => {
        $(pub const $name: u32 = $handle;)*

        fn find_in<const LP64: bool>(handle: u32) -> Option<&'static Named> {
            match handle {
                $($name => Some(const {
                    let names = [$($spelling,)? concat!("MPI_", stringify!($name))];
                    let model = if LP64 { DataModel::Lp64 } else { DataModel::Ilp32 };
                    &Named { handle: $name, name: names[0], element: $element, model }
                }),)*
                _ => None,
            }
        }
    };
}

/// The type that a handle names in a module with this data model.
pub fn find(handle: u32, model: DataModel) -> Option<&'static Named> {
    match model {
        DataModel::Ilp32 => find_in::<false>(handle),
        DataModel::Lp64 => find_in::<true>(handle),
    }
}

/// As [`find`], for a type that is the same in every data model, or of which only the name matters.
pub fn find_fixed(handle: u32) -> Option<&'static Named> {
    find(handle, DataModel::default())
}

named_types! {
    AINT = 0x201 Integer(if LP64 { I64 } else { I32 }),
    COUNT = 0x202 Integer(I64),
    OFFSET = 0x203 Integer(I64),
    // The standard ABI has no markers, and leaves these two values unused.
    LB = 0x204 Marker { upper: false },
    UB = 0x205 Marker { upper: true },
    PACKED = 0x207 Opaque(U8),
    SHORT = 0x208 Integer(I16),
    INT = 0x209 Integer(I32),
    LONG = 0x20a Integer(if LP64 { I64 } else { I32 }),
    LONG_LONG = 0x20b Integer(I64),
    UNSIGNED_SHORT = 0x20c Integer(U16),
    UNSIGNED = 0x20d Integer(U32),
    UNSIGNED_LONG = 0x20e Integer(if LP64 { U64 } else { U32 }),
    UNSIGNED_LONG_LONG = 0x20f Integer(U64),
    FLOAT = 0x210 Real(F32),
    C_FLOAT_COMPLEX = 0x212 Complex(F32),
    CXX_FLOAT_COMPLEX = 0x213 Complex(F32),
    DOUBLE = 0x214 Real(F64),
    C_DOUBLE_COMPLEX = 0x216 Complex(F64),
    CXX_DOUBLE_COMPLEX = 0x217 Complex(F64),
    LOGICAL = 0x218 Logical(I32),
    INTEGER = 0x219 Integer(I32),
    REAL = 0x21a Real(F32),
    COMPLEX = 0x21b Complex(F32),
    DOUBLE_PRECISION = 0x21c Real(F64),
    DOUBLE_COMPLEX = 0x21d Complex(F64),
    CHARACTER = 0x21e Opaque(U8),
    LONG_DOUBLE = 0x220 Real(F128),
    C_LONG_DOUBLE_COMPLEX = 0x224 Complex(F128),
    CXX_LONG_DOUBLE_COMPLEX = 0x225 Complex(F128),
    FLOAT_INT = 0x228 Pair(FLOAT, INT),
    DOUBLE_INT = 0x229 Pair(DOUBLE, INT),
    LONG_INT = 0x22a Pair(LONG, INT),
    TWO_INT "MPI_2INT" = 0x22b Pair(INT, INT),
    SHORT_INT = 0x22c Pair(SHORT, INT),
    LONG_DOUBLE_INT = 0x22d Pair(LONG_DOUBLE, INT),
    TWO_REAL "MPI_2REAL" = 0x230 Pair(REAL, REAL),
    TWO_DOUBLE "MPI_2DOUBLE_PRECISION" = 0x231 Pair(DOUBLE_PRECISION, DOUBLE_PRECISION),
    TWO_INTEGER "MPI_2INTEGER" = 0x232 Pair(INTEGER, INTEGER),
    C_BOOL = 0x238 Logical(U8),
    CXX_BOOL = 0x239 Logical(U8),
    WCHAR = 0x23c Opaque(U32),
    INT8_T = 0x240 Integer(I8),
    UINT8_T = 0x241 Integer(U8),
    // The standard has no reductions of MPI_CHAR, but MPICH and Open MPI both do.
    CHAR = 0x243 Integer(I8),
    SIGNED_CHAR = 0x244 Integer(I8),
    UNSIGNED_CHAR = 0x245 Integer(U8),
    BYTE = 0x247 Byte,
    INT16_T = 0x248 Integer(I16),
    UINT16_T = 0x249 Integer(U16),
    INT32_T = 0x250 Integer(I32),
    UINT32_T = 0x251 Integer(U32),
    INT64_T = 0x258 Integer(I64),
    UINT64_T = 0x259 Integer(U64),
    LOGICAL1 = 0x2c0 Logical(I8),
    INTEGER1 = 0x2c1 Integer(I8),
    LOGICAL2 = 0x2c8 Logical(I16),
    INTEGER2 = 0x2c9 Integer(I16),
    REAL2 = 0x2ca Real(F16),
    LOGICAL4 = 0x2d0 Logical(I32),
    INTEGER4 = 0x2d1 Integer(I32),
    REAL4 = 0x2d2 Real(F32),
    COMPLEX4 = 0x2d3 Complex(F16),
    LOGICAL8 = 0x2d8 Logical(I64),
    INTEGER8 = 0x2d9 Integer(I64),
    REAL8 = 0x2da Real(F64),
    COMPLEX8 = 0x2db Complex(F32),
    LOGICAL16 = 0x2e0 Logical(I128),
    INTEGER16 = 0x2e1 Integer(I128),
    REAL16 = 0x2e2 Real(F128),
    COMPLEX16 = 0x2e3 Complex(F64),
    COMPLEX32 = 0x2eb Complex(F128),
}

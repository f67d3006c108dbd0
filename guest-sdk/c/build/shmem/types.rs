//! The element types of OpenSHMEM's typed functions.

/// What stands for `@`, `TYPE` and `ELEMENT` in a row of the table.
pub struct Type {
    pub name: &'static str,
    pub spelling: &'static str,
    /// Whether it is a type of its own, which `_Generic` can tell apart, and not a typedef.
    pub distinct: bool,
    /// The MPI datatype of the same size and arithmetic.
    pub datatype: &'static str,
}

const fn basic(name: &'static str, spelling: &'static str, datatype: &'static str) -> Type {
    Type { name, spelling, distinct: true, datatype }
}

const fn alias(name: &'static str, spelling: &'static str, datatype: &'static str) -> Type {
    Type { name, spelling, distinct: false, datatype }
}

const BYTES: &[Type] = &[
    basic("char", "char", "MPI_INT8_T"),
    basic("schar", "signed char", "MPI_INT8_T"),
    basic("uchar", "unsigned char", "MPI_UINT8_T"),
    alias("int8", "int8_t", "MPI_INT8_T"),
    alias("uint8", "uint8_t", "MPI_UINT8_T"),
];
const SHORTS: &[Type] =
    &[basic("short", "short", "MPI_INT16_T"), basic("ushort", "unsigned short", "MPI_UINT16_T")];
const EXACT_SHORTS: &[Type] =
    &[alias("int16", "int16_t", "MPI_INT16_T"), alias("uint16", "uint16_t", "MPI_UINT16_T")];
const WORDS: &[Type] = &[
    basic("int", "int", "MPI_INT32_T"),
    basic("long", "long", "MPI_INT64_T"),
    basic("longlong", "long long", "MPI_INT64_T"),
    basic("uint", "unsigned int", "MPI_UINT32_T"),
    basic("ulong", "unsigned long", "MPI_UINT64_T"),
    basic("ulonglong", "unsigned long long", "MPI_UINT64_T"),
    alias("int32", "int32_t", "MPI_INT32_T"),
    alias("int64", "int64_t", "MPI_INT64_T"),
    alias("uint32", "uint32_t", "MPI_UINT32_T"),
    alias("uint64", "uint64_t", "MPI_UINT64_T"),
    alias("size", "size_t", "MPI_UINT64_T"),
    alias("ptrdiff", "ptrdiff_t", "MPI_INT64_T"),
];
const FLOATS: &[Type] =
    &[basic("float", "float", "MPI_FLOAT"), basic("double", "double", "MPI_DOUBLE")];
const QUAD: &[Type] = &[basic("longdouble", "long double", "MPI_LONG_DOUBLE")];
const COMPLEX: &[Type] = &[
    basic("complexf", "float _Complex", "MPI_C_FLOAT_COMPLEX"),
    basic("complexd", "double _Complex", "MPI_C_DOUBLE_COMPLEX"),
];
const BITS_32_64: &[Type] =
    &[alias("32", "void", "MPI_UINT32_T"), alias("64", "void", "MPI_UINT64_T")];
const OTHER_BITS: &[Type] = &[
    alias("8", "void", "MPI_UINT8_T"),
    alias("16", "void", "MPI_UINT16_T"),
    alias("128", "void", "MPI_C_DOUBLE_COMPLEX"),
];
const MEM: &[Type] = &[alias("mem", "void", "MPI_UINT8_T")];

pub type Types = &'static [&'static [Type]];

pub const UNTYPED: Types = &[&[alias("", "", "")]];
pub const INTEGERS: Types = &[BYTES, SHORTS, EXACT_SHORTS, WORDS];
pub const REALS: Types = &[BYTES, SHORTS, EXACT_SHORTS, WORDS, FLOATS, QUAD];
pub const NUMBERS: Types = &[BYTES, SHORTS, EXACT_SHORTS, WORDS, FLOATS, QUAD, COMPLEX];
pub const ATOMIC: Types = &[WORDS];
pub const EXTENDED_ATOMIC: Types = &[WORDS, FLOATS];
pub const AWAITED: Types = &[SHORTS, WORDS];
pub const SIZES: Types = &[OTHER_BITS, BITS_32_64];
pub const SIZES_AND_MEM: Types = &[OTHER_BITS, BITS_32_64, MEM];
pub const ACTIVE_SET_SIZES: Types = &[BITS_32_64];
pub const MEM_ONLY: Types = &[MEM];

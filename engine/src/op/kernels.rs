//! The predefined ops as loops over packed bytes, which the compiler vectorises.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::{Half, Quad};

use super::Predefined::{self, *};
use crate::datatype::named::{Element, Named, Number};

/// `inout = input op inout`, for equally long slices of whole elements.
pub type Kernel = fn(input: &[u8], inout: &mut [u8]);

/// A value as it lies in a message.
trait Packed: Copy {
    const SIZE: usize;
    fn load(bytes: &[u8]) -> Self;
    fn store(self, bytes: &mut [u8]);
}

trait Arithmetic: Packed + PartialOrd {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! numbers {
    ($($number:ty),* => $load:expr, $store:expr, $plus:expr, $minus:expr, $times:expr; $bits:ident) => {$(
        impl Packed for $number {
            const SIZE: usize = <$number>::$bits as usize / 8;
            #[inline(always)]
            fn load(bytes: &[u8]) -> Self {
                $load(&bytes[..Self::SIZE])
            }
            #[inline(always)]
            fn store(self, bytes: &mut [u8]) {
                bytes[..Self::SIZE].copy_from_slice(&$store(self)[..Self::SIZE]);
            }
        }

        impl Arithmetic for $number {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                $minus(self, other)
            }
            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    )*};
}

/// The width of the hardware floats, under the name that the other numbers have for it.
trait Width: Sized {
    const WIDTH: usize = 8 * size_of::<Self>();
}
impl Width for f32 {}
impl Width for f64 {}

numbers!(i8, i16, i32, i64, i128, u8, u16, u32, u64 =>
    |bytes: &[u8]| Self::from_le_bytes(bytes.try_into().expect("SIZE bytes")), Self::to_le_bytes,
    Self::wrapping_add, Self::wrapping_sub, Self::wrapping_mul; BITS);
numbers!(f32, f64 =>
    |bytes: &[u8]| Self::from_le_bytes(bytes.try_into().expect("SIZE bytes")), Self::to_le_bytes,
    |a, b| a + b, |a, b| a - b, |a, b| a * b; WIDTH);
numbers!(Half, Quad =>
    |bytes: &[u8]| Self::from_bits(bytes.iter().rfold(0, |bits, &byte| bits << 8 | u128::from(byte))),
    |value: Self| value.to_bits().to_le_bytes(),
    |a: Self, b| (a + b).value, |a: Self, b| (a - b).value, |a: Self, b| (a * b).value; BITS);

/// Complex numbers, and values with their index.
impl<A: Packed, B: Packed> Packed for (A, B) {
    const SIZE: usize = A::SIZE + B::SIZE;
    #[inline(always)]
    fn load(bytes: &[u8]) -> Self {
        (A::load(bytes), B::load(&bytes[A::SIZE..]))
    }
    #[inline(always)]
    fn store(self, bytes: &mut [u8]) {
        self.0.store(bytes);
        self.1.store(&mut bytes[A::SIZE..]);
    }
}

#[inline(always)]
fn fold<T: Packed>(input: &[u8], inout: &mut [u8], op: impl Fn(T, T) -> T) {
    for (left, right) in input.chunks_exact(T::SIZE).zip(inout.chunks_exact_mut(T::SIZE)) {
        op(T::load(left), T::load(right)).store(right);
    }
}

macro_rules! kernel {
    ($ty:ty, $op:expr) => {
        Some((|input, inout| fold::<$ty>(input, inout, $op)) as Kernel)
    };
}

fn arithmetic<T: Arithmetic>(op: Predefined) -> Option<Kernel> {
    match op {
        Sum => kernel!(T, T::plus),
        Prod => kernel!(T, T::times),
        Min => kernel!(T, |a, b| if a < b { a } else { b }),
        Max => kernel!(T, |a, b| if a > b { a } else { b }),
        _ => None,
    }
}

fn complex<T: Arithmetic>(op: Predefined) -> Option<Kernel> {
    match op {
        Sum => arithmetic::<T>(op),
        Prod => kernel!((T, T), |a, b| {
            (a.0.times(b.0).minus(a.1.times(b.1)), a.0.times(b.1).plus(a.1.times(b.0)))
        }),
        _ => None,
    }
}

fn logical<T: Arithmetic + From<bool>>(op: Predefined) -> Option<Kernel> {
    fn truth<T: Arithmetic + From<bool>>(value: T) -> bool {
        value != false.into()
    }
    match op {
        Land => kernel!(T, |a, b| (truth(a) & truth(b)).into()),
        Lor => kernel!(T, |a, b| (truth(a) | truth(b)).into()),
        Lxor => kernel!(T, |a, b| (truth(a) ^ truth(b)).into()),
        _ => None,
    }
}

fn bitwise(op: Predefined) -> Option<Kernel> {
    match op {
        Band => kernel!(u8, |a, b| a & b),
        Bor => kernel!(u8, |a, b| a | b),
        Bxor => kernel!(u8, |a, b| a ^ b),
        _ => None,
    }
}

/// The better value with its index; of equal values, the lower index.
fn located<V: Arithmetic, I: Arithmetic>(op: Predefined) -> Option<Kernel> {
    match op {
        Minloc => {
            kernel!((V, I), |a, b| if a.0 < b.0 || (a.0 == b.0 && a.1 < b.1) { a } else { b })
        }
        Maxloc => {
            kernel!((V, I), |a, b| if a.0 > b.0 || (a.0 == b.0 && a.1 < b.1) { a } else { b })
        }
        _ => None,
    }
}

/// Calls `function::<T>(op)` with the Rust type of `number`.
macro_rules! by_number {
    ($function:ident($op:expr, $number:expr) for integers) => {
        by_number!($function($op, $number): I8 i8, I16 i16, I32 i32, I64 i64, I128 i128, U8 u8, U16 u16, U32 u32, U64 u64)
    };
    ($function:ident($op:expr, $number:expr) for reals) => {
        by_number!($function($op, $number): F16 Half, F32 f32, F64 f64, F128 Quad)
    };
    ($function:ident($op:expr, $number:expr): $($variant:ident $ty:ty),*) => {
        match $number {
            $(Number::$variant => $function::<$ty>($op),)*
            _ => None,
        }
    };
}

/// The loop for an op on a type, if the standard defines one.
pub fn find(op: Predefined, named: &Named) -> Option<Kernel> {
    match named.element {
        Element::Integer(number) => by_number!(arithmetic(op, number) for integers)
            .or_else(|| by_number!(logical(op, number) for integers))
            .or_else(|| bitwise(op)),
        Element::Real(number) => by_number!(arithmetic(op, number) for reals),
        Element::Complex(number) => by_number!(complex(op, number) for reals),
        Element::Logical(number) => by_number!(logical(op, number) for integers),
        Element::Byte => bitwise(op),
        Element::Opaque(_) | Element::Marker { .. } => None,
        Element::Pair(_, index) => match (named.number(), named.part(index).number()) {
            (Number::I16, Number::I32) => located::<i16, i32>(op),
            (Number::I32, Number::I32) => located::<i32, i32>(op),
            (Number::I64, Number::I32) => located::<i64, i32>(op),
            (Number::F32, Number::I32) => located::<f32, i32>(op),
            (Number::F64, Number::I32) => located::<f64, i32>(op),
            (Number::F128, Number::I32) => located::<Quad, i32>(op),
            (Number::F32, Number::F32) => located::<f32, f32>(op),
            (Number::F64, Number::F64) => located::<f64, f64>(op),
            _ => None,
        },
    }
}

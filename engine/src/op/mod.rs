//! Reduction operations: the predefined ones, and users' functions, which the guest runs.

mod kernels;
mod user;

use std::rc::Rc;

pub use kernels::Kernel;
pub use user::{ThreadOpCalls, UserOpCalls};

use crate::Error;
use crate::buffer::Buffer;
use crate::datatype::Datatype;
use crate::datatype::named::{self, Named};
use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::wit::Callback;

macro_rules! predefined {
    ($($name:ident = $handle:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Predefined { $($name = $handle,)* }

        impl Predefined {
            pub fn find(handle: u32) -> Option<Self> {
                match handle {
                    $($handle => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

predefined! {
    Sum = 0x21, Min = 0x22, Max = 0x23, Prod = 0x24,
    Band = 0x28, Bor = 0x29, Bxor = 0x2a,
    Land = 0x30, Lor = 0x31, Lxor = 0x32,
    Minloc = 0x38, Maxloc = 0x39,
    Replace = 0x3c, NoOp = 0x3d,
}

impl Predefined {
    /// The loop for this op on a named type, if the standard defines one. It comes with its *identity*,
    /// a number for the op and the type by which ranks can tell whether they reduce alike.
    #[inline]
    pub fn kernel(self, named: &Named) -> Option<(Kernel, u32)> {
        Some((kernels::find(self, named)?, (self as u32) << 16 | named.handle))
    }

    pub fn name(self) -> String {
        format!("MPI_{self:?}").replace("Op", "_Op").to_uppercase()
    }

    pub fn refuse(self, datatype: &str) -> Error {
        error!(Op, "{} cannot reduce {datatype}", self.name())
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Predefined(Predefined),
    User { callback: Callback, commutes: bool },
}

impl Op {
    pub fn commutes(self) -> bool {
        match self {
            Self::Predefined(op) => !matches!(op, Predefined::Replace | Predefined::NoOp),
            Self::User { commutes, .. } => commutes,
        }
    }
}

/// Operands pass through pieces of this size, which stay in the L1 cache. It is a multiple of
/// every packed element's size: the powers of two up to 32, and 6, 12 and 20 for pairs.
pub const PIECE: usize = 7680;

#[derive(Clone, Debug)]
enum Method {
    /// With the kernel's identity, which all members must agree on.
    Kernel(Kernel, u32),
    User {
        callback: Callback,
        commutes: bool,
        datatype: Rc<Datatype>,
        handle: u32,
    },
}

/// An op, bound to the datatype that it combines.
#[derive(Clone, Debug)]
pub struct Reduction {
    method: Method,
    item: u64,
}

impl Reduction {
    pub(crate) fn new(op: Op, datatype: &Rc<Datatype>, handle: u32) -> Result<Self> {
        let method = match op {
            Op::User { callback, commutes } => {
                Method::User { callback, commutes, datatype: datatype.clone(), handle }
            }
            Op::Predefined(predefined) => {
                // An empty type has nothing to combine, so any type stands in for its elements.
                let empty = || named::find_fixed(named::INT).filter(|_| datatype.size() == 0);
                let named = datatype.uniform.or_else(empty);
                let kernel = named.and_then(|named| predefined.kernel(named));
                let (kernel, identity) =
                    kernel.ok_or_else(|| predefined.refuse(datatype.name()))?;
                Method::Kernel(kernel, identity)
            }
        };
        Ok(Self { method, item: datatype.size().max(1) })
    }

    /// Whether operands may be combined in any order.
    pub fn commutes(&self) -> bool {
        !matches!(self.method, Method::User { commutes: false, .. })
    }

    /// The size of one item in bytes. Buffers may be cut only between items.
    pub fn item_size(&self) -> u64 {
        self.item
    }

    /// The loop and its identity, if the engine can run the op by itself.
    pub(crate) fn kernel(&self) -> Option<(Kernel, u32)> {
        match self.method {
            Method::Kernel(kernel, identity) => Some((kernel, identity)),
            Method::User { .. } => None,
        }
    }

    /// `inout = input op inout`.
    pub(crate) async fn apply(
        &self,
        local: &Endpoint,
        calls: &UserOpCalls,
        input: &Buffer,
        inout: &Buffer,
    ) -> Result<()> {
        match &self.method {
            _ if inout.is_empty() => Ok(()),
            Method::Kernel(kernel, _) => {
                with_pieces(inout.len(), |left, right| {
                    for at in (0..inout.len()).step_by(PIECE) {
                        let len = (inout.len() - at).min(PIECE as u64) as usize;
                        let (left, right) = (&mut left[..len], &mut right[..len]);
                        input.read(&*local.host, at, left);
                        inout.read(&*local.host, at, right);
                        kernel(left, right);
                        inout.write(&*local.host, at, right);
                    }
                });
                Ok(())
            }
            Method::User { callback, datatype, handle, .. } => {
                user::apply(local, calls, *callback, datatype, *handle, input, inout).await
            }
        }
    }
}

/// Runs `work` with two buffers on the stack, each of `PIECE` bytes or of at least `len`. Small
/// reductions are common, and should not pay for clearing large buffers.
pub fn with_pieces(len: u64, work: impl FnOnce(&mut [u8], &mut [u8])) {
    if len <= 128 {
        work(&mut [0; 128], &mut [0; 128]);
    } else {
        work(&mut [0; PIECE], &mut [0; PIECE]);
    }
}

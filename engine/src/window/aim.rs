//! The usual access, in few steps: a run of one named type, in reach, in a window of fixed size.
//! A window remembers what its latest such access was aimed at, since programs repeat them.

use std::cell::Ref;

use super::Window;
use super::action::{Action, SWAP_BYTES};
use crate::op::Kernel;
use crate::{Place, Slot};

/// What accesses with the same aim have in common. `op` is 0 for a put or a get.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub member: u32,
    pub count: i64,
    pub datatype: u32,
    pub op: u32,
}

/// A checked shape, and where the target's window lies. That does not change while this rank's exists.
pub struct Aim {
    shape: Shape,
    owner: Slot,
    index: u32,
    address: u32,
    unit: u32,
    /// The greatest displacement at which the data fits.
    last: u32,
    pub len: u32,
    watched: bool,
    kernel: Option<Kernel>,
}

impl Window {
    /// `None` unless such an access is plain. `size` gives the datatype's, if that is plain.
    #[inline(always)]
    pub fn aim(&self, shape: Shape, size: impl FnOnce() -> Option<u64>) -> Option<Ref<'_, Aim>> {
        if self.aim.borrow().as_ref().is_none_or(|aim| aim.shape != shape) {
            self.take_aim(shape, size()?)?;
        }
        Ref::filter_map(self.aim.borrow(), Option::as_ref).ok()
    }

    #[cold]
    #[inline(never)]
    fn take_aim(&self, shape: Shape, size: u64) -> Option<()> {
        let len =
            u32::try_from(shape.count).ok()?.checked_mul(size as u32).filter(|&len| len > 0)?;
        let kernel = match shape.op {
            0 => None,
            _ if len as usize > SWAP_BYTES => return None,
            op => Action::kernel(op, shape.datatype).ok()?,
        };
        let entry = (shape.member < self.comm.size()).then(|| self.entry(shape.member))??;
        let ((memory, unit, watched), (owner, index)) =
            (entry.fixed()?, self.address_of(shape.member));
        let last = memory.len.checked_sub(len)? / unit;
        self.aim.replace(Some(Aim {
            shape,
            owner,
            index,
            address: memory.address,
            unit,
            last,
            len,
            watched,
            kernel,
        }));
        Some(())
    }

    /// Where the target's data lies, if that is within its window and an epoch allows the access.
    #[inline(always)]
    pub fn admit(&self, aim: &Aim, displacement: i64) -> Option<Place> {
        let steps = u32::try_from(displacement).ok().filter(|&steps| steps <= aim.last)?;
        let place = Place::guest(aim.owner, u64::from(aim.address) + u64::from(steps * aim.unit));
        self.epochs.borrow_mut().admits(Some(aim.shape.member)).then_some(place)
    }

    /// Follows a write to the target.
    #[inline(always)]
    pub fn note_write(&self, aim: &Aim) {
        if aim.watched {
            self.entry_at(aim.owner, aim.index).note_change();
        }
    }

    /// Applies the aim's op, and gives what the target held.
    #[inline(always)]
    pub fn update(&self, aim: &Aim, target: Place, operand: Option<Place>) -> [u8; SWAP_BYTES] {
        let (memory, len) = (&self.rank.seams, aim.len as usize);
        let (mut given, mut old) = ([0; SWAP_BYTES], [0; SWAP_BYTES]);
        operand.inspect(|&operand| memory.read_own(operand.offset, &mut given[..len]));
        self.entry_at(aim.owner, aim.index).exclusively(|| {
            memory.read(target, &mut old[..len]);
            if let Some(kernel) = aim.kernel {
                let mut new = old;
                kernel(&given[..len], &mut new[..len]);
                memory.write(target, &new[..len]);
            }
        });
        operand.inspect(|_| self.note_write(aim));
        old
    }
}

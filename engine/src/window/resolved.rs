//! The fast path's way through an access: a run of one named type, to a window of fixed size on this
//! node. Programs repeat such accesses, so a window caches all that it has worked out for the latest.

use std::cell::Ref;

use super::Window;
use super::action::{Action, SWAP_BYTES};
use crate::datatype::Datatypes;
use crate::guest::Address;
use crate::op::Kernel;
use crate::{Place, Slot};

/// The arguments that stay the same while a program repeats an access. `op` is 0 for a put or a get.
#[derive(Clone, Copy, PartialEq)]
pub struct AccessPattern {
    pub target: i32,
    pub count: i64,
    pub datatype: u32,
    pub op: u32,
}

/// A legal pattern, and where its target's memory lies, which cannot change while the window exists.
pub struct ResolvedTarget {
    pattern: AccessPattern,
    owner: Slot,
    index: u32,
    address: Address,
    unit: u32,
    /// The greatest displacement at which the data fits.
    last: u32,
    pub len: u32,
    watched: bool,
    kernel: Option<Kernel>,
}

impl Window {
    /// `None` if the pattern is not legal, or not one for the fast path.
    #[inline(always)]
    pub fn resolve(
        &self,
        pattern: AccessPattern,
        datatypes: &Datatypes,
    ) -> Option<Ref<'_, ResolvedTarget>> {
        if self.resolved.borrow().as_ref().is_none_or(|resolved| resolved.pattern != pattern) {
            self.resolve_anew(pattern, datatypes)?;
        }
        Ref::filter_map(self.resolved.borrow(), Option::as_ref).ok()
    }

    #[cold]
    #[inline(never)]
    fn resolve_anew(&self, pattern: AccessPattern, datatypes: &Datatypes) -> Option<()> {
        let AccessPattern { target, count, datatype, op } = pattern;
        let element = datatypes.plain(datatype)?;
        let size = element.size() as u32;
        let len = u32::try_from(count).ok()?.checked_mul(size).filter(|&len| len > 0)?;
        let kernel = match op {
            0 => None,
            _ if len as usize > SWAP_BYTES => return None,
            _ => Action::kernel(op, datatype, datatypes.model).ok()?,
        };
        let (member, entry) = self.entry_of_target(target)?;
        self.check_longs(member, element).ok()?;
        let ((memory, unit, watched), (owner, index)) = (entry.fixed()?, self.address_of(member));
        let (address, last) = (memory.address, memory.len.checked_sub(len)? / unit);
        let resolved =
            ResolvedTarget { pattern, owner, index, address, unit, last, len, watched, kernel };
        self.resolved.replace(Some(resolved));
        Some(())
    }

    /// Where the target's data lies, if that is within its window and an epoch allows the access.
    #[inline(always)]
    pub fn admit(&self, resolved: &ResolvedTarget, displacement: i64) -> Option<Place> {
        let steps = u32::try_from(displacement).ok().filter(|&steps| steps <= resolved.last)?;
        let place = resolved.address.place(resolved.owner).shifted((steps * resolved.unit).into());
        self.epochs.borrow_mut().admits(Some(resolved.pattern.target as u32)).then_some(place)
    }

    /// Call it after a write to the target, which may be waiting for one.
    #[inline(always)]
    pub fn note_write(&self, resolved: &ResolvedTarget) {
        if resolved.watched {
            self.entry_at(resolved.owner, resolved.index).note_change();
        }
    }

    /// Applies the pattern's op atomically, and gives what the target held before.
    #[inline(always)]
    pub fn accumulate(
        &self,
        resolved: &ResolvedTarget,
        target: Place,
        operand: Option<Place>,
    ) -> [u8; SWAP_BYTES] {
        let (memory, len) = (&self.rank.host, resolved.len as usize);
        let (mut given, mut old) = ([0; SWAP_BYTES], [0; SWAP_BYTES]);
        operand.inspect(|&operand| memory.read_own(operand.offset, &mut given[..len]));
        self.entry_at(resolved.owner, resolved.index).exclusively(|| {
            memory.read(target, &mut old[..len]);
            if let Some(kernel) = resolved.kernel {
                let mut new = old;
                kernel(&given[..len], &mut new[..len]);
                memory.write(target, &new[..len]);
            }
        });
        operand.inspect(|_| self.note_write(resolved));
        old
    }
}

//! A shorter way through the usual access: equal runs of bytes, in reach, in a fixed window.

use crate::Engine;
use crate::buffer::Buffer;
use crate::window::Action;
use crate::wit::{self, Target};

impl Engine {
    /// Carries the access out if it is plain and legal. Otherwise it does nothing, and leaves the
    /// work and the wording of errors to [`access`](Self::access).
    #[inline(always)]
    pub(super) fn try_plain_access(
        &self,
        handle: u32,
        action: impl FnOnce(u32) -> Action,
        operand: Option<wit::Buffer>,
        result: Option<wit::Buffer>,
        target: Target,
    ) -> Option<()> {
        let window = self.window(handle).ok().filter(|_| !self.rank.is_observed())?;
        let datatype = self.datatypes.committed(target.datatype).ok()?;
        let count = u64::from(u32::try_from(target.count).ok()?);
        let len = count.checked_mul(datatype.size()).filter(|&len| len > 0)?;
        let member =
            u32::try_from(target.rank).ok().filter(|&member| member < window.comm.size())?;
        let element = datatype.plain_element()?;
        let bytes = |data: Option<wit::Buffer>| match data {
            None => Some(Buffer::EMPTY),
            Some(data) if (data.count, data.datatype) == (target.count, target.datatype) => {
                self.rank.guest_bytes(data.address, len).ok()
            }
            Some(_) => None,
        };
        let (operand, result, entry) = (bytes(operand)?, bytes(result)?, window.entry(member)?);
        window.epochs.borrow_mut().access(Some(member)).ok()?;
        entry.access_run(target.displacement, len, action(element), &operand, &result)
    }
}

//! Recognises the calls that may take [the short way](Short). Any other, and any that is not legal, is
//! declined, which leaves the work and the wording of errors to the usual way.

use std::rc::Rc;

use crate::collective::{OPERAND, Progress, Short};
use crate::comm::Comm;
use crate::debug::Terms;
use crate::op::{Predefined, find_kernel};
use crate::transport::EAGER_LIMIT;
use crate::wit::{Buffer, Operation};
use crate::{Engine, abi, buffer};

impl Engine {
    #[inline(always)]
    fn short_buffer(&self, data: Buffer) -> Option<buffer::Buffer> {
        self.plain_buffer(data)
            .map(|(buffer, _)| buffer)
            .filter(|buffer| buffer.len() <= EAGER_LIMIT)
    }

    #[inline(always)]
    pub(super) fn try_short(
        &self,
        operation: Operation,
        comm: &Rc<Comm>,
        [send, receive]: [Buffer; 2],
        root: i32,
        op: u32,
    ) -> Option<Progress> {
        let (terms, nothing) = (Terms::plain(operation), buffer::Buffer::EMPTY);
        let short = |terms, bytes| Short::new(&self.rank, comm, terms, bytes);
        match operation {
            Operation::Barrier => {
                short(terms, None).swap(&nothing, nothing.clone(), || (), |_, _| ())
            }
            Operation::Bcast => {
                let root = u32::try_from(root).ok().filter(|&root| root < comm.size())?;
                let data = self.short_buffer(receive)?;
                Some(short(terms.rooted(root), Some(data.len())).bcast(data, root))
            }
            Operation::Allreduce if send.address != receive.address => {
                let address =
                    if send.address == abi::IN_PLACE { receive.address } else { send.address };
                let (operand, _) = self.plain_buffer(Buffer { address, ..receive })?;
                let (total, datatype) = self.plain_buffer(receive)?;
                let (op, element) = (Predefined::find(op)?, datatype.uniform?);
                let kernel = find_kernel(op, element).filter(|_| total.len() <= OPERAND as u64)?;
                let terms = terms.with_kernel(op.identity(element.handle));
                short(terms, Some(total.len())).allreduce(kernel, &operand, total)
            }
            Operation::Allgather | Operation::Alltoall
                if (send.count, send.datatype) == (receive.count, receive.datatype) =>
            {
                let both = |data: Buffer| Buffer { count: data.count.saturating_mul(2), ..data };
                let gathers = operation == Operation::Allgather;
                let given = self.short_buffer(if gathers { send } else { both(send) })?;
                let all = self.short_buffer(both(receive))?;
                let (from, to) = (u64::from(send.address), u64::from(receive.address));
                if from < to + all.len() && to < from + given.len() {
                    return None;
                }
                let (len, me) = (all.len() / 2, u64::from(comm.rank));
                let block_for = |peer: u64| given.slice(if gathers { 0 } else { peer * len }, len);
                let keep_own =
                    || all.slice(me * len, len).copy_from(&*self.rank.seams, &block_for(me));
                let into = all.slice((1 - me) * len, len);
                short(terms, Some(len)).swap(&block_for(1 - me), into, keep_own, |_, _| ())
            }
            _ => None,
        }
    }
}

//! Calls of user-defined ops. The host never calls into a guest, so a reduction queues its call and
//! sleeps. The guest's next wait returns that call to the guest's library, which allocates scratch
//! memory for the operands and runs the function.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use crate::buffer::Buffer;
use crate::datatype::{Datatype, Datatypes};
use crate::endpoint::Endpoint;
use crate::error::Result;
use crate::guest::Address;
use crate::tasks::Signal;
use crate::wit::{Application, Callback};

/// The alignment of the guest's scratch, which each operand keeps relative to its origin.
const ALIGNMENT: i128 = 16;

struct Call {
    callback: Callback,
    datatype: Rc<Datatype>,
    handle: u32,
    input: Buffer,
    inout: Buffer,
    count: u64,
    /// The size of one operand in the guest's scratch, and how far into it its origin lies.
    room: u32,
    origin: i128,
    result: Cell<Option<Result<()>>>,
    finished: Signal,
}

/// A call whose operands lie in the guest's scratch.
struct Staged {
    call: Rc<Call>,
    inout: Buffer,
    /// A handle made for the call, because the program freed its own.
    borrowed_handle: Option<u32>,
}

#[derive(Default)]
pub struct UserOpCalls {
    queued: RefCell<VecDeque<Rc<Call>>>,
    /// A stack, since a user's function may itself reduce.
    staged: RefCell<Vec<Staged>>,
    /// Whether the calling thread has been told to run the first of the queue.
    is_claimed: Cell<bool>,
}

/// The calls that one thread has taken on, while another is served.
#[derive(Default)]
pub struct ThreadOpCalls {
    claimed: Option<Rc<Call>>,
    staged: Vec<Staged>,
}

pub async fn apply(
    local: &Endpoint,
    calls: &UserOpCalls,
    callback: Callback,
    datatype: &Rc<Datatype>,
    handle: u32,
    input: &Buffer,
    inout: &Buffer,
) -> Result<()> {
    let count = inout.len() / datatype.size();
    let (low, high) = datatype.map.span(count);
    let start = low - low.rem_euclid(ALIGNMENT);
    // A function may assign whole structs, so the last item's padding needs room too.
    let padding = i128::from(datatype.map.extent()).clamp(0, 2 * ALIGNMENT);
    let room = (high + padding - start + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    let fits = room < 1 << 31 && count < 1 << 31;
    ensure!(fits, NoMem, "two operands of {room} bytes do not fit the rank's memory");
    let call = Rc::new(Call {
        callback,
        datatype: datatype.clone(),
        handle,
        input: input.clone(),
        inout: inout.clone(),
        count,
        room: room as u32,
        origin: -start,
        result: Cell::new(None),
        finished: Signal::default(),
    });
    calls.queued.borrow_mut().push_back(call.clone());
    call.finished.until(&local.ready, || call.result.take()).await
}

impl Call {
    fn finish(&self, local: &Endpoint, result: Result<()>) {
        self.result.set(Some(result));
        self.finished.raise(&local.ready);
    }
}

impl UserOpCalls {
    /// The scratch that the next call needs, if one is queued.
    #[inline]
    pub fn scratch_needed(&self) -> Option<u32> {
        self.queued.borrow().front().map(|call| 2 * call.room)
    }

    /// The same, for a wait that then tells the calling thread to run that call.
    #[inline]
    pub fn claim(&self) -> Option<u32> {
        self.scratch_needed().inspect(|_| self.is_claimed.set(true))
    }

    /// Exchanges the calling thread's calls.
    pub fn swap_thread(&self, other: &mut ThreadOpCalls) {
        let queued = &mut *self.queued.borrow_mut();
        let was_claimed = self.is_claimed.replace(other.claimed.is_some());
        let own = if was_claimed { queued.pop_front() } else { None };
        if let Some(call) = std::mem::replace(&mut other.claimed, own) {
            queued.push_front(call);
        }
        std::mem::swap(&mut *self.staged.borrow_mut(), &mut other.staged);
    }

    pub fn stage(
        &self,
        local: &Endpoint,
        datatypes: &mut Datatypes,
        scratch: Address,
    ) -> Result<Application> {
        self.is_claimed.set(false);
        let call = self.queued.borrow_mut().pop_front();
        let call = call.ok_or_else(|| error!(Other, "no reduction waits for a user's function"))?;
        self.lay_out(local, datatypes, &call, scratch)
            .inspect_err(|error| call.finish(local, Err(error.clone())))
    }

    fn lay_out(
        &self,
        local: &Endpoint,
        datatypes: &mut Datatypes,
        call: &Rc<Call>,
        scratch: Address,
    ) -> Result<Application> {
        ensure!(
            scratch != Address::NULL,
            NoMem,
            "the rank has no {} bytes for the operands of its op",
            2 * call.room
        );
        let origins = [call.origin, call.origin + i128::from(call.room)];
        let operand =
            |origin| local.guest_buffer(scratch, origin, call.count as i64, &call.datatype.map);
        let (input, inout) = (operand(origins[0])?, operand(origins[1])?);
        input.copy_from(&*local.host, &call.input);
        inout.copy_from(&*local.host, &call.inout);

        let alive = datatypes.get(call.handle).is_ok_and(|known| Rc::ptr_eq(known, &call.datatype));
        let borrowed_handle =
            (!alive).then(|| datatypes.insert(call.datatype.clone(), true)).transpose()?;
        self.staged.borrow_mut().push(Staged { call: call.clone(), inout, borrowed_handle });
        let [input, inout] = origins.map(|origin| scratch.shifted(origin as i64));
        let datatype = borrowed_handle.unwrap_or(call.handle);
        Ok(Application {
            callback: call.callback,
            input,
            inout,
            count: call.count as i64,
            datatype,
        })
    }

    pub fn applied(&self, local: &Endpoint, datatypes: &mut Datatypes) -> Result<()> {
        let staged = self.staged.borrow_mut().pop();
        let staged = staged.ok_or_else(|| error!(Other, "no user's function is staged"))?;
        staged.call.inout.copy_from(&*local.host, &staged.inout);
        staged.call.finish(local, Ok(()));
        staged.borrowed_handle.map_or(Ok(()), |handle| datatypes.free(handle))
    }
}

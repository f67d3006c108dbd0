//! Checks the arguments of a put, a get or an update, and starts it.

use std::rc::Rc;

use crate::buffer::Buffer;
use crate::datatype::{Datatype, named};
use crate::error::Result;
use crate::guest::BUFFER_LIMIT;
use crate::op::Predefined;
use crate::request::{Outcome, Purpose, Request, State};
use crate::tasks::Work;
use crate::window::{Access, Action, Window};
use crate::wit::{self, Form, Target};
use crate::{Engine, abi};

/// An access, before its target has been checked.
pub struct Wanted {
    pub action: Action,
    pub operand: Option<Buffer>,
    pub result: Option<Buffer>,
}

/// The one named type of a datatype's elements, or 0.
fn element_of(datatype: &Datatype) -> u32 {
    datatype.uniform.map_or(0, |named| named.handle)
}

impl Engine {
    /// A buffer of an update, whose elements must be of the target's type.
    #[inline]
    fn operand_of(&self, data: wit::Buffer, target: &Datatype) -> Result<Buffer> {
        let buffer = self.buffer(data)?;
        if !buffer.is_empty() && target.size() > 0 {
            let ours = self.datatypes.get(data.datatype)?;
            let name =
                |datatype: &Datatype| datatype.uniform.map_or("several types", |named| named.name);
            ensure!(
                element_of(ours) == element_of(target),
                Type,
                "the origin has {} and the target {}",
                name(ours),
                name(target)
            );
        }
        Ok(buffer)
    }

    #[inline]
    fn target_type(&self, target: Target) -> Result<&Rc<Datatype>> {
        let empty = target.count == 0 && target.datatype == abi::DATATYPE_NULL;
        self.datatypes.committed(if empty { named::BYTE } else { target.datatype })
    }

    /// A put or a get.
    #[inline(never)]
    pub(super) fn transfer(
        &mut self,
        window: u32,
        action: Action,
        origin: wit::Buffer,
        target: Target,
        tracked: bool,
    ) -> Result<u32> {
        let data = Some(self.buffer(origin)?);
        let (operand, result) = if action.writes() { (data, None) } else { (None, data) };
        self.access(window, Wanted { action, operand, result }, target, tracked)
    }

    #[inline(never)]
    pub(super) fn update(
        &mut self,
        window: u32,
        origin: wit::Buffer,
        old: Option<wit::Buffer>,
        target: Target,
        op: u32,
        tracked: bool,
    ) -> Result<u32> {
        let datatype = self.target_type(target)?;
        self.op(op)?;
        let action = Action::Update { op, element: element_of(datatype) };
        if target.count != 0 && datatype.size() > 0 {
            Action::kernel(op, element_of(datatype))?;
        }
        ensure!(
            old.is_some() || op != Predefined::NoOp as u32,
            Op,
            "MPI_NO_OP is only for operations that fetch"
        );
        let operand = action.writes().then(|| self.operand_of(origin, datatype)).transpose()?;
        let result = old.map(|old| self.operand_of(old, datatype)).transpose()?;
        self.access(window, Wanted { action, operand, result }, target, tracked)
    }

    pub(super) fn access(
        &mut self,
        handle: u32,
        wanted: Wanted,
        target: Target,
        tracked: bool,
    ) -> Result<u32> {
        let window = self.window(handle)?;
        let map = &self.target_type(target)?.map;
        ensure!(target.count >= 0, Count, "the target's count {} is negative", target.count);
        let member = window.comm.check_peer(target.rank, "the target")?;
        let room = (target.count as u64).saturating_mul(map.size());
        ensure!(
            room <= BUFFER_LIMIT,
            Count,
            "the target's {room} bytes are more than a window can hold"
        );

        // As in a message, whoever receives may have room to spare.
        let len = wanted.operand.as_ref().map_or(room, Buffer::len);
        let fitted = |data: Option<Buffer>| {
            data.map_or(Buffer::EMPTY, |data| data.slice(0, len.min(data.len())))
        };
        if member.is_some() {
            ensure!(
                len <= room,
                Truncate,
                "the origin gives {len} bytes, but the target has room for {room}"
            );
            let taken = wanted.result.as_ref().map_or(len, Buffer::len);
            ensure!(
                len <= taken,
                Truncate,
                "the target gives {len} bytes, but the origin has room for {taken}"
            );
        }
        self.requests.ensure_room()?;
        window.epochs.borrow_mut().access(member)?;

        let (operand, result) = (fitted(wanted.operand), fitted(wanted.result));
        let Target { displacement, count, .. } = target;
        let access = Access {
            action: wanted.action,
            operand,
            result,
            len,
            displacement,
            map,
            count: count as u64,
        };
        self.rank.observe_form(if tracked { Form::Nonblocking } else { Form::Blocking });
        match member.filter(|_| len > 0).map(|member| (member, window.entry(member))) {
            None => {}
            Some((member, Some(entry))) => {
                entry.access(&access)?;
                window.unfenced.set(true);
                self.rank.observe_access(window, member, &access, tracked);
            }
            Some((member, None)) => {
                self.rank.observe_access(window, member, &access, tracked);
                let window = window.clone();
                let work = window.clone().access_remotely(member, access, tracked)?;
                return work.map_or(Ok(abi::REQUEST_NULL), |work| {
                    self.start_remote_access(handle, window, work, tracked)
                });
            }
        }
        if tracked {
            self.add_request(handle, State::Done(Outcome::EMPTY))
        } else {
            Ok(abi::REQUEST_NULL)
        }
    }

    /// Gives the request that the guest must wait for: that of a `tracked` access, or else one that
    /// holds the guest back while too many accesses are under way.
    fn start_remote_access(
        &mut self,
        handle: u32,
        window: Rc<Window>,
        work: Work,
        tracked: bool,
    ) -> Result<u32> {
        let task = self.tasks.spawn_boxed(&self.rank.ready, work);
        if !self.rank.ready.is_empty() {
            // A batch has been closed. It and this access need not wait for the program's next wait.
            self.progress();
        }
        if tracked {
            let state = State::Task(task, Purpose::Local("a one-sided access"));
            return self.add_request(handle, state);
        }
        self.tasks.detach(task);
        // A guest that does not wait for this request gets no second one.
        let is_held_back =
            self.requests.find(self.backlog_request).is_some_and(Request::is_backlog);
        if !window.has_backlog() || is_held_back {
            return Ok(abi::REQUEST_NULL);
        }
        let work = async move {
            window.await_less_backlog().await;
            Ok(Outcome::EMPTY)
        };
        self.backlog_request = self.spawn(handle, Purpose::Backlog, work)?;
        Ok(self.backlog_request)
    }
}

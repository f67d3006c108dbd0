//! Checks the arguments of a put, a get or an accumulate, and starts it.

use std::rc::Rc;

use crate::api::requests::boxed;
use crate::buffer::Buffer;
use crate::datatype::{Datatype, named};
use crate::error::Result;
use crate::guest::BUFFER_LIMIT;
use crate::op::Predefined;
use crate::request::{Purpose, Request, State};
use crate::tasks::Work;
use crate::window::{Access, Action, Window};
use crate::wit::{self, Flavor, Form, Target};
use crate::{Engine, abi};

/// An access, before its target has been checked.
pub struct AccessArguments {
    pub action: Action,
    pub operand: Option<Buffer>,
    pub result: Option<Buffer>,
}

/// The one named type of a datatype's elements, or 0.
fn element_of(datatype: &Datatype) -> u32 {
    datatype.uniform.map_or(0, |named| named.handle)
}

impl Engine {
    /// A buffer of an accumulate, whose elements must be of the target's type.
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
    pub(super) fn general_put_or_get(
        &mut self,
        window: u32,
        action: Action,
        origin: wit::Buffer,
        target: Target,
        tracked: bool,
    ) -> Result<u32> {
        let data = Some(self.buffer(origin)?);
        let (operand, result) = if action.writes() { (data, None) } else { (None, data) };
        self.access(window, AccessArguments { action, operand, result }, target, tracked)
    }

    #[inline(never)]
    pub(super) fn general_accumulate(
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
        let (element, model) = (element_of(datatype), self.datatypes.model);
        let action = Action::Accumulate { op, element, model };
        if target.count != 0 && datatype.size() > 0 {
            Action::kernel(op, element, model)?;
        }
        ensure!(
            old.is_some() || op != Predefined::NoOp as u32,
            Op,
            "MPI_NO_OP is only for operations that fetch"
        );
        let operand = action.writes().then(|| self.operand_of(origin, datatype)).transpose()?;
        let result = old.map(|old| self.operand_of(old, datatype)).transpose()?;
        self.access(window, AccessArguments { action, operand, result }, target, tracked)
    }

    pub(super) fn access(
        &mut self,
        handle: u32,
        arguments: AccessArguments,
        target: Target,
        tracked: bool,
    ) -> Result<u32> {
        let window = self.window(handle)?;
        let datatype = self.target_type(target)?;
        let map = &datatype.map;
        ensure!(target.count >= 0, Count, "the target's count {} is negative", target.count);
        let member = window.check_target(target.rank)?;
        let room = (target.count as u64).saturating_mul(map.size());
        ensure!(
            room <= BUFFER_LIMIT,
            Count,
            "the target's {room} bytes are more than a window can hold"
        );

        // As with a message, the side that receives the data may have room to spare.
        let len = arguments.operand.as_ref().map_or(room, Buffer::len);
        let fitted = |data: Option<Buffer>| {
            data.map_or(Buffer::EMPTY, |data| data.slice(0, len.min(data.len())))
        };
        if let Some(member) = member {
            if room > 0 {
                window.check_longs(member, datatype)?;
            }
            ensure!(
                len <= room,
                Truncate,
                "the origin gives {len} bytes, but the target has room for {room}"
            );
            let taken = arguments.result.as_ref().map_or(len, Buffer::len);
            ensure!(
                len <= taken,
                Truncate,
                "the target gives {len} bytes, but the origin has room for {taken}"
            );
        }
        self.requests.ensure_room()?;
        window.ensure_intact()?;
        window.epochs.borrow_mut().access(member)?;

        let (operand, result) = (fitted(arguments.operand), fitted(arguments.result));
        let Target { displacement, count, .. } = target;
        let access = Access {
            action: arguments.action,
            operand,
            result,
            len,
            displacement,
            map,
            count: count as u64,
        };
        self.observer.observe_form(if tracked { Form::Nonblocking } else { Form::Blocking });
        let observe = |member| {
            if self.observer.is_active() {
                self.rma_check(handle).inspect(|it| it.record_access(member, &access, tracked));
                // A put of OpenSHMEM's leaves its source free at once.
                if window.flavor != Flavor::Watched {
                    self.observer.watch_access(handle, member, &access, tracked);
                }
                self.observer.observe_access(window, member, &access);
            }
        };
        match member.filter(|_| len > 0).map(|member| (member, window.entry_at_hand(member))) {
            None => {}
            Some((member, Some(entry))) => {
                entry.access(&access)?;
                window.needs_barrier.set(true);
                observe(member);
            }
            Some((member, None)) => {
                observe(member);
                let window = window.clone();
                let work = match window.rank.simulation {
                    Some(_) => Some(window.clone().access_in_simulation(member, &access, tracked)?),
                    None => window.clone().access_remotely(member, access, tracked)?,
                };
                return work.map_or(Ok(abi::REQUEST_NULL), |work| {
                    self.start_remote_access(handle, window, work, tracked)
                });
            }
        }
        if tracked { self.add_request(handle, State::done(())) } else { Ok(abi::REQUEST_NULL) }
    }

    /// Gives the request that the guest must wait for: that of a `tracked` access such as `MPI_Rput`,
    /// or else one that makes the guest wait while too many accesses are under way.
    fn start_remote_access(
        &mut self,
        handle: u32,
        window: Rc<Window>,
        work: Work,
        tracked: bool,
    ) -> Result<u32> {
        let task = self.tasks.spawn(&self.rank.ready, boxed(work));
        if !self.rank.ready.is_empty() {
            // This access has closed a batch. Both can leave now, rather than at the program's next
            // wait.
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
            Ok(())
        };
        self.backlog_request = self.spawn(handle, Purpose::Backlog, work)?;
        Ok(self.backlog_request)
    }
}

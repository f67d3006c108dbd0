mod arguments;
mod attending;
mod short;

use std::rc::Rc;

use crate::collective::{Brief, Call, Channel, Progress};
use crate::datatype::Signature;
use crate::debug::{Pledge, Terms};
use crate::error::Result;
use crate::op::{Op, Predefined, Reduction, find_kernel};
use crate::request::{Outcome, Plan, Purpose, Request};
use crate::tasks::Work;
use crate::wit::{Application, Buffer, Callback, Collectives, Form, Lengths, Operation, Side};
use crate::{Engine, abi};
use arguments::Arguments;

impl Engine {
    pub(super) fn op(&self, handle: u32) -> Result<Op> {
        Predefined::find(handle)
            .map_or_else(|| self.ops.get(handle).copied(), |op| Ok(Op::Predefined(op)))
    }

    fn reduction(&self, op: u32, datatype: u32) -> Result<Reduction> {
        let combined = self.datatypes.committed(datatype)?;
        Reduction::new(self.op(op)?, combined, datatype)
    }

    #[inline(always)]
    pub(super) fn collective_work(&self, call: Call, pledge: Option<Rc<Pledge>>) -> Work {
        if self.rank.is_observed() {
            self.rank.observe_collective(&call);
        }
        let Some(pledge) = pledge else {
            return Box::pin(async move { call.run().await.map(|()| Outcome::EMPTY) });
        };
        Box::pin(async move {
            pledge.compare().await?;
            call.run().await.map(|()| Outcome::EMPTY)
        })
    }

    #[inline(never)]
    fn pledge(
        &self,
        arguments: &Arguments,
        sides: [Side; 2],
        call: &Call,
        channel: Channel,
        terms: Terms,
    ) -> Rc<Pledge> {
        let [send, receive] = sides.map(|side| arguments.datatypes(side));
        let scatters = matches!(call.operation, Operation::Scatter | Operation::Scatterv);
        let signature = |receiving, peer, bytes| {
            // In place, one side's arguments stand for both.
            let side =
                if if call.in_place { !scatters } else { receiving } { &receive } else { &send };
            let handle = side.get(peer as usize).or(side.first());
            let datatype = handle.and_then(|&handle| self.datatypes.get(handle).ok());
            datatype.map_or(Signature::ANY, |datatype| datatype.signature(bytes))
        };
        Rc::new(Pledge::new(channel, terms, call, signature))
    }

    /// The call, if it is legal and brief. Any other is left to the usual way, errors too.
    #[inline(always)]
    fn brief(&self, operation: Operation, send: u32, receive: Buffer, op: u32) -> Option<Brief> {
        if operation != Operation::Allreduce {
            return (operation == Operation::Barrier).then(Brief::barrier);
        }
        let (op, datatype) = (Predefined::find(op)?, self.datatypes.plain(receive.datatype)?);
        let element = datatype.plain_element()?;
        let len = u64::try_from(receive.count).ok()?.checked_mul(datatype.size())?;
        if len > Brief::LONGEST || send == receive.address {
            return None;
        }
        let from = if send == abi::IN_PLACE { receive.address } else { send };
        let mut operand = [0; Brief::LONGEST as usize];
        self.rank
            .guest_bytes(from, len)
            .ok()?
            .read_near(&self.rank.seams, &mut operand[..len as usize]);
        let kernel = (find_kernel(op, datatype.uniform?)?, op.identity(element));
        Some(Brief::allreduce(kernel, operand, self.rank.guest_bytes(receive.address, len).ok()?))
    }

    /// Starts an operation that is not persistent, and gives its request.
    #[inline(always)]
    fn begin(&mut self, comm: u32, form: Form, purpose: Purpose, work: Work) -> Result<u32> {
        if form == Form::Blocking {
            return self.start_blocking(comm, purpose, work);
        }
        let state = self.start_boxed(purpose, work);
        self.requests.insert(Request { site: self.rank.site(), ..Request::new(comm, state) })
    }

    #[inline(never)]
    #[expect(clippy::too_many_arguments, reason = "they are the import's")]
    fn start_any(
        &mut self,
        operation: Operation,
        handle: u32,
        send: Side,
        receive: Side,
        root: i32,
        op: u32,
        form: Form,
    ) -> Result<u32> {
        let comm = self.comm(handle)?;
        if self.rank.is_observed() {
            self.rank.observe_operation(operation);
            self.rank.observe_form(form);
        }
        let arguments = Arguments::new(self, operation, comm, root)?;
        let checked = arguments.check(send, receive, op)?;
        let (terms, bytes) = arguments.terms(&checked);
        self.rank.remember_collective(comm, terms, bytes);
        let channel = Channel::open(self.rank.clone(), comm.clone());
        let persistent = form == Form::Persistent;
        let channel = if persistent { channel.lasting() } else { channel };
        let comparing =
            (self.rank.is_strict() && comm.is_checked(&self.rank)).then(|| channel.clone());
        let call = Call {
            channel: channel.on_terms(terms),
            operation,
            send: checked.send,
            receive: checked.receive,
            root: checked.root,
            reduction: checked.reduction,
            in_place: checked.in_place,
            // Calls that are compared first may begin in any order.
            unordered: persistent || comparing.is_some(),
        };
        let pledge = comparing.map(|on| self.pledge(&arguments, [send, receive], &call, on, terms));
        if persistent {
            return self.add_plan(handle, Plan::Collective(call, pledge));
        }
        let work = self.collective_work(call, pledge);
        self.begin(handle, form, Purpose::Collective(operation), work)
    }
}

impl Collectives for Engine {
    #[inline(always)]
    fn start(
        &mut self,
        operation: Operation,
        handle: u32,
        send: Side,
        receive: Side,
        root: i32,
        op: u32,
        form: Form,
    ) -> Result<u32> {
        let comm = self.comm(handle)?;
        self.requests.ensure_room()?;
        let (is_plain, purpose) = (!self.rank.is_observed(), Purpose::Collective(operation));
        if is_plain && form == Form::Blocking && comm.takes_short_way(operation) {
            match self.try_short(operation, comm, [send.data, receive.data], root, op) {
                None => {}
                Some(Progress::Done) => return Ok(abi::REQUEST_NULL),
                Some(Progress::Begun(work)) => return self.start_blocking(handle, purpose, work),
            }
        } else if self.may_attend()
            && form == Form::Blocking
            && comm.meets_briefly(operation)
            && let Some(brief) = self.brief(operation, send.data.address, receive.data, op)
        {
            let (terms, bytes) = brief.terms();
            self.rank.remember_collective(comm, terms, bytes);
            let attendance = brief.arrive(comm);
            return self.attend(handle, attendance, purpose);
        }
        self.start_any(operation, handle, send, receive, root, op, form)
    }

    fn block_counts(&mut self, operation: Operation, comm: u32, root: i32) -> Result<Lengths> {
        Ok(Arguments::new(self, operation, self.comm(comm)?, root)?.block_counts())
    }

    fn reduce_local(&mut self, input: u32, inout: Buffer, op: u32) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        let reduction = self.reduction(op, inout.datatype)?;
        let (left, right) = (self.buffer(Buffer { address: input, ..inout })?, self.buffer(inout)?);
        arguments::ensure_apart(&left, &right)?;
        self.requests.ensure_room()?;
        let rank = self.rank.clone();
        let work =
            async move { reduction.apply(&rank, &left, &right).await.map(|()| Outcome::EMPTY) };
        self.start_blocking(abi::COMM_NULL, Purpose::Local("its own reduction"), Box::pin(work))
    }

    fn create_op(&mut self, callback: Callback, commutes: bool) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        self.ops.insert(Op::User { callback, commutes })
    }

    fn commutes(&mut self, op: u32) -> Result<bool> {
        Ok(self.op(op)?.commutes())
    }

    fn free_op(&mut self, op: u32) -> Result<()> {
        ensure!(Predefined::find(op).is_none(), Op, "a predefined operation cannot be freed");
        self.ops.remove(op).map(drop)
    }

    fn stage(&mut self, scratch: u32) -> Result<Application> {
        self.rank.applications.stage(&self.rank, &mut self.datatypes, scratch)
    }

    fn applied(&mut self) -> Result<()> {
        self.rank.applications.applied(&self.rank, &mut self.datatypes)
    }
}

//! The interface `collectives`: every collective operation in every form, and reduction operations.

mod arguments;

use std::rc::Rc;

use arguments::Arguments;

use super::requests::boxed;
use crate::collective::{Call, Channel, LongSizes, MatchKey};
use crate::datatype::Signature;
use crate::debug::CollectiveSignature;
use crate::error::Result;
use crate::guest::Address;
use crate::op::{Op, Predefined, Reduction};
use crate::request::{Comparisons, Completed, Persistent, Purpose, Request};
use crate::tasks::Work;
use crate::wit::{Application, Buffer, Callback, Collectives, Form, Lengths, Operation, Side};
use crate::{Engine, abi};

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
    pub(super) fn collective_work(
        &self,
        call: Call,
        comparisons: Option<Rc<Comparisons>>,
    ) -> Work<Completed> {
        if self.observer.is_active() {
            self.observer.observe_collective(&call);
        }
        let Some(comparisons) = comparisons else {
            return Box::pin(async move { call.run().await.map(Completed::from) });
        };
        Box::pin(async move {
            if let Some(long_sizes) = &comparisons.long_sizes {
                long_sizes.compare().await?;
            }
            if let Some(signatures) = &comparisons.signatures {
                signatures.compare().await?;
            }
            call.run().await.map(Completed::from)
        })
    }

    #[inline(never)]
    fn signature_check(
        &self,
        arguments: &Arguments,
        sides: [Side; 2],
        call: &Call,
        channel: Channel,
        key: MatchKey,
    ) -> CollectiveSignature {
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
        CollectiveSignature::new(self.observer.clone(), channel, key, call, signature)
    }

    /// Starts an operation that is not persistent, and gives its request.
    #[inline(always)]
    fn begin(
        &mut self,
        comm: u32,
        form: Form,
        purpose: Purpose,
        work: Work<Completed>,
    ) -> Result<u32> {
        if form == Form::Blocking {
            return self.start_blocking(comm, purpose, work);
        }
        let state = self.start_boxed(purpose, work);
        self.requests.insert(Request { site: self.observer.site(), ..Request::new(comm, state) })
    }

    #[inline(never)]
    #[expect(clippy::too_many_arguments, reason = "they are the import's")]
    fn general_start(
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
        if self.observer.is_active() {
            self.observer.observe_operation(operation);
            self.observer.observe_form(form);
        }
        let arguments = Arguments::new(self, operation, comm, root)?;
        let checked = arguments.check(send, receive, op)?;
        let (mut key, bytes) = arguments.key(&checked);
        if form == Form::Nonblocking {
            key.0 |= MatchKey::NONBLOCKING;
        }
        if form == Form::Blocking && handle == abi::COMM_WORLD && self.observer.checks {
            self.observer.causality.begin_phase();
        }
        self.observer.remember_collective(comm, key, bytes);
        let channel = Channel::open(&self.collectives, comm.clone());
        let persistent = form == Form::Persistent;
        let channel = if persistent { channel.persistent() } else { channel };
        let (checks, may_mix) = (self.observer.checks_comm(comm), comm.may_mix_models(&self.rank));
        let comparing = (checks || may_mix).then(|| channel.clone());
        let call = Call {
            channel: channel.with_key(key),
            operation,
            send: checked.send,
            receive: checked.receive,
            root: checked.root,
            reduction: checked.reduction,
            in_place: checked.in_place,
            // The comparisons before several calls may end in any order.
            unordered: persistent || comparing.is_some(),
            is_nonblocking: form == Form::Nonblocking,
        };
        let comparisons = comparing.map(|on| {
            let sides = [send, receive];
            Rc::new(Comparisons {
                long_sizes: may_mix
                    .then(|| LongSizes::new(on.clone(), arguments.longs(sides, &call))),
                signatures: checks.then(|| self.signature_check(&arguments, sides, &call, on, key)),
            })
        });
        if persistent {
            return self.add_persistent(handle, Persistent::Collective(call, comparisons));
        }
        let work = self.collective_work(call, comparisons);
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
        let buffers = [send.data, receive.data];
        if form == Form::Blocking
            && let Some(started) =
                attempt!(self.try_collective(operation, handle, buffers, root, op))
        {
            return started;
        }
        self.general_start(operation, handle, send, receive, root, op, form)
    }

    fn block_counts(&mut self, operation: Operation, comm: u32, root: i32) -> Result<Lengths> {
        Ok(Arguments::new(self, operation, self.comm(comm)?, root)?.block_counts())
    }

    fn reduce_local(&mut self, input: Address, inout: Buffer, op: u32) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        let reduction = self.reduction(op, inout.datatype)?;
        let (left, right) = (self.buffer(Buffer { address: input, ..inout })?, self.buffer(inout)?);
        self.observer.examine_copy(&left, &right);
        arguments::ensure_apart(&left, &right)?;
        self.requests.ensure_room()?;
        let rank = self.rank.clone();
        let work = async move { reduction.apply(&rank, &rank.user_op_calls, &left, &right).await };
        self.start_blocking(abi::COMM_NULL, Purpose::Local("its own reduction"), boxed(work))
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

    fn stage(&mut self, scratch: Address) -> Result<Application> {
        self.rank.user_op_calls.stage(&self.rank, &mut self.datatypes, scratch)
    }

    fn applied(&mut self) -> Result<()> {
        self.rank.user_op_calls.applied(&self.rank, &mut self.datatypes)
    }
}

//! The guest's progress loop. The host never calls into a guest, so when a reduction needs a
//! user-defined op the wait returns, and this loop applies the op and waits again.

use alloc::vec::Vec;
use core::mem::MaybeUninit;

use crate::collectives::{self, Application};
use crate::messages::Envelope;
use crate::requests::{self, Completion, Goal, Verdict};
use crate::types::{Buffer, Comm, Error, Request, Status};
use crate::{address, shortcuts};

/// What a wait or test asks for.
#[derive(Clone, Copy)]
pub struct Query {
    /// Which of the requests must be complete.
    pub goal: Goal,
    /// Whether to block until they are.
    pub block: bool,
    /// Whether completed requests stay active, as with `MPI_Request_get_status`.
    pub keep: bool,
}

impl Query {
    /// Blocks until the goal is met.
    pub const fn wait(goal: Goal) -> Self {
        Self { goal, block: true, keep: false }
    }

    /// Makes progress once.
    pub const fn test(goal: Goal) -> Self {
        Self { goal, block: false, keep: false }
    }

    /// As `test`, but completed requests stay active.
    pub const fn peek(goal: Goal) -> Self {
        Self { goal, block: false, keep: true }
    }
}

/// What a wait or test found.
pub enum Found<'a> {
    /// The goal is met, and these requests have completed.
    Complete(&'a [Completion]),
    /// The goal is not met yet.
    Pending,
    /// None of the requests is active.
    Inactive,
}

/// Why a wait has returned before its end.
pub enum Interruption<'a> {
    /// A reduction needs a user's function.
    UserOp(&'a Application),
    /// A signal has come. Only a rank that has called `signals::watch` gets this.
    Signal,
}

/// Waits for or tests `requests`, and has `serve` run the user's code that is needed meanwhile.
///
/// # Panics
/// If `completions` cannot hold the completions: one for [`Goal::Any`], else one for each request.
#[inline]
pub fn drive<'a>(
    requests: &[Request],
    query: Query,
    completions: &'a mut [MaybeUninit<Completion>],
    serve: fn(Interruption),
) -> Result<Found<'a>, Error> {
    assert!(completions.len() >= if query.goal == Goal::Any { 1 } else { requests.len() });
    if let (&[request], Query { block: true, keep: false, .. }) = (requests, query)
        && shortcuts::finish(request, address(completions.as_mut_ptr()))
    {
        // SAFETY: the host has written one completion, whose canonical layout is `repr(C)`.
        return Ok(Found::Complete(unsafe { completions[..1].assume_init_ref() }));
    }
    loop {
        let outcome = requests::wait(
            requests,
            query.goal,
            query.block,
            query.keep,
            address(completions.as_mut_ptr()),
        )?;
        return Ok(match outcome.verdict {
            Verdict::Complete => {
                // SAFETY: the host has written `count` completions, whose canonical layout is `repr(C)`.
                Found::Complete(unsafe { completions[..outcome.count as usize].assume_init_ref() })
            }
            Verdict::Pending => Found::Pending,
            Verdict::Inactive => Found::Inactive,
            Verdict::Apply => {
                apply_user_op(outcome.count, serve)?;
                continue;
            }
            Verdict::Signal => {
                serve(Interruption::Signal);
                continue;
            }
        });
    }
}

/// The fast path of a blocking receive. `None` means that nothing has happened, and that the caller
/// must take the general path, `messages::receive_soon`.
#[inline(always)]
pub fn try_receive(comm: Comm, data: Buffer, origin: Envelope) -> Option<Status> {
    let (count, mut status) = (i32::try_from(data.count).ok()?, MaybeUninit::<Status>::uninit());
    let (rank, tag, into) = (origin.rank.into(), origin.tag.into(), address(status.as_mut_ptr()));
    // SAFETY: the host has written the status, whose canonical layout is `repr(C)`.
    shortcuts::receive(data.address, count, data.datatype, comm, rank, tag, into.into())
        .then(|| unsafe { status.assume_init() })
}

/// Calls `work` with a buffer for `count` completions, which is on the stack for short lists.
#[inline]
pub fn with_completions<T>(
    count: usize,
    work: impl FnOnce(&mut [MaybeUninit<Completion>]) -> T,
) -> T {
    let mut stack = [MaybeUninit::uninit(); 128];
    let mut heap = Vec::new();
    let completions = if count <= stack.len() {
        &mut stack
    } else {
        heap.reserve_exact(count);
        heap.spare_capacity_mut()
    };
    work(completions)
}

#[inline(never)]
fn apply_user_op(bytes: u32, serve: fn(Interruption)) -> Result<(), Error> {
    #[repr(align(16))]
    struct Aligned(#[expect(dead_code, reason = "only the host reads it")] [u8; 16]);

    let mut scratch = Vec::<Aligned>::new();
    if scratch.try_reserve_exact(bytes.div_ceil(16).max(1) as usize).is_err() {
        // This fails the reduction, whose own request reports the error. The current wait must not
        // fail, since it may be for another request.
        let _ = collectives::stage(0);
        return Ok(());
    }
    serve(Interruption::UserOp(&collectives::stage(address(scratch.as_mut_ptr()))?));
    collectives::applied()
}

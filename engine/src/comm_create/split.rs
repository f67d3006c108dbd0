//! `MPI_Comm_split`.
//!
//! The members of a small communicator all learn each other's colours and keys. In a large one that
//! would take memory and time in proportion to the square of its size, so rank 0 alone sorts them, and
//! tells each member its group.

use std::rc::Rc;

use super::out_of_step;
use crate::Error;
use crate::abi::UNDEFINED;
use crate::collective::Channel;
use crate::comm::Comm;
use crate::context::derive_context;
use crate::error::Result;
use crate::group::Group;

/// The colour of a member that has no room for the new communicator.
pub const FULL: i32 = i32::MIN;

/// From this size on, rank 0 sorts for all. That takes twice as many steps.
const LARGE: u32 = 32;

/// A member's colour in the high half, and its key in the low one.
type Choice = u64;

fn color_of(choice: Choice) -> i32 {
    (choice >> 32) as i32
}

fn no_room() -> Error {
    error!(NoMem, "a member holds as many communicators as a rank may; free some")
}

pub async fn split(channel: Channel, color: i32, key: i32) -> Result<Option<Comm>> {
    let (comm, choice) = (channel.comm(), u64::from(color as u32) << 32 | u64::from(key as u32));
    let groups = if channel.is_inter() || comm.size() < LARGE {
        sorted_by_all(&channel, choice).await?
    } else {
        sorted_by_root(&channel, choice).await?.map(|group| (group, None))
    };
    let context = derive_context(channel.child_context(), &[color as u64]);
    Ok(groups.and_then(|(group, remote)| {
        Some(Comm::new(channel.owner(), context, group, comm.session)?.with_remote(remote))
    }))
}

/// The new local group, and the remote one of an intercommunicator.
async fn sorted_by_all(
    channel: &Channel,
    choice: Choice,
) -> Result<Option<(Rc<Group>, Option<Rc<Group>>)>> {
    let (comm, color) = (channel.comm(), color_of(choice));
    let choices = channel.local().allgather_words(choice).await?;
    let theirs =
        if channel.is_inter() { channel.remote_leader_words(&choices).await? } else { Vec::new() };
    if choices.iter().chain(&theirs).any(|&choice| color_of(choice) == FULL) {
        return Err(no_room());
    }
    let with_color = |group: &Group, choices: &[Choice]| {
        let chosen = sorted(choices, group.size(), |other| other == color).into_iter();
        Group::new(chosen.map(|(_, _, rank)| group.member(rank)), &channel.owner().budget)
    };
    let remote = comm.remote.as_ref().map(|group| with_color(group, &theirs)).transpose()?;
    if color == UNDEFINED || remote.as_ref().is_some_and(|group| group.size() == 0) {
        return Ok(None);
    }
    Ok(Some((with_color(&comm.group, &choices)?, remote)))
}

/// The colour, key and rank of the members whose colours are wanted, in that order.
fn sorted(choices: &[Choice], size: u32, is_wanted: impl Fn(i32) -> bool) -> Vec<(i32, i32, u32)> {
    let all = choices.iter().zip(0..size).map(|(&it, rank)| (color_of(it), it as i32, rank));
    let mut wanted: Vec<_> = all.filter(|member| is_wanted(member.0)).collect();
    wanted.sort_unstable();
    wanted
}

/// What rank 0 tells one member. Most groups are evenly spaced ranks, which need no more. The ranks
/// of all others follow in one list.
#[derive(Clone, Copy, Default)]
struct Answer {
    /// The group's first rank, or where it starts in the list.
    first: u32,
    /// 0 for a group in the list.
    stride: i32,
    len: u32,
    has_list: bool,
    is_full: bool,
}

impl Answer {
    fn encode(self) -> [u64; 2] {
        let flags = u64::from(self.has_list) | u64::from(self.is_full) << 1;
        [
            u64::from(self.first) << 32 | u64::from(self.stride as u32),
            u64::from(self.len) << 32 | flags,
        ]
    }

    fn decode([place, size]: [u64; 2]) -> Self {
        let (first, stride, len) = ((place >> 32) as u32, place as i32, (size >> 32) as u32);
        Self { first, stride, len, has_list: size & 1 != 0, is_full: size & 2 != 0 }
    }
}

/// An answer for each choice, and the list.
fn answer_all(choices: &[Choice]) -> (Vec<[u64; 2]>, Vec<u64>) {
    let (mut answers, mut list) = (vec![Answer::default(); choices.len()], Vec::new());
    let members = sorted(choices, choices.len() as u32, |color| color != UNDEFINED);
    for group in members.chunk_by(|a, b| a.0 == b.0) {
        let mut steps = group.windows(2).map(|pair| pair[1].2.wrapping_sub(pair[0].2) as i32);
        let (stride, len) = (steps.next().unwrap_or(1), group.len() as u32);
        let mut answer = Answer { first: group[0].2, stride, len, ..Answer::default() };
        if steps.any(|step| step != stride) {
            (answer.first, answer.stride) = (list.len() as u32, 0);
            list.extend(group.iter().map(|member| u64::from(member.2)));
        }
        group.iter().for_each(|member| answers[member.2 as usize] = answer);
    }
    let (has_list, is_full) = (!list.is_empty(), choices.iter().any(|&it| color_of(it) == FULL));
    (answers.into_iter().map(|it| Answer { has_list, is_full, ..it }.encode()).collect(), list)
}

async fn sorted_by_root(channel: &Channel, choice: Choice) -> Result<Option<Rc<Group>>> {
    let (parent, budget) = (&channel.comm().group, &channel.owner().budget);
    let (answers, mut list) = answer_all(&channel.gather_words(choice).await?);
    let Answer { first, stride, len, has_list, is_full } =
        Answer::decode(channel.scatter_words(&answers).await?);
    if is_full {
        return Err(no_room());
    }
    if has_list {
        list = channel.bcast_words(0, list).await?;
    }
    match (color_of(choice), stride) {
        (UNDEFINED, _) => Ok(None),
        (_, 0) => {
            let ranks = list.get(first as usize..).and_then(|rest| rest.get(..len as usize));
            let ranks = ranks.ok_or_else(out_of_step)?.iter().map(|&rank| rank as i32);
            parent.select(ranks, false, budget).map(Some)
        }
        _ => parent.strided(first, stride, len, budget).ok_or_else(out_of_step)?.map(Some),
    }
}

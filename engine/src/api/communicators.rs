//! The interface `communicators`: queries, and the constructors, which check their arguments and
//! leave the messages to `comm_create`.

use std::rc::Rc;

use crate::collective::Channel;
use crate::comm::{Comm, check_tag};
use crate::comm_create;
use crate::context::derive_context;
use crate::error::Result;
use crate::group::Group;
use crate::guest::List;
use crate::request::{Purpose, State};
use crate::wit::{Communicators, Shape};
use crate::{Engine, IntercommInfo, abi};

/// `MPI_MAX_STRINGTAG_LEN`.
const STRING_TAG_LIMIT: usize = 1024;

impl Engine {
    pub(super) fn intracomm(&self, handle: u32) -> Result<Rc<Comm>> {
        let comm = self.comm(handle)?;
        comm.ensure_intra()?;
        Ok(comm.clone())
    }

    /// A handle for what a local constructor made.
    pub(super) fn add_comm(&mut self, comm: Option<Comm>) -> Result<u32> {
        comm.map_or(Ok(abi::COMM_NULL), |comm| self.insert_comm(Rc::new(comm)))
    }

    /// Starts a constructor as the next collective call on `on`. Its errors go to the error handler of
    /// `handle`.
    pub(super) fn construct<F: Future<Output = Result<Option<Comm>>> + 'static>(
        &mut self,
        handle: u32,
        on: Rc<Comm>,
        name: &'static str,
        constructor: impl FnOnce(Channel) -> F,
    ) -> Result<u32> {
        self.requests.ensure_room()?;
        self.observer.remember_constructor(&on, name);
        let work = constructor(Channel::open(&self.collectives, on.clone()));
        self.spawn(handle, Purpose::OtherCollective(name, Some(on)), work)
    }

    /// A split that fails on all members if one has no room, so that they stay in step.
    fn split_checked(
        &mut self,
        handle: u32,
        comm: Rc<Comm>,
        name: &'static str,
        color: i32,
        key: i32,
    ) -> Result<u32> {
        let full = color != abi::UNDEFINED && self.comms.ensure_room().is_err();
        let color = if full { comm_create::FULL } else { color };
        self.construct(handle, comm, name, |channel| comm_create::split(channel, color, key))
    }

    fn created_locally(&mut self, handle: u32, comm: Option<Comm>) -> Result<u32> {
        self.add_request(handle, State::done(comm))
    }

    /// A communicator that the members of a group can all make with no messages, from `salt` alone.
    fn temporary(&self, group: Rc<Group>, session: u32, salt: u64) -> Option<Rc<Comm>> {
        Comm::new(&self.rank, derive_context(salt, &[group.fingerprint()]), group, session)
            .map(Rc::new)
    }

    fn string_tag(&self, tag: List<u8>) -> Result<u64> {
        ensure!(
            tag.len() <= STRING_TAG_LIMIT,
            Arg,
            "the tag is longer than {STRING_TAG_LIMIT} bytes"
        );
        let letters: Vec<u64> = self.rank.read_list(tag)?.into_iter().map(u64::from).collect();
        Ok(derive_context(letters.len() as u64, &letters))
    }

    fn subgroup(&self, comm: &Comm, group: u32) -> Result<Rc<Group>> {
        let (group, _) = self.group(group)?;
        ensure!(
            group.is_within(&comm.group),
            Group,
            "the group has a process that the communicator lacks"
        );
        Ok(group)
    }
}

impl Communicators for Engine {
    fn describe(&mut self, comm: u32) -> Result<Shape> {
        let comm = self.comm(comm)?;
        Ok(Shape {
            rank: comm.rank as i32,
            size: comm.size() as i32,
            remote_size: comm.remote.as_ref().map_or(0, |remote| remote.size() as i32),
            topology: comm.topology.as_ref().map_or(abi::UNDEFINED, |topology| topology.kind()),
            spans_nodes: !comm.group.is_on_one_node(),
        })
    }

    fn compare(&mut self, first: u32, second: u32) -> Result<i32> {
        Ok(self.comm(first)?.compare(self.comm(second)?))
    }

    fn duplicate(&mut self, comm: u32) -> Result<u32> {
        let comm = self.comm(comm)?;
        self.observer.remember_constructor(comm, "MPI_Comm_dup");
        let (copy, revocation) = (comm.duplicate(), self.rank.revocation(comm.context));
        revocation.map_or_else(|| self.add_comm(Some(copy)), Err)
    }

    fn split(&mut self, handle: u32, color: i32, key: i32) -> Result<u32> {
        let comm = self.comm(handle)?.clone();
        ensure!(color >= 0 || color == abi::UNDEFINED, Arg, "the color {color} is negative");
        self.split_checked(handle, comm, "MPI_Comm_split", color, key)
    }

    fn create(&mut self, handle: u32, group: u32) -> Result<u32> {
        let comm = self.comm(handle)?.clone();
        let group = self.subgroup(&comm, group)?;
        // In `MPI_Comm_create`, members of an intracommunicator may name different, disjoint groups.
        // The rank of each group's first member serves as its colour.
        let first = (comm.remote.is_none() && group.size() > 0)
            .then(|| comm.group.rank_of(group.member(0)))
            .flatten();
        let place = group.rank_of(self.rank.process());
        let (color, key) =
            place.map_or((abi::UNDEFINED, 0), |rank| (first.unwrap_or(0) as i32, rank as i32));
        self.split_checked(handle, comm, "MPI_Comm_create", color, key)
    }

    fn create_among(&mut self, handle: u32, group: u32, tag: i32) -> Result<u32> {
        let comm = self.comm(handle)?;
        comm.ensure_intra()?;
        check_tag(tag)?;
        let salt = derive_context(comm.context, &[u64::MAX - 1, tag as u64]);
        match self.temporary(self.subgroup(comm, group)?, comm.session, salt) {
            Some(members) => {
                self.construct(handle, members, "MPI_Comm_create_group", comm_create::create_group)
            }
            None => self.created_locally(handle, None),
        }
    }

    fn from_group(&mut self, group: u32, tag: List<u8>) -> Result<u32> {
        let (group, session) = self.group(group)?;
        match self.temporary(group, session, self.string_tag(tag)?) {
            Some(members) => self.construct(
                abi::COMM_NULL,
                members,
                "MPI_Comm_create_from_group",
                comm_create::create_group,
            ),
            None => self.created_locally(abi::COMM_NULL, None),
        }
    }

    fn bridge(
        &mut self,
        handle: u32,
        leader: i32,
        peer: u32,
        remote_leader: i32,
        tag: i32,
    ) -> Result<u32> {
        let local = self.intracomm(handle)?;
        let leader = local.group.check_rank(leader)?;
        check_tag(tag)?;
        let mut link = None;
        if local.rank == leader {
            let peers = self.comm(peer)?.clone();
            let remote_leader = peers.peers().check_rank(remote_leader)?;
            let among_us = local.group.contains(peers.peers().member(remote_leader));
            ensure!(!among_us, Rank, "the remote leader {remote_leader} is in the local group");
            link = Some((peers, remote_leader, tag));
        }
        self.construct(handle, local, "MPI_Intercomm_create", |channel| {
            comm_create::intercomm_create(channel, leader, link)
        })
    }

    fn bridge_groups(
        &mut self,
        local: u32,
        leader: i32,
        remote: u32,
        remote_leader: i32,
        tag: List<u8>,
    ) -> Result<u32> {
        let ((local, session), (remote, _)) = (self.group(local)?, self.group(remote)?);
        let salt = self.string_tag(tag)?;
        let Some(members) =
            self.temporary(local.clone(), session, salt).filter(|_| remote.size() > 0)
        else {
            return self.created_locally(abi::COMM_NULL, None);
        };
        let leader = local.check_rank(leader)?;
        let mut link = None;
        if members.rank == leader {
            let other = remote.member(remote.check_rank(remote_leader)?);
            ensure!(
                !local.contains(other),
                Rank,
                "the remote leader {remote_leader} is in the local group"
            );
            let me = self.rank.process();
            let leaders = Group::new([me.min(other), me.max(other)], &self.rank.budget)?;
            link = self
                .temporary(leaders, session, salt)
                .map(|leaders| (leaders, u32::from(me < other), 0));
        }
        let name = "MPI_Intercomm_create_from_groups";
        self.construct(abi::COMM_NULL, members, name, |channel| {
            comm_create::intercomm_create(channel, leader, link)
        })
    }

    fn merge(&mut self, handle: u32, high: bool) -> Result<u32> {
        let comm = self.comm(handle)?.clone();
        comm.remote_group()?;
        self.construct(handle, comm, "MPI_Intercomm_merge", |channel| {
            comm_create::merge(channel, high)
        })
    }

    fn parent(&mut self) -> Result<u32> {
        self.lifecycle.ensure_open()?;
        let intercomm = |parent: &IntercommInfo| {
            comm_create::intercomm(&self.rank, &self.world, parent.context, &parent.remote)
        };
        self.add_comm(self.rank.node.parent.as_ref().map(intercomm).transpose()?)
    }

    fn free(&mut self, comm: u32) -> Result<()> {
        self.comm(comm)?;
        ensure!(
            !matches!(comm, abi::COMM_WORLD | abi::COMM_SELF),
            Comm,
            "a predefined communicator cannot be freed"
        );
        self.attached_buffers.detach(comm);
        let freed = self.comms.remove(comm)?;
        self.recovery.iter().for_each(|recovery| recovery.forget(&freed));
        Ok(())
    }
}

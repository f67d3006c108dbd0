//! Which memory the rank's requests, one-sided accesses and windows are using, and what it means when
//! the program touches that.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::shadow::Shadow;
use super::watches::{Purpose, Watch, Watches};
use crate::buffer::Buffer;
use crate::debug::check::{MOST_SPANS, OwnAccesses};
use crate::debug::{Misuse, Observer, RawFinding, Site, Use};
use crate::guest::Address;
use crate::window::Access;
use crate::wit::MemoryUse;

/// Each of a rank's loads and stores to its windows calls the host, so only this many are checked.
const MOST_OWN_ACCESSES: u32 = 1_000_000;
/// The size of the largest predefined number.
const ONE_ELEMENT: u64 = 16;
/// Past so many operations, the buffers of further ones are not watched.
const MOST_USERS: usize = 1 << 18;

/// What some watches belong to. In this order, the accesses to one target, and all that one window
/// has, follow each other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum User {
    Request(u32),
    /// A window, a target, and a number that counts the accesses.
    Access(u32, u32, u64),
    /// A window, and the address of its memory or of a region that is attached to it.
    Window(u32, u64),
}

pub struct Pending {
    watches: Watches,
    users: BTreeMap<User, (Site, Vec<Watch>)>,
    accesses: u64,
    /// The access of the present import if it is to get a request, and those that have one.
    tracked_access: Option<User>,
    access_of: FxHashMap<u32, User>,
    own_accesses: FxHashMap<u32, Rc<OwnAccesses>>,
    own_access_count: u32,
}

impl Pending {
    pub fn new(shadow: Shadow) -> Self {
        let (users, accesses, tracked_access, access_of, own_accesses, own_access_count) =
            Default::default();
        Self {
            watches: Watches::new(shadow),
            users,
            accesses,
            tracked_access,
            access_of,
            own_accesses,
            own_access_count,
        }
    }

    fn watch(&mut self, observer: &Observer, user: User, new: impl IntoIterator<Item = Watch>) {
        if self.users.len() >= MOST_USERS {
            return;
        }
        let (site, mut added) = (observer.site(), Vec::new());
        for watch in new {
            // This one's marks would hide that a variable which was there before is gone.
            let earlier = self.watches.overlapping(&watch.bytes()).next();
            earlier
                .into_iter()
                .for_each(|(earlier, site)| self.refuse_lost_object(observer, earlier, site));
            added.extend(self.watches.add(watch, site).then_some(watch));
        }
        self.unwatch(observer, user, false);
        self.users.insert(user, (site, added));
    }

    fn unwatch(&mut self, observer: &Observer, user: User, completes: bool) {
        let Some((site, watches)) = self.users.remove(&user) else { return };
        if let Some(&first) = watches.first().filter(|_| completes) {
            self.refuse_lost_object(observer, first, site);
        }
        watches.into_iter().for_each(|watch| self.watches.remove(watch));
    }

    fn unwatch_all(&mut self, observer: &Observer, users: Range<User>) {
        let users = Vec::from_iter(self.users.range(users).map(|(&user, _)| user));
        users.into_iter().for_each(|user| self.unwatch(observer, user, true));
    }

    fn refuse_lost_object(&self, observer: &Observer, watch: Watch, site: Site) {
        let finding = |message: &str, did| RawFinding {
            kind: Misuse::BufferChanged,
            message: message.into(),
            participants: vec![
                observer.participant(did, site),
                observer.participant("came here afterwards", observer.site()),
            ],
        };
        match watch.purpose {
            _ if !self.watches.has_lost_its_object(watch) => {}
            Purpose::Read | Purpose::Written => observer.fail_with(finding(
                "a buffer's variable has gone out of scope before its operation was completed; declare it further out, or wait sooner",
                "started the operation",
            )),
            Purpose::WindowStart(calls) if calls == observer.causality.earlier_calls() => observer.warn_once(finding(
                "a window's variable has gone out of scope before MPI_Win_free; declare it further out",
                "made the window",
            )),
            Purpose::ReadAtOnce | Purpose::WindowStart(_) | Purpose::Window(_) => {}
        }
    }

    /// The program's own code is about to use valid bytes.
    pub fn examine(
        &mut self,
        observer: &Observer,
        bytes: &Range<u64>,
        what: MemoryUse,
        site: Site,
    ) {
        let own = || observer.participant(what.done_to_them(), site);
        let verb = match what {
            MemoryUse::Load => "read",
            MemoryUse::Store => "written",
            MemoryUse::Free => "freed",
        };
        for (watch, started) in Vec::from_iter(self.watches.overlapping(bytes)) {
            let doing = match (watch.purpose, what) {
                (Purpose::Written, _) => "filling",
                (Purpose::Read | Purpose::ReadAtOnce, MemoryUse::Store | MemoryUse::Free) => {
                    "sending"
                }
                (Purpose::WindowStart(calls), MemoryUse::Free)
                    if calls == observer.causality.now().calls =>
                {
                    observer.warn_once(RawFinding {
                        kind: Misuse::InvalidAccess,
                        message:
                            "a window's memory is freed before the window; call MPI_Win_free first"
                                .into(),
                        participants: vec![
                            observer.participant("freed the memory", site),
                            observer.participant("made the window", started),
                        ],
                    });
                    self.forget_watch(watch);
                    continue;
                }
                (Purpose::WindowStart(_) | Purpose::Window(_), MemoryUse::Free) => {
                    self.forget_watch(watch);
                    continue;
                }
                _ => continue,
            };
            return observer.fail_with(RawFinding {
                kind: Misuse::InvalidAccess,
                message: format!("bytes are {verb} while MPI may still be {doing} them; complete the operation first, by a wait, a fence, a flush or an unlock"),
                participants: vec![own(), observer.participant("started the operation", started)],
            });
        }
        self.record_own_access(observer, bytes, what, site);
    }

    /// The present MPI call uses valid bytes. Whether it may, `check/buffers.rs` decides.
    pub fn examine_call(
        &mut self,
        observer: &Observer,
        spans: impl Iterator<Item = Range<u64>>,
        what: MemoryUse,
    ) {
        if !self.own_accesses.is_empty() {
            spans.for_each(|span| self.record_own_access(observer, &span, what, observer.site()));
        }
    }

    fn forget_watch(&mut self, watch: Watch) {
        let windows = self.users.range_mut(User::Window(0, 0)..);
        windows.for_each(|(_, (_, watches))| watches.retain(|&it| it != watch));
        self.watches.remove(watch);
    }

    fn record_own_access(
        &mut self,
        observer: &Observer,
        bytes: &Range<u64>,
        what: MemoryUse,
        site: Site,
    ) {
        let mut is_recorded = false;
        for (watch, _) in self.watches.overlapping(bytes) {
            if let Purpose::Window(window) = watch.purpose
                && let Some(own) = self.own_accesses.get(&window)
            {
                let (start, end) = (watch.bytes().start, watch.bytes().end);
                own.record(observer, bytes.start.max(start)..bytes.end.min(end), what, site);
                is_recorded = true;
            }
        }
        self.own_access_count += u32::from(is_recorded);
        if is_recorded && self.own_access_count >= MOST_OWN_ACCESSES {
            self.own_accesses.clear();
            let all = self.users.range(User::Window(0, 0)..).flat_map(|(_, (_, watches))| watches);
            let checked =
                Vec::from_iter(all.copied().filter(|it| matches!(it.purpose, Purpose::Window(_))));
            checked.into_iter().for_each(|watch| self.forget_watch(watch));
        }
    }
}

fn watches_of(buffer: &Buffer, purpose: Purpose) -> impl Iterator<Item = Watch> + use<> {
    buffer.spans(MOST_SPANS).into_iter().map(move |span| Watch::new(span, purpose))
}

impl Observer {
    /// The present import has started a request, which goes on using its buffers.
    pub(in crate::debug) fn watch_request(&self, request: u32, buffers: &[(Use, Buffer)]) {
        self.sanitize(|it| {
            let purpose = |kind| if kind == Use::Reads { Purpose::Read } else { Purpose::Written };
            let watches =
                buffers.iter().flat_map(|(kind, buffer)| watches_of(buffer, purpose(*kind)));
            match it.pending.tracked_access.take() {
                Some(access) => _ = it.pending.access_of.insert(request, access),
                None => it.pending.watch(self, User::Request(request), watches),
            }
        });
    }

    pub(in crate::debug) fn unwatch_request(&self, request: u32, completes: bool) {
        self.sanitize(|it| {
            let user = it.pending.access_of.remove(&request).unwrap_or(User::Request(request));
            it.pending.unwatch(self, user, completes);
        });
    }

    /// The present import starts a one-sided access. A `tracked` one gets a request.
    pub fn watch_access(&self, window: u32, target: u32, access: &Access, tracked: bool) {
        let Access { operand, result, .. } = access;
        self.examine_parts(
            std::slice::from_ref(operand),
            MemoryUse::Load,
            "the origin's buffer",
            None,
        );
        self.examine_parts(
            std::slice::from_ref(result),
            MemoryUse::Store,
            "the origin's buffer",
            None,
        );
        self.sanitize(|it| {
            it.pending.accesses += 1;
            let purpose =
                if operand.len() <= ONE_ELEMENT { Purpose::ReadAtOnce } else { Purpose::Read };
            let user = User::Access(window, target, it.pending.accesses);
            it.pending.watch(
                self,
                user,
                watches_of(operand, purpose).chain(watches_of(result, Purpose::Written)),
            );
            it.pending.tracked_access = tracked.then_some(user);
        });
    }

    /// The present call completes the accesses to one of a window's targets, or to all.
    pub fn unwatch_accesses(&self, window: u32, target: Option<u32>) {
        let (first, last) = (target.unwrap_or(0), target.unwrap_or(u32::MAX));
        let users = User::Access(window, first, 0)..User::Access(window, last, u64::MAX);
        self.sanitize(|it| it.pending.unwatch_all(self, users));
    }

    /// The present call makes memory part of a window. If that is `attached`, it may be freed sooner.
    pub(in crate::debug) fn watch_window(
        &self,
        window: u32,
        memory: &Buffer,
        attached: bool,
        own: Option<&Rc<OwnAccesses>>,
    ) {
        self.examine_parts(
            std::slice::from_ref(memory),
            MemoryUse::Free,
            "the window's memory",
            None,
        );
        self.sanitize(|it| {
            let Some(bytes) = memory.spans(1).pop() else { return };
            let own = own.filter(|_| it.pending.own_access_count < MOST_OWN_ACCESSES);
            it.pending.own_accesses.extend(own.map(|own| (window, own.clone())));
            let start = (!attached).then(|| {
                Watch::new(
                    bytes.start..bytes.start + 1,
                    Purpose::WindowStart(self.causality.now().calls),
                )
            });
            let all = own.map(|_| Watch::new(bytes.clone(), Purpose::Window(window)));
            it.pending.watch(self, User::Window(window, bytes.start), start.into_iter().chain(all));
        });
    }

    /// The present call detaches a region from a window, or with `None` frees the window.
    pub fn unwatch_window(&self, window: u32, region: Option<Address>) {
        self.sanitize(|it| match region {
            Some(region) => it.pending.unwatch(self, User::Window(window, region.offset()), false),
            None => {
                it.pending.own_accesses.remove(&window);
                it.pending
                    .unwatch_all(self, User::Window(window, 0)..User::Window(window, u64::MAX));
            }
        });
    }
}

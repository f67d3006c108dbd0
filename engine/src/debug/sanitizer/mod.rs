//! The host's part of `-fsanitize=address`. The guest keeps the shadow memory, and calls the host only
//! for bytes that have a mark. The engine explains those, checks each MPI call's buffers against the
//! marks, and adds marks of its own to the memory that MPI is using.

mod buffers;
mod objects;
mod pending;
mod shadow;
mod watches;

use std::ops::Range;

use self::objects::Objects;
use self::pending::Pending;
use self::shadow::Shadow;
use super::{Misuse, Observer, RawFinding, Site};
use crate::guest::Address;
use crate::wit::MemoryUse;

pub struct Sanitizer {
    shadow: Shadow,
    objects: Objects,
    pending: Pending,
}

impl MemoryUse {
    fn done_to_them(self) -> &'static str {
        match self {
            Self::Load => "read them",
            Self::Store => "wrote them",
            Self::Free => "freed them",
        }
    }
}

impl Observer {
    pub fn enable_sanitizer(&self, shadow: Address) {
        let shadow = Shadow::new(self.rank.clone(), shadow);
        let (objects, pending) = (Objects::new(shadow.clone()), Pending::new(shadow.clone()));
        self.sanitizer.borrow_mut().get_or_insert(Sanitizer { shadow, objects, pending });
        self.activate();
    }

    pub(super) fn has_sanitizer(&self) -> bool {
        self.sanitizer.borrow().is_some()
    }

    fn sanitize(&self, work: impl FnOnce(&mut Sanitizer)) {
        if let Some(sanitizer) = &mut *self.sanitizer.borrow_mut() {
            work(sanitizer);
        }
    }

    pub fn add_globals(&self, first: Address, count: u32) {
        self.sanitize(|it| it.objects.add_globals(first, count));
    }

    /// The program's own code is about to use these bytes.
    pub fn examine(&self, bytes: Range<u64>, what: MemoryUse, site: Site) {
        self.sanitize(|it| {
            // The unused part of a vector may be freed.
            let is_bad =
                |&at: &u64| what != MemoryUse::Free || it.shadow.mark_at(at) == shadow::FREED;
            let Some(invalid) = it.shadow.first_invalid(&bytes).filter(is_bad) else {
                return it.pending.examine(self, &bytes, what, site);
            };
            let (object, size) = (it.objects.around(invalid), bytes.end - bytes.start);
            let verb = if what == MemoryUse::Load { "read" } else { "write" };
            let (message, did) = match what {
                MemoryUse::Free => {
                    (format!("double free: {} is freed again", object.name()), "freed it again")
                }
                _ => {
                    let fault = object.fault(bytes.start, invalid);
                    (format!("a {verb} of {} {fault}", objects::bytes(size)), what.done_to_them())
                }
            };
            let participants = [vec![self.participant(did, site)], object.history(self)].concat();
            self.fail_with(RawFinding { kind: Misuse::InvalidAccess, message, participants });
        });
    }
}

//! The one brief call that a rank may be blocked in, from its arrival to its request's completion.

use crate::collective::{ATTENDANT, Attendance};
use crate::error::Result;
use crate::request::{Moved, Purpose, State};
use crate::{Arena, Engine, abi};

impl Engine {
    /// Whether a brief call may begin. Only a guest that does not wait for the last can find that it may not.
    #[inline]
    pub(in crate::api) fn may_attend(&self) -> bool {
        self.attendance.is_none() && !self.rank.is_observed()
    }

    /// Waits for the meeting's end for as long as the host has nothing else to run, and then gives a request.
    #[inline(always)]
    pub(in crate::api) fn attend(
        &mut self,
        handle: u32,
        attendance: Attendance,
        purpose: Purpose,
    ) -> Result<u32> {
        let (rank, end) = (&*self.rank, attendance.end);
        let has_ended = || rank.seams.load(end.word) != end.value;
        if has_ended() || rank.seams.spin_until(&|| has_ended() || rank.has_work()) && has_ended() {
            return attendance
                .leave()
                .map_or(Ok(abi::REQUEST_NULL), |work| self.start_blocking(handle, purpose, work));
        }
        rank.meeting.set(Some(end));
        let request = self.add_request(handle, State::Task(ATTENDANT, purpose))?;
        self.attendance = Some((attendance, request));
        Ok(request)
    }

    /// Completes the request of a meeting that has ended.
    #[inline(never)]
    pub(crate) fn leave_meeting(&mut self) {
        self.rank.meeting.set(None);
        let (attendance, request) = self.attendance.take().expect("the rank attends one");
        let state = &mut self
            .requests
            .get_mut(request)
            .expect("an active collective cannot be freed")
            .state;
        match (attendance.leave(), state) {
            (Some(work), State::Task(task, _)) => {
                *task = self.tasks.spawn_boxed(&self.rank.ready, work)
            }
            (_, state) => *state = State::Moved(Moved::NOTHING),
        }
    }
}

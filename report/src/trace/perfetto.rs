//! Writes a trace in Chrome's JSON format, which Perfetto opens.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use serde_json::{Map, Value, json};

use super::{Event, Trace};

/// Perfetto binds an arrow to the slice that contains its time, so no slice may be shorter than
/// this many nanoseconds.
const MIN_SLICE_NS: u64 = 4;

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e3
}

/// A rank has a track for the calls of each thread, and one for the accesses to its windows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Track {
    Thread(u32),
    Windows,
}

impl Trace {
    /// Each event's start and end in nanoseconds. Where a coarse clock gives equal times, they are
    /// moved so that no calls of a thread overlap and no message arrives before it is sent.
    fn slices(&self) -> Vec<(u64, u64)> {
        let nanoseconds = |seconds: f64| (seconds * 1e9) as u64;
        let mut slices: Vec<_> =
            self.events.iter().map(|it| (nanoseconds(it.start), nanoseconds(it.end))).collect();
        let mut order: Vec<_> =
            self.arrows.iter().filter_map(|it| Some((it.from as usize, it.to? as usize))).collect();
        order.sort_by_key(|&(from, _)| slices[from].0);
        self.separate(&mut slices);
        for (from, to) in order {
            slices[to].1 = slices[to].1.max(slices[from].0 + MIN_SLICE_NS);
        }
        self.separate(&mut slices);
        slices
    }

    fn separate(&self, slices: &mut [(u64, u64)]) {
        let mut free = HashMap::new();
        for (event, (start, end)) in self.events.iter().zip(slices) {
            let free = free.entry((event.rank, event.thread)).or_insert(0);
            *start = (*start).max(*free);
            *end = (*end).max(*start + MIN_SLICE_NS);
            *free = *end + 1;
        }
    }

    /// Each with its rank, in the order in which they are shown.
    fn tracks(&self) -> Vec<(u32, Track)> {
        let calls = self.events.iter().map(|it| (it.rank, Track::Thread(it.thread)));
        let threads = (self.threads.iter())
            .flat_map(|&(rank, count)| (0..count).map(move |it| (rank, Track::Thread(it))));
        let accesses = self.arrows.iter().filter(|it| it.to.is_none());
        let windows = accesses.map(|it| (it.to_rank, Track::Windows));
        Vec::from_iter(BTreeSet::from_iter(calls.chain(threads).chain(windows)))
    }

    fn arguments(&self, event: &Event) -> Map<String, Value> {
        let place = self.sites[event.site as usize].place.as_ref();
        let all = [
            ("rank", json!(event.rank)),
            ("file", json!(place.map(|place| &place.file))),
            ("line", json!(place.map(|place| place.line))),
            ("peer", json!(event.peer)),
            ("tag", json!(event.tag)),
            ("bytes", json!(event.bytes)),
            ("calls", json!((event.calls > 1).then_some(event.calls))),
            ("unfinished", json!((!event.finished).then_some(true))),
        ];
        all.into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name.into(), value))
            .collect()
    }

    /// Writes the file. Give it a buffered writer.
    pub fn write_perfetto(&self, mut out: impl Write) -> io::Result<()> {
        write!(
            out,
            r#"{{"displayTimeUnit":"ns","otherData":{{"dropped":{}}},"traceEvents":["#,
            self.dropped
        )?;
        write!(
            out,
            r#"{{"ph":"M","name":"process_name","pid":1,"args":{{"name":"MPI_COMM_WORLD"}}}}"#
        )?;
        let mut emit = |phase: &str, track: u64, mut event: Value| {
            (event["ph"], event["pid"], event["tid"]) = (phase.into(), 1.into(), track.into());
            write!(out, ",\n{event}")
        };
        let tracks = self.tracks();
        let track = |rank, track| tracks.partition_point(|it| *it <= (rank, track)) as u64;
        let track_of = |event: &Event| track(event.rank, Track::Thread(event.thread));
        for (track, &(rank, kind)) in (1..).zip(&tracks) {
            let name = match kind {
                Track::Thread(0) => format!("rank {rank}"),
                Track::Thread(thread) => format!("rank {rank} thread {thread}"),
                Track::Windows => format!("rank {rank} windows"),
            };
            emit("M", track, json!({ "name": "thread_name", "args": { "name": name } }))?;
            emit(
                "M",
                track,
                json!({ "name": "thread_sort_index", "args": { "sort_index": track } }),
            )?;
        }
        let slices = self.slices();
        for (event, &(start, end)) in self.events.iter().zip(&slices) {
            let (name, args) = (&self.sites[event.site as usize].call, self.arguments(event));
            let (ts, dur) = (microseconds(start), microseconds(end - start));
            emit(
                "X",
                track_of(event),
                json!({ "name": name, "cat": "mpi", "ts": ts, "dur": dur, "args": args }),
            )?;
        }
        for (id, arrow) in self.arrows.iter().enumerate() {
            let (origin, (start, end)) =
                (&self.events[arrow.from as usize], slices[arrow.from as usize]);
            let receive = arrow.to.map(|to| track_of(&self.events[to as usize]));
            let (kind, target) =
                (arrow.kind, receive.unwrap_or(track(arrow.to_rank, Track::Windows)));
            let arrival = arrow.to.map_or(end + MIN_SLICE_NS, |to| slices[to as usize].1);
            if arrow.to.is_none() {
                let (ts, dur) = (microseconds(end), microseconds(MIN_SLICE_NS));
                let args = json!({ "origin": origin.rank, "bytes": arrow.bytes });
                emit(
                    "X",
                    target,
                    json!({ "name": kind, "cat": "rma", "ts": ts, "dur": dur, "args": args }),
                )?;
            }
            let flow =
                |at| json!({ "name": kind, "cat": "flow", "id": id, "ts": microseconds(at) });
            emit("s", track_of(origin), flow(start + 1))?;
            // Perfetto turns an arrow round if it leads to a slice that began earlier, as a receive
            // often has. So it leads to the next one, which is an instant at the receive's end.
            emit("f", target, flow(arrival - 1))?;
            let ts = microseconds(arrival - 1);
            emit("i", target, json!({ "name": "arrival", "cat": "flow", "s": "t", "ts": ts }))?;
        }
        out.write_all(b"]}\n")?;
        out.flush()
    }
}

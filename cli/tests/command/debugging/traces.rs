//! `--trace` and `--profile`.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::support::{Finished, Scratch, build, finish, job, root};

/// The events of a trace file.
struct Trace(Vec<Value>);

impl Trace {
    fn of(ranks: u32, options: &[&str], module: &Path, argument: &str) -> (Finished, Self) {
        let file = module.with_extension("é trace.json");
        let options = [options, &["--trace", file.to_str().unwrap()]].concat();
        let ran = finish(job(ranks, &options, module).arg(argument));
        let mut trace: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        fs::remove_file(file).unwrap();
        (ran, Self(serde_json::from_value(trace["traceEvents"].take()).unwrap()))
    }

    /// A rank's calls: "name line peer bytes".
    fn calls(&self, rank: u32) -> Vec<String> {
        let calls = self.0.iter().filter(|it| it["cat"] == "mpi" && it["args"]["rank"] == rank);
        let describe = |it: &Value| {
            let args = &it["args"];
            format!("{} {} {} {}", name(it), args["line"], args["peer"], args["bytes"])
        };
        calls.map(describe).collect()
    }

    /// The one slice around an end of an arrow, to which Perfetto binds it.
    fn slice_at(&self, end: &Value) -> &Value {
        let time = |it: &Value, key| it[key].as_f64().unwrap();
        let slices = self.0.iter().filter(|it| it["ph"] == "X" && it["tid"] == end["tid"]);
        let around =
            |it: &&Value| (0.0..time(it, "dur")).contains(&(time(end, "ts") - time(it, "ts")));
        let [slice] = slices.filter(around).collect::<Vec<_>>()[..] else { panic!("{end}") };
        slice
    }

    /// The name of an event's track.
    fn track_name(&self, event: &Value) -> &str {
        let names = |it: &&Value| it["name"] == "thread_name" && it["tid"] == event["tid"];
        self.0.iter().find(names).unwrap()["args"]["name"].as_str().unwrap()
    }

    fn arrows(&self) -> Vec<String> {
        let starts = self.0.iter().filter(|it| it["ph"] == "s");
        let mut arrows: Vec<_> = starts
            .map(|start| {
                let end =
                    self.0.iter().find(|it| it["ph"] == "f" && it["id"] == start["id"]).unwrap();
                assert!(start["ts"].as_f64() < end["ts"].as_f64());
                let track = |it: &Value| self.track_name(it).split(' ').nth(1).unwrap();
                let (from, to) = (name(self.slice_at(start)), name(self.slice_at(end)));
                format!("{} {from} -> {} {to}", track(start), track(end))
            })
            .collect();
        arrows.sort();
        arrows
    }
}

fn name(event: &Value) -> &str {
    event["name"].as_str().unwrap()
}

const TALKING: &str = "int data[8] = {0}, shown[8]; MPI_Request request; MPI_Win win;
    if (rank == 0) for (int i = 0; i < 2; i++) MPI_Send(data, 3, MPI_INT, 1, 5, WORLD);
    if (rank == 1) MPI_Recv(data, 8, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Irecv(data, 8, MPI_INT, 0, 5, WORLD, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Bcast(data, 8, MPI_INT, 1, WORLD);
    MPI_Win_create(shown, sizeof shown, 4, MPI_INFO_NULL, WORLD, &win);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win), MPI_Put(data, 2, MPI_INT, 0, 0, 2, MPI_INT, win), MPI_Win_unlock(0, win);
    MPI_Win_free(&win);";

#[test]
fn a_trace_has_each_call_with_its_line_and_arrows_between_them() {
    let scratch = Scratch::new();
    let module = scratch.program("talking", TALKING);
    for options in [&[][..], &["--nodes", "2"]] {
        let (ran, trace) = Trace::of(2, options, &module, "");
        assert_eq!(ran.exits(0).stderr, "");
        assert_eq!(
            trace.calls(0)[1..4],
            ["MPI_Send 2 1 12", "MPI_Send 2 1 12", "MPI_Bcast 5 1 32"]
        );
        let expected = [
            "MPI_Recv 3 0 12",
            "MPI_Irecv 4 0 0",
            "MPI_Wait 4 0 12",
            "MPI_Bcast 5 1 32",
            "MPI_Win_create 6 null 0",
            "MPI_Win_lock 7 0 0",
            "MPI_Put 7 0 8",
            "MPI_Win_unlock 7 0 0",
            "MPI_Win_free 8 null 0",
            "MPI_Finalize 9 null 0",
        ];
        assert_eq!(trace.calls(1)[1..], expected);
        let arrows = ["0 MPI_Send -> 1 MPI_Recv", "0 MPI_Send -> 1 MPI_Wait", "1 MPI_Put -> 0 put"];
        assert_eq!(trace.arrows(), arrows);
    }
}

#[test]
fn a_rust_program_is_traced_by_its_own_lines() {
    let scratch = Scratch::new();
    let module = build(&root().join("examples/rust/ring.rs"), &scratch, &[]);
    let (_, trace) = Trace::of(3, &[], &module, "");
    assert_eq!(trace.calls(1)[1..3], ["MPI_Recv 16 0 4", "MPI_Send 18 2 4"]);
    assert_eq!(trace.arrows().len(), 3);
}

#[test]
fn a_trace_outlives_a_deadlock_a_crash_and_a_time_out() {
    let scratch = Scratch::new();
    let body = "MPI_Barrier(WORLD);
        if (rank == 1 && *argv[1] == 'c') usleep(200000), abort();
        while (rank == 1 && *argv[1] == 't' && forever);
        if (rank == 0) MPI_Recv(0, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);";
    let module = scratch.program("ending", body);
    for (how, status, limit) in [("deadlock", 1, "100"), ("crash", 134, "100"), ("time", 110, "2")]
    {
        let (ran, trace) = Trace::of(2, &["--timeout", limit], &module, how);
        ran.exits(status);
        assert_eq!(trace.calls(1)[1], "MPI_Barrier 1 null 0");
        let last = trace.0.iter().find(|it| it["name"] == "MPI_Recv").unwrap();
        assert_eq!(last["args"]["unfinished"], true);
    }
}

#[test]
fn a_long_trace_keeps_its_end_and_its_profile_counts_all() {
    let scratch = Scratch::new();
    let body = "for (int i = 0; rank == 3 && i < 50000; i++) MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_SELF);";
    let (ran, trace) = Trace::of(16, &["--profile"], &scratch.program("long", body), "");
    ran.exits(0).says(&[
        "33618 earlier ones were dropped",
        "50000   195.4 KiB  MPI_Bcast\n",
        "50000   195.4 KiB  MPI_Bcast at long.c:1\n",
        "50002   195.4 KiB  3\n",
    ]);
    let calls = trace.calls(3);
    assert_eq!((calls.len(), &**calls.last().unwrap()), (16384, "MPI_Finalize 2 null 0"));
}

#[test]
fn a_trace_that_cannot_be_written_is_refused_before_the_job_runs() {
    let scratch = Scratch::new();
    let (module, file) = (scratch.program("loud", "puts(\"ran\");"), scratch.path("no/trace.json"));
    let ran = finish(&mut job(1, &["--trace", file.to_str().unwrap()], &module));
    assert_eq!(ran.exits(2).says(&["cannot write the trace to"]).stdout, "");
}

#[test]
fn each_thread_has_a_track_and_its_own_lines() {
    let scratch = Scratch::new();
    let body = "
#pragma omp parallel num_threads(3)
        for (int i = 0, x, thread = omp_get_thread_num(); i < 50; i++) {
            if (thread == 0) MPI_Send(&i, 1, MPI_INT, 0, 0, WORLD);
            if (thread == 1) MPI_Recv(&x, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        }";
    let (ran, trace) = Trace::of(1, &[], &scratch.program("lanes", body), "");
    ran.exits(0);
    let tracks = trace.0.iter().filter(|it| it["name"] == "thread_name");
    let tracks: Vec<_> = tracks.map(|it| trace.track_name(it)).collect();
    assert_eq!(tracks, ["rank 0", "rank 0 thread 1", "rank 0 thread 2"]);
    for (call, line, track) in [("MPI_Send", 3, tracks[0]), ("MPI_Recv", 4, tracks[1])] {
        let calls = trace.0.iter().filter(|it| it["name"] == call);
        let own = calls.filter(|it| it["args"]["line"] == line && trace.track_name(it) == track);
        assert_eq!(own.count(), 50);
    }
    assert_eq!(trace.arrows().len(), 50);
}

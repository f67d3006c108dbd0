//! The library, as an embedder uses it.

mod support;

use std::io::{self, Cursor};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rmpi_wasm::{
    Canceller, Capture, Cause, CodeCache, Error, Failure, Flaw, Grant, Job, Misuse, Notice,
    Outcome, Program, Recorder, Sink, Sources, Stream,
};
use support::Scratch;

fn program(body: &str) -> Program {
    Program::load(Scratch::new().program("guest", body)).unwrap()
}

/// Hands each piece of output to a function.
struct Each<F>(F);

impl<F: FnMut(u32, Stream, &[u8]) -> io::Result<()> + Send> Sink for Each<F> {
    fn write(&mut self, rank: u32, stream: Stream, text: &[u8]) -> io::Result<()> {
        self.0(rank, stream, text)
    }

    fn notice(&mut self, _: &Notice) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn findings_and_traces_are_data() {
    let body = "if (rank == 0) MPI_Send(&size, 1, MPI_INT, 1, 7, WORLD);
        else MPI_Recv(&size, 1, MPI_FLOAT, 0, 7, WORLD, MPI_STATUS_IGNORE);";
    let (program, recorder, output) = (program(body), Recorder::new(), Capture::new());
    let sources = Sources::by_name(vec![("guest.c".into(), "first\nsecond".into())]);
    let job = Job::new(&program).ranks(2).check(true).seed(1).sources(sources).trace(&recorder);
    let Outcome::Failed(Failure { cause: Cause::Misuse(finding), .. }) = job.run().unwrap() else {
        panic!()
    };
    let texts = finding.mentions.iter().map(|it| it.place.as_ref()?.text.as_deref());
    assert_eq!(finding.kind, Misuse::TypeMismatch);
    assert_eq!(texts.collect::<Vec<_>>(), [Some("first"), Some("second")]);

    let trace = recorder.take();
    let [arrow] = trace.arrows[..] else { panic!("{trace:?}") };
    let (send, receive) =
        (trace.events[arrow.from as usize], trace.events[arrow.to.unwrap() as usize]);
    assert_eq!(
        (send.rank, send.peer, send.tag, send.bytes, receive.rank),
        (0, Some(1), Some(7), 4, 1)
    );
    assert_eq!(trace.sites[receive.site as usize].call, "MPI_Recv");

    assert!(Job::new(&program).ranks(2).output(output.clone()).run().unwrap().is_success());
    let [Notice::Warning(warning)] = &output.notices()[..] else { panic!() };
    assert_eq!(
        warning.mentions[1].place.as_ref().map(|it| (it.line, &it.text)),
        Some((Some(2), &None))
    );
}

#[test]
fn a_job_gets_its_arguments_variables_input_and_files() {
    let scratch = Scratch::new();
    scratch.write("granted/in.txt", "f");
    let program = program(
        r#"if (rank == 0) printf("%d %s %s %c %c\n", size, argv[1], getenv("V"), getchar(), fgetc(fopen("/data/in.txt", "r")));
        if (rank == 2) fputs("note\n", stderr), fopen("other", "r");"#,
    );
    let output = Capture::new();
    let job = Job::new(&program)
        .ranks(3)
        .args(["a"])
        .env("V", "v")
        .stdin(Cursor::new("i"))
        .output(output.clone());
    assert!(
        job.grant(Grant::new(scratch.path("granted")).named("/data")).run().unwrap().is_success()
    );
    assert_eq!((output.stdout().as_str(), output.stderr().as_str()), ("3 a v i f\n", "note\n"));
    assert_eq!(output.notices(), [Notice::PathRefused { rank: 2, path: "other".into() }]);
}

#[test]
fn a_sink_gets_whole_lines_with_their_rank_and_stream() {
    let program =
        program(r#"if (rank == 1) { fputs("a", stderr); fputs("b\nc", stderr); puts("d"); }"#);
    let (sender, pieces) = mpsc::channel();
    let sink = Each(move |rank, stream, text: &[u8]| {
        sender.send((rank, stream, text.to_vec())).map_err(io::Error::other)
    });
    assert!(Job::new(&program).ranks(2).output(sink).run().unwrap().is_success());
    let expected = [(Stream::Stderr, "ab\n"), (Stream::Stdout, "d\n"), (Stream::Stderr, "c")];
    assert_eq!(
        pieces.iter().collect::<Vec<_>>(),
        expected.map(|(stream, text)| (1, stream, text.into()))
    );
}

#[test]
fn failures_are_data() {
    let program = program(
        "if (argc > 1 && rank == 1) MPI_Abort(WORLD, 9);\nMPI_Recv(0, 0, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);",
    );
    let Outcome::Failed(failure) = Job::new(&program).ranks(2).args(["abort"]).run().unwrap()
    else {
        panic!()
    };
    assert_eq!((failure.rank, &failure.cause), (1, &Cause::Abort(9)));
    let frame = &failure.backtrace.outside_mpi()[0];
    assert_eq!((frame.function.as_str(), frame.line), ("main", Some(1)));

    let Outcome::Deadlock(deadlock) = Job::new(&program).ranks(2).run().unwrap() else { panic!() };
    assert_eq!(
        (deadlock.waits.len(), deadlock.waits[0].backtrace.outside_mpi()[0].line),
        (2, Some(2))
    );

    assert!(matches!(Job::new(&program).ranks(0).run(), Err(Error::NoRanks)));
    assert!(matches!(
        Program::new("text", "int main"),
        Err(Error::Unfit { flaw: Flaw::NotWasm, .. })
    ));
}

#[test]
fn a_sink_that_fails_panics_or_is_full_ends_the_job() {
    let program = program(r#"while (forever) puts("more");"#);
    let job = || Job::new(&program).ranks(3);
    let failing = job().output(Each(|_, _, _: &[u8]| Err(io::Error::other("no"))));
    let panicking = job().output(Each(|_, _, _: &[u8]| panic!("as the test intends")));
    for job in [failing, panicking, job().output(Capture::with_limit(1000))] {
        assert!(matches!(job.run().unwrap(), Outcome::OutputFailed(_)));
    }
}

#[test]
fn cancelling_one_job_leaves_another_of_the_same_program_running() {
    let program = program(
        r#"if (argc > 1) { puts("begun"); while (forever); }
        for (double until = MPI_Wtime() + 1; MPI_Wtime() < until;);
        MPI_Barrier(WORLD);"#,
    );
    let canceller = Canceller::new();
    let on_output = canceller.clone();
    let sink = Each(move |_, _, _: &[u8]| {
        on_output.cancel();
        Ok(())
    });
    thread::scope(|scope| {
        let other = scope
            .spawn(|| Job::new(&program).ranks(2).cancel_with(&Canceller::new()).run().unwrap());
        let cancelled =
            Job::new(&program).ranks(4).args(["loop"]).output(sink).cancel_with(&canceller).run();
        assert!(matches!(cancelled.unwrap(), Outcome::Cancelled));
        assert!(other.join().unwrap().is_success());
    });
}

/// A job's source of input is dropped with rank 0's store, so it shows when the job is freed.
struct Witness(#[allow(dead_code)] mpsc::Sender<()>);

impl io::Read for Witness {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Ok(0)
    }
}

#[test]
fn every_kind_of_end_stops_the_ranks_and_frees_the_job() {
    let program = program(
        "if (*argv[1] == 'c') while (forever);
        if (*argv[1] == 's') sleep(100000);
        if (*argv[1] == 'd') MPI_Recv(0, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        if (*argv[1] == 'a' && rank == 2) MPI_Abort(WORLD, 3);
        if (*argv[1] == 'a') while (forever) MPI_Sendrecv(0, 0, MPI_INT, !rank, 0, 0, 0, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);",
    );
    let limit = Some(Duration::from_millis(200));
    for (activity, limit, status) in [
        ("finish", None, 0),
        ("compute", limit, 110),
        ("sleep", limit, 110),
        ("deadlock", None, 1),
        ("abort", None, 3),
    ] {
        let (sender, freed) = mpsc::channel();
        let job = Job::new(&program).ranks(3).args([activity]).stdin(Witness(sender));
        assert_eq!(
            limit.into_iter().fold(job, Job::timeout).run().unwrap().exit_status(),
            status,
            "{activity}"
        );
        assert_eq!(
            freed.recv_timeout(Duration::from_secs(60)),
            Err(mpsc::RecvTimeoutError::Disconnected),
            "{activity}"
        );
    }
}

#[test]
fn more_ranks_than_fit_at_once_run_job_after_job() {
    let program = program("MPI_Barrier(WORLD);");
    for _ in 0..70 {
        assert!(Job::new(&program).ranks(500).run().unwrap().is_success());
    }
}

#[test]
fn a_stuck_sink_does_not_defeat_the_time_out() {
    let program = program(r#"puts("one line");"#);
    let (_release, stuck) = mpsc::channel::<()>();
    let sink = Each(move |_, _, _: &[u8]| stuck.recv().map_err(io::Error::other));
    let began = Instant::now();
    let outcome =
        Job::new(&program).output(sink).timeout(Duration::from_millis(300)).run().unwrap();
    assert!(matches!(outcome, Outcome::TimedOut(limit) if began.elapsed() >= limit));
}

#[test]
fn the_cache_keeps_to_its_limit_and_to_its_own_files() {
    let scratch = Scratch::new();
    let notes = scratch.write("notes.txt", "");
    let fill = |number: u32, limit| {
        let bytes = wat::parse_str(format!(
            r#"(module (memory (export "memory") {number}) (func (export "_start")))"#
        ))
        .unwrap();
        let program = Program::new("small", bytes)
            .unwrap()
            .cached_in(CodeCache::new(scratch.folder()).limit(limit));
        assert!(Job::new(&program).run().unwrap().is_success());
        fs::read_dir(scratch.folder())
            .unwrap()
            .map(|entry| entry.unwrap().metadata().unwrap().len())
            .sum::<u64>()
    };
    let one = fill(1, u64::MAX);
    let sizes: Vec<_> = (2..8).map(|number| fill(number, one * 7 / 2) / one).collect();
    assert_eq!(sizes, [2, 3, 3, 3, 3, 3]);
    assert!(notes.exists());
}

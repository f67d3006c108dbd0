//! Standard input, output and error.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::thread;
use std::time::Duration;

use crate::support::{Scratch, collect, finish, finish_with_input, job, process_status, start};

#[test]
fn lines_written_in_pieces_never_mix_and_keep_their_order() {
    let scratch = Scratch::new();
    let body = r#"for (int line = 0; line < 200; line++) {
            printf("%d:%d:", rank, line);
            for (int piece = 0; piece < 30; piece++) { putchar('a' + rank); fflush(stdout); sched_yield(); }
            putchar('\n');
        }"#;
    let ran = finish(&mut job(8, &[], &scratch.program("pieces", body))).exits(0);
    let mut counts = [0; 8];
    for line in ran.stdout.lines() {
        let rank = line.as_bytes()[0] - b'0';
        let count = &mut counts[usize::from(rank)];
        assert_eq!(
            line,
            format!("{rank}:{count}:{}", char::from(b'a' + rank).to_string().repeat(30))
        );
        *count += 1;
    }
    assert_eq!(counts, [200; 8]);
}

#[test]
fn long_lines_stay_whole() {
    let scratch = Scratch::new();
    let body =
        "int n = atoi(argv[1]); for (int i = 0; i < n; i++) putchar('a' + rank); putchar('\\n');";
    let module = scratch.program("long", body);
    let ran = finish(job(3, &[], &module).arg("1000000")).exits(0);
    assert!(ran.sorted_lines() == ["a", "b", "c"].map(|letter| letter.repeat(1_000_000)));
    // Past the limit a line goes out in pieces, between which only another rank's output can come.
    assert!(
        finish(job(1, &["--tag-output"], &module).arg("3000000")).exits(0).stdout
            == format!("[0] {}\n", "a".repeat(3_000_000))
    );
}

#[test]
fn tags_mark_every_line_of_both_streams() {
    let scratch = Scratch::new();
    let module = scratch.program("tags", r#"printf("a\n\nb"); fputs("c\n", stderr);"#);
    let ran =
        finish(&mut job(2, &["--tag-output"], &module)).exits(0).says(&["[0] c\n", "[1] c\n"]);
    assert_eq!(ran.sorted_lines(), ["[0] ", "[0] a", "[0] b", "[1] ", "[1] a", "[1] b"]);
}

#[test]
fn what_was_printed_before_a_trap_is_kept() {
    let scratch = Scratch::new();
    let body = r#"printf("one %d\n", rank); printf("two %d\n", rank); printf("three %d", rank); fflush(stdout);
        MPI_Barrier(WORLD);
        if (rank == 1) { fputs("last", stderr); __builtin_trap(); }
        MPI_Barrier(WORLD);"#;
    let ran = finish(&mut job(2, &[], &scratch.program("last", body)))
        .exits(134)
        .says(&["last\nrmpi-wasm: rank 1 trapped"]);
    assert_eq!(ran.sorted_lines(), ["one 0", "one 1", "three 0", "three 1", "two 0", "two 1"]);
}

#[test]
fn stdin_goes_to_rank_0_alone() {
    let scratch = Scratch::new();
    let body = r#"long long sum = 0; int n; while (scanf("%d", &n) == 1) sum += n; printf("%d: %lld\n", rank, sum);"#;
    let input: String = (1..=100_000).map(|number| format!("{number}\r\n")).collect();
    let ran = finish_with_input(&mut job(3, &[], &scratch.program("sum", body)), input.as_bytes())
        .exits(0);
    assert_eq!(ran.sorted_lines(), ["0: 5000050000", "1: 0", "2: 0"]);
}

#[test]
fn a_prompt_shows_and_a_slow_answer_is_no_deadlock() {
    let scratch = Scratch::new();
    let body = r#"int n = 0;
        if (rank == 0) {
            assert(poll(&(struct pollfd){0, POLLIN}, 1, 20) == 0);
            printf("n? "); fflush(stdout);
            assert(poll(&(struct pollfd){0, POLLIN}, 1, 100000) == 1);
            scanf("%d", &n);
        }
        MPI_Bcast(&n, 1, MPI_INT, 0, WORLD);
        if (rank == 0) printf("got %d\n", n);"#;
    let mut child = start(&mut job(4, &[], &scratch.program("prompt", body)));
    let mut prompt = [0; 3];
    child.stdout.as_mut().unwrap().read_exact(&mut prompt).unwrap();
    assert_eq!(&prompt, b"n? ");
    thread::sleep(Duration::from_millis(500));
    // The pipe stays open, which must not keep the command from ending.
    child.stdin.as_mut().unwrap().write_all(b"12\n").unwrap();
    assert_eq!(collect(child).exits(0).stdout, "got 12\n");
}

#[test]
fn a_prompt_needs_no_flush() {
    let scratch = Scratch::new();
    let body = r#"printf("n? "); printf("got %c\n", getchar());"#;
    let mut child = start(&mut job(1, &["--timeout", "60"], &scratch.program("prompt", body)));
    let mut prompt = [0; 3];
    child.stdout.as_mut().unwrap().read_exact(&mut prompt).unwrap();
    assert_eq!(&prompt, b"n? ");
    child.stdin.as_mut().unwrap().write_all(b"7\n").unwrap();
    assert_eq!(collect(child).exits(0).stdout, "got 7\n");
}

const FLOOD: &str = r#"static char line[1000]; memset(line, 'x', 999); while (forever) fputs(line, stdout), argc > 1 || puts("");"#;

#[test]
fn a_closed_pipe_ends_the_job_quietly() {
    let scratch = Scratch::new();
    let mut child = start(&mut job(4, &[], &scratch.program("flood", FLOOD)));
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(collect(child).exits(141).stderr, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_a_failure() {
    let scratch = Scratch::new();
    let mut command = job(2, &[], &scratch.program("hello", r#"puts("hello");"#));
    let output =
        command.stdout(File::options().write(true).open("/dev/full").unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(74));
    assert!(String::from_utf8_lossy(&output.stderr).contains("No space left"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_that_nobody_reads_neither_bloats_the_host_nor_defeats_the_time_out() {
    let scratch = Scratch::new();
    let module = scratch.program("flood", FLOOD);
    for args in [&[][..], &["without newlines"]] {
        let (mut reader, writer) = std::io::pipe().unwrap();
        let mut command = job(4, &["--timeout", "1.5"], &module);
        let child =
            command.args(args).stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        reader.read_exact(&mut [0]).unwrap();
        thread::sleep(Duration::from_secs(1));
        assert!(process_status(child.id(), "VmHWM") < 100 << 10);
        collect(child).exits(110);
    }
}

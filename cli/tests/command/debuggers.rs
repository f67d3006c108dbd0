//! `--debug`, with the real gdb and lldb.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Finished, Scratch, collect, finish, job, start};

const CELLS: &str = r#"#include <mpi.h>
#include <stdio.h>
struct cell { long id; double weight; const char *name; struct cell *next; };
int calls = 7;
__attribute__((noinline)) double weigh(struct cell *cell, int times) {
    double total = cell->weight * times;
    calls += printf("%s ", cell->name);
    return total;
}
int main(int argc, char **argv) {
    int rank, got[3] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    struct cell last = {-1, 0, "last", 0}, first = {1L << 40, rank + 0.5, "first", &last};
    MPI_Allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, MPI_COMM_WORLD);
    double (*volatile through)(struct cell *, int) = weigh;
    double total = through(&first, rank + 1);
    printf("%d: %g\n", rank, total);
    if (argc > 1 && *argv[1] == 'n' && rank == 2) return last.next->id;
    if (argc > 1 && *argv[1] == 'e' && rank == 2) MPI_Send(got, 1, MPI_INT, 9, 0, MPI_COMM_WORLD);
    if (argc > 1 && *argv[1] == 'l') for (volatile int on = rank == 2; on;) {}
    MPI_Finalize();
}"#;

fn cells(scratch: &Scratch, flags: &[&str]) -> PathBuf {
    scratch.compile(&scratch.write("cells.c", CELLS), flags)
}

/// A job with a rank that waits for its debugger.
struct Waiting {
    job: Child,
    /// The two commands that the job has offered.
    gdb: Vec<String>,
    lldb: Vec<String>,
}

impl Waiting {
    fn start(scratch: &Scratch, command: &mut Command) -> Self {
        let mut job = start(command.env("TMPDIR", scratch.folder()));
        let mut offered = |name: &str| loop {
            let line = read_until(job.stderr.as_mut().unwrap(), "\n");
            if line.trim_start().starts_with(name) {
                break shlex::split(&line).unwrap();
            }
        };
        let (gdb, lldb) = (offered("gdb "), offered("lldb "));
        Self { job, gdb, lldb }
    }

    fn gdb(&self, commands: &[&str]) -> Command {
        let mut gdb = Command::new(&self.gdb[0]);
        gdb.args(["-nx", "-batch"]).args(&self.gdb[1..]).env_remove("DEBUGINFOD_URLS");
        gdb.args(commands.iter().flat_map(|command| ["-ex", command]));
        gdb
    }
}

/// Reads no further, so that the rest stays in the pipe.
fn read_until(pipe: &mut impl Read, end: &str) -> String {
    let (mut text, mut byte) = (Vec::new(), [0]);
    while !text.ends_with(end.as_bytes()) {
        let read = pipe.read_exact(&mut byte);
        assert!(read.is_ok(), "no {end:?} in {}", String::from_utf8_lossy(&text));
        text.extend(byte);
    }
    String::from_utf8(text).unwrap()
}

#[track_caller]
fn shows_in_order(debugger: &Finished, phrases: &[&str]) {
    let mut rest = &debugger.stdout[..];
    for phrase in phrases {
        rest = rest.split_once(phrase).unwrap_or_else(|| panic!("no {phrase:?}\n{debugger}")).1;
    }
}

/// Checks what gdb shows for the commands, and returns what the job has done.
#[track_caller]
fn under_gdb(scratch: &Scratch, job: &mut Command, commands: &[&str], shown: &[&str]) -> Finished {
    let waiting = Waiting::start(scratch, job);
    let gdb = finish(&mut waiting.gdb(commands));
    shows_in_order(&gdb, shown);
    assert!(!gdb.stdout.contains("Value returned is"), "no register holds a result\n{gdb}");
    let ran = collect(waiting.job);
    assert!(!Path::new(&waiting.gdb[2]).parent().unwrap().exists(), "its files are removed");
    ran
}

#[test]
fn gdb_stops_a_rank_at_a_line_steps_and_shows_and_sets_variables() {
    let scratch = Scratch::new();
    let module = cells(&scratch, &["-g", "-O0"]);
    let (commands, shown): (Vec<_>, Vec<_>) = [
        ("break cells.c:15", "line 15"),
        ("continue", "Breakpoint 1, main (argc=1"),
        ("print rank", "= 2\n"),
        ("next", "16\t"),
        ("print got", "= {0, 1, 2}"),
        ("next", "17\t"),
        ("step", "times=3) at"),
        ("backtrace", "cells.c:17"),
        ("print *cell", "{id = 1099511627776, weight = 2.5, name = "),
        ("print cell->next->name", "\"last\""),
        ("watch calls", "Watchpoint 2"),
        ("continue", "Old value = 7\nNew value = 13"),
        ("delete", ""),
        ("up", "17\t"),
        ("print argv[0]", "cells.wasm"),
        ("down", "weigh"),
        ("finish", "in main"),
        ("next", "18\t"),
        ("set var total = 9", ""),
        ("break MPI_Finalize", "Breakpoint 3"),
        ("continue", "Breakpoint 3, "),
        ("backtrace", "cells.c:22"),
        ("continue", "exited normally"),
    ]
    .into_iter()
    .unzip();
    for options in [&["--debug", "2"][..], &["--debug", "2", "--nodes", "2"]] {
        let ran = under_gdb(&scratch, &mut job(3, options, &module), &commands, &shown).exits(0);
        assert_eq!(ran.sorted_lines(), ["first 0: 0.5", "first 1: 3", "first 2: 9"]);
    }
}

#[test]
fn a_rank_stops_where_it_fails_also_if_optimised_or_simulated() {
    let scratch = Scratch::new();
    let module = cells(&scratch, &["-g"]);
    let commands = ["break weigh", "continue", "continue", "bt", "print first.weight", "continue"];
    let shown = ["times=3)", "received signal SIGSEGV", "cells.c:19", "= 2.5", "terminated"];
    for options in [&["--debug", "2"][..], &["--debug", "2", "--simulate", "ethernet"]] {
        let ran = under_gdb(&scratch, job(3, options, &module).arg("null"), &commands, &shown);
        ran.exits(134).says(&["rank 2 trapped", "null pointer", "cells.c:19"]);
    }
    let (commands, shown) = (["continue", "bt"], ["signal SIGABRT", "MPI_Send", "cells.c:20"]);
    let ran = under_gdb(&scratch, job(3, &["--debug", "2"], &module).arg("e"), &commands, &shown);
    assert!(!ran.says(&["MPI_Send", "cells.c:20"]).status.success());
}

#[test]
fn ctrl_c_stops_a_loop_and_detach_and_kill_end_the_session() {
    let scratch = Scratch::new();
    let module = cells(&scratch, &["-g", "-O0"]);
    let mut command = job(3, &["--debug", "2"], &module);
    let mut waiting = Waiting::start(&scratch, command.arg("loop"));
    let gdb = start(&mut waiting.gdb(&["continue", "backtrace", "kill"]));
    read_until(waiting.job.stdout.as_mut().unwrap(), "2: 7.5\n");
    kill_process(Pid::from_child(&gdb), Signal::INT).unwrap();
    shows_in_order(&collect(gdb), &["received signal SIGINT", "main (argc=2"]);
    collect(waiting.job).exits(130).says(&["cancelled"]);

    let (commands, shown) = (["break weigh", "continue", "detach"], ["times=3", "detached"]);
    let ran = under_gdb(&scratch, &mut job(3, &["--debug", "2"], &module), &commands, &shown);
    assert_eq!(ran.exits(0).sorted_lines().len(), 3);
}

#[test]
fn lldb_stops_steps_and_shows_variables_too() {
    let scratch = Scratch::new();
    let module = cells(&scratch, &["-g", "-O0"]);
    let waiting = Waiting::start(&scratch, &mut job(3, &["--debug", "1"], &module));
    let commands = ["b MPI_Comm_rank", "continue", "finish", "b cells.c:17", "continue", "v got"];
    let commands = [&commands[..], &["step", "p *cell", "finish", "continue"]].concat();
    let mut lldb = Command::new("lldb-22");
    lldb.args(["--no-lldbinit", "--batch"]).args(&waiting.lldb[1..]).env_remove("DEBUGINFOD_URLS");
    let lldb = finish(lldb.args(commands.iter().flat_map(|command| ["-o", command])));
    shows_in_order(&lldb, &["[2] = 2", "times=2) at cells.c:6", "weight = 1.5", "status = 0"]);
    assert!(!lldb.stdout.contains("Return value"), "{lldb}");
    collect(waiting.job).exits(0);
}

#[test]
fn cxx_fortran_and_rust_show_their_variables() {
    let scratch = Scratch::new();
    let cxx =
        "#include <vector>\nint main() {\n std::vector<long> all{4, 5};\n try { throw all[1]; }
        catch (long caught) {\n return caught - 5;\n }\n}";
    let fortran = "program sums\n real(8) :: all(3)\n all = [1, 2, 3]\n print *, all\nend";
    let rust = "fn main() {\n let pair = (\"two\", [2.5f64, 1.0]);\n println!(\"{pair:?}\");\n}";
    let compiled = |name, source| scratch.compile(&scratch.write(name, source), &["-g", "-O0"]);
    let mut rustc = Command::new("rustc");
    rustc.args(["-g", "--target", "wasm32-wasip1"]).arg(scratch.write("c.rs", rust));
    finish(rustc.current_dir(scratch.folder())).exits(0);
    for (module, line, value, shown) in [
        (compiled("a.cpp", cxx), "break a.cpp:6", "print caught * all.__begin_[0]", "= 20\n"),
        (compiled("b.f90", fortran), "break b.f90:4", "print all", "= (1, 2, 3)"),
        (scratch.path("c.wasm"), "break c.rs:3", "print pair", "= (\"two\", [2.5, 1])"),
    ] {
        let (mut job, commands) = (job(1, &["--debug", "0"], &module), [line, "continue", value]);
        under_gdb(&scratch, &mut job, &commands, &[shown]).exits(0);
    }
}

#[test]
fn what_cannot_be_debugged_is_refused_and_nobody_need_connect() {
    let scratch = Scratch::new();
    let module = cells(&scratch, &[]);
    let debug = |options: &[&str], module: &Path| finish(&mut job(2, options, module));
    debug(&["--debug", "0,2"], &module).exits(2).says(&["rank 2: the last rank is 1"]);
    debug(&["--debug", "0", "--browser"], &module).exits(2).says(&["cannot be used with"]);
    let threads = scratch.program("threads", "#pragma omp parallel\nputs(\"\");");
    debug(&["--debug", "0"], &threads).exits(2).says(&["it can start threads"]);
    debug(&["--debug", "0"], &scratch.write("a.py", "")).exits(2).says(&["a Python script"]);
    debug(&["--debug", "0,1", "--timeout", "1"], &module).exits(110).says(&[
        "rank 0 waits for a debugger",
        "rank 1 waits for a debugger",
        "compile it with -g -O0",
    ]);
}

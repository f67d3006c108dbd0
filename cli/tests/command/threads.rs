//! Threads: their limits, their seeds, their ends, and what the command does for them.

use std::io::Write;
use std::process::Stdio;

use crate::support::{Scratch, build, collect, finish, in_browser, job, rmpi_wasm, root, until_up};

#[test]
fn only_a_program_that_starts_threads_has_a_shared_memory() {
    let scratch = Scratch::new();
    let has_threads =
        |name, body| rmpi_wasm::Program::load(scratch.program(name, body)).unwrap().has_threads();
    assert!(!has_threads(
        "locks",
        "pthread_mutex_t m = {0}; pthread_mutex_lock(&m); pthread_exit(0);"
    ));
    assert!(has_threads("starts", "pthread_t t; pthread_create(&t, 0, malloc, 0);"));
}

#[test]
fn the_default_team_is_the_ranks_share_of_the_cores_unless_the_user_says() {
    let scratch = Scratch::new();
    let body =
        "#pragma omp parallel\n#pragma omp master\nprintf(\"%d\\n\", omp_get_num_threads());";
    let module = scratch.program("team", body);
    let cores = std::thread::available_parallelism().unwrap().get().min(8) as u32;
    let team = |ranks, options: &[&str], variable: Option<&str>| {
        let mut job = job(ranks, options, &module);
        job.env_remove("OMP_NUM_THREADS").envs(variable.map(|it| ("OMP_NUM_THREADS", it)));
        finish(&mut job).exits(0).stdout.lines().next().unwrap().parse::<u32>().unwrap()
    };
    assert!(team(1, &[], None) >= cores);
    assert_eq!(team(cores, &["--nodes", &cores.to_string()], None), team(cores, &[], None));
    assert_eq!(team(cores, &[], None), (team(1, &[], None) / cores).max(1));
    assert_eq!(team(2, &[], Some("3")), 3);
    assert_eq!(team(2, &["--env", "OMP_NUM_THREADS=5"], Some("3")), 5);
}

#[test]
fn a_seed_gives_the_same_order_of_threads_on_every_host() {
    let scratch = Scratch::new();
    let body = r#"static volatile int ready;
#pragma omp parallel num_threads(3)
        {
            int thread = omp_get_thread_num(), from;
            if (thread == 2) ready = 1;
            while (!ready) {}
            for (int i = 0; i < 4; i++) {
                usleep(10);
                MPI_Sendrecv(&thread, 1, MPI_INT, 1 - rank, 0, &from, 1, MPI_INT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
#pragma omp critical
                printf("%d.%d from %d at %.6f\n", rank, thread, from, MPI_Wtime());
            }
        }"#;
    let module = scratch.program("racy", body);
    let output = |seed| finish(&mut job(2, &["--seed", seed], &module)).exits(0).stdout;
    let first = output("1");
    assert_eq!(output("1"), first);
    assert_ne!(output("2"), first);
    assert_eq!(
        finish(rmpi_wasm().args(["run", "-n", "2", "--seed", "1"]).arg(&module)).stdout,
        first
    );
}

#[test]
fn the_programs_with_threads_pass_under_a_seed() {
    let scratch = Scratch::new();
    for name in ["threads.c", "thread_multiple.c", "openmp.c", "rust/examples/threads.rs"] {
        let module = build(&root().join("tests/programs").join(name), &scratch, &[]);
        let options = ["--seed", "3", "--env", "SEEDED=1", "--env", "OMP_NUM_THREADS=2"];
        assert_eq!(finish(&mut job(2, &options, &module)).exits(0).stdout, "ok\n", "{name}");
    }
}

#[test]
fn a_rank_with_a_thread_that_computes_or_reads_is_not_deadlocked() {
    let scratch = Scratch::new();
    let body = r#"int x = 0;
#pragma omp parallel num_threads(3)
        if (omp_get_thread_num() == 0) MPI_Recv(&x, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        else if (omp_get_thread_num() == 1) {
            for (double began = omp_get_wtime(); omp_get_wtime() < began + 0.3;) {}
            // The other thread waits for input by now, which must not keep this one from printing.
            puts("up");
        } else {
            int number;
            scanf("%d", &number);
            MPI_Send(&number, 1, MPI_INT, 0, 0, WORLD);
        }
        printf("%d\n", x);"#;
    let mut child = until_up(job(1, &[], &scratch.program("busy", body)).stdin(Stdio::piped()));
    std::thread::sleep(std::time::Duration::from_millis(300));
    child.stdin.take().unwrap().write_all(b"7\n").unwrap();
    assert_eq!(collect(child).exits(0).stdout, "7\n");
}

#[test]
fn threads_that_spin_end_with_their_rank_and_with_a_time_out() {
    let scratch = Scratch::new();
    let body = "#pragma omp parallel num_threads(4)
        { if (argc > 1 && omp_get_thread_num() == 2) MPI_Finalize(), exit(3); while (forever) {} }";
    let module = scratch.program("spin", body);
    finish(job(1, &[], &module).arg("exit"))
        .exits(3)
        .says(&["thread 2 of rank 0 exited with status 3"]);
    finish(&mut job(1, &["--timeout", "0.5"], &module)).exits(110);
}

#[test]
fn threads_count_against_their_limit_and_their_stacks_against_max_memory() {
    let scratch = Scratch::new();
    let body = r#"pthread_attr_t small; pthread_t thread; int count = 0;
        pthread_attr_init(&small), pthread_attr_setstacksize(&small, 32 << 10);
        while (!pthread_create(&thread, argc > 1 ? &small : NULL, (void *(*)(void *))sleep, (void *)1000)) count++;
        printf("%d\n", count);"#;
    let module = scratch.program("many", body);
    let ran = finish(&mut job(1, &["--max-memory", "64M"], &module)).exits(0);
    assert_eq!(ran.says(&["was refused memory past 64 MiB"]).stdout, "6\n");
    let limit = if in_browser() { 128 } else { 1024 };
    let refusal = format!("rank 0 needs more threads than the limit of {limit} for a rank");
    finish(job(1, &[], &module).arg("small")).exits(1).says(&[&refusal, "many.c:3"]);
}

#[test]
fn a_deadlock_of_rusts_threads_names_their_lines() {
    let source = root().join("tests/programs/rust/examples/threads.rs");
    let line =
        std::fs::read_to_string(&source).unwrap().lines().position(|it| it.contains("drop(lock"));
    let module = build(&source, &Scratch::new(), &[]);
    let place = format!("threads.rs:{}", line.unwrap() + 1);
    finish(job(1, &[], &module).arg("deadlock")).exits(1).says(&[
        "deadlock",
        "thread 0 of rank 0",
        "waits in lock for another thread to release the lock",
        &place,
    ]);
}

#[test]
fn an_exception_that_leaves_a_thread_names_it_and_its_line() {
    let scratch = Scratch::new();
    let source = "#include <thread>\nint main() { std::thread([] {\nthrow 4;\n}).join(); }";
    let module = scratch.compile(&scratch.write("throws.cpp", source), &[]);
    let words = "thread 1 of rank 0 failed: an exception of type int was not caught";
    finish(&mut job(1, &[], &module)).exits(134).says(&[words, "throws.cpp:3"]);
}

#[test]
fn a_module_cannot_block_a_host_thread_with_an_instruction() {
    let scratch = Scratch::new();
    let text = r#"(module (memory (export "memory") 1 1 shared) (func (export "_start")
        (drop (memory.atomic.wait64 offset=64 (i32.const 64) (i64.const 0) (i64.const -1)))))"#;
    finish(&mut job(2, &[], &scratch.assemble("wait.wasm", text))).exits(1).says(&["deadlock"]);
}

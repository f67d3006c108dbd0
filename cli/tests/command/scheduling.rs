//! Many ranks on few cores: none starves, and none burns CPU while it waits.

use std::io::{BufRead, BufReader, Write};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::{Scratch, collect, cpu_ticks, finish, job, process_status, start};

/// More ranks than there are workers.
fn crowd() -> u32 {
    thread::available_parallelism().unwrap().get() as u32 * 2 + 2
}

#[test]
#[cfg(target_os = "linux")]
fn four_thousand_ranks_reduce_in_under_a_gibibyte() {
    let scratch = Scratch::new();
    let body = r#"int sum;
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        assert(sum == size * (size - 1) / 2);
        MPI_Barrier(WORLD);
        if (rank == 0) puts("ready"), getchar();"#;
    let mut command = job(4096, &[], &scratch.program("many", body));
    let mut child = start(&mut command);
    let mut line = String::new();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "ready\n");
    assert!(process_status(child.id(), "VmHWM") < 1 << 20);
    drop(child.stdin.take());
    collect(child).exits(0);
}

#[test]
fn ranks_that_never_give_way_starve_nobody() {
    let scratch = Scratch::new();
    // The last two must finish their exchange while all the others loop for ever.
    let body = "while (rank < size - 2 && forever);
        int peer = rank == size - 1 ? rank - 1 : rank + 1;
        for (int i = 0; i < 1000; i++) MPI_Sendrecv_replace(&i, 1, MPI_INT, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Abort(WORLD, 42);";
    finish(&mut job(crowd(), &[], &scratch.program("hogs", body))).exits(42);
}

#[test]
fn a_rank_woken_by_one_that_then_computes_still_runs() {
    let scratch = Scratch::new();
    let body =
        "if (rank == 0) { usleep(100000); MPI_Send(0, 0, MPI_INT, 1, 0, WORLD); while (forever); }
        MPI_Recv(0, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Abort(WORLD, 42);";
    finish(&mut job(crowd(), &[], &scratch.program("woken", body))).exits(42);
}

#[test]
fn polling_ranks_pass_a_token_round() {
    let scratch = Scratch::new();
    let body = "for (int lap = 0, token = 0; lap < 50; lap++) {
            MPI_Request request; int done = 0;
            if (rank == 0) MPI_Send(&token, 1, MPI_INT, 1, 0, WORLD);
            while (!done) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &done, MPI_STATUS_IGNORE);
            MPI_Irecv(&token, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &request);
            do MPI_Test(&request, &done, MPI_STATUS_IGNORE); while (!done);
            token++;
            if (rank) MPI_Send(&token, 1, MPI_INT, (rank + 1) % size, 0, WORLD);
            else assert(token == (lap + 1) * size);
        }";
    finish(&mut job(32, &[], &scratch.program("polling", body))).exits(0);
}

#[test]
fn sleeps_last_as_long_as_asked_and_overlap() {
    let scratch = Scratch::new();
    // If the sleeps did not overlap, they would outlast the test's time-out.
    let body = "double began = MPI_Wtime();
        usleep(300000 + 100 * rank);
        assert(MPI_Wtime() - began >= 0.3);
        struct timespec end, now;
        clock_gettime(CLOCK_REALTIME, &end);
        end.tv_sec++;
        assert(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &end, 0) == 0);
        clock_gettime(CLOCK_REALTIME, &now);
        assert(now.tv_sec > end.tv_sec || (now.tv_sec == end.tv_sec && now.tv_nsec >= end.tv_nsec));";
    finish(&mut job(1000, &[], &scratch.program("sleep", body))).exits(0);
}

#[test]
fn no_wake_is_lost_while_workers_park_and_wake() {
    let scratch = Scratch::new();
    let body = "srand(rank);
        for (int round = 0; round < 600; round++) {
            int sum, peer = (rank + round) % size, from = (rank + size - round % size) % size, got;
            if (rand() % 8 == 0) usleep(rand() % 300);
            for (double until = MPI_Wtime() + (rand() % 16 ? 0 : rand() % 1500 * 1e-6); MPI_Wtime() < until;);
            MPI_Sendrecv(&rank, 1, MPI_INT, peer, 0, &got, 1, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
            MPI_Allreduce(&got, &sum, 1, MPI_INT, MPI_SUM, WORLD);
            assert(got == from && sum == size * (size - 1) / 2);
        }";
    let module = scratch.program("jitter", body);
    for ranks in [2, 3, 7] {
        finish(&mut job(ranks, &[], &module)).exits(0);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_waiting_job_retires_its_extra_threads_and_uses_no_cpu() {
    let scratch = Scratch::new();
    let body = r#"for (double until = MPI_Wtime() + 0.2; MPI_Wtime() < until;);
        MPI_Barrier(WORLD);
        if (rank == 0) puts("ready"), getchar();
        if (rank == 1) usleep(1500000);"#;
    let module = scratch.program("idle", body);
    // Fills the cache, since the compiler has threads of its own.
    finish(&mut job(1, &[], &module)).exits(0);
    let mut child = start(&mut job(crowd() * 2, &[], &module));
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();

    // Besides the workers: the monitor, the output and the input.
    let threads = thread::available_parallelism().unwrap().get() as u64 + 3;
    let began = Instant::now();
    while process_status(child.id(), "Threads") > threads {
        assert!(began.elapsed() < Duration::from_secs(30));
        thread::sleep(Duration::from_millis(10));
    }
    let before = cpu_ticks(child.id());
    thread::sleep(Duration::from_secs(1));
    assert!(cpu_ticks(child.id()) - before <= 3);
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    collect(child).exits(0);
}

#[test]
fn messages_reach_memory_that_grew_after_the_start() {
    let scratch = Scratch::new();
    let body = "for (int n = 1 << 20; n <= 64 << 20; n *= 4) {
            char *data = malloc(n);
            memset(data, rank, n);
            MPI_Bcast(data, n, MPI_CHAR, 1, WORLD);
            assert(data[0] == 1 && data[n - 1] == 1);
        }";
    finish(&mut job(3, &[], &scratch.program("grow", body))).exits(0);
}

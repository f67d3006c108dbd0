//! A job gives the same output and results in a tab as natively.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Scratch, finish, firefox, job, rmpi_wasm, root};

fn natively(ranks: u32, options: &[&str], module: &Path) -> Command {
    let mut command = rmpi_wasm();
    command.args(["run", "-n", &ranks.to_string()]).args(options).arg(module);
    command
}

#[test]
fn both_browsers_report_each_failure_as_the_native_host_does() {
    let scratch = Scratch::new();
    let body = "volatile int zero = 0, *volatile wild = (int *)0x70000000; int x;
        if (rank == 1) switch (*argv[1]) {
        case 'w': *wild = 1; break;
        case 'd': zero = argc / zero; break;
        case 'n': ((void (*)(void))zero)(); break;
        case 's': ((void (*)(long long))(zero + (int)puts))(0); break;
        case 'a': assert(zero); break;
        case 'e': MPI_Send(&x, 1, MPI_INT, 9, 0, WORLD); break;
        case 'r': MPI_Recv(&x, 1, MPI_INT, 0, 7, WORLD, MPI_STATUS_IGNORE); break;
        case 'm': while ((wild = malloc(1 << 20))); MPI_Abort(WORLD, 3);
        }
        MPI_Barrier(WORLD);";
    let module = scratch.program("fail", body);
    for fault in ["wild", "divide", "null", "signature", "assert", "error", "receive", "memory"] {
        // A memory limit rewrites the module's code, which must not change the reported lines.
        let options: &[&str] = if fault == "memory" { &["--max-memory", "20M"] } else { &[] };
        let wanted = finish(natively(2, options, &module).arg(fault)).says(&["fail.c:"]);
        // A browser does not tell the address of a bad access.
        let vague = "out of bounds memory access, through a null pointer or another wild address";
        let report = (wanted.stderr.replace("memory access through a null pointer", vague))
            .replace("out of bounds memory access, outside all that the rank has allocated", vague);
        for browser in ["chromium", firefox()] {
            let ran = finish(job(2, options, &module).arg(fault).env("RMPI_WASM_BROWSER", browser));
            assert_eq!((ran.status, &ran.stderr), (wanted.status, &report), "{browser}");
        }
    }
}

/// Each file's contents, and nothing for a folder.
fn tree(top: &Path) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let (mut found, mut ahead) = (BTreeMap::new(), vec![top.to_owned()]);
    while let Some(path) = ahead.pop() {
        found.insert(path.strip_prefix(top).unwrap().to_owned(), fs::read(&path).ok());
        ahead.extend(fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path()));
    }
    found
}

#[test]
fn random_file_calls_give_what_a_real_file_system_gives() {
    let scratch = Scratch::new();
    let module = scratch.compile(&root().join("cli/tests/browser/random_files.c"), &[]);
    // Each run starts from what the last one left.
    let (real, copied) = (Scratch::new(), Scratch::new());
    for seed in ["1", "2", "3", "4"] {
        let run = |mut command: Command, work: &Scratch| {
            finish(command.arg(seed).current_dir(work.folder())).exits(0).stdout
        };
        let wanted = run(natively(1, &["--dir", "."], &module), &real);
        let found = run(job(1, &["--dir", "."], &module), &copied);
        for (step, (found, wanted)) in found.lines().zip(wanted.lines()).enumerate() {
            assert_eq!(found, wanted, "line {step} of seed {seed}");
        }
        assert_eq!((found.len(), tree(copied.folder())), (wanted.len(), tree(real.folder())));
    }
}

#[test]
fn clocks_sleeps_and_randomness_work() {
    let scratch = Scratch::new();
    let body = "double began = MPI_Wtime();
        usleep(200000);
        assert(MPI_Wtime() - began >= 0.2 && labs(time(0) - atol(argv[1])) < 600);
        unsigned long long mine[8], all[32];
        assert(getentropy(mine, sizeof mine) == 0);
        MPI_Allgather(mine, 64, MPI_BYTE, all, 64, MPI_BYTE, WORLD);
        for (int i = 0; i < 32; i++) for (int j = 0; j < i; j++) assert(all[i] != all[j]);";
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    finish(job(4, &[], &scratch.program("time", body)).arg(now.to_string())).exits(0);
}

#[test]
fn messages_of_any_size_and_alignment_reach_memory_that_has_just_grown() {
    let scratch = Scratch::new();
    let body = "for (int n = 0; n < 40 << 20; n += n < 70 ? 1 : n) {
            unsigned char *data = (unsigned char *)malloc(n + 16) + 1 + (n + rank) % 7;
            for (int i = -1; i <= n; i++) data[i] = rank == 1 ? i * 7 + n : 0;
            MPI_Bcast(data, n, MPI_BYTE, 1, WORLD);
            for (int i = 0; i < n; i++) assert(data[i] == (unsigned char)(i * 7 + n));
            assert(rank == 1 || (data[-1] == 0 && data[n] == 0));
        }";
    finish(&mut job(3, &[], &scratch.program("grow", body))).exits(0);
}

//! All ranks share one file system.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{Scratch, collect, finish, job, until_up};

fn run(ranks: u32, work: &Scratch, body: &str) {
    let scratch = Scratch::new();
    let module = scratch.program("files", body);
    let ran = finish(job(ranks, &["--dir", "."], &module).current_dir(work.folder())).exits(0);
    assert_eq!(ran.stderr, "");
}

#[test]
fn ranks_that_write_one_file_lose_nothing() {
    let work = Scratch::new();
    let body = r#"int made = open("lock", O_CREAT | O_EXCL | O_WRONLY, 0666) >= 0;
        assert(made || errno == EEXIST);
        MPI_Allreduce(MPI_IN_PLACE, &made, 1, MPI_INT, MPI_SUM, WORLD);
        assert(made == 1);
        int data = open("data", O_CREAT | O_RDWR, 0666), log = open("log", O_CREAT | O_WRONLY | O_APPEND, 0666);
        char mine = 'a' + rank, got;
        for (int i = 99; i >= 0; i--) assert(pwrite(data, &mine, 1, i * size + rank) == 1 && write(log, &mine, 1) == 1);
        assert(fsync(data) == 0 && lseek(data, 0, SEEK_CUR) == 0);
        MPI_Barrier(WORLD);
        for (int i = 0; i < 100; i++) assert(pread(data, &got, 1, i) == 1 && got == 'a' + i % size);
        assert(lseek(data, 0, SEEK_END) == 100 * size && read(data, &got, 1) == 0);"#;
    run(6, &work, body);
    assert_eq!(fs::read_to_string(work.path("data")).unwrap(), "abcdef".repeat(100));
    let mut log = fs::read(work.path("log")).unwrap();
    log.sort_unstable();
    assert_eq!(log, b"abcdef".map(|letter| [letter; 100]).concat());
}

#[test]
fn what_a_job_does_to_a_folder_is_there_afterwards() {
    let work = Scratch::new();
    for name in ["kept", "edited é", "gone/deep/x", "moved/y", "was a folder/z", "was a file"] {
        work.write(name, name);
    }
    fs::set_permissions(work.path("edited é"), Permissions::from_mode(0o750)).unwrap();
    symlink("edited é", work.path("link")).unwrap();
    let kept = || fs::metadata(work.path("kept")).unwrap().modified().unwrap();
    let before = kept();
    let body = r#"assert(write(open("link", O_WRONLY | O_APPEND), "!", 1) == 1 && open("kept", O_RDWR) >= 0);
        assert(!unlink("gone/deep/x") && !rmdir("gone/deep") && !rmdir("gone"));
        assert(!mkdir("new", 0777) && !mkdir("new/empty", 0777) && !rename("moved", "new/moved"));
        assert(!unlink("was a folder/z") && !rmdir("was a folder") && !rename("was a file", "was a folder"));
        assert(!mkdir("was a file", 0777) && !symlink("../kept", "was a file/link"));"#;
    run(1, &work, body);
    let read = |name| fs::read_to_string(work.path(name)).unwrap();
    assert_eq!(
        ["edited é", "new/moved/y", "was a folder", "was a file/link"].map(read),
        ["edited é!", "moved/y", "was a file", "kept"]
    );
    assert_eq!(fs::metadata(work.path("edited é")).unwrap().permissions().mode() & 0o777, 0o750);
    assert!(work.path("link").is_symlink() && work.path("new/empty").is_dir());
    assert_eq!((fs::read_dir(work.folder()).unwrap().count(), kept()), (6, before));
}

#[test]
fn files_written_before_a_failure_or_a_time_out_are_kept() {
    let scratch = Scratch::new();
    let body =
        r#"write(creat(argv[1], 0666), "so far", 6); while (*argv[1] == 's' && forever); abort();"#;
    let module = scratch.program("partial", body);
    for (name, status) in [("abort", 134), ("spin", 110)] {
        let (work, options) = (Scratch::new(), ["--dir", ".", "--timeout", "3"]);
        finish(job(1, &options, &module).arg(name).current_dir(work.folder())).exits(status);
        assert_eq!(fs::read_to_string(work.path(name)).unwrap(), "so far");
    }
}

#[test]
fn jobs_that_append_to_one_file_at_once_lose_no_line() {
    let (scratch, work) = (Scratch::new(), Scratch::new());
    work.write("old", "first\n");
    let body = r#"puts("up"); getchar();
        mkdir("logs", 0777);
        FILE *old = fopen("old", "a"), *new = fopen("logs/new", "a");
        fprintf(old, "%s\n", argv[1]), fprintf(new, "%s\n", argv[1]);"#;
    let module = scratch.program("append", body);
    let launch =
        |line| until_up(job(1, &["--dir", "."], &module).arg(line).current_dir(work.folder()));
    let mut jobs = ["a", "b", "b"].map(launch);
    jobs.iter_mut().for_each(|job| drop(job.stdin.take()));
    jobs.into_iter().for_each(|job| assert_eq!(collect(job).exits(0).stderr, ""));
    for (name, want) in [("old", &["a", "b", "b", "first"][..]), ("logs/new", &["a", "b", "b"])] {
        let text = fs::read_to_string(work.path(name)).unwrap();
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        assert_eq!(lines, want);
    }
}

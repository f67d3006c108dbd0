//! How Fortran programs end, and how their mistakes are reported.

use std::fs;
use std::path::PathBuf;

use crate::support::{Scratch, finish, job};

/// Builds `app.f90`, whose `body` starts on line 2. It may end with `contains` and procedures.
fn program(scratch: &Scratch, body: &str, flags: &[&str]) -> PathBuf {
    let start = "program App; use mpi_f08; integer :: rank, x, a(4, 4); real, allocatable :: heap(:); \
        type(MPI_Request) :: request; call MPI_Init(); call MPI_Comm_rank(MPI_COMM_WORLD, rank)";
    let (statements, procedures) = body.split_once("\ncontains").unwrap_or((body, ""));
    let source = format!("{start}\n{statements}; call MPI_Finalize()\ncontains{procedures}\nend\n");
    scratch.compile(&scratch.write("app.f90", source), flags)
}

#[test]
fn a_deadlock_names_each_line_and_keeps_the_output() {
    let scratch = Scratch::new();
    let body = "print '(a)', 'started'
        if (rank == 0) call MPI_Recv(x, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
        if (rank == 1) call fetch()\ncontains
        subroutine fetch()
        call MPI_Ssend(a(1, :), 4, MPI_INTEGER, 0, 5, MPI_COMM_WORLD)
        end subroutine";
    let module = program(&scratch, body, &[]);
    for options in [&[][..], &["--check", "--nodes", "2"]] {
        let ran = finish(&mut job(2, options, &module)).exits(1).says(&[
            "rank 0 waits in MPI_Recv",
            "in app at ",
            "app.f90:3\n        3 | if (rank == 0) call MPI_Recv(",
            "in fetch at ",
            "app.f90:7\n        7 | call MPI_Ssend(",
        ]);
        assert_eq!(ran.stdout, "started\nstarted\n");
    }
}

#[test]
fn checks_and_profiles_name_lines() {
    let scratch = Scratch::new();
    let body = "call MPI_Send(rank, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD)
        call MPI_Recv(x, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)";
    let module = program(&scratch, body, &[]);
    finish(&mut job(2, &["--check"], &module))
        .exits(1)
        .says(&["sends before it receives", "app.f90:2\n"]);
    finish(&mut job(2, &["--profile"], &module)).exits(0).says(&[
        "MPI_Send at ",
        "app.f90:2\n",
        "app.f90:3\n",
    ]);
}

#[test]
fn each_failure_has_its_status_its_reason_and_its_line() {
    let scratch = Scratch::new();
    for (statement, status, reason) in [
        ("error stop", 1, "ERROR STOP"),
        ("error stop 7", 7, "ERROR STOP 7\n"),
        ("error stop 'no input'", 1, "ERROR STOP no input\n"),
        ("stop 3", 3, "STOP 3\n"),
        (
            "open (10, file='missing', status='old')",
            2,
            "Fortran runtime error: Cannot open file 'missing': ",
        ),
        ("read (*, *) x", 2, "Fortran runtime error: End of file"),
        ("allocate (heap(2)); allocate (heap(2))", 2, "error: The variable is allocated already"),
        ("heap(1) = 1; print *, heap(2)", 134, "null"),
        ("call MPI_Abort(MPI_COMM_WORLD, 9)", 9, "MPI_Abort"),
        ("call MPI_Send(x, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD)", 6, "MPI_Send: destination 99"),
        (
            "call MPI_Isend(a(1, :), 5, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, request)",
            1,
            "span 20 bytes, and the array section has 16",
        ),
        ("call MPI_Buffer_attach(a(1, :), 16)", 1, "an array section that is not contiguous"),
    ] {
        let module = program(&scratch, &format!("if (rank == 0) then; {statement}; end if"), &[]);
        finish(&mut job(1, &[], &module))
            .exits(status)
            .says(&[reason, "app.f90:2\n        2 | if (rank == 0) then"]);
    }
}

#[test]
fn a_plain_stop_says_nothing() {
    let scratch = Scratch::new();
    let ran =
        finish(&mut job(2, &[], &program(&scratch, "call MPI_Finalize(); stop", &[]))).exits(0);
    assert_eq!(ran.stderr, "");
}

#[test]
fn the_address_sanitizer_finds_an_index_out_of_bounds() {
    let scratch = Scratch::new();
    let module = program(
        &scratch,
        "allocate (heap(4)); heap = 0\nheap(rank + 5) = 1; print *, heap",
        &["-fsanitize=address"],
    );
    let ran = finish(&mut job(1, &[], &module)).says(&["app.f90:3\n"]);
    assert!(!ran.status.success(), "{ran}");
}

#[test]
fn files_have_gfortrans_bytes_even_after_an_abort() {
    let scratch = Scratch::new();
    let body = "open (10, file='records', form='unformatted'); write (10) 1, 2.0; write (10) 'abc'
        open (11, file='direct', access='direct', recl=6); write (11, rec=2) 7
        open (12, file='text'); write (12, *) [(x, x = 1, 8)]
        call MPI_Abort(MPI_COMM_WORLD, 4)";
    finish(job(1, &["--dir", "."], &program(&scratch, body, &[])).current_dir(scratch.folder()))
        .exits(4);
    let read = |name| fs::read(scratch.path(name)).unwrap();
    assert_eq!(read("records"), b"\x08\0\0\0\x01\0\0\0\0\0\0\x40\x08\0\0\0\x03\0\0\0abc\x03\0\0\0");
    assert_eq!(read("direct"), b"\0\0\0\0\0\0\x07\0\0\0\0\0");
    assert_eq!(
        read("text"),
        ((1..=8).map(|it| format!("{it:12}")).collect::<String>() + "\n").as_bytes()
    );
}

//! What MPI-IO makes of the host's own file system.

use std::fs;

use crate::support::{Scratch, finish, job};

#[test]
fn a_full_disk_is_an_error_in_every_form() {
    let scratch = Scratch::new();
    let body = r#"MPI_File file; MPI_Request request;
    assert(!MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    assert(MPI_File_write_at(file, rank, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE) == MPI_ERR_NO_SPACE);
    assert(MPI_File_iwrite(file, "x", 1, MPI_CHAR, &request) == MPI_ERR_NO_SPACE);
    assert(MPI_File_write_shared(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE) == MPI_ERR_NO_SPACE);
    assert(MPI_File_write_all(file, "x", rank == 1, MPI_CHAR, MPI_STATUS_IGNORE) == MPI_ERR_NO_SPACE);
    assert(MPI_File_preallocate(file, 10) == MPI_ERR_NO_SPACE);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    if (rank == 0) MPI_File_write(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);"#;
    finish(&mut job(3, &["--dir", "/dev"], &scratch.program("full", body)))
        .exits(41)
        .says(&["MPI_File_write: cannot write \"/dev/full\": No space left on device"]);
}

#[test]
fn only_granted_files_can_be_opened_or_deleted() {
    let scratch = Scratch::new();
    let kept = scratch.write("kept", "data");
    let body = r#"MPI_File file;
    assert(MPI_File_open(WORLD, "kept", MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_ERR_ACCESS);
    assert(MPI_File_delete("kept", MPI_INFO_NULL) == MPI_ERR_ACCESS);"#;
    let module = scratch.program("refused", body);
    finish(job(2, &[], &module).current_dir(scratch.folder()))
        .exits(0)
        .says(&["\"kept\"", "--dir"]);
    assert!(kept.exists());
}

#[test]
fn offsets_reach_beyond_4_gib() {
    let scratch = Scratch::new();
    let body = r#"MPI_File file; int got = -1;
    MPI_File_open(WORLD, "sparse é", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 1LL << 32, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, (1LL << 30) + rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_seek(file, -1, MPI_SEEK_END);
    MPI_File_read(file, &got, 1, MPI_INT, MPI_STATUS_IGNORE);
    assert(got == size - 1 && !MPI_File_close(&file));"#;
    let module = scratch.program("sparse", body);
    finish(job(2, &["--dir", "."], &module).current_dir(scratch.folder())).exits(0);
    assert_eq!(fs::metadata(scratch.path("sparse é")).unwrap().len(), (1 << 33) + 8);
}

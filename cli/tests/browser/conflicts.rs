//! What others do to a granted folder while a tab works on its copy is not lost, nor is the job's work.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::{Finished, Scratch, collect, job, until_up};

/// Runs `body` in a tab that has copied `work`, which `meanwhile` changes.
fn run(work: &Scratch, body: &str, meanwhile: impl FnOnce()) -> Finished {
    let scratch = Scratch::new();
    let module = scratch.program("files", &format!("puts(\"up\"); getchar(); {body}"));
    let mut child = until_up(job(1, &["--dir", "."], &module).current_dir(work.folder()));
    meanwhile();
    drop(child.stdin.take());
    collect(child)
}

/// Each file below `folder` with its text, and without the numbers of conflicts.
fn contents(folder: &Path) -> Vec<String> {
    let mut all = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        let name = name
            .split_once("conflict-")
            .map_or(name.clone(), |(start, _)| format!("{start}conflict"));
        match entry.file_type().unwrap() {
            kind if kind.is_symlink() => all.push(format!("{name} is a link")),
            kind if kind.is_file() => {
                all.push(format!("{name}: {}", fs::read_to_string(entry.path()).unwrap()))
            }
            _ => all.extend(contents(&entry.path()).iter().map(|it| format!("{name}/{it}"))),
        }
    }
    all.sort();
    all
}

#[test]
fn a_file_that_both_have_changed_is_kept_twice_and_the_job_fails() {
    let work = Scratch::new();
    for name in ["é b", "patched", "source"] {
        work.write(name, "old");
    }
    let body = r#"fputs("job", fopen("é b", "w")), fputs("job", fopen("new", "w")), fputs("J", fopen("patched", "r+"));
        fputs("job", fopen("alone", "w")), rename("source", "moved");"#;
    let ran = run(&work, body, || {
        ["é b", "new", "patched", "moved"].iter().for_each(|name| drop(work.write(name, "you")));
    });
    ran.exits(74)
        .says(&["é b changed while the job ran, so the job's version is in", "é b.conflict-"]);
    let want = [
        "alone: job",
        "moved.conflict: old",
        "moved: you",
        "new.conflict: job",
        "new: you",
        "patched.conflict: Jld",
        "patched: you",
        "source: old",
        "é b.conflict: job",
        "é b: you",
    ];
    assert_eq!(contents(work.folder()), want);
}

#[test]
fn a_file_that_has_changed_is_not_removed() {
    let work = Scratch::new();
    work.write("notes", "old");
    let ran = run(&work, r#"unlink("notes");"#, || drop(work.write("notes", "new")));
    ran.exits(74).says(&["notes: it changed while the job ran, so it is kept"]);
    assert_eq!(contents(work.folder()), ["notes: new"]);
}

#[test]
fn changes_that_agree_or_lose_nothing_are_no_conflict() {
    let work = Scratch::new();
    for name in ["same", "gone", "out/old", "log", "untouched"] {
        work.write(name, "old");
    }
    let body = r#"fputs("new", fopen("same", "w")), fputs("job", fopen("out/new", "w")), unlink("gone");
        fputs(" job", fopen("log", "a"));"#;
    let ran = run(&work, body, || {
        ["same", "untouched", "log"].iter().for_each(|name| drop(work.write(name, "new")));
        fs::remove_file(work.path("gone")).and(fs::remove_dir_all(work.path("out"))).unwrap();
    });
    assert_eq!(ran.exits(0).stderr, "");
    let want = ["log: new job", "out/new: job", "same: new", "untouched: new"];
    assert_eq!(contents(work.folder()), want);
}

#[test]
fn a_link_that_takes_a_paths_place_is_not_followed() {
    let (work, outside) = (Scratch::new(), Scratch::new());
    work.write("out/old", "old");
    let secret = outside.write("secret", "mine");
    let body = r#"fputs("job", fopen("out/new", "w")), fputs("job", fopen("log", "a"));"#;
    let ran = run(&work, body, || {
        fs::remove_dir_all(work.path("out")).unwrap();
        symlink(outside.folder(), work.path("out")).and(symlink(secret, work.path("log"))).unwrap();
    });
    ran.exits(74).says(&["out.conflict-", "log.conflict-"]);
    assert_eq!(contents(outside.folder()), ["secret: mine"]);
    let want = ["log is a link", "log.conflict: job", "out is a link", "out.conflict/new: job"];
    assert_eq!(contents(work.folder()), want);
}

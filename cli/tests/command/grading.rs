//! `rmpi-wasm grade`, and the result that `run --json` writes.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use crate::support::{Finished, Scratch, finish, job, rmpi_wasm, root};

const SETTINGS: &str = r#"title = "Mean"
    uses = ["MPI_Reduce|MPI_Allreduce"]
    avoids = ["MPI_Gather|MPI_Barrier"]
    files = { "given.h" = "enum { OFFSET = 1 };" }
    [[check]]
    ranks = 2
    output = "mean 1.5"
    tolerance = 1e-3
    seconds = 5
    [[check]]
    ranks = 3
    output = "mean 2"
    tolerance = 1e-3
    hidden = true"#;

const SOLVES: &str = "MPI_Allreduce(MPI_IN_PLACE, &mean, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);";

fn program(body: &str) -> String {
    format!(
        "#include <mpi.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include \"given.h\"
        int main() {{
            int rank, size;
            MPI_Init(0, 0), MPI_Comm_rank(MPI_COMM_WORLD, &rank), MPI_Comm_size(MPI_COMM_WORLD, &size);
            double mean = (rank + (double)OFFSET) / size;
            {body}
            if (rank == 0) printf(\"mean %f\\n\", mean + 1e-4);
            MPI_Finalize();
        }}"
    )
}

fn with_exercise() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("mean/exercise.toml", SETTINGS);
    scratch.write("mean/task.md", "");
    scratch.write("mean/starter.c", "");
    scratch.write("mean/solution.c", program(SOLVES));
    scratch
}

fn grade(scratch: &Scratch, args: &[&str]) -> Finished {
    finish(rmpi_wasm().arg("grade").args(args).current_dir(scratch.folder()))
}

/// Asserts that each submission has its reason, where an empty one means that it solves the exercise.
fn assert_reasons(scratch: &Scratch, exercise: &str, wanted: &[(&str, &str)]) {
    let args = Vec::from_iter(["--json", exercise].into_iter().chain(wanted.iter().map(|it| it.0)));
    let rows: Vec<Value> = serde_json::from_str(&grade(scratch, &args).exits(0).stdout).unwrap();
    assert_eq!(rows.len(), wanted.len());
    for (row, (submission, reason)) in rows.iter().zip(wanted) {
        assert_eq!(
            (&row["submission"], &row["solved"]),
            (&json!(submission), &json!(reason.is_empty())),
            "{row}"
        );
        assert!(row["reason"].as_str().unwrap().contains(reason), "{row}");
    }
}

#[test]
fn it_takes_files_folders_zips_and_links() {
    let scratch = with_exercise();
    let (main, helper) = (
        program("void share(double *); share(&mean);"),
        "#include <mpi.h>\nvoid share(double *it) { double mean = *it; SOLVES *it = mean; }"
            .replace("SOLVES", SOLVES),
    );
    scratch.write("é 1.C", format!("\u{feff}{}", program(SOLVES).replace('\n', "\r\n")));
    scratch.write("ada/src/main.c", &main);
    scratch.write("ada/a helper.c", &helper);
    scratch.write("ada/.old/main.c", "broken");

    let mut archive = zip::ZipWriter::new(fs::File::create(scratch.path("bo.zip")).unwrap());
    for (name, text) in
        [("bo/main.c", &*main), ("bo/-o.c", &helper), ("__MACOSX/bo/._main.c", "broken")]
    {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap();

    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    serde_json::to_writer(
        &mut packer,
        &json!({ "source": main, "sources": [{ "name": "h.c", "text": helper }] }),
    )
    .unwrap();
    let link =
        format!("https://example.org/#v1={}", URL_SAFE_NO_PAD.encode(packer.finish().unwrap()));
    scratch.write("cy.txt", format!("Here is mine:\r\n{link}\r\n"));
    scratch.write("latin.c", b"// \xe9");
    scratch.write("script.py", "");
    scratch.write("false.zip", "text");
    assert_reasons(
        &scratch,
        "mean",
        &[
            ("é 1.C", ""),
            ("ada", ""),
            ("bo.zip", ""),
            (&link, ""),
            ("cy.txt", ""),
            (&link[..link.len() - 20], "the link is damaged"),
            ("latin.c", "latin.c is not UTF-8"),
            ("script.py", "not one for Python"),
            ("false.zip", "not a zip"),
            ("missing.c", "it cannot be read"),
        ],
    );
    grade(&scratch, &["nothing", "ada"])
        .exits(2)
        .says(&["neither a folder nor a built-in exercise"]);
}

#[test]
fn each_wrong_answer_has_its_reason() {
    let scratch = with_exercise();
    let flood = r#"FILE *file = fopen("big", "w"); for (static char block[1 << 20];;) fwrite(block, 1, sizeof block, file);"#;
    let cases = [
        ("oops", "it does not compile.\n0.c:9:13: error: "),
        ("mean = 1.5;", "must call MPI_Reduce or MPI_Allreduce"),
        ("SOLVES mean = 1.502;", "expected: mean 1.5\n printed: mean 1.502100"),
        ("SOLVES mean = 1.5;", "in a strict run on 3 ranks, the output differs"),
        ("SOLVES MPI_Barrier(MPI_COMM_WORLD);", "must do without MPI_Barrier"),
        ("SOLVES if (rank) MPI_Abort(MPI_COMM_WORLD, 0);", "it fails."),
        ("SOLVES MPI_Send(0, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);", "it deadlocks."),
        ("for (;;) puts(\"flood\");", "it takes too long."),
        ("if (!malloc(2l << 30)) abort(); SOLVES", "it fails."),
        (flood, "more than 256 MiB of files"),
    ];
    let names = Vec::from_iter((0..cases.len()).map(|number| format!("{number}.c")));
    for (name, (body, _)) in names.iter().zip(cases) {
        scratch.write(name, program(&body.replace("SOLVES", SOLVES)));
    }
    assert_reasons(
        &scratch,
        "mean",
        &Vec::from_iter(names.iter().zip(cases).map(|(name, case)| (&**name, case.1))),
    );
}

#[test]
fn a_submission_cannot_read_the_teachers_files() {
    let scratch = with_exercise();
    let solution = scratch.path("mean/solution.c");
    scratch.write("includes.c", format!("#include \"{}\"", solution.display()));
    scratch.write("climbs.c", format!("#include \"../../../../..{}\"", solution.display()));
    scratch.write(
        "assembles.c",
        format!("asm(\".incbin \\\"{}\\\"\");\n{}", solution.display(), program(SOLVES)),
    );
    scratch.write(
        "opens.c",
        program(&format!("if (fopen(\"{}\", \"r\")) {SOLVES}", solution.display())),
    );
    scratch.write("linked/notes.txt", "");
    symlink(&solution, scratch.path("linked/main.c")).unwrap();
    assert_reasons(
        &scratch,
        "mean",
        &[
            ("includes.c", "file not found"),
            ("climbs.c", "file not found"),
            ("assembles.c", "inline assembly is disabled"),
            ("opens.c", "the output differs"),
            ("linked", "it has no source"),
        ],
    );
}

#[test]
fn students_text_stays_text_in_a_spreadsheet() {
    let scratch = with_exercise();
    scratch.write("=1+1, \"x\".c", program(r#"puts("\033[2J,\"");"#));
    let wanted = r#"submission,solved,reason
"'=1+1, ""x"".c",no,"in a strict run on 2 ranks, the output differs. expected: mean 1.5 printed: \u{1b}[2J,"""
mean/solution.c,yes,
"#;
    assert_eq!(
        grade(&scratch, &["mean", "=1+1, \"x\".c", "mean/solution.c"]).exits(0).stdout,
        wanted
    );
}

#[test]
fn a_built_in_exercise_is_graded_in_c_and_in_python() {
    let (scratch, name) = (Scratch::new(), "04-find-the-deadlock");
    let files = ["solution.c", "solution.py", "starter.py"]
        .map(|it| root().join("exercises").join(name).join(it));
    let files = files.each_ref().map(|it| it.to_str().unwrap());
    scratch.write("silent.py", "from mpi4py import MPI\nr, n = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.size\nprint('Rank', r, 'got', ((r - 1) % n) ** 2)");
    assert_reasons(
        &scratch,
        name,
        &[(files[0], ""), (files[1], ""), (files[2], "deadlocks"), ("silent.py", "must call")],
    );
}

#[test]
fn run_writes_its_result_as_json() {
    let scratch = Scratch::new();
    let module = scratch.program("ends", "if (rank == 1) MPI_Abort(WORLD, 5);");
    let result = |ranks, status| {
        finish(job(ranks, &["--json", "result.json"], &module).current_dir(scratch.folder()))
            .exits(status);
        serde_json::from_slice::<Value>(&fs::read(scratch.path("result.json")).unwrap()).unwrap()
    };
    assert_eq!(result(1, 0)["outcome"]["kind"], "success");
    let failed = result(2, 5);
    assert_eq!((&failed["status"], &failed["outcome"]["detail"]["rank"]), (&json!(5), &json!(1)));
    assert!(failed["report"].as_str().unwrap().contains("MPI_Abort"), "{failed}");
}

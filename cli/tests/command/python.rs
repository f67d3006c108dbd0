//! Python scripts: what they import, and how their mistakes are reported.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{
    Finished, Scratch, finish, finish_with_input, in_browser, job, rmpi_wasm, target,
};

const START: &str = "from mpi4py import MPI\ncomm = MPI.COMM_WORLD\nrank = comm.rank\n";

/// Runs `app.py`, whose `body` starts on line 4, from its folder.
fn run(scratch: &Scratch, ranks: u32, options: &[&str], body: &str) -> Finished {
    scratch.write("app.py", format!("{START}{body}\n"));
    finish(job(ranks, options, Path::new("app.py")).current_dir(scratch.folder()))
}

fn mpiexec(scratch: &Scratch, args: &[&str]) -> Finished {
    let mut command = Command::new(target().join("share/rmpi-wasm/bin/mpiexec"));
    command
        .envs(crate::support::variables_of(&rmpi_wasm()))
        .args(in_browser().then_some("--browser"));
    finish(command.args(args).current_dir(scratch.folder()))
}

#[test]
fn a_deadlock_names_the_line_in_each_file() {
    let scratch = Scratch::new();
    scratch
        .write("helper.py", "def fetch(comm):\n    if comm:\n        return comm.recv(source=0)\n");
    let body = "import helper\nhelper.fetch(comm) if rank else comm.recv(source=1)";
    for options in [&[][..], &["--check", "--nodes", "2"]] {
        run(&scratch, 2, options, body).exits(1).says(&[
            "in <module> at app.py:5\n        5 | helper.fetch(comm) if rank",
            "in fetch at helper.py:3\n        3 | return comm.recv(source=0)\n",
            "cycle: rank 0 -> 1 -> 0",
        ]);
    }
}

#[test]
fn an_uncaught_exception_ends_the_job_with_its_traceback() {
    let scratch = Scratch::new();
    let body = "def share(total):\n    return total / (rank - 1)\nshare(6)\ncomm.Barrier()";
    let ran = run(&scratch, 3, &[], body).exits(1).says(&[
        "Traceback (most recent call last):\n  File \"app.py\", line 6, in <module>\n    share(6)\n",
        "rank 1 failed: ZeroDivisionError was not caught: division by zero\n    in share at app.py:5\n",
    ]);
    assert!(!ran.stderr.contains("refused"), "{ran}");
    run(&scratch, 1, &[], "print(1 +)")
        .exits(1)
        .says(&["SyntaxError was not caught", "app.py:4\n"]);
    run(&scratch, 2, &[], "if rank: comm.Abort(5)").exits(5).says(&["app.py:4\n"]);
    run(&scratch, 2, &[], "raise SystemExit(3)").exits(3);
}

#[test]
fn checks_seeds_and_profiles_work() {
    let scratch = Scratch::new();
    let both_send = "comm.send(1, dest=1 - rank)\ncomm.recv()";
    run(&scratch, 2, &["--check"], both_send)
        .exits(1)
        .says(&["sends before it receives", "app.py:4\n"]);
    run(&scratch, 2, &["--profile"], both_send).exits(0).says(&["MPI_Send at app.py:4\n"]);
    run(&scratch, 2, &["--trace", "trace.json"], both_send).exits(0);
    assert!(
        fs::read_to_string(scratch.path("trace.json"))
            .unwrap()
            .contains(r#""file":"app.py","line":5"#)
    );
    let racy = "import random\nprint([comm.recv() for _ in range(3)] if rank == 0 else comm.send(random.random(), dest=0))";
    let output = |seed| run(&scratch, 4, &["--seed", seed], racy).exits(0).stdout;
    assert_eq!(output("1"), output("1"));
    assert_ne!(output("1"), output("2"));
    let order = "print([comm.recv() for _ in range(2)]) if rank == 0 else comm.send(rank, dest=0)";
    run(&scratch, 3, &["--explore", "4"], order).exits(1).says(&["app.py:4"]);
}

#[test]
fn a_script_runs_however_it_was_saved() {
    let scratch = Scratch::new();
    scratch.write("dé jà/random.py", "\u{feff}NAME = 'é'\r\n");
    let source =
        "\u{feff}import random, sys\r\nprint(random.NAME, input(), sys.argv[1:])\r\nassert 0\r\n";
    let script = scratch.write("dé jà/my app.py", source);
    let ran = finish_with_input(job(1, &[], &script).args(["-x", "a b"]), b"in\n").exits(1);
    assert_eq!(ran.says(&["my app.py:3\n        3 | assert 0\n"]).stdout, "é in ['-x', 'a b']\n");
}

#[test]
fn packages_come_from_a_folder_or_a_wheel() {
    let scratch = Scratch::new();
    scratch.write("site/shapes/__init__.py", "from .square import SIDES\n");
    scratch.write(
        "site/shapes/square.py",
        "import pkgutil\nSIDES = pkgutil.get_data('shapes', 'sides.txt')\n",
    );
    scratch.write("site/shapes/sides.txt", "4");
    scratch.write("site/fast.cpython-313-x86_64-linux-gnu.so", "\x7fELF");
    let wheel = "colours-1-py3-none-any.whl";
    let mut zip = Command::new(target().join("python/tools/bin/python3"));
    scratch.write("wheel/colours.py", "RED = 1\n");
    finish(
        zip.args(["-m", "zipfile", "-c", wheel, "wheel/colours.py"]).current_dir(scratch.folder()),
    )
    .exits(0);

    let options = ["--packages", "site", "--packages", wheel];
    let ran =
        run(&scratch, 2, &options, "import shapes, colours\nprint(shapes.SIDES, colours.RED)");
    assert_eq!(ran.exits(0).stdout, "b'4' 1\nb'4' 1\n");
    run(&scratch, 1, &options[..2], "import fast")
        .exits(1)
        .says(&["fast is compiled, and only pure-Python"]);
    let compiled = "fast-1-cp313-cp313-manylinux_2_28_x86_64.whl";
    fs::copy(scratch.path(wheel), scratch.path(compiled)).unwrap();
    run(&scratch, 1, &["--packages", compiled], "").exits(2).says(&["it has compiled code"]);
}

#[test]
fn mpiexec_takes_the_usual_command_lines() {
    let scratch = Scratch::new();
    scratch.write("app.py", format!("{START}import sys\nprint(rank, *sys.argv)\n"));
    for python in [&["python"][..], &["python3", "-u"], &["/usr/bin/python3", "-m", "mpi4py"], &[]]
    {
        let ran =
            mpiexec(&scratch, &[&["-n", "2"], python, &["./app.py", "-m", "x"]].concat()).exits(0);
        assert_eq!(ran.stdout.replace("./", "").matches(" app.py -m x\n").count(), 2, "{ran}");
    }
    let ran = mpiexec(&scratch, &["-n", "1", "python", "-c", "print(open('app.py').read(4))"]);
    assert_eq!(ran.exits(0).stdout, "from\n");

    scratch.write("site/extra.py", "");
    let import = |option| {
        mpiexec(
            &scratch,
            &["-n", "1", "-env", "PYTHONPATH", "site", "python", option, "-c", "import extra"],
        )
    };
    import("-u").exits(0);
    import("-E").exits(1).says(&["No module named 'extra'"]);
    import("-I").exits(2).says(&["option -I not recognized"]);
}

#[test]
fn futures_run_with_and_without_spawning() {
    let scratch = Scratch::new();
    let source = "from mpi4py.futures import MPIPoolExecutor\ndef square(n):\n    return n * n\n\
        if __name__ == '__main__':\n    with MPIPoolExecutor(2) as pool:\n        print(sum(pool.map(square, range(10))))\n";
    scratch.write("pool.py", source);
    for args in [&["-n", "3", "python", "-m", "mpi4py.futures"][..], &["-n", "1", "python"]] {
        assert_eq!(mpiexec(&scratch, &[args, &["pool.py"]].concat()).exits(0).stdout, "285\n");
    }
}

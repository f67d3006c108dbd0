//! `submit` feels like `run`, and `job` manages what it leaves.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;

use super::*;
use crate::support::{collect, finish_with_input, job, root, start};

#[test]
fn output_reports_and_statuses_are_those_of_run() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let body = r#"int x = 0, how = atoi(argv[1]);
        if (!rank) printf("%s %s %s\nno newline", argv[0], argv[2], getenv("A")), fputs("complaint", stderr);
        if (!rank) fflush(stdout);
        MPI_Barrier(WORLD);
        if (how == 1 && rank == 1) return 7;
        if (how == 2 && rank == 1) MPI_Abort(WORLD, 9);
        if (how == 3 && rank == 1) *(volatile int *)-8 = 1;
        if (how == 4) MPI_Recv(&x, 1, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);
        if (how == 5 && rank == 1) MPI_Send(&x, 1, MPI_INT, 9, 0, WORLD);
        while (how == 6) sleep(1);
        if (how == 7 && !rank) { void *volatile block = malloc(64 << 20); assert(!block); }
        if (how == 8) MPI_Send(&x, 1, MPI_INT, !rank, 0, WORLD), MPI_Recv(&x, 1, MPI_INT, !rank, 0, WORLD, MPI_STATUS_IGNORE);"#;
    let module = service.scratch.program("ends é \"50%\"", body);
    let cases: [(&[&str], i32); 9] = [
        (&["--tag-output", "--seed", "3"], 0),
        (&[], 7),
        (&[], 9),
        (&[], 134),
        (&[], 1),
        (&[], 6),
        (&["--timeout", "2.5"], 110),
        (&["--max-memory", "32M"], 0),
        (&["--check"], 1),
    ];
    for (how, (options, status)) in cases.into_iter().enumerate() {
        let options = [options, &["--env", "A=b c"]].concat();
        let [ran, submitted] = [job(2, &options, &module), ada.submit(2, &options, &module)]
            .map(|mut it| finish(it.args([&how.to_string(), "--é $x"])).exits(status));
        assert_eq!((submitted.stdout, submitted.stderr), (ran.stdout, ran.stderr), "case {how}");
    }
}

#[test]
fn any_bytes_pass_through_in_both_directions() {
    let service = Service::start(&[]);
    let body = "static char block[70000]; for (int n; (n = read(0, block, sizeof block)) > 0;) fwrite(block, 1, n, stdout);";
    let module = service.scratch.program("cat", body);
    let mut random = fastrand::Rng::with_seed(1);
    let bytes: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(3 << 20).collect();
    let input = service.scratch.write("input", &bytes);
    let ada = service.tenant("ada", &[]);
    let live = ada.submit(1, &[], &module).stdin(File::open(&input).unwrap()).output().unwrap();
    assert!(live.stdout == bytes, "{}", String::from_utf8_lossy(&live.stderr));

    let id = ada.submit(1, &["--detach"], &module).stdin(File::open(&input).unwrap()).output();
    let id = String::from_utf8(id.unwrap().stdout).unwrap();
    assert!(ada.command(&["job", "follow", id.trim()]).output().unwrap().stdout == bytes);
    for options in [&["--detach"][..], &["--detach", "--stdin", "-"]] {
        let id = finish_with_input(&mut ada.submit(1, options, &module), b"piped").exits(0).stdout;
        assert_eq!(ada.job(&["follow", id.trim()]).exits(0).stdout, "piped");
    }

    let mut waiting = start(&mut ada.submit(1, &["--detach"], &module));
    let said = BufReader::new(waiting.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(said.contains("waiting for the end of stdin") && said.contains("--stdin /dev/null"));
    drop(waiting.stdin.take());
    collect(waiting).exits(0);
}

#[test]
fn a_prompt_comes_before_its_answer_and_unread_input_is_left_alone() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let ask = r#"int n; puts("up"); scanf("%d", &n); printf("%d\n", n * n);"#;
    let mut client = ada.start(1, &service.scratch.program("ask", ask));
    client.stdin.as_mut().unwrap().write_all(b"12\n").unwrap();
    assert_eq!(collect(client).exits(0).stdout, "144\n");

    let mut input = File::open(service.scratch.write("input", "untouched")).unwrap();
    let mut sum = ada.submit(2, &[], &service.scratch.program("sum", SUM));
    assert_eq!(sum.stdin(input.try_clone().unwrap()).output().unwrap().stdout, b"1\n");
    assert_eq!(std::io::read_to_string(&mut input).unwrap(), "untouched");
}

#[test]
fn input_that_breaks_off_does_not_pass_for_its_end() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let body = r#"getchar(); puts("up"); while (getchar() != EOF) {} puts("down");"#;
    let mut client = start(&mut ada.submit(1, &[], &service.scratch.program("read", body)));
    client.stdin.as_mut().unwrap().write_all(b"x").unwrap();
    BufReader::new(client.stdout.take().unwrap()).lines().next();
    client.kill().unwrap();
    client.wait().unwrap();
    let followed = ada.job(&["follow", ada.jobs()[0]["id"].as_str().unwrap()]);
    assert_eq!(followed.exits(74).says(&["input broke off"]).stdout, "up\n");
}

#[test]
fn files_go_in_and_those_that_changed_come_out() {
    let service = Service::start(&[]);
    let (ada, scratch) = (service.tenant("ada", &[]), &service.scratch);
    for name in ["data/é \"1\" 50%41.txt", "data/same", "data/old", "data/edited", "elsewhere/far"]
    {
        scratch.write(name, "\u{feff}text\r\n");
    }
    fs::create_dir(scratch.path("data/empty")).unwrap();
    let body = r#"char text[32] = ""; FILE *file = fopen("data/é \"1\" 50%41.txt", "r");
        fread(text, 1, 31, file);
        assert(!access("far", R_OK) && !access("named/so", R_OK));
        if (!rank) assert(!rename("data/old", "data/new")), fputs("x", file = fopen("data/edited", "r+")), fclose(file);
        MPI_File out; MPI_File_open(WORLD, "data/empty/out ü", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &out);
        MPI_File_write_ordered(out, text, strlen(text), MPI_CHAR, MPI_STATUS_IGNORE);
        MPI_File_close(&out);"#;
    let module = scratch.program("files", body);
    let far = scratch.path("elsewhere/far").display().to_string();
    let inputs = ["-i", "./data/", "-i", &far, "-i", &format!("{far}::named/so")];
    let submit = |more: &[&str]| {
        finish(ada.submit(2, &[&inputs, more].concat(), &module).current_dir(scratch.folder()))
    };
    assert_eq!(submit(&["-o", "out"]).exits(0).stderr, "");
    assert_eq!(
        fs::read_to_string(scratch.path("out/data/empty/out ü")).unwrap(),
        "\u{feff}text\r\n".repeat(2)
    );

    let hint = submit(&[]).exits(0);
    let id = ada.jobs()[0]["id"].as_str().unwrap().to_owned();
    hint.says(&[&format!("rmpi-wasm job fetch {id}")]);
    let fetched = finish(ada.command(&["job", "fetch", &id, "-o"]).arg(scratch.path("again")));
    assert_eq!(fetched.exits(0).sorted_lines(), ["data/edited", "data/empty/out ü", "data/new"]);
    submit(&["-i", "absent"]).exits(2).says(&["cannot send absent"]);
    submit(&["-i", "data/same::../up"]).exits(2).says(&["not a relative path"]);
    submit(&["-i", "data/same"]).exits(2).says(&["cannot make \"data/same\""]);
}

#[test]
fn a_job_spawns_the_modules_that_came_with_it() {
    let service = Service::start(&[]);
    let child = service.scratch.program("child", SUM);
    let body = r#"MPI_Comm c; MPI_Comm_spawn("child", MPI_ARGV_NULL, 4, MPI_INFO_NULL, 0, WORLD, &c, MPI_ERRCODES_IGNORE);"#;
    let mut submit = service.tenant("ada", &["ranks=6"]).submit(
        2,
        &["--spawn", child.to_str().unwrap()],
        &service.scratch.program("parent", body),
    );
    assert_eq!(finish(&mut submit).exits(0).stdout, "6\n");
}

#[test]
fn the_examples_give_what_they_give_under_run() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    for name in ["pi", "heat"] {
        let module = service.scratch.compile(&root().join(format!("examples/c/{name}.c")), &[]);
        let ran = finish(&mut job(8, &[], &module)).exits(0);
        assert_eq!(
            finish(&mut ada.submit(8, &[], &module)).exits(0).sorted_lines(),
            ran.sorted_lines()
        );
    }
}

#[test]
fn a_status_has_the_time_and_memory_used() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let body = r#"char *volatile block = malloc(100 << 20); memset(block, 1, 100 << 20);
        for (double until = MPI_Wtime() + 0.5; MPI_Wtime() < until;) {}
        puts("up"); getchar();"#;
    let mut client = ada.start(1, &service.scratch.program("use", body));
    let check = |job: &Value, state| {
        let number = |name: &str| job[name].as_f64().unwrap();
        assert_eq!(job["state"], state);
        assert!((100.0..200.0).contains(&(number("peak_memory") / f64::from(1 << 20))), "{job}");
        assert!(number("wall_seconds") >= 0.5 && number("cpu_seconds") > 0.0, "{job}");
    };
    eventually(|| ada.jobs()[0]["peak_memory"].as_u64() >= Some(100 << 20));
    check(&ada.jobs()[0], "running");
    drop(client.stdin.take());
    collect(client).exits(0);
    check(&ada.jobs()[0], "succeeded");
    let table = ada.job(&["list"]).exits(0).stdout;
    assert!(
        table.starts_with("ID  ") && table.contains(" MiB ") && table.ends_with("use.wasm\n"),
        "{table}"
    );
}

#[test]
fn jobs_are_cancelled_whether_they_wait_or_run() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &["running=1"]);
    let module = service.scratch.program("sleep", SLEEP);
    let client = ada.start(1, &module);
    let (running, queued) = (ada.jobs()[0]["id"].clone(), ada.detach(1, &module, &[]));
    ada.job(&["remove", &queued]).exits(2).says(&["has not ended"]);
    ada.job(&["fetch", &queued]).exits(2).says(&["has not ended"]);
    for id in [&queued, running.as_str().unwrap(), &queued] {
        assert!(ada.job(&["cancel", id]).exits(0).stdout.contains(" cancelled "));
    }
    collect(client).exits(130).says(&["the job was cancelled"]);
    assert!(service.workers().is_empty() && ada.status(&queued)["started"].is_null());
}

#[test]
fn ctrl_c_and_a_closed_pipe_end_the_job_too() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let body = r#"fputs("so far", stderr); while (forever) puts("up"), usleep(10000);"#;
    let module = service.scratch.program("chat", body);
    let client = ada.start(1, &module);
    kill_process(Pid::from_child(&client), Signal::INT).unwrap();
    let ran = collect(client).says(&["so far"]);
    assert_eq!(ran.status.signal(), Some(2));
    assert_eq!(ada.jobs()[0]["state"], "cancelled");

    let mut client = ada.start(1, &module);
    drop(client.stdout.take());
    assert_eq!(collect(client).exits(141).stderr, "");
    assert_eq!(ada.jobs()[0]["state"], "cancelled");
}

#[test]
fn what_is_missing_or_wrong_is_named() {
    let service = Service::start(&[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    let with = |name: &str, value: &str| finish(ada.submit(1, &[], &sum).env(name, value));
    with("RMPI_WASM_TOKEN", "").exits(2).says(&["set RMPI_WASM_TOKEN"]);
    with("RMPI_WASM_TOKEN", "guess").exits(2).says(&["the token is unknown"]);
    with("RMPI_WASM_TOKEN", &format!("\u{feff}{}\r\n", ada.token)).exits(0);
    with("RMPI_WASM_SERVER", service.address()).exits(2).says(&["http://HOST:PORT"]);
    finish(ada.submit(1, &[], &sum).env_remove("RMPI_WASM_SERVER")).exits(2).says(&["--server"]);
    finish(&mut ada.submit(0, &[], &sum)).exits(2).says(&["at least one rank"]);
    finish(&mut ada.submit(1, &[], &sum.with_extension("c"))).exits(2).says(&["not a WebAssembly"]);
    ada.job(&["status", "../tenant"]).exits(2).says(&["is not a job's id"]);
    drop(service);
    ada.job(&["list"]).exits(2).says(&["cannot reach the service"]);
}

#[test]
fn a_python_script_runs_within_the_default_limits() {
    let (service, scratch) = (Service::start(&[]), Scratch::new());
    let tenant = service.tenant("ada", &[]);
    scratch.write("helper.py", "import numpy\nTOTAL = numpy.arange(4).sum()\n");
    let script = scratch.write(
        "app.py",
        "import helper\nfrom mpi4py import MPI\nprint(MPI.COMM_WORLD.allreduce(helper.TOTAL))\n",
    );
    assert_eq!(finish(&mut tenant.submit(8, &[], &script)).exits(0).stdout, "48\n".repeat(8));
    let script = scratch.write("app.py", "import threading\nthreading.Thread().start()\n");
    finish(&mut tenant.submit(1, &[], &script)).says(&["past the limit \"threads\""]);
}

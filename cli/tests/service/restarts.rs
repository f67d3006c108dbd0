//! Crashes, drains and what is kept.

use super::*;
use crate::support::{collect, root, start};

#[test]
fn after_kill_9_every_accepted_job_is_there_and_no_child() {
    let mut service = Service::start(&["--slots", "1"]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    let ended = ada.detach(4, &sum, &[]);
    ada.job(&["follow", &ended]).exits(0);
    let body = r#"fclose(fopen("so far", "w")); puts("up"); while (forever) {}"#;
    let running = ada.start(1, &service.scratch.program("spin", body));
    let interrupted = ada.jobs()[0]["id"].as_str().unwrap().to_owned();
    let queued: Vec<_> = (1..6).map(|ranks| ada.detach(ranks, &sum, &[])).collect();
    let waiting = start(&mut ada.submit(8, &[], &sum));
    eventually(|| service.log().matches("/v1/jobs/{id}/log").count() == 3);
    let workers = service.workers();
    assert_eq!(workers.len(), 1);

    service.signal(Signal::KILL);
    eventually(|| workers.iter().copied().all(has_gone));
    let log = service.state().join("jobs").join(&interrupted).join("log");
    std::io::Write::write_all(&mut File::options().append(true).open(log).unwrap(), b"{\"ki")
        .unwrap();
    let stray = service.scratch.write("state/jobs/half-sent/files/a/b", "");
    service.restart(&[]);

    collect(running).exits(69).says(&["interrupted"]);
    assert_eq!(collect(waiting).exits(0).stdout, "28\n");
    assert_eq!(ada.job(&["follow", &interrupted]).exits(69).stdout, "up\n");
    let status = ada.status(&interrupted);
    assert_eq!((&status["state"], &status["files"]), (&"interrupted".into(), &1.into()));
    assert_eq!(ada.job(&["follow", &ended]).exits(0).stdout, "6\n");
    for (id, sum) in queued.iter().zip(["0\n", "1\n", "3\n", "6\n", "10\n"]) {
        assert_eq!(ada.job(&["follow", id]).exits(0).stdout, sum);
    }
    assert!(ada.jobs().len() == 8 && !stray.exists());
}

#[test]
fn a_kill_at_any_moment_loses_no_submission_and_makes_none_twice() {
    let mut service = Service::start(&[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(9), Vec::new());
    for _ in 0..8 {
        accepted.push(ada.detach(3, &sum, &[]));
        let clients: Vec<_> = (0..6)
            .map(|_| start(&mut ada.submit(3, &["--detach", "--stdin", "/dev/null"], &sum)))
            .collect();
        std::thread::sleep(Duration::from_millis(random.u64(..60)));
        service.signal(Signal::KILL);
        service.restart(&[]);
        accepted
            .extend(clients.into_iter().map(|it| collect(it).exits(0).stdout.trim().to_owned()));
    }
    assert_eq!(ada.jobs().len(), accepted.len());
    for id in accepted {
        let ran = ada.job(&["follow", &id]);
        assert!(
            ran.stdout == "3\n" && ran.status.success() || ran.stderr.contains("interrupted"),
            "{ran}"
        );
    }
}

#[test]
fn sigterm_lets_running_jobs_end_and_keeps_the_queue() {
    let mut service = Service::start(&["--slots", "1"]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    let mut running = ada.start(1, &service.scratch.program("wait", WAIT));
    let queued = ada.detach(3, &sum, &[]);
    service.signal(Signal::TERM);
    eventually(|| service.log().contains("draining"));
    assert_eq!(http::get(&service, "/healthz", None).0, 503);
    let refused = finish(&mut ada.submit(1, &["--retry", "0.1"], &sum));
    refused.exits(2).says(&["the service is stopping"]);
    drop(running.stdin.take());
    assert_eq!(collect(running).exits(0).stdout, "down\n");
    assert!(service.child.wait().unwrap().success());
    assert_eq!(service.log().matches("job started").count(), 1);

    service.restart(&["--drain", "0.2"]);
    assert_eq!(ada.job(&["follow", &queued]).exits(0).stdout, "3\n");
    let endless = ada.start(1, &service.scratch.program("sleep", SLEEP));
    let workers = service.workers();
    service.signal(Signal::TERM);
    collect(endless).exits(69).says(&["interrupted"]);
    assert!(service.child.wait().unwrap().success() && workers.into_iter().all(has_gone));
}

#[test]
fn a_worker_that_is_killed_fails_only_its_job() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let client = ada.start(1, &service.scratch.program("sleep", SLEEP));
    kill_process(Pid::from_raw(service.workers()[0] as i32).unwrap(), Signal::KILL).unwrap();
    collect(client).exits(70).says(&["could not run the job"]);
    assert!(service.log().contains("SIGKILL"));
    finish(&mut ada.submit(1, &[], &service.scratch.program("sum", SUM))).exits(0);
}

#[test]
fn a_job_is_kept_for_the_stated_time() {
    let service = Service::start(&["--keep", "2s"]);
    let ada = service.tenant("ada", &[]);
    let mut long = ada.start(1, &service.scratch.program("wait", WAIT));
    let began = Instant::now();
    finish(&mut ada.submit(1, &[], &service.scratch.program("sum", SUM))).exits(0);
    eventually(|| fs::read_dir(service.state().join("jobs")).unwrap().count() == 1);
    assert!(began.elapsed() >= Duration::from_secs(2));
    assert_eq!(ada.jobs().iter().map(|job| &job["state"]).collect::<Vec<_>>(), ["running"]);
    drop(long.stdin.take());
    collect(long).exits(0);
}

/// `state-1.sql` and these files are what a release with the first schema has stored.
#[test]
fn a_state_of_the_first_schema_opens_whole_and_a_later_one_is_refused() {
    let mut service = Service::start(&[]);
    service.signal(Signal::KILL);
    service.child.wait().unwrap();
    fs::remove_dir_all(service.state()).unwrap();
    let scratch = &service.scratch;
    let log = r#"{"kind":"output","rank":0,"stream":"stdout","text":"kept\n"}
{"kind":"output","rank":1,"stream":"stdout","base64":"/wo="}
{"kind":"reading"}
{"kind":"notice","text":"a remark","facts":null}
{"kind":"output","rank":0,"stream":"stdout","text":"torn by a full di"#;
    scratch.write("state/jobs/01/log", log);
    scratch.write("state/jobs/01/files/result", "42");
    scratch.write("state/jobs/02/log", "");
    scratch.write("state/jobs/02/files/input", "");
    scratch.write("state/jobs/02/given/0.wasm", fs::read(scratch.program("sum", SUM)).unwrap());
    let path = service.state().join("service.sqlite");
    let execute =
        |sql: &str| rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    execute(&fs::read_to_string(root().join("tests/released/state-1.sql")).unwrap());

    service.restart(&["--keep", "1000y"]);
    let ada = service.with_token("rmpi_kept");
    let ran = ada.job(&["follow", "01"]).exits(110).says(&["a remark", "past the limit \"cpu\""]);
    assert_eq!(ran.stdout, "kept\n\u{fffd}\n");
    finish(ada.command(&["job", "fetch", "01"]).current_dir(service.scratch.folder())).exits(0);
    assert_eq!(fs::read_to_string(service.scratch.path("result")).unwrap(), "42");
    assert_eq!(ada.job(&["follow", "02"]).exits(0).stdout, "3\n");
    assert!(service.operate(&["list"]).stdout.ends_with("ranks 8\n"));
    finish(&mut ada.submit(1, &[], &service.scratch.path("sum.wasm"))).exits(0);
    assert_eq!(service.operate(&["jobs", "ada"]).exits(0).stdout.lines().count(), 4);

    execute("PRAGMA user_version = 1000");
    service.operate(&["list"]).exits(2).says(&["schema has version 1000"]);
}

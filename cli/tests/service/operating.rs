//! What an operator meets: full disks, restarts, certificates, and the tenants' jobs.

use std::io::Write;

use super::*;
use crate::support::{collect, job, shell, start, under};

#[test]
fn a_full_disk_is_named_and_what_was_written_stays() {
    let scratch = Scratch::new();
    let chat = scratch.program("chat", r#"for (int i = 0; forever; i++) printf("%0999d\n", i);"#);
    let script = r#"mkdir state; mount -t tmpfs -o size=5M none state
        "$0" tenant add ada --state state; exec "$0" serve --listen 127.0.0.1:0 --state state"#;
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-ec", script]);
    let mut serve = under(unshare, &rmpi_wasm());
    let serve = start(serve.current_dir(scratch.folder()));
    let mut serve = scopeguard::guard(serve, |mut serve| drop((serve.kill(), serve.wait())));
    let mut lines = BufReader::new(serve.stdout.take().unwrap()).lines().map(Result::unwrap);
    drop(serve.stderr.take());
    let (token, url) = (lines.next().unwrap(), lines.next().unwrap());
    let ada = Tenant { url, token, authority: None };

    let ran = finish(&mut ada.submit(1, &[], &chat)).exits(74).says(&["disk is full"]);
    let whole: Vec<_> = ran.stdout.split_inclusive('\n').filter(|it| it.ends_with('\n')).collect();
    assert!(whole.len() > 1000);
    assert!(whole.iter().enumerate().all(|(at, line)| line.trim().parse() == Ok(at)));
    let id = ada.newest();
    assert_eq!(ada.job(&["follow", &id]).exits(74).says(&["disk is full"]).stdout, ran.stdout);

    let input = scratch.write("input", vec![0; 16 << 20]);
    let sum = scratch.program("sum", SUM);
    finish(&mut ada.submit(1, &["-i", input.to_str().unwrap()], &sum))
        .exits(2)
        .says(&["disk is full"]);
    ada.job(&["remove", &id]).exits(0);
    assert_eq!(finish(&mut ada.submit(3, &[], &sum)).exits(0).stdout, "3\n");
}

#[test]
fn the_files_of_jobs_that_end_in_a_drain_are_saved() {
    let mut service = Service::start(&["--drain", "2"]);
    let ada = service.tenant("ada", &[]);
    let module =
        service.scratch.program("make", &format!(r#"{PUT} put("made", "so far"); {WAIT}"#));
    let [mut ending, mut endless] = ["ending", "endless"].map(|name| {
        until_up(&mut ada.submit(1, &["-o", service.scratch.path(name).to_str().unwrap()], &module))
    });
    let _open = endless.stdin.take();
    service.signal(Signal::TERM);
    drop(ending.stdin.take());
    assert!(matches!(collect(ending).status.code(), Some(0 | 69)));
    collect(endless).exits(69).says(&["interrupted"]);
    for name in ["ending/made", "endless/made"] {
        assert_eq!(fs::read_to_string(service.scratch.path(name)).unwrap(), "so far");
    }
    assert!(service.child.wait().unwrap().success());
}

#[test]
fn a_submission_waits_for_a_service_that_restarts() {
    let mut service = Service::start(&[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    let mut holder = ada.start(1, &service.scratch.program("wait", WAIT));
    service.signal(Signal::TERM);
    eventually(|| service.log().contains("draining"));
    let mut client = start(&mut ada.submit(3, &[], &sum));
    let said = BufReader::new(client.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(said.ends_with("the service is stopping; trying again for 1m 30s"), "{said}");
    drop(holder.stdin.take());
    collect(holder).exits(0);
    service.restart(&[]);
    assert_eq!(collect(client).exits(0).stdout, "3\n");
    assert_eq!(ada.jobs().len(), 2);

    service.signal(Signal::KILL);
    finish(&mut ada.submit(1, &["--retry", "0.3"], &sum)).exits(2).says(&["cannot reach"]);
}

#[test]
fn sighup_reloads_the_certificate_and_ends_nothing() {
    let scratch = Scratch::new();
    let setup = with_tls(&scratch, Setup::default());
    let service = Service::start_with(scratch, setup, &[]);
    let (scratch, new) = (&service.scratch, service.tenant("ada", &[]));
    let authority = Some(scratch.write("old.pem", fs::read(scratch.path("cert.pem")).unwrap()));
    let old = Tenant { authority, ..service.with_token(&new.token) };
    let client =
        old.start(1, &scratch.program("up", r#"puts("up"); while (access("no", F_OK)) sleep(1);"#));
    let reload = |said: &str| {
        let before = service.log().matches(said).count();
        service.signal(Signal::HUP);
        eventually(|| service.log().matches(said).count() > before);
    };

    scratch.write("key.pem", "half written");
    reload("cannot reload the certificate");
    old.job(&["list"]).exits(0);
    let usual =
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=head -keyout key.pem -out cert.pem";
    shell(scratch, usual).exits(0);
    reload("certificate reloaded");
    let (sum, remedy) = (scratch.program("sum", SUM), ["-addext basicConstraints=CA:FALSE"]);
    assert!(
        !finish(&mut new.submit(1, &[], &sum)).exits(2).says(&remedy).stderr.contains("again for")
    );
    let relay = format!("wss://{}/relay", service.address());
    finish(new.command(&["run", "--relay", &relay]).arg(&sum)).exits(2).says(&remedy);

    make_certificate(scratch);
    reload("certificate reloaded");
    old.job(&["list"]).exits(2).says(&["certificate"]);
    finish(new.command(&["run", "--relay", &relay]).arg(&sum)).exits(0);
    new.job(&["cancel", &new.newest()]).exits(0);
    collect(client).exits(130);
}

#[test]
fn the_operator_lists_and_cancels_any_tenants_jobs() {
    let mut service = Service::start(&[]);
    let (ada, bob) = (service.tenant("ada", &["running=1"]), service.tenant("bob", &[]));
    let module = service.scratch.program("sleep", SLEEP);
    let clients = [&ada, &bob].map(|tenant| tenant.start(1, &module));
    let queued = ada.detach(1, &module, &[]);
    let listed: Vec<Value> =
        serde_json::from_str(&service.operate(&["jobs", "--json"]).stdout).unwrap();
    let rows: Vec<_> = listed.iter().map(|job| [&job["tenant"], &job["state"]]).collect();
    assert_eq!(rows, [["ada", "queued"], ["bob", "running"], ["ada", "running"]]);
    let table = service.operate(&["jobs", "bob"]).exits(0).stdout;
    assert!(table.lines().nth(1).unwrap().starts_with("bob ") && table.lines().count() == 2);
    service.operate(&["jobs", "eve"]).exits(2).says(&["no tenant \"eve\""]);
    service.operate(&["cancel", "00"]).exits(2).says(&["no job \"00\""]);

    let [adas, bobs] = clients;
    assert!(service.operate(&["cancel", &bob.newest()]).exits(0).stdout.contains(" cancelled "));
    collect(bobs).exits(130).says(&["cancelled by the service's operator"]);
    service.signal(Signal::KILL);
    service.child.wait().unwrap();
    service.operate(&["cancel", &queued]).exits(0).says(&["no service runs"]);
    service.restart(&[]);
    collect(adas).exits(69);
    assert_eq!(ada.job(&["follow", &queued]).exits(130).stdout, "");
}

#[test]
fn a_tenant_that_is_removed_leaves_nothing() {
    let mut service = Service::start(&[]);
    let module = service.scratch.program("sleep", &format!(r#"{PUT} put("made", ""); {SLEEP}"#));
    let kept = service.tenant("bob", &[]);
    finish(&mut kept.submit(1, &[], &service.scratch.program("sum", SUM))).exits(0);
    for is_up in [true, false] {
        let ada = service.tenant("ada", &["running=1"]);
        assert!(ada.jobs().is_empty());
        let mut client = ada.start(1, &module);
        ada.detach(1, &module, &[]);
        if !is_up {
            service.signal(Signal::KILL);
            service.child.wait().unwrap();
        }
        service.operate(&["remove", "ada"]).exits(0);
        for folder in ["jobs", "cache"] {
            assert_eq!(fs::read_dir(service.state().join(folder)).unwrap().count(), 1, "{folder}");
        }
        assert!(!service.operate(&["list"]).stdout.contains("ada"));
        client.kill().unwrap();
        collect(client);
    }
    service.restart(&[]);
    assert_eq!(kept.jobs().len(), 1);
    service.operate(&["remove", "ada"]).exits(2).says(&["no tenant \"ada\""]);
}

/// Shared with the tests on clusters.
pub fn check_the_files_of_a_running_job(service: &Service, nodes: &str) {
    let ada = service.tenant("watcher", &[]);
    let input = service.scratch.write("input", "unchanged");
    let body = r#"if (rank == size - 1) mkdir("a", 0777), put("a/é 1", "one"), put("gone", "soon"), symlink("input", "link");
        MPI_Barrier(WORLD);
        if (!rank) puts("up"), getchar();
        MPI_Barrier(WORLD);
        if (rank == size - 1) put("a/é 1", "three"), unlink("gone");
        MPI_Barrier(WORLD);
        if (!rank) puts("again"), getchar();
        MPI_Barrier(WORLD);"#;
    let module = service.scratch.program("grow", &format!("{PUT} {body}"));
    let options = ["--nodes", nodes, "-i", input.to_str().unwrap()];
    let (mut client, id) = (until_up(&mut ada.submit(2, &options, &module)), ada.newest());
    assert_files(&ada, &id, &[("a/é 1", "one"), ("gone", "soon")]);
    ada.job(&["fetch", &id, "link"]).exits(2).says(&["no such file"]);
    client.stdin.as_mut().unwrap().write_all(b"x").unwrap();
    BufReader::new(client.stdout.as_mut().unwrap()).lines().next();
    assert_files(&ada, &id, &[("a/é 1", "three")]);
    drop(client.stdin.take());
    collect(client).exits(0);
    assert_files(&ada, &id, &[("a/é 1", "three")]);
}

#[test]
fn a_running_jobs_files_can_be_fetched() {
    check_the_files_of_a_running_job(&Service::start(&[]), "1");
}

/// Shared with the tests on clusters.
pub fn check_traces(service: &Service, nodes: &str) {
    let (ada, scratch) = (service.tenant("tracer", &[]), &service.scratch);
    let body = r#"int x = 0;
        if (!rank) MPI_Send(&x, 1, MPI_INT, 3, 0, WORLD);
        if (rank == 3) MPI_Recv(&x, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        if (argc > 1) MPI_Ssend(&x, 1, MPI_INT, (rank + 2) % 4, 0, WORLD);"#;
    let module = scratch.program("traced", body);
    let file = scratch.path("trace é.json");
    let options = ["--nodes", nodes, "--profile", "--trace", file.to_str().unwrap()];
    let events = |mut command: Command, args: &[&str], status| {
        finish(command.args(args)).exits(status).says(&["profile: ", "MPI_Recv at traced.c:3"]);
        let trace: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
        let shape = |event: &Value| format!("{} {} {}", event["ph"], event["tid"], event["name"]);
        let mut events: Vec<_> =
            trace["traceEvents"].as_array().unwrap().iter().map(shape).collect();
        events.sort();
        events
    };
    for (args, status) in [(&[][..], 0), (&["deadlock"], 1)] {
        let submitted = events(ada.submit(4, &options, &module), args, status);
        assert!(submitted.iter().any(|event| event.contains("arrival")));
        assert_eq!(submitted, events(job(4, &options, &module), args, status));
    }
}

#[test]
fn submit_traces_and_profiles_as_run_does() {
    check_traces(&Service::start(&[]), "1");
}

#[test]
fn one_machine_takes_no_option_of_a_cluster() {
    let service = Service::start(&[]);
    let (ada, sum) = (service.tenant("ada", &[]), service.scratch.program("sum", SUM));
    finish(&mut ada.submit(4, &["--nodes", "2"], &sum))
        .exits(2)
        .says(&["has one machine", "--job"]);
    for (options, phrase) in [
        (&["--node-cores=2"][..], "are for --cluster slurm or kubernetes"),
        (&["--image=x"], "are for --cluster kubernetes"),
        (&["--cluster=kubernetes", "--srun-option=-x"], "is for --cluster slurm"),
        (&["--cluster=kubernetes"], "add --image"),
        (&["--cluster=slurm", "--node-url=head:7490"], "must have the form"),
    ] {
        let mut serve = rmpi_wasm();
        serve.args(["serve", "--listen=127.0.0.1:0", "--state"]).arg(service.scratch.path("other"));
        finish(serve.args(options)).exits(2).says(&[phrase]);
    }
}

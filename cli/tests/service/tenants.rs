//! Tenants, their tokens and their limits.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::support::{collect, root};

#[test]
fn a_token_is_printed_alone_and_kept_nowhere() {
    let service = Service::start(&[]);
    let ada = service.tenant("Ada Müller", &[]);
    assert!(ada.token.len() > 64 && !ada.token.contains(char::is_whitespace));
    finish(&mut ada.submit(2, &[], &service.scratch.program("sum", SUM))).exits(0);
    let mut search = Command::new("grep");
    search.args(["-r", &ada.token[5..], "state", "log"]).current_dir(service.scratch.folder());
    finish(&mut search).exits(1);
    for path in
        [service.state(), service.state().join("service.sqlite"), service.state().join("jobs")]
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    let events: Vec<Value> =
        service.log().lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let started = events.iter().find(|event| event["message"] == "job started").unwrap();
    assert_eq!((&started["tenant"], &started["job"]), (&"Ada Müller".into(), &ada.jobs()[0]["id"]));
}

#[test]
fn the_operators_mistakes_are_named() {
    let service = Service::start(&[]);
    service.tenant("ada", &[]);
    for (args, phrase) in [
        (&["add", "ada"][..], "a tenant \"ada\" already"),
        (&["add", "a\nb"], "a tenant's name has"),
        (&["revoke", "bob"], "no tenant \"bob\""),
        (&["limit", "ada", "colour=3"], "there are ranks, nodes, threads, memory"),
        (&["limit", "ada", "ranks=0"], "from 1 to"),
        (&["limit", "ada", "memory=lots"], "such as 512M"),
        (&["limit", "ada", "cpu=0.5"], "whole seconds"),
    ] {
        service.operate(args).exits(2).says(&[phrase]);
    }
    let on = |args: &[&str], state: &Path| finish(rmpi_wasm().args(args).arg("--state").arg(state));
    on(&["tenant", "list"], &service.scratch.path("typo")).exits(2).says(&["holds no service's"]);
    on(&["serve", "--listen", "127.0.0.1:0"], &service.state()).exits(2).says(&["another service"]);
    on(&["serve", "--listen", service.address()], &service.scratch.path("new"))
        .exits(2)
        .says(&["cannot listen"]);
}

#[test]
fn limits_change_while_the_service_runs() {
    let service = Service::start(&[]);
    let (ada, sum) = (service.tenant("ada", &["running=1"]), service.scratch.program("sum", SUM));
    let refused = |limit: &str| {
        finish(ada.submit(8, &["-i", "log"], &sum).current_dir(service.scratch.folder()))
            .exits(2)
            .says(&[&format!("past the limit \"{}\"", limit.split_once('=').unwrap().0)])
    };
    finish(&mut ada.submit(65, &[], &sum)).exits(2).says(&["past the limit \"ranks\": 64"]);
    for limit in ["ranks=4", "module=1K", "disk=10", "storage=20K"] {
        service.operate(&["limit", "ada", limit]).exits(0);
        refused(limit);
        service
            .operate(&["limit", "ada", &format!("{}=default", limit.split_once('=').unwrap().0)])
            .exits(0);
    }

    let mut blocker = ada.start(1, &service.scratch.program("wait", WAIT));
    service.operate(&["limit", "ada", "queue=1"]).exits(0);
    let queued = ada.detach(8, &sum, &[]);
    refused("queue=1");
    assert!(service.operate(&["list"]).stdout.ends_with("running 1, queue 1\n"));
    service.operate(&["limit", "ada", "running=2"]).exits(0);
    assert_eq!(ada.job(&["follow", &queued]).exits(0).stdout, "28\n");
    drop(blocker.stdin.take());
    collect(blocker).exits(0);
    assert_eq!(fs::read_dir(service.state().join("jobs")).unwrap().count(), 2);
}

#[test]
fn a_full_store_stops_queued_jobs_until_some_are_removed() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &["running=1", "storage=4M"]);
    let body = r#"puts("up"); getchar(); ftruncate(open("large", O_CREAT | O_WRONLY), 5 << 20);"#;
    let mut filler = ada.start(1, &service.scratch.program("fill", body));
    let sum = service.scratch.program("sum", SUM);
    let queued = ada.detach(1, &sum, &[]);
    drop(filler.stdin.take());
    collect(filler).exits(0);
    ada.job(&["follow", &queued]).exits(137).says(&["past the limit \"storage\""]);
    ada.job(&["remove", ada.jobs()[1]["id"].as_str().unwrap(), &queued]).exits(0);
    assert!(service.operate(&["list"]).stdout.contains(" 0 bytes "));
    finish(&mut ada.submit(1, &[], &sum)).exits(0);
}

#[test]
fn revoking_ends_a_tenants_jobs_and_connections() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &["running=1"]);
    let module = service.scratch.program("sleep", SLEEP);
    let client = ada.start(1, &module);
    ada.detach(1, &module, &[]);
    let relay = format!("ws://{}/relay", service.address());
    let node = until_up(ada.command(&["run", "--relay", &relay]).arg(&module));

    service.operate(&["revoke", "ada"]).exits(0);
    ada.job(&["list"]).exits(2).says(&["revoked"]);
    assert!(!collect(client).says(&["revoked"]).status.success());
    collect(node).exits(69);
    eventually(|| service.log().matches("job ended").count() == 2);
    assert!(
        service.workers().is_empty() && service.operate(&["list"]).stdout.contains(" revoked ")
    );

    let renewed = service.with_token(&service.operate(&["renew", "ada"]).exits(0).stdout);
    assert_eq!(
        renewed.jobs().iter().map(|job| &job["state"]).collect::<Vec<_>>(),
        ["cancelled"; 2]
    );
    ada.job(&["list"]).exits(2);
}

#[test]
fn another_tenants_job_is_as_unknown_as_none() {
    let service = Service::start(&[]);
    let (ada, bob) = (service.tenant("ada", &[]), service.tenant("bob", &[]));
    let id = ada.detach(1, &service.scratch.program("make", r#"fopen("made", "w");"#), &[]);
    ada.job(&["follow", &id]).exits(0);
    assert!(bob.jobs().is_empty());
    for action in [&["status"][..], &["follow"], &["fetch"], &["cancel"], &["remove"]] {
        let [foreign, absent] = [&*id, "0123456789abcdef"].map(|it| {
            bob.job(&[action, &[it]].concat())
                .exits(2)
                .says(&["no such job"])
                .stderr
                .replace(it, "")
        });
        assert_eq!(foreign, absent);
    }
    bob.job(&["fetch", &id, "made"]).exits(2).says(&["no such job"]);
    assert_eq!(ada.status(&id)["files"], 1);
}

#[test]
fn the_manual_has_every_limits_default() {
    let service = Service::start(&[]);
    let manual = fs::read_to_string(root().join("docs/operating.md")).unwrap();
    for line in service.tenant("ada", &[]).job(&["limits"]).exits(0).stdout.lines() {
        let cells: Vec<_> = line.split("  ").map(str::trim).filter(|it| !it.is_empty()).collect();
        assert!(manual.contains(&format!("| `{}` | {} |", cells[0], cells[1])), "{line}");
    }
}

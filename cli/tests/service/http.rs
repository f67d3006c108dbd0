//! The routes as any HTTP client meets them, and clients that misbehave.

use std::io::{Read, Write};
use std::net::TcpStream;

use ureq::unversioned::multipart::{Form, Part};

use super::*;
use crate::support::{collect, process_status};

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into()
}

fn answer(response: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> (u16, String) {
    let mut response = response.unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

pub fn get(service: &Service, path: &str, tenant: Option<&Tenant>) -> (u16, String) {
    let request = agent().get(format!("{}{path}", service.url));
    let sign = |request: ureq::RequestBuilder<_>, tenant: &Tenant| {
        request.header("authorization", format!("Bearer {}", tenant.token))
    };
    answer(tenant.into_iter().fold(request, sign).call())
}

/// Sends all of a request without regard for an early answer, which it returns.
pub fn send(service: &Service, head: &str, body: &[u8]) -> String {
    let mut stream = TcpStream::connect(service.address()).unwrap();
    let head = format!(
        "{head}\r\nHost: here\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat()).ok();
    let mut answer = Vec::new();
    stream.read_to_end(&mut answer).ok();
    String::from_utf8_lossy(&answer).into()
}

fn post(service: &Service, tenant: &Tenant, body: &[u8], boundary: &str) -> String {
    let head = format!(
        "POST /v1/jobs HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Type: multipart/form-data; boundary={boundary}",
        tenant.token
    );
    send(service, &head, body)
}

fn post_parts(service: &Service, tenant: &Tenant, parts: &[(&str, &str, &[u8])]) -> String {
    let add = |form: Form<'static>, &(name, file, bytes): &(&str, &str, &[u8])| {
        let part = Part::owned_reader(std::io::Cursor::new(bytes.to_vec())).file_name(file);
        form.part(name.to_owned().leak(), part)
    };
    let (mut form, mut body) = (parts.iter().fold(Form::new(), add), Vec::new());
    form.read_to_end(&mut body).unwrap();
    post(service, tenant, &body, form.boundary())
}

#[test]
fn a_job_can_be_run_by_http_alone() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let module = fs::read(service.scratch.program("sum", SUM)).unwrap();
    let spec = "\u{feff}{\"ranks\": 4}\r\n".as_bytes();
    let answer = post_parts(&service, &ada, &[("module", "<b>.wasm", &module), ("spec", "", spec)]);
    assert!(answer.starts_with("HTTP/1.1 201"), "{answer}");
    let job: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
    let log = get(&service, &format!("/v1/jobs/{}/log", job["id"].as_str().unwrap()), Some(&ada)).1;
    let events: Vec<Value> =
        log.split_whitespace().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!((&events[0]["text"], &events[1]["job"]["exit_status"]), (&"6\n".into(), &0.into()));
    assert_eq!(events[1]["job"]["name"], "<b>.wasm");

    post_parts(&service, &ada, &[("module", "", b"\0asm and then nonsense")]);
    ada.job(&["follow", ada.jobs()[0]["id"].as_str().unwrap()]).exits(2).says(&["app.wasm is"]);
    let metrics = get(&service, "/metrics", None).1;
    for line in [
        "rmpi_jobs_accepted_total 2\n",
        "rmpi_jobs_ended_total{state=\"succeeded\"} 1\n",
        "rmpi_jobs_queued 0\n",
    ] {
        assert!(metrics.contains(line) && !metrics.contains("ada"), "{metrics}");
    }
    assert_eq!(get(&service, "/healthz", None), (200, "ok\n".into()));
}

#[test]
fn every_described_route_exists_and_needs_the_token_that_it_says() {
    let service = Service::start(&[]);
    let text = get(&service, "/openapi.json", None).1;
    let description: Value = serde_json::from_str(&text).unwrap();
    for reference in text.split("\"$ref\":\"#").skip(1) {
        assert!(
            description.pointer(reference.split('"').next().unwrap()).is_some(),
            "{reference:.40}"
        );
    }
    let paths = description["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 14);
    for (path, methods) in paths {
        for (method, operation) in methods.as_object().unwrap() {
            let head = format!("{} {} HTTP/1.1", method.to_uppercase(), path.replace("{id}", "00"));
            let status = send(&service, &head, b"")[9..12].to_owned();
            let is_open = operation["security"] == serde_json::json!([{}]);
            let expected: &[_] = if is_open { &["200", "400"] } else { &["401"] };
            assert!(expected.contains(&&*status), "{head}: {status}");
        }
    }
}

#[test]
fn a_bad_submission_is_refused_with_its_cause_and_leaves_nothing() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &["module=1K", "disk=1K", "files=3"]);
    let (large, deep) = ([0; 2000], "a/".repeat(40) + "b");
    type Parts<'a> = &'a [(&'a str, &'a str, &'a [u8])];
    let cases: &[(Parts, &str, &str)] = &[
        (&[("spec", "", b"{}")], "400", "needs a part named"),
        (&[("spec", "", b"{\"rank\": 2}")], "400", "unknown field `rank`"),
        (&[("spec", "", b"{\"ranks\": 65}")], "400", "\"limit\":\"ranks\""),
        (&[("spec", "", b"{\"timeout\": -1}")], "400", "above 0"),
        (&[("spec", "", b"{\"ranks\": 2, \"nodes\": 0}")], "400", "not 0"),
        (&[("modul", "", b"")], "400", "is not expected"),
        (&[("module", "", &large)], "413", "\"limit\":\"module\""),
        (&[("stdin", "", &large)], "413", "\"limit\":\"disk\""),
        (
            &[("file", "a", &large[..600]), ("file", "b", &large[..600])],
            "413",
            "\"limit\":\"disk\"",
        ),
        (&[("file", "a/b/c/d", b"")], "413", "\"limit\":\"files\""),
        (&[("file", &deep, b"")], "413", "32 parts"),
        (&[("file", "../log", b"")], "400", "not a relative path"),
        (&[("file", "%2e%2e%2flog", b"")], "400", "not a relative path"),
        (&[("file", "/absolute", b"")], "400", "not a relative path"),
        (&[("file", "%ff", b"")], "400", "not UTF-8"),
        (&[("file", "a", b""), ("file", "a/b", b"")], "400", "cannot make"),
    ];
    for (parts, status, phrase) in cases {
        let answer = post_parts(&service, &ada, parts);
        assert!(answer.get(9..12) == Some(status) && answer.contains(phrase), "{phrase}: {answer}");
    }
    assert!(post(&service, &ada, b"--x\r\nContent-Dis", "x").starts_with("HTTP/1.1 400"));
    eventually(|| fs::read_dir(service.state().join("jobs")).unwrap().count() == 0);
    assert!(ada.jobs().is_empty());
}

#[test]
fn large_bodies_take_no_memory() {
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let endless = vec![b'a'; 100 << 20];
    let module = fs::read(service.scratch.program("sum", SUM)).unwrap();
    let names: Vec<_> = (0..2000).map(|number| number.to_string()).collect();
    let mut parts: Vec<_> = names.iter().map(|name| ("file", &**name, &b"x"[..])).collect();
    parts.extend([("file", "large", &*endless), ("module", "", &module)]);
    let before = process_status(service.child.id(), "VmHWM");
    assert!(post_parts(&service, &ada, &parts).starts_with("HTTP/1.1 201"));
    post(&service, &ada, &endless, "x");
    post(&service, &ada, &[b"--x\r\n", &*endless].concat(), "x");
    post_parts(&service, &ada, &[("spec", "", &endless)]);
    let growth = process_status(service.child.id(), "VmHWM") - before;
    assert!(growth < 24 << 10, "the service has grown by {growth} KiB");
    assert_eq!(ada.jobs().len(), 1);
}

#[test]
fn a_tenant_past_its_rate_or_connections_holds_up_only_itself() {
    let service = Service::start(&[]);
    let (hasty, calm) =
        (service.tenant("hasty", &["rate=2"]), service.tenant("calm", &["connections=2"]));
    let refusal =
        (0..1000).map(|_| get(&service, "/v1/jobs", Some(&hasty))).find(|it| it.0 != 200).unwrap();
    assert!(refusal.0 == 429 && refusal.1.contains("\"limit\":\"rate\""), "{refusal:?}");
    // The command waits for its turn.
    finish(&mut hasty.submit(1, &[], &service.scratch.program("sum", SUM))).exits(0);

    let id = calm.detach(1, &service.scratch.program("sleep", SLEEP), &[]);
    let followers = [0, 1].map(|_| until_up(&mut calm.command(&["job", "follow", &id])));
    calm.job(&["list"]).exits(2).says(&["past the limit \"connections\""]);
    hasty.job(&["list"]).exits(0);
    for mut follower in followers {
        follower.kill().unwrap();
        collect(follower);
    }
    eventually(|| calm.job(&["list"]).status.success());
}

#[test]
fn silent_connections_keep_nobody_out() {
    let most = rustix::process::getrlimit(rustix::process::Resource::Nofile).maximum;
    let limit = rustix::process::Rlimit { current: most, maximum: most };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, limit).unwrap();
    let service = Service::start(&[]);
    let ada = service.tenant("ada", &[]);
    let mut client = ada.start(1, &service.scratch.program("wait", WAIT));
    let mut silent: Vec<_> =
        (0..1500).map(|_| TcpStream::connect(service.address()).unwrap()).collect();
    assert_eq!(ada.jobs().len(), 1);
    assert!(fs::read_dir(format!("/proc/{}/fd", service.child.id())).unwrap().count() < 1200);
    for stream in &mut silent {
        stream.read_to_end(&mut Vec::new()).unwrap();
    }
    drop(client.stdin.take());
    assert_eq!(collect(client).exits(0).stdout, "down\n");
}

#[test]
fn a_token_in_the_wrong_place_stays_out_of_the_log_and_foreign_pages_out_of_the_relay() {
    let service = Service::start(&["--allow-origin", "https://class.example"]);
    let ada = service.tenant("ada", &[]);
    for path in ["/v1/jobs?token=", "/v1/jobs/", "/"] {
        assert!(get(&service, &format!("{path}{}", ada.token), None).0 >= 400);
    }
    send(&service, &format!("{} / HTTP/1.1", ada.token), b"");
    assert!(!service.log().contains(&ada.token));

    for (origin, status) in [("https://class.example", "101"), ("https://other.example", "403")] {
        let mut stream = TcpStream::connect(service.address()).unwrap();
        let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
        write!(
            stream,
            "GET /relay HTTP/1.1\r\nHost: here\r\n{upgrade}\r\nOrigin: {origin}\r\n\r\n"
        )
        .unwrap();
        assert!(BufReader::new(stream).lines().next().unwrap().unwrap().contains(status));
    }
}

//! A tenant's jobs, processes and tabs connect through the service's relay, and other tenants'
//! cannot.

use super::*;
use crate::support::{collect, start};

/// As `server N`, accepts N clients. As `client`, connects to the server. As `port`, connects to a
/// given port name.
const MEET: &str = r#"char port[MPI_MAX_PORT_NAME]; MPI_Comm other; int number = 0;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (!strcmp(argv[1], "server")) {
        MPI_Open_port(MPI_INFO_NULL, port);
        assert(!MPI_Publish_name("desk", MPI_INFO_NULL, port));
        printf("up\n%s\n", port);
        while (number++ < atoi(argv[2])) {
            assert(!MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &other));
            MPI_Send(&number, 1, MPI_INT, 0, 0, other);
            MPI_Comm_disconnect(&other);
        }
    } else if (!strcmp(argv[1], "port")) {
        puts(MPI_Comm_connect(argv[2], MPI_INFO_NULL, 0, WORLD, &other) ? "closed" : "open");
    } else if (MPI_Lookup_name("desk", MPI_INFO_NULL, port)) {
        puts("unknown");
    } else {
        assert(!MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &other));
        MPI_Recv(&number, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&other);
        printf("%d\n", number);
    }"#;

fn outside(service: &Service, tenant: &Tenant, options: &[&str], module: &Path) -> Command {
    let relay = format!("ws://{}/relay", service.address());
    let mut command = tenant.command(&["run", "--relay", &relay]);
    command.args(options).arg(module);
    command
}

#[test]
fn only_a_tenants_own_jobs_and_tabs_find_its_names_and_ports() {
    let service = Service::start(&[]);
    let (ada, bob) = (service.tenant("ada", &[]), service.tenant("bob", &[]));
    let module = service.scratch.program("meet", MEET);
    let mut server = until_up(ada.submit(1, &[], &module).args(["server", "3"]));
    let port = BufReader::new(server.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let ways = |tenant: &Tenant| {
        let tab = outside(&service, tenant, &["--browser"], &module);
        [tenant.submit(1, &[], &module), outside(&service, tenant, &[], &module), tab]
    };
    let answers =
        |tenant, args: &[&str]| ways(tenant).map(|mut it| finish(it.args(args)).exits(0).stdout);

    assert_eq!(answers(&bob, &["client"]), ["unknown\n"; 3]);
    assert_eq!(answers(&bob, &["port", &port]), ["closed\n"; 3]);
    finish(bob.submit(1, &[], &module).args(["server", "0"])).exits(0);
    let stranger = service.with_token("guess");
    finish(&mut outside(&service, &stranger, &[], &module)).exits(2).says(&["token is unknown"]);
    assert_eq!(answers(&ada, &["client"]), ["1\n", "2\n", "3\n"]);
    collect(server).exits(0);
}

#[test]
fn a_tab_can_be_a_node_of_a_submitted_job() {
    let service = Service::start(&[]);
    let (ada, sum) = (service.tenant("ada", &["ranks=4"]), service.scratch.program("sum", SUM));
    let job_info = ["--nodes", "2", "--job", "sum", "--node"];
    let first = start(&mut ada.submit(8, &[&job_info[..], &["0"]].concat(), &sum));
    let tab = [&job_info[..], &["1", "--browser", "-n", "8"]].concat();
    finish(&mut outside(&service, &ada, &tab, &sum)).exits(0);
    assert_eq!(collect(first).exits(0).stdout, "28\n");
}

#[test]
fn tls_covers_jobs_and_the_relay() {
    let keys = Scratch::new();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let cert = keys.write("cert", format!("\u{feff}{}", made.cert.pem().replace('\n', "\r\n")));
    let key = keys.write("key", made.signing_key.serialize_pem());
    let service =
        Service::start(&["--cert", cert.to_str().unwrap(), "--key", key.to_str().unwrap()]);
    assert!(service.url.starts_with("https://"));
    let (ada, module) = (service.tenant("ada", &[]), service.scratch.program("meet", MEET));
    finish(&mut ada.submit(1, &[], &module)).exits(2).says(&["certificate"]);

    let server =
        until_up(ada.submit(1, &[], &module).args(["server", "1"]).env("RMPI_WASM_CA", &cert));
    let mut client =
        ada.command(&["run", "--relay", &format!("wss://{}/relay", service.address())]);
    assert_eq!(
        finish(client.arg(&module).arg("client").env("RMPI_WASM_CA", &cert)).exits(0).stdout,
        "1\n"
    );
    collect(server).exits(0);
}

//! What a job can reach, and what it leaves to the others.

use super::*;
use crate::support::{collect, cpu_ticks, process_status};

#[test]
fn paths_and_links_lead_nowhere() {
    let service = Service::start(&[]);
    let (villain, neighbour) = (service.tenant("villain", &[]), service.tenant("neighbour", &[]));
    let secret = service.scratch.write("secret.txt", "secret");
    let body = r#"const char *outside[] = {"..", "../log", "../given/0.wasm", "../../../service.sqlite",
            "../../../cache", "../../../../secret.txt", argv[1], "/proc/self/environ"};
        for (int i = 0; i < 8; i++) {
            char name[] = {'a' + i, 0};
            symlink(outside[i], name);
            assert(open(outside[i], O_RDONLY) < 0 && open(name, O_RDONLY) < 0 && open(name, O_WRONLY) < 0);
            assert(link(outside[i], "hard") && rename(outside[i], "moved"));
        }
        assert(mkdir("../planted", 0777));
        extern char **environ;
        assert(!*environ);
        fclose(fopen("own", "w"));"#;
    let module = service.scratch.program("out", body);
    let id = villain.detach(1, &module, &[secret.to_str().unwrap()]);
    let sum = service.scratch.program("sum", SUM);
    assert_eq!(finish(&mut neighbour.submit(8, &[], &sum)).exits(0).stdout, "28\n");
    let ran = villain.job(&["follow", &id]).exits(0);
    ran.says(&["was refused the path \"..\": a job has only its own folder"]);

    let saved = service.scratch.path("saved");
    let fetch = |paths: &[&str]| {
        finish(villain.command(&["job", "fetch", &id, "-o"]).arg(&saved).args(paths))
    };
    assert_eq!(fetch(&[]).exits(0).stdout, "own\n");
    for link in ["b", "f", "a/log"] {
        fetch(&[link]).exits(2).says(&["no such file"]);
    }
    villain.job(&["remove", &id]).exits(0);
    assert_eq!(fs::read_to_string(secret).unwrap(), "secret");
}

#[test]
fn a_worker_is_confined_and_has_nothing_of_the_services() {
    let service = Service::start(&[]);
    let mut client = service.tenant("ada", &[]).start(1, &service.scratch.program("wait", WAIT));
    let [worker] = service.workers()[..] else { panic!("a job is one process") };
    assert_eq!(fs::read(format!("/proc/{worker}/environ")).unwrap(), b"");
    assert_eq!(["NoNewPrivs", "Seccomp:"].map(|name| process_status(worker, name)), [1, 2]);
    let open = fs::read_dir(format!("/proc/{worker}/fd")).unwrap().flatten();
    let open: Vec<_> =
        open.map(|it| fs::read_link(it.path()).unwrap().display().to_string()).collect();
    let is_own = |name: &&String| {
        let is_folder = name.ends_with("/files") || name.contains("/given/tmp/");
        is_folder || name.starts_with("pipe:") || name.starts_with("/memfd:")
    };
    let others: Vec<_> = open.iter().filter(|name| !is_own(name)).collect();
    assert!(matches!(others[..], [input] if input.starts_with("socket:")), "{open:?}");
    drop(client.stdin.take());
    assert_eq!(collect(client).exits(0).stdout, "down\n");
}

#[test]
fn code_is_cached_for_each_tenant_apart() {
    let service = Service::start(&[]);
    let sum = service.scratch.program("sum", SUM);
    for tenant in ["ada", "bob"].map(|name| service.tenant(name, &[])) {
        for _ in 0..2 {
            finish(&mut tenant.submit(1, &[], &sum)).exits(0);
        }
    }
    let caches = fs::read_dir(service.state().join("cache")).unwrap().flatten();
    assert_eq!(
        caches.map(|it| fs::read_dir(it.path()).unwrap().count()).collect::<Vec<_>>(),
        [1, 1]
    );
}

#[test]
fn many_ranks_take_no_larger_share_of_the_processor() {
    let service = Service::start(&[]);
    let spin = r#"MPI_Barrier(WORLD); if (!rank) puts("up"); while (forever) {}"#;
    let spin = service.scratch.program("spin", spin);
    let mut clients = vec![service.tenant("greedy", &[]).start(64, &spin)];
    let greedy = service.workers()[0];
    eventually(|| process_status(greedy, "Threads") > 60);
    clients.push(service.tenant("modest", &[]).start(1, &spin));
    let modest = service.workers().into_iter().find(|&worker| worker != greedy).unwrap();

    // Shared between threads, the modest job would get one part in 65.
    let before = [greedy, modest].map(cpu_ticks);
    eventually(|| cpu_ticks(modest) >= before[1] + 150);
    let cores = std::thread::available_parallelism().unwrap().get() as u64;
    let taken = cpu_ticks(greedy) - before[0];
    assert!(taken < 150 * 3 * cores, "{taken} ticks beside 150");
    for mut client in clients {
        client.kill().unwrap();
        client.wait().unwrap();
    }
}

#[test]
fn tenants_take_turns_whatever_their_queues() {
    let service = Service::start(&["--slots", "1"]);
    let (busy, other) = (service.tenant("busy", &[]), service.tenant("other", &[]));
    let mut blocker = busy.start(1, &service.scratch.program("wait", WAIT));
    let sum = service.scratch.program("sum", SUM);
    let ids = [&busy, &busy, &busy, &busy, &other, &other].map(|it| (it, it.detach(1, &sum, &[])));
    assert_eq!(other.status(&ids[4].1)["state"], "queued");
    drop(blocker.stdin.take());
    collect(blocker).exits(0);
    busy.job(&["follow", &ids[3].1]).exits(0);
    let mut order = [0, 1, 2, 3, 4, 5];
    order.sort_by_key(|&at| ids[at].0.status(&ids[at].1)["started"].to_string());
    assert_eq!(order, [4, 0, 5, 1, 2, 3]);
}

#[test]
fn a_file_that_keeps_moving_counts_once_against_the_disk() {
    let service = Service::start(&[]);
    let body = r#"char from[] = "a/file", to[] = "a/file", name[] = "a";
        for (; !rank && *name <= 'z'; ++*name) mkdir(name, 0777);
        if (!rank) assert(!ftruncate(open(from, O_WRONLY | O_CREAT, 0666), 5 << 20));
        for (double end = MPI_Wtime() + 4; MPI_Wtime() < end; *from = *to) {
            *to = 'a' + (*from - 'a' + 1) % 26;
            if (!rank) assert(!rename(from, to));
        }"#;
    let module = service.scratch.program("restless", body);
    finish(&mut service.tenant("ada", &["disk=8M"]).submit(4, &[], &module)).exits(0);
}

#[test]
fn a_tenant_has_one_thread_until_the_operator_gives_more() {
    let service = Service::start(&[]);
    let body = r#"if (argc > 1) omp_set_num_threads(atoi(argv[1]));
#pragma omp parallel
#pragma omp master
        printf("%d\n", omp_get_num_threads());"#;
    let module = service.scratch.program("team", body);
    let (plain, raised) = (service.tenant("plain", &[]), service.tenant("raised", &["threads=3"]));
    assert_eq!(finish(&mut plain.submit(1, &[], &module)).exits(0).stdout, "1\n");
    assert_eq!(finish(raised.submit(1, &[], &module).arg("3")).exits(0).stdout, "3\n");
    for (tenant, asked) in [(&plain, "2"), (&raised, "4")] {
        let refused = finish(tenant.submit(1, &[], &module).arg(asked)).exits(1);
        assert_eq!(refused.says(&["past the limit \"threads\"", "team.c:2"]).stdout, "");
    }
}

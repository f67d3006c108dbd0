//! Each hostile guest is stopped by a limit's name, while another tenant's job runs to its end.

use std::io::Write;

use super::*;
use crate::support::{collect, root, start};

/// Works with the other ranks until its input has a line, and then prints what they have found.
const BYSTANDER: &str = r#"if (!rank) puts("up");
    for (int done = 0, sum; !done;) {
        struct pollfd input = {0, POLLIN};
        if (!rank) done = poll(&input, 1, 5);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        MPI_Bcast(&done, 1, MPI_INT, 0, WORLD);
        assert(sum == 6);
        if (done && !rank) printf("%d\n", sum);
    }"#;

#[track_caller]
fn is_stopped(
    service: &Service,
    module: &Path,
    args: &[&str],
    ranks: u32,
    limits: &[&str],
    by: &str,
) {
    let bystander = service.scratch.program("bystander", BYSTANDER);
    let (villain, neighbour) =
        (service.tenant("villain", limits), service.tenant("neighbour", &[]));
    let mut beside = neighbour.start(4, &bystander);

    let hostile = start(villain.submit(ranks, &[], module).args(args));
    let sum = service.scratch.program("sum", SUM);
    assert_eq!(finish(&mut neighbour.submit(8, &[], &sum)).exits(0).stdout, "28\n");
    let ran = collect(hostile).says(&[&format!("past the limit \"{by}\"")]);
    let job = &villain.jobs()[0];
    assert_eq!((job["state"].as_str(), job["limit"].as_str()), (Some("failed"), Some(by)), "{ran}");
    assert_eq!(job["exit_status"], ran.status.code().unwrap());

    beside.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    assert_eq!(collect(beside).exits(0).stdout, "6\n");
    assert!(service.workers().is_empty());
    if ["disk", "files"].contains(&by) {
        let left = finish(Command::new("du").arg("-sb").arg(service.state().join("jobs"))).stdout;
        assert!(left.split('\t').next().unwrap().parse::<u64>().unwrap() < 100_000, "{left}");
    }
    assert!(!service.log().contains("ERROR"), "{}", service.log());
}

macro_rules! guests {
    ($($test:ident: $guest:literal on $ranks:literal under $limits:expr => $by:literal;)*) => {$(
        #[test]
        fn $test() {
            let service = Service::start(&[]);
            let module = service.scratch.compile(&root().join("cli/tests/service/hostile.c"), &[]);
            is_stopped(&service, &module, &[$guest], $ranks, &$limits, $by);
        }
    )*};
}

guests! {
    an_endless_loop: "loop" on 16 under ["cpu=4"] => "cpu";
    an_endless_sleep: "doze" on 2 under ["time=1"] => "time";
    a_memory_hog: "hog" on 1 under ["memory=128M"] => "memory";
    ranks_that_hog_together: "hogs" on 8 under ["memory=128M"] => "memory";
    a_flood_of_shared_windows: "shared_window" on 4 under ["memory=128M"] => "memory";
    a_flood_of_unreceived_messages: "messages" on 4 under ["memory=128M"] => "memory";
    a_flood_of_requests: "requests" on 4 under ["memory=128M"] => "memory";
    a_flood_of_communicators: "communicators" on 4 under ["memory=128M"] => "memory";
    a_flood_of_output: "output" on 4 under ["output=1M"] => "output";
    an_endless_line: "endless_line" on 2 under [] => "output";
    a_flood_of_files: "files" on 2 under [] => "files";
    a_file_without_end: "large_file" on 2 under ["disk=8M"] => "disk";
    a_file_without_end_in_tmp: "large_tmp_file" on 1 under ["disk=8M"] => "disk";
    a_removed_file_without_end: "removed_file" on 1 under ["disk=8M"] => "disk";
    a_file_of_holes: "file_of_holes" on 1 under [] => "disk";
    a_large_file_just_before_the_end: "quick_file" on 1 under ["disk=8M"] => "disk";
    folders_nested_without_end: "nested_folders" on 1 under [] => "files";
    a_datatype_that_expands_in_memory: "huge_copy" on 2 under [] => "memory";
    a_datatype_that_expands_in_time: "huge_messages" on 2 under ["cpu=4"] => "cpu";
    endless_spawning: "spawn" on 2 under ["ranks=16"] => "ranks";
    endless_calls: "calls" on 2 under [] => "stack";
    endless_frames: "frames" on 2 under [] => "stack";
}

#[test]
fn a_datatype_larger_than_any_memory_is_refused_by_mpi() {
    let service = Service::start(&[]);
    let module = service.scratch.compile(&root().join("cli/tests/service/hostile.c"), &[]);
    finish(service.tenant("villain", &[]).submit(2, &[], &module).arg("petabyte"))
        .says(&["more than the 4 GiB that a buffer may hold"]);
}

/// One function whose many variables all live across many loops.
fn slow_to_compile(scratch: &Scratch) -> PathBuf {
    const VARIABLES: usize = 4000;
    let step = |at| {
        format!("(loop (local.set {at} (i32.load (local.get {at}))) (br_if 0 (local.get {at})))")
    };
    let steps: String = (0..20 * VARIABLES).map(|at| step(at % VARIABLES)).collect();
    let locals = "i32 ".repeat(VARIABLES);
    let text = format!(
        r#"(module (memory (export "memory") 1) (func (export "_start") (local {locals}) {steps}))"#
    );
    scratch.assemble("slow.wasm", &text)
}

#[test]
fn a_module_that_is_slow_to_compile() {
    let service = Service::start(&[]);
    let module = slow_to_compile(&service.scratch);
    is_stopped(&service, &module, &[], 1, &["compile=1", "memory=8G"], "compile");
}

#[test]
fn a_module_that_takes_much_memory_to_compile() {
    let service = Service::start(&[]);
    is_stopped(&service, &slow_to_compile(&service.scratch), &[], 1, &["memory=64M"], "memory");
}

#[test]
fn a_module_that_starts_with_too_much_memory() {
    let service = Service::start(&[]);
    let text = r#"(module (memory (export "memory") 60000) (func (export "_start")))"#;
    is_stopped(&service, &service.scratch.assemble("wide.wasm", text), &[], 1, &[], "memory");
}

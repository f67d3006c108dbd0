//! Jobs with 32-bit and with 64-bit modules, which communicate unless a `long` passes between them.

use std::fs;
use std::process::Command;

use crate::support::{Scratch, finish, job, rmpi_wasm, root, target, variables_of};

const RUST_PARENT: &str = r#"
    use rmpi::{Program, op::Sum};

    fn main() -> rmpi::Result {
        let universe = rmpi::init()?;
        let children = Program { command: "child", arguments: &[], ranks: 2 };
        let children = universe.world().spawn(0, &[children])?;
        let all = children.merge(false)?;
        let (mut fixed, mut long) = (1i64 << 40, 1isize);
        all.all_reduce_in_place(&mut fixed, Sum)?;
        println!("{}", fixed >> 40);
        println!("{}", all.all_reduce_in_place(&mut long, Sum).unwrap_err());
        println!("{}", children.receive(&mut [0isize; 2], 0, 0).unwrap_err());
        Ok(())
    }"#;

const C_CHILD: &str = "
    MPI_Comm parent, all;
    long value = 1L << 40;
    int class;
    MPI_Comm_get_parent(&parent);
    MPI_Intercomm_merge(parent, 1, &all);
    MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
    assert(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, MPI_SUM, all) == MPI_SUCCESS);
    MPI_Error_class(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_SUM, all), &class);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_LONG, MPI_SUM, WORLD);
    assert(class == MPI_ERR_TYPE && value == 6L << 40);
    if (rank == 0) MPI_Send(&value, 1, MPI_LONG, 0, 0, parent);";

#[test]
fn a_rust_program_spawns_a_c_one() {
    let scratch = Scratch::new();
    let sdk = root().join("guest-sdk/rust");
    let manifest = "[package]\nname = 'spawns-c'\nedition = '2024'\n[dependencies]\nrmpi.path";
    scratch.write("Cargo.toml", format!("{manifest} = {sdk:?}\n"));
    scratch.write("Cargo.lock", fs::read(root().join("Cargo.lock")).unwrap());
    scratch.write("src/main.rs", RUST_PARENT);
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--target", "wasm32-wasip1", "--target-dir"]).arg(target());
    finish(cargo.current_dir(scratch.folder())).exits(0);

    let (parent, child) =
        (target().join("wasm32-wasip1/release/spawns-c.wasm"), scratch.program("child", C_CHILD));
    let ran = finish(&mut job(1, &["--spawn", child.to_str().unwrap()], &parent)).exits(0);
    assert!(ran.stdout.starts_with("3\n"), "{ran}");
    assert_eq!(ran.stdout.matches("between a 32-bit and a 64-bit module").count(), 2, "{ran}");
}

#[test]
fn a_released_module_and_its_source_built_anew_run_as_one_job() {
    let (scratch, released) = (Scratch::new(), root().join("tests/released"));
    let anew = scratch.compile(&released.join("calls.c"), &[]);
    let mut command = Command::new(target().join("share/rmpi-wasm/bin/mpiexec"));
    command.envs(variables_of(&rmpi_wasm())).args(["-n", "2"]).arg(released.join("0.1.0.wasm"));
    assert_eq!(finish(command.args([":", "-n", "2"]).arg(anew)).exits(0).stdout, "ok\n");
}

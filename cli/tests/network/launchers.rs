use rmpi_wasm::cluster::Launch;

const SALLOC: &str = "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_ID=7 SLURM_STEP_ID=4294967290";

fn read(environment: &str) -> Result<Option<Launch>, String> {
    let pairs = || environment.split(' ').filter_map(|pair| pair.split_once('='));
    let variable = |name: &str| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into());
    Launch::read(variable).map_err(|error| error.to_string())
}

#[test]
fn each_launcher_gives_a_place() {
    const SLURM: &str = "SLURM_PROCID=1 SLURM_NTASKS=2 SLURM_JOB_ID=77 SLURM_STEP_ID=3";
    const OPEN_MPI: &str = "OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=5 PMIX_NAMESPACE=n@1";
    for (environment, launcher, index, nodes, job) in [
        ("PMI_RANK=2 PMI_SIZE=3", "Hydra", 2, Some(3), None),
        (&format!("{SLURM} PMI_RANK=2 PMI_SIZE=3"), "Hydra", 2, Some(3), Some("77.3")),
        (&format!("{SLURM} {OPEN_MPI}"), "Open MPI", 4, Some(5), Some("n@1")),
        (SLURM, "Slurm", 1, Some(2), Some("77.3")),
        (&format!("{SLURM} SLURM_STEP_NUM_TASKS=3"), "Slurm", 1, Some(3), Some("77.3")),
        (&format!("{SALLOC} PMI_RANK=0 PMI_SIZE=2"), "Hydra", 0, Some(2), None),
        ("JOB_COMPLETION_INDEX=6 HOSTNAME=heat-6", "Kubernetes", 6, None, Some("heat")),
        ("JOB_COMPLETION_INDEX=6 HOSTNAME=worker", "Kubernetes", 6, None, None),
    ] {
        let job = job.map(Into::into);
        assert_eq!(read(environment), Ok(Some(Launch { launcher, index, nodes, job })));
    }
}

#[test]
fn a_shell_or_a_batch_script_is_no_launch() {
    for environment in ["", "PMI_RANK=", "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_ID=7", SALLOC] {
        assert_eq!(read(environment), Ok(None));
    }
}

#[test]
fn bad_values_are_named() {
    for (environment, message) in [
        ("PMI_RANK=-1 PMI_SIZE=3", "under Hydra, PMI_RANK must be a whole number, not \"-1\""),
        ("PMI_RANK=3 PMI_SIZE=3", "under Hydra, PMI_RANK (3) must be below PMI_SIZE (3)"),
        ("SLURM_PROCID=0 SLURM_STEP_ID=0", "under Slurm, SLURM_NTASKS must be set"),
    ] {
        assert_eq!(read(environment), Err(message.into()));
    }
}

//! Reads this process's rank and the job's size from the variables that a cluster's launcher sets.

use super::LinkError;

/// The variables of one launcher.
struct Launcher {
    name: &'static str,
    index: &'static str,
    /// The first of these that is set holds the number of nodes.
    nodes: &'static [&'static str],
    /// Together, these tell one launch from another.
    job: &'static [&'static str],
}

/// The innermost comes first: `mpiexec` may run under Slurm, and either of them in a pod. Slurm's
/// own PMI sets Hydra's variables too, to the same values.
const LAUNCHERS: [Launcher; 4] = [
    Launcher {
        name: "Open MPI",
        index: "OMPI_COMM_WORLD_RANK",
        nodes: &["OMPI_COMM_WORLD_SIZE"],
        job: &["PMIX_NAMESPACE"],
    },
    Launcher { name: "Hydra", index: "PMI_RANK", nodes: &["PMI_SIZE"], job: SLURM_STEP },
    Launcher { name: "Slurm", index: "SLURM_PROCID", nodes: SLURM_SIZE, job: SLURM_STEP },
    Launcher { name: "Kubernetes", index: "JOB_COMPLETION_INDEX", nodes: &[], job: &[POD] },
];

/// A pod of an Indexed Job has the name JOB-INDEX.
const POD: &str = "HOSTNAME";

const SLURM_STEP: &[&str] = &["SLURM_JOB_ID", "SLURM_STEP_ID"];

/// A step may be smaller than its allocation.
const SLURM_SIZE: &[&str] = &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"];

/// Slurm keeps the ids from here on for a batch script, a `salloc` shell and their like.
const FIRST_RESERVED_STEP: u32 = 0xffff_fff0;

/// This process's place among those that a launcher has started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Which launcher it was.
    pub launcher: &'static str,
    /// The node's index.
    pub index: u32,
    /// How many nodes there are, which Kubernetes does not say.
    pub nodes: Option<u32>,
    /// A name that only this launch's nodes share, if the launcher gives one.
    pub job: Option<String>,
}

impl Launch {
    /// Reads this process's environment. `None` if no launcher has started it.
    pub fn detect() -> Result<Option<Self>, LinkError> {
        Self::read(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    /// The same for any environment.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, LinkError> {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        // A batch script and a `salloc` shell have a task's variables too, but `srun` has not
        // started them.
        let step = variable("SLURM_STEP_ID").and_then(|id| id.trim().parse::<u32>().ok());
        let is_step = step.is_some_and(|id| id < FIRST_RESERVED_STEP);
        let is_script = |index| index == "SLURM_PROCID" && !is_step;
        let found =
            LAUNCHERS.iter().find(|it| variable(it.index).is_some() && !is_script(it.index));
        let Some(Launcher { name: launcher, index: index_name, nodes: sizes, job }) = found else {
            return Ok(None);
        };
        let nodes_name =
            sizes.iter().find(|name| variable(name).is_some()).or(sizes.last()).copied();
        let problem = |what| LinkError::new(format!("under {launcher}, {what}"));
        let number = |name: &str| {
            let text = variable(name).ok_or_else(|| problem(format!("{name} must be set")))?;
            let wrong = |_| problem(format!("{name} must be a whole number, not {text:?}"));
            text.trim().parse::<u32>().map_err(wrong)
        };
        let (index, nodes) = (number(index_name)?, nodes_name.map(number).transpose()?);
        if let Some((name, nodes)) = nodes_name.zip(nodes).filter(|(_, nodes)| index >= *nodes) {
            return Err(problem(format!("{index_name} ({index}) must be below {name} ({nodes})")));
        }
        let part = |name: &&str| match *name {
            POD => Some(variable(name)?.strip_suffix(&format!("-{index}"))?.to_owned()),
            "SLURM_STEP_ID" if !is_step => None,
            _ => variable(name),
        };
        let job = job.iter().map(part).collect::<Option<Vec<_>>>().map(|parts| parts.join("."));
        Ok(Some(Self { launcher, index, nodes, job }))
    }

    /// An MPI library that does not know the launcher gives each process a world of its own, in
    /// which it would run the whole job.
    pub(super) fn check_mpi_size(&self, size: u32) -> Result<(), LinkError> {
        let started = match self.nodes {
            Some(nodes) if nodes != size => format!("{nodes}"),
            None if self.index >= size => format!("at least {}", u64::from(self.index) + 1),
            _ => return Ok(()),
        };
        Err(LinkError::new(format!(
            "{} has started {started} processes, but the MPI library's MPI_COMM_WORLD has {size}\n\
             Start them with that library's own mpiexec, or with the `srun --mpi=` that it was \
             built for. --relay works under any launcher.",
            self.launcher
        )))
    }
}

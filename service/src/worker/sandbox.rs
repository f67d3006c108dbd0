//! Sandboxes a worker with rlimits, Landlock and seccomp, in case a guest escapes from WebAssembly.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    make_bitflags, path_beneath_rules,
};
use libc::*;
use rustix::process::{self, Resource, Rlimit, Signal};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::{Assignment, CACHE_LIMIT};

/// Keeps the service answering, whatever its jobs do.
const NICENESS: i32 = 10;

/// The files from which a job learns how many cores and memory mappings it may use.
const SYSTEM_FILES: &[&str] =
    &["/proc/self/cgroup", "/proc/self/mountinfo", "/sys/fs/cgroup", "/proc/sys/vm/max_map_count"];

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    SYS_brk, SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munmap, SYS_madvise, SYS_membarrier, SYS_memfd_create,
    SYS_futex, SYS_rseq, SYS_set_robust_list, SYS_sched_yield, SYS_sched_getaffinity, SYS_exit, SYS_exit_group,
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_sigaltstack, SYS_restart_syscall,
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_getpid, SYS_gettid, SYS_geteuid, SYS_getrandom, SYS_getcwd,
    SYS_read, SYS_readv, SYS_pread64, SYS_preadv, SYS_write, SYS_writev, SYS_pwrite64, SYS_pwritev, SYS_pwritev2,
    SYS_openat, SYS_openat2, SYS_close, SYS_lseek, SYS_ftruncate, SYS_fsync, SYS_fdatasync, SYS_fadvise64,
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_getdents64, SYS_readlinkat, SYS_utimensat,
    SYS_mkdirat, SYS_unlinkat, SYS_renameat, SYS_renameat2, SYS_linkat, SYS_symlinkat,
    SYS_fgetxattr, SYS_fsetxattr, SYS_flock,
    SYS_pipe2, SYS_ppoll, SYS_recvfrom, SYS_sendto, SYS_sendmsg, SYS_shutdown,
];

/// The older forms of some, which later architectures lack.
#[cfg(target_arch = "x86_64")]
const ALLOWED_HERE: &[c_long] =
    &[SYS_open, SYS_stat, SYS_lstat, SYS_readlink, SYS_mkdir, SYS_unlink, SYS_rename, SYS_poll];
#[cfg(not(target_arch = "x86_64"))]
const ALLOWED_HERE: &[c_long] = &[];

pub fn enter(assignment: &Assignment, interpreters: &Path) -> Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    ensure!(std::os::unix::process::parent_id() == assignment.parent, "the service has gone");
    process::nice(NICENESS)?;
    // When the machine runs out of memory, a job dies and not the service.
    std::fs::write("/proc/self/oom_score_adj", "1000").ok();
    limit_resources(assignment)?;
    limit_files(assignment, interpreters).context("Landlock")?;
    limit_calls().context("seccomp")
}

/// These are a backstop: the service's own limits end a job earlier, except for the limit on
/// descriptors.
fn limit_resources(Assignment { limits, .. }: &Assignment) -> Result<()> {
    for (resource, most) in [
        (Resource::Core, 0),
        (Resource::Cpu, 2 * limits.cpu + 10),
        (Resource::Nofile, 256 + 16 * limits.ranks),
        // Shared windows and machine code are files too.
        (Resource::Fsize, limits.disk.max(limits.memory).max(CACHE_LIMIT)),
    ] {
        let most = Some(process::getrlimit(resource).maximum.unwrap_or(most).min(most));
        process::setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    Ok(())
}

pub fn has_landlock() -> bool {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    strict.handle_access(AccessFs::from_all(ABI::V2)).and_then(Ruleset::create).is_ok()
}

fn limit_files(assignment: &Assignment, interpreters: &Path) -> Result<()> {
    // Landlock's first ABI version would forbid a job to move a file between its own folders.
    if !has_landlock() {
        return Ok(());
    }
    let usual = make_bitflags!(AccessFs::{
        ReadFile | WriteFile | Truncate | ReadDir | MakeReg | MakeDir | MakeSym | RemoveFile | RemoveDir | Refer
    });
    let modules = assignment.modules.iter().map(|(_, file)| file.as_path());
    let readable = modules
        .chain([interpreters, &assignment.python_cache])
        .chain(SYSTEM_FILES.iter().map(Path::new));
    Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V5))?
        .create()?
        .add_rules(path_beneath_rules(
            [&assignment.scratch, &assignment.tmp, &assignment.cache],
            usual,
        ))?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
        .restrict_self()?;
    Ok(())
}

/// Every other system call fails with `ENOSYS`, which makes the C library try an older one.
fn limit_calls() -> Result<()> {
    let masked = |argument, mask: c_int, value: c_int| {
        let compare = SeccompCmpOp::MaskedEq(mask as u32 as u64);
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, compare, value as u64)
            .and_then(|condition| SeccompRule::new(vec![condition]))
    };
    let one_of = |argument, values: &[c_int]| -> Result<Vec<_>, _> {
        values.iter().map(|&value| masked(argument, !0, value)).collect()
    };
    let mut rules: BTreeMap<_, _> =
        ALLOWED.iter().chain(ALLOWED_HERE).map(|&call| (call, Vec::new())).collect();
    rules.extend([
        // Threads, and no processes.
        (SYS_clone, vec![masked(0, CLONE_THREAD, CLONE_THREAD)?]),
        // A pair of datagram sockets could send to other addresses.
        (SYS_socketpair, vec![masked(1, 0xf, SOCK_STREAM)?]),
        (SYS_tgkill, one_of(0, &[std::process::id() as c_int])?),
        (SYS_prlimit64, one_of(0, &[0])?),
        (SYS_prctl, one_of(0, &[PR_SET_NAME, PR_SET_THP_DISABLE])?),
        (SYS_ioctl, one_of(1, &[FIONBIO as c_int])?),
        (
            SYS_fcntl,
            one_of(
                1,
                &[
                    F_GETFD,
                    F_SETFD,
                    F_GETFL,
                    F_SETFL,
                    F_DUPFD_CLOEXEC,
                    F_ADD_SEALS,
                    F_OFD_GETLK,
                    F_OFD_SETLK,
                ],
            )?,
        ),
    ]);
    let (refuse, architecture) = (SeccompAction::Errno(ENOSYS as u32), std::env::consts::ARCH);
    let filter = SeccompFilter::new(rules, refuse, SeccompAction::Allow, architecture.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

#[cfg(test)]
mod tests {
    use std::{fs, thread};

    use super::*;

    /// Landlock and seccomp bind only the thread that asks for them, and those that it starts.
    #[test]
    fn native_code_reaches_no_other_file_socket_or_process() {
        let root = tempfile::tempdir().unwrap();
        let [scratch, tmp, cache, module, secret] =
            ["scratch", "tmp", "cache", "module", "secret"].map(|name| root.path().join(name));
        [&scratch, &tmp, &cache].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        [&module, &secret].into_iter().for_each(|file| fs::write(file, "").unwrap());
        let modules = vec![(String::new(), module.clone())];
        let (spec, limits, allocation) = Default::default();
        let python_cache = cache.join("python");
        let assignment = Assignment {
            spec,
            modules,
            limits,
            allocation,
            scratch,
            tmp,
            cache,
            python_cache,
            parent: 0,
        };

        let confined = move || {
            limit_files(&assignment, &assignment.python_cache)
                .and_then(|()| limit_calls())
                .unwrap();
            let own = assignment.scratch.join("own");
            fs::write(&own, fs::read(&module).unwrap()).unwrap();
            if has_landlock() {
                assert!(fs::read(&secret).is_err() && fs::write(&module, "x").is_err());
                assert!(
                    fs::rename(&secret, &own).is_err() && fs::hard_link(&secret, &own).is_err()
                );
                assert!(fs::read_dir(secret.parent().unwrap()).is_err());
            }
            assert!(std::net::TcpListener::bind("127.0.0.1:0").is_err());
            assert!(std::os::unix::net::UnixDatagram::pair().is_err());
            assert!(std::process::Command::new("true").spawn().is_err());
            assert!(process::test_kill_process(process::getpid()).is_err());
            assert!(process::set_parent_process_death_signal(None).is_err());
            thread::spawn(|| std::os::unix::net::UnixStream::pair().unwrap()).join().unwrap();
        };
        thread::spawn(confined).join().unwrap();
    }
}

//! Words for a thread that waits for another of its rank, by the library function that it has called.

/// A part of a function's name, the name to show if that is not one that the program knows, and what
/// the thread waits for. The first row that fits counts.
const WAITS: &[(&str, Option<&str>, &str)] = &[
    ("__kmpc_critical", Some("an OpenMP critical section"), "another thread to leave it"),
    ("__kmpc_fork_call", Some("the end of a parallel region"), "the rest of its team"),
    ("__kmpc_omp_task", Some("an OpenMP taskwait"), "tasks to end"),
    ("__kmpc_end_taskgroup", Some("the end of an OpenMP taskgroup"), "tasks to end"),
    ("__kmp", Some("an OpenMP barrier"), "the rest of its team"),
    ("omp_set", None, "another thread to release the lock"),
    ("join", None, "a thread to end"),
    ("barrier", None, "the other threads to arrive"),
    ("cond", None, "another thread to signal the condition"),
    ("cnd_", None, "another thread to signal the condition"),
    ("sem_", None, "another thread to post the semaphore"),
    ("mutex", None, "another thread to unlock the mutex"),
    ("mtx_", None, "another thread to unlock the mutex"),
    ("lock", None, "another thread to release the lock"),
];

/// What to call the function, and the words that follow "waits for".
pub fn describe(function: &str) -> (String, &'static str) {
    let name = function.split('(').next().unwrap_or(function);
    // In a name such as Rust's `lock<()>`, that parenthesis was one of a type.
    let is_cut = name.matches('<').count() > name.matches('>').count();
    let name = name.split('<').next().filter(|_| is_cut).unwrap_or(name);
    let name = name.replace("std::__2::", "std::");
    let lowered = name.to_lowercase();
    let row = WAITS.iter().find(|(part, ..)| lowered.contains(part));
    // musl has such functions under a reserved name too, which is the one that a module keeps.
    let own = name.trim_start_matches('_');
    let (shown, awaited) = row.map_or((None, "another thread"), |&(_, shown, it)| (shown, it));
    (shown.unwrap_or(own).into(), awaited)
}

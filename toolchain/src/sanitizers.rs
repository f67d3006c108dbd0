//! `-fsanitize=address`, which clang's driver refuses for WebAssembly although its compiler has it.
//! The runtime is in `guest-sdk/c/sanitizer`.

use std::ffi::OsString;

pub const COMPILE: &[&str] = &[
    "-Xclang=-fsanitize=address",
    // A check may meet memory that MPI is using, in a way that is allowed, and must then go on.
    "-Xclang=-fsanitize-recover=address",
    "-Xclang=-fsanitize-address-use-after-scope",
    "-Xclang=-fsanitize-address-use-after-return=never",
    // An access that is certainly inside its variable may still meet a pending buffer.
    "-mllvm=-asan-opt-globals=0",
    "-mllvm=-asan-use-stack-safety=0",
    // In `a[i] += x`, the store needs a check of its own: a pending send allows only the load.
    "-mllvm=-asan-opt-same-temp=0",
    "-mllvm=-asan-force-dynamic-shadow",
    "-mllvm=-asan-guard-against-version-mismatch=0",
    // Like accesses and calls in two branches would be merged, and lose their lines.
    "-mllvm=-hoist-common-insts=false",
    "-mllvm=-sink-common-insts=false",
    "-mllvm=-enable-tail-merge=false",
    // The checks need the addresses too, so strength reduction only adds work.
    "-mllvm=-disable-lsr",
    // The optimiser would remove a block whose misuse has no other effect.
    "-fno-builtin-malloc",
    "-fno-builtin-calloc",
    "-fno-builtin-realloc",
    "-fno-builtin-free",
];

pub const LINK: &[&str] = &[
    "-l:asan.o",
    "-Wl,--wrap=__main_void,--wrap=_Unwind_RaiseException,--wrap=pthread_exit",
    "-Wl,--wrap=strlen,--wrap=strnlen,--wrap=strcpy,--wrap=stpcpy,--wrap=strncpy,--wrap=strcat",
    "-Wl,--wrap=strncat,--wrap=strcmp,--wrap=strncmp,--wrap=vsnprintf,--wrap=fgets,--wrap=fread",
    "-Wl,--wrap=fwrite",
];

/// The address sanitizer finds leaks too.
const OURS: [&str; 2] = ["address", "leak"];

/// For `-fsanitize=LIST` and `-fno-sanitize=LIST`: updates whether the address sanitizer is on, and gives
/// the option with the rest of the list, if there is any.
pub fn take_address(option: &str, is_on: &mut bool) -> Option<String> {
    let (name, list) = option.split_once('=')?;
    let (ours, rest): (Vec<_>, Vec<_>) = list.split(',').partition(|it| OURS.contains(it));
    match name {
        "-fsanitize" => *is_on |= !ours.is_empty(),
        "-fno-sanitize" => *is_on &= !ours.contains(&"address") && !rest.contains(&"all"),
        _ => {}
    }
    (!rest.is_empty()).then(|| format!("{name}={}", rest.join(",")))
}

/// With the address sanitizer, these checks of `undefined` would double the time and find nothing more
/// that can go wrong here. Gives the options that turn off those which the user has not named.
pub fn without_pointer_checks(args: &[OsString]) -> Vec<OsString> {
    let lists = || args.iter().filter_map(|arg| arg.to_str()?.strip_prefix("-fsanitize="));
    let is_named = |check: &&str| lists().flat_map(|list| list.split(',')).any(|it| it == *check);
    let checks = ["alignment", "null", "object-size", "pointer-overflow"].into_iter();
    checks
        .filter(|check| !is_named(check))
        .map(|check| format!("-fno-sanitize={check}").into())
        .collect()
}

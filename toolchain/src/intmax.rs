//! `intmax_t` is `long` here, as on Linux, but clang's check of formats takes it for `long long` on
//! WebAssembly. So a correct `%jd` gets a warning, which `diagnostics` takes out again.

/// Such as `format specifies type 'intmax_t' (aka 'long long') but the argument has type 'long'`.
pub fn is_false(line: &str) -> bool {
    let Some((wanted, given)) = line.split_once("') but the argument has type ") else {
        return false;
    };
    let given = given.rsplit('\'').nth(1).unwrap_or_default().trim_start_matches("unsigned ");
    wanted.contains("intmax_t") && ["long", "long *"].contains(&given)
}

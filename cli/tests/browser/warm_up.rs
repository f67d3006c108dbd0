//! A tab calls the program's functions with loops before it starts, so that the browser optimizes them.
//! The program must not notice.

use crate::support::{Scratch, finish, job};

const LOOPS: &str = r#"#include <stdio.h>
#include <wasm_simd128.h>
static volatile int rounds;
#define LOOP(type, name, result, ...) __attribute__((noinline)) type name(__VA_ARGS__) { for (int end = rounds + 3; rounds < end;) rounds++; return result; }
LOOP(void, nothing, , void)
LOOP(long long, wide, a + b, long long a, int b)
LOOP(float, narrow, a * b, float a, double b)
LOOP(double, pointed, *a, const double *a)
LOOP(v128_t, vector, wasm_i32x4_add(a, a), v128_t a)
int main(int argc, char **argv) {
    nothing();
    printf("%lld %g ", wide(1LL << 40, argc), narrow(argc, 2.5));
    printf("%g %d ", pointed(&(double){7 * argc}), wasm_i32x4_extract_lane(vector(wasm_i32x4_splat(argc)), 3));
    printf("%d\n", rounds), fflush(stdout);
    while (rounds--)
        if (rounds == argc) __builtin_trap();
}
"#;

#[test]
fn functions_with_loops_run_only_when_called_and_keep_their_lines() {
    let scratch = Scratch::new();
    let module = scratch.compile(&scratch.write("loops.c", LOOPS), &["-O2"]);
    let ran = finish(&mut job(1, &[], &module)).says(&["loops.c:16"]);
    assert_eq!(ran.stdout, "1099511627777 2.5 7 2 15\n");
}

//! Modules with a 64-bit memory, which the loader lowers to a 32-bit one.

use crate::support::{Finished, Scratch, finish, in_browser, job};

/// Runs a module with three pages of memory, these fields, and this body for `_start`. Its `$same`
/// traps unless its two arguments are equal.
fn run(fields: &str, body: &str) -> Finished {
    let text = format!(
        r#"(module (memory (export "memory") i64 3) {fields}
            (func $same (param i64 i64) (if (i64.ne (local.get 0) (local.get 1)) (then unreachable)))
            (func $main (export "_start") (local $p i64) {body}))"#
    );
    let scratch = Scratch::new();
    finish(&mut job(1, &[], &scratch.assemble("wide.wasm", &text)))
}

#[test]
fn loads_stores_and_segments_keep_their_meaning() {
    let fields = r#"(data (offset (i64.add (i64.const 65000) (i64.const 536))) "\01\02\03\04")
        (data $later "\aa\bb")"#;
    let body = "
        (call $same (i64.load32_u (i64.const 65536)) (i64.const 0x04030201))
        (call $same (i64.load8_u offset=65537 (local.get $p)) (i64.const 2))
        (local.set $p (i64.const 70000))
        (f32.store offset=4 (local.get $p) (f32.const 1))
        (call $same (i64.load (local.get $p)) (i64.const 0x3f80000000000000))
        (v128.store64_lane offset=8 1 (local.get $p) (v128.const i64x2 5 6))
        (v128.load64_lane offset=8 0 (local.get $p) (v128.const i64x2 0 0))
        (call $same (i64x2.extract_lane 0) (i64.const 6))
        (memory.fill (local.get $p) (i32.const 7) (i64.const 8))
        (memory.init $later (local.get $p) (i32.const 1) (i32.const 1))
        (memory.copy (i64.const 80000) (local.get $p) (i64.const 3))
        (call $same (i64.load (i64.const 80000)) (i64.const 0x0707bb))
        (call $same (memory.grow (i64.const 0x100000001)) (i64.const -1))
        (call $same (memory.grow (i64.const 2)) (i64.const 3))
        (call $same (memory.size) (i64.const 5))
        return
        (memory.copy) (f64.store) (drop (i32.load offset=0x100000000))";
    run(fields, body).exits(0);
}

#[test]
fn parameters_after_the_fourth_keep_their_values_however_the_function_is_reached() {
    let signature =
        "(param i32 f64 i64 i32 i32) (param $a i32) (param $b i64) (param $c f32) (param $d i32)";
    let body = "
        (call $same (i64.extend_i32_s (local.get $a)) (i64.const -5))
        (call $same (local.get $b) (i64.const 0x600000006))
        (call $same (i64.trunc_f32_s (local.get $c)) (i64.const 7))
        (local.set $a (i32.sub (local.tee $d (i32.shl (local.get $d) (i32.const 1))) (local.get 4)))
        (i64.extend_i32_s (i32.add (local.get $a) (local.get $d)))";
    let arguments = "(i32.const 1) (f64.const 2) (i64.const 3) (i32.const 0) (i32.const 4)
        (i32.const -5) (i64.const 0x600000006) (f32.const 7) (i32.const -8)";
    let functions = ["$direct", "$listed", "$exported"]
        .map(|name| format!("(func {name} {signature} (result i64) {body})"));
    let fields = format!(
        r#"{} (type $kind (func {signature} (result i64))) (export "exported" (func $exported))
        (table i64 4 funcref) (elem (i64.const 1) $listed)
        (func $tail (result i64) (return_call $direct {arguments}))"#,
        functions.concat()
    );
    let calls = [
        format!("(call $direct {arguments})"),
        "(call $tail)".into(),
        format!("(call $listed {arguments})"),
        format!("(call_indirect (type $kind) {arguments} (i64.const 1))"),
        format!("(call $exported {arguments})"),
    ];
    let checks = calls.map(|call| format!("(call $same {call} (i64.const -36))")).concat();
    run(&fields, &checks).exits(0);
    run(&format!("{fields} (global funcref (ref.func $direct))"), &checks).exits(0);
}

/// A random expression of the locals `$p` and `$q`, which it may change, and its value.
fn expression(random: &mut fastrand::Rng, locals: &mut [i64; 2], depth: u32) -> (String, i64) {
    let (local, number) =
        (random.usize(..2), random.i64(-5000..5000) << random.choice([0, 0, 28]).unwrap());
    let name = ["$p", "$q"][local];
    let kind = random.u32(..if depth == 0 { 3 } else { 10 });
    if kind < 3 {
        let leaves = [
            (format!("(i64.const {number})"), number),
            (format!("(local.get {name})"), locals[local]),
        ];
        return leaves[usize::from(kind > 0)].clone();
    }
    let (text, value) = expression(random, locals, depth - 1);
    match (kind, random.u32(..5)) {
        (3, _) => {
            locals[local] = value;
            (format!("(local.tee {name} {text})"), value)
        }
        (4, 0) => (format!("(block (result i64) {text})"), value),
        (4, _) => (format!("(i64.xor {text} (i64.const 5))"), value ^ 5),
        (5 | 6, by) => (format!("(i64.shl {text} (i64.const {by}))"), value << by),
        _ => {
            let (right, more) = expression(random, locals, depth - 1);
            (format!("(i64.add {text} {right})"), value.wrapping_add(more))
        }
    }
}

#[test]
fn an_address_in_a_loop_is_the_same_however_it_is_summed() {
    store_at_random_sums("", 65536);
    // Only beside a stack does the loader compute the sums anew.
    store_at_random_sums(STACK, 65536 + 4096);
}

const STACK: &str = r#"(global (export "__stack_pointer") (mut i64) (i64.const 131072))"#;

fn store_at_random_sums(fields: &str, first_valid: i64) {
    let (mut random, mut locals, mut body) = (fastrand::Rng::with_seed(3), [0; 2], String::new());
    for number in 0..2000 {
        let (text, value) = expression(&mut random, &mut locals, 3);
        let offset = random.choice([0, 0, 24, 65535, 65536]).unwrap();
        // At both ends of the memory, a sum's parts lie outside it. A small offset's base is a pointer.
        let (lowest, highest) = (first_valid + offset % 65536, 3 * 65536 - 8);
        let target = [lowest, highest, random.i64(lowest..highest)][number % 3];
        let rest = (target - offset).wrapping_sub(value);
        let rest = match random.bool() {
            true => format!("(i64.const {rest})"),
            false => format!("(i64.xor (i64.const 0) (i64.const {rest}))"),
        };
        // The value that is stored changes a term of the address.
        locals[0] = number as i64;
        body += &format!(
            "(i64.store offset={offset} (i64.add {text} {rest}) (local.tee $p (i64.const {number})))
             (call $same (i64.load (i64.const {target})) (i64.const {number}))"
        );
        if number % 20 == 0 {
            body += "(block)";
        }
    }
    let dead = "(f64.const 0) (f64.const 0) unreachable (i64.add) (i32.load) (drop)";
    run(fields, &format!("(local $q i64) (loop {body} return {dead})")).exits(0);
}

#[test]
fn the_table_can_be_read_changed_and_called_through() {
    let fields = "(type $get (func (result i64))) (table i64 3 0x100000000 funcref)
        (func $one (type $get) (i64.const 1)) (func $two (type $get) (i64.const 2))
        (func $tail (param i64) (result i64) (return_call_indirect (type $get) (local.get 0)))
        (elem (i64.const 1) $one) (elem $later func $two)";
    let body = "
        (call $same (table.grow (ref.func $one) (i64.const 0x100000001)) (i64.const -1))
        (call $same (table.grow (ref.null func) (i64.const 4)) (i64.const 3))
        (call $same (table.size) (i64.const 7))
        (table.init $later (i64.const 2) (i32.const 0) (i32.const 1))
        (table.fill (i64.const 3) (table.get (i64.const 2)) (i64.const 2))
        (table.copy (i64.const 5) (i64.const 4) (i64.const 1))
        (table.set (i64.const 6) (table.get (i64.const 1)))
        (call $same (call_indirect (type $get) (i64.const 5)) (i64.const 2))
        (call $same (call $tail (i64.const 6)) (i64.const 1))";
    run(fields, body).exits(0);
    run(fields, "(drop (call $tail (i64.const 0x100000001)))").exits(134).says(&["table access"]);
}

#[test]
fn an_access_in_the_first_64_kib_traps_as_a_null_pointer() {
    for access in [
        "(drop (i32.load (local.get $p)))",
        "(i32.store offset=8 (local.get $p) (i32.const 1))",
        "(i32.store8 (i64.const 65535) (i32.const 1))",
        "(drop (i64.load (i64.const 8)))",
        "(v128.store offset=65535 (local.get $p) (v128.const i64x2 0 0))",
        "(loop (i32.store (i64.add (local.get $p) (i64.const 60000)) (i32.const 1)))",
        "(loop (drop (i32.load (i64.add (local.get $p) (i64.shl (local.get $p) (i64.const 3))))))",
        "(local.set $p (i64.const 70000)) (loop (local.set $p (i64.load (local.get $p))) (br 0))",
    ] {
        for fields in ["", STACK] {
            let ran =
                run(fields, access).exits(134).says(&["rank 0 trapped", "null pointer", "in main"]);
            assert_eq!(ran.stderr.contains("wild"), in_browser(), "{ran}");
        }
    }
}

#[test]
fn in_a_loop_the_null_region_ends_exactly_or_within_the_stack() {
    let data = format!(r#"{STACK} (data (i64.const 65536) "a")"#);
    for (fields, first_valid) in [("", 65536), (&data, 65536), (STACK, 65536 + 4096)] {
        let store = |address: i64, constant: i64| {
            format!(
                "(local.set $p (i64.const {})) (loop
                    (i32.store8 (i64.add (local.get $p) (i64.const {constant})) (i32.const 1)))",
                address - constant
            )
        };
        let constants = [-2049, -2048, 0, 2047];
        run(fields, &constants.map(|it| store(first_valid, it)).concat()).exits(0);
        for constant in constants {
            run(fields, &store(65535, constant)).exits(134).says(&["null pointer"]);
        }
    }
}

#[test]
fn a_bulk_operation_on_a_null_pointer_traps_unless_it_is_empty() {
    for operation in [
        "(memory.fill (local.get $p) (i32.const 1) (i64.const LENGTH))",
        "(memory.copy (i64.const 70000) (i64.const 65535) (i64.const LENGTH))",
        "(memory.copy (local.get $p) (i64.const 70000) (i64.const LENGTH))",
        "(memory.init 0 (local.get $p) (i32.const 0) (i32.const LENGTH))",
    ] {
        let run = |length| run(r#"(data "a")"#, &operation.replace("LENGTH", length));
        run("0").exits(0);
        let ran = run("1").exits(134).says(&["memory access through a null pointer\n    in main"]);
        assert_eq!(ran.stderr.lines().count(), 2, "{ran}");
    }
}

#[test]
fn another_wild_address_is_not_called_null() {
    for access in [
        "(drop (i32.load (i64.const 0x70000000)))",
        "(drop (i32.load offset=0x100010000 (local.get $p)))",
        "(memory.fill (i64.const 0x100010000) (i32.const 0) (i64.const 1))",
        "(memory.fill (i64.const 70000) (i32.const 0) (i64.const 0x100000001))",
    ] {
        let ran = run("", access).exits(134).says(&["out of bounds memory access"]);
        assert_eq!(ran.stderr.contains("null pointer"), in_browser(), "{ran}");
    }
}

#[test]
fn the_word_for_the_call_site_stays_within_reach() {
    let body = "(i32.store offset=8 (i64.const 0) (call $five (i32.const 0)))
        (call $same (i64.extend_i32_u (i32.load (i64.const 8))) (i64.const 5))";
    run("(func $five (param i32) (result i32) (i32.const 5))", body).exits(0);
}

#[test]
fn a_stack_that_reaches_the_null_region_has_overflowed() {
    let fields = r#"(global $sp (export "__stack_pointer") (mut i64) (i64.const 131072))"#;
    for access in [
        "(i32.store (global.get $sp) (i32.const 1))",
        "(memory.fill (global.get $sp) (i32.const 0) (i64.const 16))",
    ] {
        let body = format!(
            "(loop (global.set $sp (i64.sub (global.get $sp) (i64.const 1024))) {access} (br 0))"
        );
        run(fields, &body).exits(134).says(&["stack overflow"]);
    }
}

/// The last entry lies past those whose types the loader records.
const CALLEES: &str = "(table i64 40001 funcref) (global $seen (mut i64) (i64.const 0))
    (func $negate (param i64) (result i64) (i64.sub (i64.const 0) (local.get 0)))
    (func $note (global.set $seen (i64.const 9)))
    (func $scale (param f64 i32 i64) (result f32)
        (f32.demote_f64 (f64.mul (local.get 0)
            (f64.convert_i64_s (i64.add (i64.extend_i32_s (local.get 1)) (local.get 2))))))
    (func $throw (throw $error)) (tag $error)
    (elem (i64.const 1) $negate $note $scale $throw) (elem (i64.const 40000) $negate)
    (func $tail (param i32) (result i32)
        (return_call_indirect (param i32) (result i32) (local.get 0) (i64.const 1)))
    (func $begin (global.set $seen (call_indirect (result i64) (i64.const 1)))
        (global.set $seen (i64.add (global.get $seen) (i64.const 4))))
    (start $begin)";

#[test]
fn a_call_through_a_pointer_of_another_type_works_as_on_x86_64() {
    let body = "
        (call $same (global.get $seen) (i64.const 4))
        (call $same (call_indirect (param i64) (result i64) (i64.const 3) (i64.const 1)) (i64.const -3))
        (call $same (call_indirect (param i64) (result i64) (i64.const 3) (i64.const 40000)) (i64.const -3))
        (call $same (call_indirect (param i32 i64) (result i64) (i32.const -3) (i64.const 8) (i64.const 1)) (i64.const 3))
        (call $same (i64.extend_i32_s (call $tail (i32.const 6))) (i64.const -6))
        (call $same (call_indirect (param i64) (result i64) (i64.const 3) (i64.const 2)) (i64.const 0))
        (call $same (global.get $seen) (i64.const 9))
        (call_indirect (param i64 f64) (result f64) (i64.const 4) (f64.const 2.5) (i64.const 3))
        (call $same (i64.trunc_f64_s) (i64.const 10))
        (block (try_table (catch_all 0) (call_indirect (param i32) (i32.const 0) (i64.const 4))) unreachable)";
    run(CALLEES, body).exits(0);
}

#[test]
fn a_call_through_a_null_pointer_says_so() {
    for call in [
        "(call_indirect (local.get $p))",
        "(call_indirect (param f32) (f32.const 0) (local.get $p))",
    ] {
        let ran = run(CALLEES, call).exits(134).says(&["call through a null pointer\n    in main"]);
        assert_eq!(ran.stderr.lines().count(), 2, "{ran}");
    }
}

#[test]
fn direct_calls_that_take_a_long_for_an_int_work() {
    let scratch = Scratch::new();
    let callers = r#"#include <stdio.h>
        long twice();
        __attribute__((noinline)) long negate(long x) { return -x; }
        int main(int argc, char **argv) {
            printf("%s %ld %ld", (char *)(long)undeclared(2), twice(-4), twice(5L));
            printf(" %d %ld", ((int (*)(int))negate)(argc), negate(argc + 1));
            printf(" %d %d", later(0), later(*argv));
        }
        __attribute__((noinline)) int later(p) char *p; { return p == 0; }"#;
    let callees =
        r#"char *undeclared(long i) { return &"abcd"[i]; } long twice(long x) { return 2 * x; }"#;
    let (callers, callees) = (scratch.write("app.c", callers), scratch.write("other.c", callees));
    for level in ["-O0", "-O2"] {
        let module = scratch.compile(&callers, &[level, callees.to_str().unwrap()]);
        assert_eq!(finish(&mut job(1, &[], &module)).exits(0).stdout.trim(), "cd -8 10 -1 -2 1 0");
    }
}

#[test]
fn a_crash_in_the_c_library_shows_only_the_function_that_was_called() {
    let scratch = Scratch::new();
    let source = "#include <assert.h>
        #include <stdio.h>
        #include <stdlib.h>
        FILE *volatile missing;
        int sum;
        int main(int argc, char **argv) {
            #pragma omp parallel
            sum++;
            if (*argv[1] == 'p') sum += fprintf(missing, \"%d\", argc);
            if (*argv[1] == 'c') sum += fclose(missing);
            if (*argv[1] == 'f') free(argv[argc - 1]);
            assert(sum == 0);
        }";
    let module = scratch.compile(&scratch.write("app.c", source), &["-fopenmp"]);
    for (mistake, cause, line, functions) in [
        ("p", "null pointer", 9, &["fprintf", "main"][..]),
        ("c", "null pointer", 10, &["fclose", "main"]),
        ("f", "invalid free", 11, &["free", "main"]),
        ("a", "assertion", 12, &["main"]),
    ] {
        let ran = finish(job(1, &[], &module).arg(mistake)).exits(134);
        let ran = ran.says(&[cause, &format!("app.c:{line}\n")]);
        let frames = ran.stderr.lines().filter_map(|line| line.strip_prefix("    in "));
        let shown: Vec<_> = frames.filter_map(|frame| frame.split(' ').next()).collect();
        assert_eq!(shown, functions, "{ran}");
    }
}

#[test]
fn a_function_that_lowering_takes_past_a_limit_is_refused() {
    let locals =
        format!("(func (local{}) (i32.store (local.get 0) (i32.const 0)))", " i64".repeat(50_000));
    let ran = run(&locals, "").says(&["wide.wasm has too many locals in one function"]);
    assert!(!ran.status.success());
}

#[test]
fn unreachable_is_explained_by_the_functions_that_led_to_it() {
    let fields = r#"(func $.Lgone_bitcast_invalid unreachable) (func $abort unreachable) (func $__assert_fail (call $abort))
        (func $panic (@name "core::panicking::panic_fmt") (call $abort))"#;
    for (body, cause) in [
        ("(call $abort)", "trapped: abort was called"),
        ("(call $__assert_fail)", "trapped: a failed assertion"),
        ("(call $.Lgone_bitcast_invalid)", "trapped: a call's types are not those of its function"),
        ("(call $panic)", "trapped: a Rust panic"),
        ("unreachable", "trapped: unreachable code: `__builtin_trap`"),
    ] {
        run(fields, body).exits(134).says(&[cause]);
    }
}

/// Random loads, stores, copies and fills, with `ADDR` for the type of an address. Their sum is
/// written to stdout with the memory that they have used.
fn random_accesses(random: &mut fastrand::Rng) -> String {
    const ACCESSES: [(&str, &str, &str); 5] = [
        ("i64.load", "i64.store", ""),
        ("i64.load8_s", "i64.store16", ""),
        ("i64.load32_u", "i64.store8", ""),
        ("i32.load16_s", "i64.store32", "i64.extend_i32_u"),
        ("v128.load", "i64.store", "i64x2.extract_lane 1"),
    ];
    let mut body = String::new();
    for _ in 0..400 {
        // Each address lies in the first 256 bytes above the null region, as a base or as an offset.
        let [from, to] = [(); 2].map(|()| match (random.u32(..64), random.u32(..64)) {
            (base, offset) if random.bool() => (format!("(ADDR.const {})", 65536 + base), offset),
            (_, offset) if random.bool() => ("(call $vary (i32.const 65536))".into(), offset),
            (_, offset) => ("(call $vary (i32.const 0))".into(), 65536 + offset),
        });
        let sum =
            |(base, offset): &(String, u32)| format!("(ADDR.add {base} (ADDR.const {offset}))");
        let ((load, store, widen), length) = (ACCESSES[random.usize(..5)], random.u32(..40));
        body += &match random.u32(..8) {
            0 => format!("(memory.copy {} {} (ADDR.const {length}))", sum(&to), sum(&from)),
            1 => format!(
                "(memory.fill {} (i32.const {length}) (call $vary (i32.const 0)))",
                sum(&to)
            ),
            _ => format!(
                "({load} offset={} {}) {widen} (call $mix) ({store} offset={} {} (global.get $sum))",
                from.1, from.0, to.1, to.0
            ),
        };
    }
    format!(
        r#"(module (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
        (memory (export "memory") ADDR 2) (global $sum (mut i64) (i64.const 1))
        (data (ADDR.const 66000) "\00\00\01\00\00\01\00\00")
        (func $mix (param i64) (global.set $sum (i64.add (local.get 0)
            (i64.rotl (i64.mul (global.get $sum) (i64.const 0x9e3779b97f4a7c15)) (i64.const 23)))))
        (func $vary (param i32) (result ADDR)
            (i32.add (local.get 0) (i32.and (i32.wrap_i64 (global.get $sum)) (i32.const 63))) WIDEN)
        (func (export "_start") {body} (i64.store (ADDR.const 65784) (global.get $sum))
            (drop (call $write (i32.const 1) (i32.const 66000) (i32.const 1) (i32.const 66008)))))"#
    )
}

#[test]
fn random_accesses_give_what_they_do_in_a_32_bit_memory() {
    let scratch = Scratch::new();
    for seed in 0..3 {
        let text = random_accesses(&mut fastrand::Rng::with_seed(seed));
        let [narrow, wide] = [("i32", ""), ("i64", "i64.extend_i32_u")].map(|(address, widen)| {
            let text = text.replace("ADDR", address).replace("WIDEN", widen);
            finish(&mut job(1, &[], &scratch.assemble("random.wasm", &text))).exits(0).stdout
        });
        assert!(narrow.len() >= 256);
        assert_eq!(wide, narrow);
    }
}

//! Code and flags that were written for gcc and glibc. Where they can, the tests ask those for the answer.

use std::process::Command;

use crate::support::{Finished, Scratch, finish, finish_with_input, job, rmpi_wasm};

fn cc(scratch: &Scratch, args: &str) -> Finished {
    finish(rmpi_wasm().arg("cc").args(args.split(' ')).current_dir(scratch.folder()))
}

fn run(scratch: &Scratch) -> Finished {
    finish(job(1, &[], &scratch.path("a.out")).args(["x", "y"]))
}

/// Builds and runs a C file with the machine's own compiler and with ours, and returns our run.
#[track_caller]
fn prints_as_natively(source: &str, flags: &str) -> Finished {
    let scratch = Scratch::new();
    scratch.write("app.c", source);
    let mut native = Command::new("cc");
    // Later releases of gcc refuse some of what gcc 12 takes, unless told not to.
    native.args(["app.c", "-o", "native", "-fpermissive"]).args(flags.split_whitespace());
    finish(native.current_dir(scratch.folder())).exits(0);
    let expected = finish(&mut Command::new(scratch.path("native")));
    cc(&scratch, format!("app.c {flags}").trim()).exits(0);
    let ran = run(&scratch).exits(0);
    assert!(!expected.stdout.is_empty());
    assert_eq!(ran.stdout, expected.stdout);
    ran
}

#[test]
fn undeclared_functions_run() {
    let source = r#"
        main() {
            int *cell = malloc(sizeof(int)), numbers[] = {3, 1, 2}, compare();
            srand(time(0)), srand48(clock()), srand(5), sleep(0), usleep(1), perror("fine");
            qsort(numbers, 3, sizeof(int), compare);
            later(rand() % 100 + atoi("7") + strlen("ab") + numbers[0], time(0) > 1000000);
            free(cell);
            exit(0);
        }
        compare(a, b) int *a, *b; { return *a - *b; }
        void later(int a, int b) { printf("%d %d\n", a, b); }"#;
    prints_as_natively(source, "");
    for strip in ["-w -s -std=gnu89", "-Wl,-O1,-s", "-Xlinker --strip-all"] {
        prints_as_natively(source, strip);
    }

    let (scratch, mut cc) = (Scratch::new(), rmpi_wasm());
    cc.args(["cc", "-s", "-x", "c", "-"]).current_dir(scratch.folder());
    finish_with_input(&mut cc, source.as_bytes()).exits(0);
    assert_eq!(run(&scratch).exits(0).stdout, "85 1\n");
}

#[test]
fn a_program_may_have_a_write_of_its_own() {
    let scratch = Scratch::new();
    let source = r#"#include <mpi.h>
        #include <stdio.h>
        void write(double x) { printf("%g\n", x); }
        int main(void) { MPI_Init(0, 0), write(1.5), MPI_Finalize(); }"#;
    scratch.write("app.c", source);
    assert_eq!(cc(&scratch, "app.c").exits(0).stderr, "");
    assert_eq!(run(&scratch).exits(0).stdout, "1.5\n");
}

#[test]
fn a_loop_with_a_forgotten_step_runs_on() {
    let scratch = Scratch::new();
    let source = r#"#include <stdio.h>
        int main(int argc, char **argv) {
            int sum = 0;
            for (int i = 0; i < argc;) sum += i;
            printf("sum=%d\n", sum);
        }"#;
    for name in ["app.c", "app.cpp"] {
        let module = scratch.compile(&scratch.write(name, source), &[]);
        assert_eq!(finish(&mut job(1, &["--timeout", "0.3"], &module)).exits(110).stdout, "");
    }
}

#[test]
fn a_forgotten_value_or_result_does_not_take_the_program_with_it() {
    let scratch = Scratch::new();
    let source = r#"#include <stdio.h>
        int greet() { puts("hello"); }
        int main() { int unset; if (unset > 5) puts("large"); else puts("small"); greet(); }"#;
    let module = scratch.compile(&scratch.write("app.cpp", source), &[]);
    assert_eq!(finish(&mut job(1, &[], &module)).exits(0).stdout, "small\nhello\n");
}

#[test]
fn a_small_overrun_in_main_spares_the_programs_constants() {
    let scratch = Scratch::new();
    let source = r#"#include <stdio.h>
        int main(void) {
            int row[8];
            volatile int *volatile cells = row;
            for (int i = 0; i < 500; i++) cells[i] = 0;
            printf("intact %d\n", cells[0]);
        }"#;
    let module = scratch.compile(&scratch.write("app.c", source), &[]);
    assert_eq!(finish(&mut job(1, &[], &module)).exits(0).stdout, "intact 0\n");
}

#[test]
fn calls_across_files_need_not_agree_and_main_may_lie_in_a_library() {
    let scratch = Scratch::new();
    scratch.write("show.c", "#include <stdio.h>\nvoid show(int n) { printf(\"%d\\n\", n); }");
    for main in [
        "void main() { show(3); }",
        "void main(void) { show(3, 4); }",
        "void main(int argc, char **argv) { show(argc); }",
        "main(argc, argv) int argc; char **argv; { show(argc); return 0; }",
        "int main(int argc, char **argv, char **env) { show(argc + !!*env); }",
        "int main(void) { show(3); }",
    ] {
        scratch.write("main.c", main);
        cc(&scratch, "-c -fPIC main.c show.c").exits(0);
        finish(
            Command::new("ar")
                .args(["rcs", "liball.a", "main.o", "show.o"])
                .current_dir(scratch.folder()),
        )
        .exits(0);
        cc(&scratch, "-L . -lall").exits(0);
        assert_eq!(run(&scratch).exits(0).stdout, "3\n", "{main}");
    }
    cc(&scratch, "show.o").exits(1).says(&["undefined symbol: main"]);
}

#[test]
fn with_fcommon_a_variable_may_be_defined_in_several_files() {
    let scratch = Scratch::new();
    scratch.write("set.c", "int shared; void set(void) { shared = 7; }");
    scratch.write("app.c", "int shared; void set(void); int main(void) { set(); return shared; }");
    cc(&scratch, "app.c set.c").exits(1).says(&["duplicate symbol: shared"]);
    cc(&scratch, "-fcommon app.c set.c").exits(0);
    run(&scratch).exits(7);
}

#[test]
fn an_undeclared_function_may_get_an_int_in_one_call_and_a_pointer_in_the_next() {
    let source = r#"#include <stdio.h>
        static half();
        int sleep();
        int main(void) {
            long now;
            int (*volatile pause)() = sleep;
            time(0), time(&now), sleep(0L), pause(0);
            printf("%d %d %d\n", now > 1000000, half(8), half(sizeof now * 3));
        }
        __attribute__((noinline)) static half(n) { return n / 2; }"#;
    for flags in ["", "-O0 -s"] {
        prints_as_natively(source, flags);
    }
}

#[test]
fn gccs_flags_are_taken() {
    let scratch = Scratch::new();
    scratch.write(
        "app.c",
        "#include <math.h>\n#include <mpi.h>\n#include <stdlib.h>\n#include <time.h>\n#include <unistd.h>
        int main(int argc, char **argv) { MPI_Init(0, &argv); MPI_Finalize(); return sqrt(argc + 6); }",
    );
    for flags in [
        "-O3 -march=native -mtune=native -m64 -pthread -lm -lpthread -lrt -ldl -fPIC -static -rdynamic",
        "-Ofast -funroll-loops -ftree-vectorize -ffast-math -flto -Wno-maybe-uninitialized -pipe",
        "-ansi -Wall -Wextra -Werror -lmpi -lstdc++ -Wl,-rpath,/opt/lib -Wl,--as-needed",
        "-std=c11 -pedantic -Werror -ggdb -Og -fno-common -fstack-protector-strong",
    ] {
        assert_eq!(cc(&scratch, &format!("app.c {flags}")).exits(0).stderr, "", "{flags}");
        run(&scratch).exits(3);
    }
    cc(&scratch, "app.c -mavx2 -fopt-info-vec -fipa-pta")
        .exits(0)
        .says(&["ignoring -mavx2", "ignoring -fipa-pta"]);
    cc(&scratch, "app.c -fsanitize=thread").exits(1);
    cc(&scratch, "app.c --misspelt").exits(1);
}

#[test]
fn random_numbers_are_glibcs() {
    let source = r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            static int states[6][80];
            printf("%d %d\n", RAND_MAX, rand());
            for (unsigned round = 0, seed = 0; round < 60; round++, seed = seed * 2654435761u + 1) {
                if (round % 10 == 9) initstate(seed, (char *)states[round / 10], 8 << round / 10);
                if (round == 55) setstate((char *)states[2]);
                if (round % 2) srand(seed); else if (round % 4) srandom(seed);
                unsigned own = seed;
                for (int i = 0; i < 70; i++) printf("%d ", rand()), printf("%ld %d\n", random(), rand_r(&own));
                srand48(round);
                printf("%.17g\n", drand48());
            }
        }"#;
    prints_as_natively(source, "");
}

#[test]
fn the_c_library_has_glibcs_habits() {
    prints_as_natively(include_str!("glibc.c"), "-w -lm");
}

#[test]
fn flushing_stdin_loses_no_input() {
    let scratch = Scratch::new();
    let body =
        r#"int a, b; scanf("%d", &a), fflush(stdin), scanf("%d", &b), printf("%d\n", a + b);"#;
    let ran = finish_with_input(&mut job(1, &[], &scratch.program("sum", body)), b"20\n22\n");
    assert_eq!(ran.exits(0).stdout, "42\n");
}

#[test]
fn an_exception_that_nothing_catches_names_its_line() {
    let scratch = Scratch::new();
    let source = r#"#include <string>
        struct Early { Early() { if (getenv("EARLY")) throw 1; } } early;
        void quiet() noexcept { std::stoi("many"); }
        int main(int argc, char **argv) {
            std::string text = argv[0];
            if (argc == 2) throw 42;
            if (argc == 3) quiet();
            if (argc == 4) return std::stoi(argv[1]);
        }"#;
    let module = scratch.compile(&scratch.write("app.cpp", source), &[]);
    let ran = finish(job(1, &[], &module).arg("1")).exits(134);
    let ran =
        ran.says(&["an exception of type int was not caught", "6 | if (argc == 2) throw 42;"]);
    assert_eq!(ran.stderr.lines().count(), 3, "{ran}");
    finish(job(1, &[], &module).args(["1", "2"])).exits(134).says(&[
        "std::invalid_argument",
        "stoi",
        "app.cpp:3",
    ]);
    let ran = finish(job(1, &[], &module).args(["x", "2", "3"])).exits(134);
    ran.says(&["std::invalid_argument", "app.cpp:8"]);
    finish(&mut job(1, &["--env", "EARLY=1"], &module))
        .exits(134)
        .says(&["an exception of type int was not caught", "app.cpp:2"]);
}

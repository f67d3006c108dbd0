//! `mpicc`, `mpiexec` and their like, and the build tools that call them.

use std::process::Command;

use crate::support::{Scratch, finish, rmpi_wasm, shell};

const HELLO: &str = r#"#include <mpi.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
        int rank, size, *program, found;
        char text[32] = "-";
        FILE *file = fopen("in.txt", "r");
        if (file) fgets(text, sizeof text, file);
        MPI_Init(&argc, &argv);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &program, &found);
        printf("%d/%d %d %s %s %s\n", rank, size, *program, argc > 1 ? argv[1] : "-", getenv("A") ? getenv("A") : "-", text);
        MPI_Barrier(MPI_COMM_WORLD);
        return MPI_Finalize();
    }"#;

fn with_hello() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("hello.c", HELLO);
    scratch.write("in.txt", "here");
    scratch.write("sub é/in.txt", "there");
    scratch
}

#[test]
fn mpiexec_timeout_ends_a_job() {
    let scratch = Scratch::new();
    scratch.program("sleep", "sleep(atoi(argv[1]));");
    shell(&scratch, "MPIEXEC_TIMEOUT=1 mpiexec -n 2 sleep.wasm 1000").exits(110);
    shell(&scratch, "MPIEXEC_TIMEOUT=1 mpiexec --timeout 100 -n 2 sleep.wasm 2").exits(0);
    shell(&scratch, "MPIEXEC_TIMEOUT=-1 mpiexec -n 2 sleep.wasm 0").exits(0);
}

#[test]
fn mpiexec_takes_the_options_of_mpich_and_open_mpi() {
    let scratch = with_hello();
    scratch.write("hosts", "\u{feff}# mine\r\nlocalhost slots=4\r\n");
    shell(&scratch, "mpicc -o a hello.c; cp a 'sub é/b'").exits(0);
    for (line, lines) in [
        ("mpiexec -n 2 ./a -n", &["0/2 0 -n - here", "1/2 0 -n - here"][..]),
        ("A=5 mpirun --oversubscribe --allow-run-as-root -np 1 a", &["0/1 0 - 5 here"]),
        ("A=secret mpiexec -genvnone -n 1 a", &["0/1 0 - - here"]),
        ("A=5 mpiexec -genvlist B,A a : -envlist B a", &["0/2 0 - 5 here", "1/2 1 - - here"]),
        ("A=5 mpiexec -envnone a : -env A 6 a", &["0/2 0 - - here", "1/2 1 - 6 here"]),
        ("A=5 mpiexec -genv A 6 -genvall -n 1 a", &["0/1 0 - 6 here"]),
        ("A=mine mpirun -x A --mca btl self --bind-to none --np 1 a", &["0/1 0 - mine here"]),
        ("mpiexec -ppn 1 a", &["0/1 0 - - here"]),
        ("mpiexec -ppn 4 -n 1 a", &["0/1 0 - - here"]),
        ("mpirun -np 1 -npernode 4 a", &["0/1 0 - - here"]),
        ("A=all mpiexec -genvall -f hosts -n 1 a", &["0/1 0 - all here"]),
        ("mpiexec -genv A 'b c' -l -n 1 -wdir 'sub é' ./a", &["[0] 0/1 0 - b c there"]),
        ("mpirun -x A=1 -n 1 --check --timeout=60 -wdir 'sub é' b", &["0/1 0 - 1 there"]),
        (
            "mpiexec -genv A 1 a x : -n 2 -env A 2 -wdir 'sub é' b y",
            &["0/3 0 x 1 here", "1/3 1 y 2 there", "2/3 1 y 2 there"],
        ),
    ] {
        assert_eq!(shell(&scratch, line).exits(0).sorted_lines(), lines, "{line}");
    }
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(shell(&scratch, "mpirun a").exits(0).stdout.lines().count(), cores);
    for (line, phrase) in [
        ("mpiexec", "a program is missing"),
        ("mpiexec -n", "-n needs a value"),
        ("mpiexec -n 1 a :", "a program is missing"),
        ("mpiexec --frobnicate a", "no option --frobnicate"),
        ("mpiexec -host node7:2 a", "not on \"node7\""),
        ("mpiexec -host localhost:many a", "\"many\" is not a number of slots"),
        ("mpiexec -wdir absent a", "cannot use \"absent\""),
        ("mpiexec -n 2 ls", "a native executable"),
        ("mpiexec --nodes 2 a : a", "runs on one node"),
    ] {
        shell(&scratch, line).exits(2).says(&[phrase]);
    }
}

#[test]
fn mpiexec_keeps_our_token_back_unless_it_is_named_and_run_passes_nothing() {
    let scratch = Scratch::new();
    scratch.program("show", r#"for (int i = 1; i < argc; i++) puts(getenv(argv[i]) ?: "-");"#);
    for (launcher, shown) in [
        ("mpiexec", "-\né b=c\n"),
        ("mpiexec --browser -genvall", "-\né b=c\n"),
        ("mpiexec -x RMPI_WASM_TOKEN", "key\né b=c\n"),
        (r#""$SHARE/../../release/rmpi-wasm" run"#, "-\n-\n"),
    ] {
        let line =
            format!("RMPI_WASM_TOKEN=key A='é b=c' {launcher} -n 1 show.wasm RMPI_WASM_TOKEN A");
        assert_eq!(shell(&scratch, &line).exits(0).stdout, shown, "{launcher}");
    }
    let ran = shell(&scratch, r#"A="$(printf '\377')" mpiexec -n 1 show.wasm A"#).exits(0);
    assert_eq!(ran.says(&["do not get \"A\", which is not UTF-8"]).stdout, "-\n");
}

#[test]
fn without_a_count_mpiexec_fills_the_slots_of_its_hosts() {
    let scratch = Scratch::new();
    scratch.program("size", r#"if (!rank) printf("%d", size);"#);
    let cores = std::thread::available_parallelism().unwrap().get();
    for (file, options, ranks) in [
        ("localhost:3", "-f hosts", 3),
        (
            r"\357\273\277# mine\r\n\r\n LOCALHOST slots = 5 max_slots=9 # é\r\n",
            "-hostfile hosts",
            5,
        ),
        ("localhost max_slots=7", "-hostfile hosts", 7),
        (r"$(hostname):2\n127.0.0.1\n::1\nlocalhost slots=3", "-machinefile hosts", 7),
        ("$(hostname -s)", "-hostfile hosts", cores),
        ("localhost:3", "-f hosts -n 5", 5),
        ("localhost:3", "-f hosts -ppn 1", 1),
        ("localhost:3", "-host localhost:5 -f hosts", 5),
        ("", "-host localhost", 1),
        ("", "-H localhost:4,$(hostname)", 5),
    ] {
        let line = format!("printf \"{file}\" > hosts; mpiexec {options} size.wasm");
        assert_eq!(shell(&scratch, &line).exits(0).stdout, ranks.to_string(), "{line}");
    }
}

#[test]
fn mpiexec_grants_the_working_directory_and_its_programs_and_no_more() {
    let scratch = with_hello();
    let body = r#"MPI_Comm child; assert(!fopen("../in.txt", "r") && fopen("made", "w") && fopen(argv[1], "r"));
        MPI_Comm_spawn("./worker", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &child, MPI_ERRCODES_IGNORE);"#;
    scratch.program("parent", body);
    let line = r#"mpicc -o 'sub é/worker' hello.c; cd 'sub é'; mpiexec -n 2 ../parent.wasm "$(pwd -P)/in.txt""#;
    assert_eq!(shell(&scratch, line).exits(0).stdout, "0/1 0 - - there\n");
    assert!(scratch.path("sub é/made").exists());
}

#[test]
fn mpiexec_reads_its_program_once() {
    let line = "mpicc -o a hello.c; cat a | mpiexec -n 1 /dev/stdin";
    assert_eq!(shell(&with_hello(), line).exits(0).stdout, "0/1 0 - - here\n");
}

#[test]
fn under_mpiexec_a_program_spawns_itself_by_any_path() {
    let scratch = Scratch::new();
    let body = r#"MPI_Comm other; MPI_Comm_get_parent(&other);
        if (other != MPI_COMM_NULL) puts("child");
        else MPI_Comm_spawn(argv[1], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);"#;
    scratch.program("twin", body);
    let line = r#"for path in twin ./twin.wasm "$(pwd -P)/twin.wasm"; do mpiexec -n 1 ./twin.wasm "$path"; done"#;
    assert_eq!(shell(&scratch, line).exits(0).stdout, "child\n".repeat(3));
}

#[test]
fn the_compilers_show_lines_that_work() {
    let scratch = with_hello();
    for build in [
        r#"eval "$(mpicc -show hello.c)""#,
        r#"eval "$(mpicxx --showme -x c++ hello.c)""#,
        r#"eval "$(mpicc -compile-info -c hello.c)"; eval "$(mpicc -link-info hello.o)""#,
        r#"eval "$(mpicc -showme:command) $(mpicc -showme:compile) -c hello.c"
           eval "$(mpicc -showme:command) hello.o $(mpicc --showme:link)""#,
    ] {
        let ran = shell(&scratch, &format!("rm -f a.out; {build}; mpiexec -n 1 a.out"));
        assert_eq!(ran.exits(0).stdout, "0/1 0 - - here\n", "{build}");
    }
    let line = r#"eval "test -f $(mpicc -showme:incdirs)/mpi.h -a -f $(mpicc -showme:libdirs)/libmpi.a"; mpicc -showme:libs"#;
    assert_eq!(shell(&scratch, line).exits(0).stdout, "mpi omp\n");
    // Meson and Cargo take each word that starts with `-I` or `-L` by itself.
    let line = r#"eval "set -- $(mpicc -show)"; for word; do case $word in -[IL]*) ls "${word#-?}";; esac; done"#;
    let files = shell(&scratch, line).exits(0).stdout;
    assert!(
        ["mpi.h", "libmpi.a"].iter().all(|name| files.lines().any(|it| it == *name)),
        "{files}"
    );
    shell(&scratch, "mpicc -showme:colour").exits(2).says(&["incdirs"]);
}

#[test]
fn a_program_runs_by_itself_unless_it_is_named_as_a_module() {
    let scratch = with_hello();
    shell(&scratch, "mpicc hello.c; mpicc hello.c -o b.wasm; mpicc -c hello.c; mpicc hello.o -o 'sub é/it'\\''s'").exits(0);
    assert!(std::fs::read(scratch.path("b.wasm")).unwrap().starts_with(b"\0asm"));
    for (line, shown) in [
        ("A=5 ./a.out :", "0/1 0 : 5 here\n"),
        ("RMPI_WASM_RANKS=3 bash a.out --help", "0/1 0 --help - here\n"),
        ("cd 'sub é'; PATH=$PWD \"it's\" 'a b'", "0/1 0 a b - there\n"),
        (r#""$SHARE/../../release/rmpi-wasm" run a.out"#, "0/1 0 - - -\n"),
        ("mpiexec -n 1 --browser a.out", "0/1 0 - - here\n"),
        // The command that has compiled it is gone.
        (
            r#"sed '1,5s/release/removed/g' a.out >c; PATH=$SHARE/../../release /bin/sh c"#,
            "0/1 0 - - here\n",
        ),
    ] {
        assert_eq!(shell(&scratch, line).exits(0).stdout, shown, "{line}");
    }
    scratch.write("echo.c", "#include <stdio.h>\nint main(void) { return getchar(); }");
    shell(&scratch, "mpicc echo.c; mpicc -Wl,--version echo.c; printf '\\7' | ./a.out").exits(7);
    shell(&scratch, "head -5 a.out >cut; mpiexec cut").exits(2).says(&["not a WebAssembly module"]);
}

#[test]
fn the_options_of_gnus_linker_are_taken() {
    let scratch = with_hello();
    let line = "mpicc -c -shared hello.c; ar rc libown.a hello.o; mpicc -Wl,--as-needed,-rpath -Wl,/lib \
        -Xlinker -rpath-link -Xlinker /lib -Wl,-z,relro,-z,stack-size=1048576,--no-undefined \
        -Wl,--start-group libown.a -ldl -Wl,--end-group; ./a.out";
    assert_eq!(shell(&scratch, line).exits(0).stdout, "0/1 0 - - here\n");
    shell(&scratch, "mpicc hello.o -Wl,--start-group,--unheard-of").exits(1).says(&["unheard-of"]);
    shell(&scratch, "mpicc -shared hello.o").exits(1).says(&["make a static library"]);
}

#[test]
fn autoconf_runs_its_tests_and_libtool_makes_a_static_library() {
    let scratch = with_hello();
    let configure = "AC_INIT([own], [1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\nLT_INIT
        AC_RUN_IFELSE([AC_LANG_PROGRAM([], [return sizeof(long) != 8;])], [], [AC_MSG_ERROR([failed])])
        AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n";
    scratch.write("configure.ac", configure);
    let rules = "lib_LTLIBRARIES = libown.la\nlibown_la_SOURCES = hello.c\ncheck_PROGRAMS = hello
hello_SOURCES =\nhello_LDADD = libown.la\nTESTS = hello\n";
    scratch.write("Makefile.am", rules);
    let line = "autoreconf -i; ./configure CC=mpicc; make check; mpiexec -n 2 ./hello";
    let shown = shell(&scratch, line).exits(0).stdout;
    for phrase in ["cross compiling... no", "PASS: hello", "1/2 0 - - here"] {
        assert!(shown.contains(phrase), "{shown}");
    }
}

#[test]
fn meson_and_pkg_config_find_mpi() {
    let scratch = with_hello();
    let rules = "project('own', 'c', default_options: ['default_library=static'])
        asked = dependency('mpi', method: 'config-tool')
        own = library('own', 'hello.c', dependencies: [asked, dependency('threads')])
        test('alone', executable('hello', link_with: own, dependencies: dependency('mpi-c')))\n";
    scratch.write("meson.build", rules);
    let line = r#"export PKG_CONFIG_PATH="$SHARE/lib/pkgconfig"; CC=mpicc meson setup build; meson test -C build -v
        eval "set -- $(pkg-config --cflags --libs mpi-cxx)"; test -f "${1#-I}/mpi.h" -a -f "${2#-L}/libmpi.a""#;
    let ran = shell(&scratch, line).exits(0);
    assert!(ran.stdout.contains("0/1 0 - - -"), "{ran}");
}

#[test]
fn oshcc_and_oshrun_do_the_same_for_openshmem() {
    let scratch = Scratch::new();
    let source = r#"#include <shmem.h>
        #include <stdio.h>
        int main(void) { shmem_init(); printf("%d\n", shmem_n_pes()); shmem_finalize(); }"#;
    scratch.write("pes.c", source);
    assert_eq!(shell(&scratch, "oshcc pes.c; oshrun -np 2 ./a.out").exits(0).stdout, "2\n2\n");
}

#[test]
fn make_builds_with_a_static_library() {
    let scratch = with_hello();
    scratch.write("unused.c", "int unused(void) { return 1; }");
    let rules = "CFLAGS = -O3 -march=native -MMD\nLDLIBS = -lm -pthread\nhello: hello.o libown.a\nlibown.a: libown.a(unused.o)\n\tranlib $@\n";
    scratch.write("Makefile", rules);
    let ran = shell(&scratch, "make CC=mpicc >&2; mpirun -np 1 ./hello").exits(0);
    assert_eq!(ran.stdout, "0/1 0 - - here\n");
}

#[test]
fn cmake_finds_mpi_and_ctest_runs_it() {
    let scratch = with_hello();
    scratch.write("twin.cpp", HELLO);
    let lists = r#"cmake_minimum_required(VERSION 3.16)
        project(course C CXX)
        find_package(MPI 5 REQUIRED)
        find_package(OpenMP REQUIRED)
        find_package(Threads REQUIRED)
        find_library(MATH m REQUIRED)
        add_library(own STATIC hello.c)
        target_link_libraries(own PUBLIC MPI::MPI_C OpenMP::OpenMP_C Threads::Threads ${MATH})
        file(WRITE ${CMAKE_BINARY_DIR}/empty.c "")
        add_executable(hello ${CMAKE_BINARY_DIR}/empty.c)
        target_link_libraries(hello own)
        add_executable(twin twin.cpp)
        target_link_libraries(twin MPI::MPI_CXX)
        enable_testing()
        add_test(NAME three COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 $<TARGET_FILE:hello>)
        add_test(NAME alone COMMAND twin)
        set_tests_properties(three PROPERTIES PASS_REGULAR_EXPRESSION "2/3")
        set_tests_properties(alone PROPERTIES PASS_REGULAR_EXPRESSION "0/1")"#;
    scratch.write("CMakeLists.txt", lists);
    let line = r#"cmake -B build --toolchain "$SHARE/toolchain.cmake"; cmake --build build; cd build; ctest"#;
    let ran = shell(&scratch, line).exits(0);
    assert!(ran.stdout.contains("100% tests passed, 0 tests failed out of 2"), "{ran}");
}

#[test]
fn bash_completes_commands_and_options() {
    let scratch = Scratch::new();
    scratch.write("script", finish(rmpi_wasm().args(["completions", "bash"])).exits(0).stdout);
    let ask = r#"source ./script; COMP_WORDS=(rmpi-wasm run --tim); COMP_CWORD=2
        $(complete -p rmpi-wasm | grep -o '_rmpi[a-z_-]*') rmpi-wasm --tim run; echo "${COMPREPLY[@]}""#;
    let ran = finish(Command::new("bash").args(["-c", ask]).current_dir(scratch.folder()));
    assert_eq!(ran.exits(0).stdout, "--timeout\n");
}

#[test]
fn a_terminal_sees_that_a_large_module_compiles() {
    let scratch = Scratch::new();
    let step = "(loop (local.set 0 (i32.load (local.get 0))) (br_if 0 (local.get 0)))".repeat(3000);
    let slow = format!("(func (export \"slow\") (local i32) {})", step.repeat(60));
    scratch.assemble(
        "large.wasm",
        &format!(r#"(module (memory (export "memory") 1) (func (export "_start")) {slow})"#),
    );
    let line = "RMPI_WASM_CACHE=cache script -qec 'mpiexec -n 1 large.wasm' /dev/null";
    let shown = shell(&scratch, line).exits(0).stdout;
    assert!(
        shown.contains("\rrmpi-wasm: compiling large.wasm: ") && shown.ends_with("\r\x1b[K"),
        "{shown:?}"
    );
}

#[test]
fn a_raised_stack_also_holds_more_calls() {
    let scratch = Scratch::new();
    let source = "volatile int sink; void descend(int depth) { if (depth) descend(depth - 1); sink = depth; }
        int main(void) { descend(2000000); }";
    scratch.write("deep.c", source);
    shell(&scratch, "mpicc deep.c; mpiexec -n 1 a.out").exits(134).says(&["call stack exhausted"]);
    shell(&scratch, "mpicc deep.c -Wl,-z,stack-size=268435456; mpiexec -n 1 a.out").exits(0);
}

//! `cc` and `c++` behave as compilers do.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use crate::support::{Finished, Scratch, finish, job, rmpi_wasm, root};

fn cc(scratch: &Scratch, args: &[&str]) -> Finished {
    finish(rmpi_wasm().arg("cc").args(args).current_dir(scratch.folder()))
}

#[test]
fn each_stage_runs_alone_without_a_warning() {
    let scratch = Scratch::new();
    scratch.write("main.c", "#include <mpi.h>\nint half(void);\nint main(void) { MPI_Init(0, 0); MPI_Finalize(); return half(); }");
    scratch.write(
        "half.c",
        "\u{feff}#include <math.h>\r\nint half(void) { return sqrt(WHOLE) / 2; }\r\n",
    );
    let steps: [&[&str]; 6] = [
        &["-fsyntax-only", "main.c"],
        &["-S", "main.c"],
        &["-MM", "main.c"],
        &["-c", "-Wall", "-Wextra", "-std=c99", "-pedantic", "main.c"],
        &["-c", "-DWHOLE=196", "-o", "other.o", "-x", "c", "half.c"],
        &["main.o", "other.o", "-lm"],
    ];
    for step in steps {
        assert_eq!(cc(&scratch, &[&["-Werror"], step].concat()).exits(0).stderr, "");
    }
    assert!(fs::read_to_string(scratch.path("main.s")).unwrap().contains("MPI_Init"));
    finish(&mut job(2, &[], &scratch.path("a.out"))).exits(7);
}

#[test]
fn the_users_flags_win_over_the_defaults() {
    let scratch = Scratch::new();
    let source = scratch.write("trap.c", "int main(void) { __builtin_trap(); }");
    let macros =
        |flags: &[&str]| cc(&scratch, &[&["-E", "-dM", "trap.c"], flags].concat()).exits(0).stdout;
    for (name, flag) in [("__OPTIMIZE__", "-O0"), ("__wasm_simd128__", "-mno-simd128")] {
        assert!(macros(&[]).contains(name) && !macros(&[flag]).contains(name));
    }
    let report = |flags| {
        finish(&mut job(1, &[], &scratch.compile(&source, flags)))
            .exits(134)
            .says(&["in main"])
            .stderr
    };
    assert!(report(&[]).contains("trap.c:1") && !report(&["-g0"]).contains("trap.c"));

    let big = scratch.write("big.c", "int main(int argc, char **argv) { volatile char big[20 << 20]; big[argc] = 0; return big[1]; }");
    finish(&mut job(1, &[], &scratch.compile(&big, &[]))).exits(134);
    finish(&mut job(1, &[], &scratch.compile(&big, &["-Wl,-z,stack-size=33554432"]))).exits(0);
}

#[test]
fn questions_and_mistakes_get_the_compilers_answers() {
    let scratch = Scratch::new();
    assert!(cc(&scratch, &["--version"]).exits(0).stdout.contains("clang version"));
    cc(&scratch, &["-v"]).exits(0).says(&["wasm64"]);
    cc(&scratch, &[]).exits(1).says(&["no input files"]);
    scratch.write("bad.c", "int main(void) { return nothing; }");
    cc(&scratch, &["bad.c"]).exits(1).says(&["bad.c:1:25"]);
}

#[test]
fn cxx_has_its_standard_library() {
    let scratch = Scratch::new();
    let source = r#"#include <fstream>
        #include <iostream>
        #include <map>
        #include <mpi.h>
        #include <stdexcept>
        #include <vector>
        int main(int argc, char **argv) {
            MPI_Init(&argc, &argv);
            std::map<std::string, std::vector<long double>> table{{"x", {1.5}}};
            try {
                if (argc > 1) throw std::runtime_error("thrown");
                std::cout << table.at("x").at(0) << "\n";
            } catch (...) {}
            MPI_Finalize();
        }"#;
    let module = scratch.compile(&scratch.write("table.cpp", source), &["-std=c++20"]);
    assert_eq!(finish(&mut job(2, &[], &module)).exits(0).stdout, "1.5\n1.5\n");
    assert_eq!(finish(job(2, &[], &module).arg("throw")).exits(0).stdout, "");
}

#[test]
fn the_command_finds_its_files_through_a_link() {
    let scratch = Scratch::new();
    symlink(env!("CARGO_BIN_EXE_rmpi-wasm"), scratch.path("link")).unwrap();
    let source =
        scratch.write("a.c", "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }");
    finish(Command::new(scratch.path("link")).arg("cc").arg(source).current_dir(scratch.folder()))
        .exits(0);
}

#[test]
fn a_named_wasi_sdk_replaces_clang() {
    let scratch = Scratch::new();
    let clang = scratch.write("sdk/bin/clang", "#!/bin/sh\necho \"$@\"");
    fs::set_permissions(clang, fs::Permissions::from_mode(0o755)).unwrap();
    let line = cc(&scratch, &["--wasi-sdk", "sdk", "a.c"]).exits(0).stdout;
    assert!(
        line.contains("/sysroot ") && line.contains(" a.c ") && line.contains("-lmpi"),
        "{line}"
    );
    finish(rmpi_wasm().args(["cc", "a.c"]).env("WASI_SDK_PATH", scratch.folder()))
        .exits(2)
        .says(&["not a wasi-sdk"]);
}

#[test]
fn a_missing_clang_is_named_with_its_package() {
    let scratch = Scratch::new();
    finish(rmpi_wasm().args(["cc", "a.c"]).env("PATH", scratch.folder()))
        .exits(2)
        .says(&["no clang 22", "apt-get install clang-22 lld-22"]);
}

#[test]
fn a_missing_linker_is_named_with_its_package() {
    let scratch = Scratch::new();
    // This is what the driver plans if it finds no linker.
    let script = "#!/bin/sh\necho ' \"wasm-ld-22\" \"a.o\"' >&2";
    let clang = scratch.write("clang-22", script);
    fs::set_permissions(clang, fs::Permissions::from_mode(0o755)).unwrap();
    finish(rmpi_wasm().args(["cc", "a.c"]).env("PATH", scratch.folder()))
        .exits(2)
        .says(&["no wasm-ld 22", "apt-get install clang-22 lld-22"]);
}

#[test]
fn a_correct_format_for_intmax_t_gets_no_warning() {
    let scratch = Scratch::new();
    let head = "#include <stdint.h>\n#include <stdio.h>\nvoid show(intmax_t n, uintmax_t *m) {\n";
    let right = r#"printf("%jd", n), scanf("%ju", m), printf("%jx", *m);"#;
    scratch.write("right.c", format!("{head}{right} }}"));
    for flags in ["-Wall", "-Werror", "-fcolor-diagnostics"] {
        assert_eq!(cc(&scratch, &["-c", flags, "right.c"]).exits(0).stderr, "", "{flags}");
    }
    scratch.write("wrong.c", format!("{head}{right}\nprintf(\"%jd\", 1.5); }}"));
    let messages = cc(&scratch, &["-c", "wrong.c"]).exits(0).says(&["wrong.c:5", "1 warning gen"]);
    assert!(!messages.stderr.contains("wrong.c:4"), "{messages}");
    cc(&scratch, &["-c", "-Werror", "wrong.c"]).exits(1);
}

#[test]
fn code_that_would_run_wrongly_is_not_built() {
    let scratch = Scratch::new();
    scratch.write("a.c", "#include <stdio.h>\nint main(void) { printf(\"%d %d\", 1, 2); }");
    cc(&scratch, &["-m32", "a.c"]).exits(1).says(&["-m32 is not supported"]);

    let flags = cc(&scratch, &["-showme:compile"]).exits(0).stdout;
    let clang = finish(Command::new(root().join("scripts/llvm.sh")).args(["find", "clang"])).stdout;
    let line = format!("{} {} -c a.c", clang.trim(), flags.trim());
    finish(Command::new("sh").args(["-c", &line]).current_dir(scratch.folder())).exits(0);
    cc(&scratch, &["a.o"]).exits(1).says(&["must be compiled by mpicc"]);
}

//! `mpifort`, with gfortran's habits and the build tools that call it.

use crate::support::{Scratch, shell};

const HELLO: &str = "program hello
    use mpi
    use greeting
    integer :: ranks, ierror
    call MPI_Init(ierror)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
    call greet(ranks)
    call MPI_Finalize(ierror)
end
";

const GREETING: &str = "module greeting
contains
    subroutine greet(number)
#ifdef LOUD
        print '(a, i0)', 'HELLO ', number
#else
        print '(a, i0)', 'hello ', number
#endif
    end subroutine
end module
";

fn with_hello() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("hello.f90", HELLO);
    scratch.write("greeting.F90", GREETING);
    scratch
}

#[test]
fn make_builds_modules_across_files_with_gfortrans_flags() {
    let scratch = with_hello();
    let rules = "FLAGS = -O3 -g -Wall -Wextra -Werror -std=f2008 -march=native -fPIC -fallow-argument-mismatch \
        -ffree-line-length-none -fbacktrace -funroll-loops -fimplicit-none -fno-implicit-none -cpp -DLOUD -J mods
hello: hello.o libgreeting.a\n\t$(FC) -o $@ hello.o -L. -lgreeting -lm
hello.o: hello.f90 greeting.o\n\t$(FC) $(FLAGS) -c $<
greeting.o: greeting.F90\n\tmkdir mods; $(FC) $(FLAGS) -c $< -o $@
libgreeting.a: greeting.o\n\tar rcs $@ $<\n";
    scratch.write("Makefile", rules);
    let ran = shell(&scratch, "make -s FC=mpif90; test -f mods/greeting.mod; mpirun -np 2 ./hello")
        .exits(0);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("HELLO 2\nHELLO 2\n", ""));
}

#[test]
fn an_option_that_flang_lacks_is_named() {
    let line = "mpifort -fcheck=all -ffpe-trap=zero greeting.F90 hello.f90; mpiexec -n 1 a.out";
    let ran = shell(&with_hello(), line).exits(0).says(&[
        "ignoring -fcheck=all, which flang lacks; -fsanitize=address",
        "ignoring -ffpe-trap=zero",
    ]);
    assert_eq!(ran.stdout, "hello 1\n");
    shell(&with_hello(), "mpifort -fsanitize=thread -c greeting.F90").exits(1);
    shell(&with_hello(), "mpifort -c greeting.F90 hello.f90 -o both.o")
        .exits(1)
        .says(&["-o names one file"]);
}

#[test]
fn a_source_compiles_however_it_was_saved() {
    let scratch = Scratch::new();
    scratch.write("dé jà.f90", "\u{feff}! é\r\ninclude 'mpif.h'\r\ncall MPI_Init(i)\r\nprint '(a)', 'é'\r\ncall MPI_Finalize()\r\nend");
    scratch
        .write("old é.f", "\u{feff}C     é\r\n\tPRINT '(A)',\r\n     & 'fixed'\r\n      END\r\n");
    let line = "mpifort 'dé jà.f90'; mpiexec -n 1 a.out; mpif77 'old é.f'; mpiexec -n 1 a.out
        echo 'print \"(i0)\", 5; end' | mpifort -x f95 -ffree-form -; mpiexec -n 1 a.out";
    let ran = shell(&scratch, line).exits(0).says(&[
        "dé jà.f90:5: warning: MPI_Finalize takes 1 argument, and this call has 0; the last one is ierror\n",
    ]);
    assert_eq!(ran.stdout, "é\nfixed\n5\n");
}

#[test]
fn a_common_block_has_its_largest_size() {
    let scratch = Scratch::new();
    scratch.write("main.f90", "common i; common /other/ j(30), /set/ k; j = 7; call fill(); print '(3i2)', i, minval(j), k; end");
    scratch.write("fill.f90", "subroutine fill(); common many(100000); many = 1; end");
    scratch.write("data.f90", "block data; common /set/ k; data k /3/; end");
    let ran = shell(&scratch, "mpifort main.f90 fill.f90 data.f90; mpiexec -n 1 a.out").exits(0);
    assert_eq!((&*ran.stdout, &*ran.stderr), (" 1 7 3\n", ""));
    shell(&scratch, "mpifort main.f90").exits(1).says(&["undefined symbol: fill_"]);
}

#[test]
fn c_and_fortran_share_handles_statuses_attributes_and_values() {
    let scratch = Scratch::new();
    let c = r#"#include <complex.h>
        #include <mpi.h>
        #include <stdio.h>
        double complex halved(double complex);
        double complex look(MPI_Fint comm, MPI_Fint *fortran, int keyval, double complex z) {
            MPI_Aint *value; MPI_Status status; int found, count;
            MPI_Comm_get_attr(MPI_Comm_f2c(comm), keyval, &value, &found);
            MPI_Status_f2c(fortran, &status);
            MPI_Get_count(&status, MPI_INT, &count);
            printf("%ld %d %d\n", *value, status.MPI_TAG, count);
            return halved(z) + I;
        }
        void is_ignored_(MPI_Fint *status) { printf("%d\n", status == MPI_F_STATUS_IGNORE); }"#;
    let fortran = "complex(8) function halved(z) bind(c); complex(8), value :: z; halved = z / 2; end
        use mpi
        interface
            complex(8) function look(comm, status, keyval, z) bind(c)
                integer, value :: comm, keyval; integer :: status(*); complex(8), value :: z
            end function
        end interface
        integer :: status(MPI_STATUS_SIZE), got(3); complex(8) :: z
        call MPI_Init(i)
        call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, 0_8, i)
        call MPI_Comm_set_attr(MPI_COMM_SELF, key, 55_8, i)
        call MPI_Sendrecv([1, 2], 2, MPI_INTEGER, 0, 9, got, 3, MPI_INTEGER, 0, 9, MPI_COMM_SELF, status, i)
        z = look(MPI_COMM_SELF, status, key, (4d0, 6d0))
        print '(2f4.1)', z
        call is_ignored(MPI_STATUS_IGNORE)
        call MPI_Finalize(i)
        end";
    scratch.write("look.c", c);
    scratch.write("main.f90", fortran);
    for build in [
        "mpifort main.f90 look.c",
        "mpicc -c look.c; mpifort -c main.f90; mpicc main.o look.o -lgfortran",
    ] {
        let ran = shell(&scratch, &format!("{build}; mpiexec -n 1 a.out")).exits(0);
        assert_eq!(ran.stdout, "55 9 2\n 2.0 4.0\n1\n");
    }
}

#[test]
fn spawning_passes_arrays_of_strings() {
    let scratch = Scratch::new();
    let source = "use mpi_f08; type(MPI_Comm) :: other; character(20) :: line, words(2, 3)
        call MPI_Init(); call MPI_Comm_get_parent(other)
        if (other == MPI_COMM_NULL) then
            words = ' '; words(1, :2) = ['a b', 'c  ']; words(2, 1) = 'd'
            call MPI_Comm_spawn('a.out ', words(1, :), 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, other, MPI_ERRCODES_IGNORE)
            call MPI_Comm_spawn_multiple(2, ['a.out', 'a.out'], words, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, &
                                         MPI_COMM_SELF, other, MPI_ERRCODES_IGNORE)
        else
            call get_command_argument(1, line); print '(i0, a)', command_argument_count(), trim(line)
        end if
        call MPI_Finalize(); end";
    scratch.write("twin.f90", source);
    let ran = shell(&scratch, "mpifort twin.f90; mpiexec -n 1 a.out").exits(0);
    assert_eq!(ran.sorted_lines(), ["1d", "2a b", "2a b"]);
}

#[test]
fn cmake_finds_mpi_for_fortran() {
    let scratch = with_hello();
    let lists = r#"cmake_minimum_required(VERSION 3.16)
        project(course Fortran)
        find_package(MPI 5 REQUIRED)
        find_package(OpenMP REQUIRED)
        if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE AND MPI_Fortran_HAVE_F08_MODULE))
            message(FATAL_ERROR "an interface is missing")
        endif()
        set(CMAKE_Fortran_MODULE_DIRECTORY mods)
        add_executable(hello hello.f90 greeting.F90)
        target_link_libraries(hello MPI::MPI_Fortran OpenMP::OpenMP_Fortran)"#;
    scratch.write("CMakeLists.txt", lists);
    let line = r#"cmake -B build --toolchain "$SHARE/toolchain.cmake" >&2; cmake --build build >&2; mpiexec -n 1 build/hello"#;
    assert_eq!(shell(&scratch, line).exits(0).stdout, "hello 1\n");
}

#[test]
fn the_line_that_mpifort_shows_works() {
    let line = r#"eval "$(mpifort -show greeting.F90 hello.f90)"; mpiexec -n 1 a.out; mpifort -E -DLOUD greeting.F90 | grep -ci hello"#;
    assert_eq!(shell(&with_hello(), line).exits(0).stdout, "hello 1\n1\n");
}

#[test]
fn an_allocatable_array_that_keeps_its_shape_is_assigned_in_place() {
    let scratch = Scratch::new();
    for (expression, is_in_place) in [("x + 2 * y", true), ("2 * x", true), ("2 * y", false)] {
        let body = format!("real, allocatable :: x(:, :), y(:, :)\nx = {expression}");
        scratch.write("step.f90", format!("subroutine step(x, y)\n{body}\nend\n"));
        let compiled = shell(&scratch, "mpifort -S step.f90 && cat step.s").exits(0);
        assert_eq!(!compiled.stdout.contains("_FortranAAssign"), is_in_place, "{expression}");
    }
}

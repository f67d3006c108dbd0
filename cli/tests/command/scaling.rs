//! `rmpi-wasm scale`.

use std::fs;
use std::path::Path;

use crate::simulation::{ALPHA, NETWORK, assert_costs};
use crate::support::{Finished, Scratch, finish, finish_with_input, rmpi_wasm};

/// Rank 0 sleeps for a second, and then all share the seconds that the argument gives.
const AMDAHL: &str = r#"
    if (rank == 0) sleep(1);
    MPI_Barrier(WORLD);
    usleep(atoi(argv[1]) * 1e6 / size);
    puts("not in the table");"#;

fn scale(options: &[&str], module: &Path, args: &[&str]) -> Finished {
    finish(rmpi_wasm().arg("scale").args(options).arg(module).args(args))
}

fn column(ran: &Finished, index: usize) -> Vec<&str> {
    ran.stdout.lines().skip(1).map(|line| line.split_whitespace().nth(index).unwrap()).collect()
}

#[test]
fn a_strong_series_follows_amdahls_law() {
    let scratch = Scratch::new();
    let (csv, svg) = (scratch.path("série.csv"), scratch.path("série.svg"));
    let files = ["--csv", csv.to_str().unwrap(), "--svg", svg.to_str().unwrap()];
    let options = [&["-n", "1,2,4,…,16", "--simulate", "infiniband"], &files[..]].concat();
    let ran = scale(&options, &scratch.program("amdahl", AMDAHL), &["8"]).exits(0);
    let table = "  ranks        time  speed-up  efficiency  computing  transferring  waiting
      1     9.000 s      1.00      100.0%     100.0%          0.0%     0.0%
      2     5.000 s      1.80       90.0%      90.0%          0.0%    10.0%
      4     3.000 s      3.00       75.0%      75.0%          0.0%    25.0%
      8     2.000 s      4.50       56.2%      56.2%          0.0%    43.7%
     16     1.500 s      6.00       37.5%      37.5%          0.0%    62.5%
";
    // The two ties of the fourth row may round either way.
    let untied = |text: &str| text.replace("56.3", "56.2").replace("43.8", "43.7");
    assert_eq!((untied(&ran.stdout).as_str(), ran.stderr.as_str()), (table, ""));

    let csv = fs::read_to_string(csv).unwrap();
    assert!(csv.starts_with("ranks,seconds,speedup,efficiency,computing,transferring,waiting\n"));
    let last = csv.lines().last().unwrap().split(',').map(|it| it.parse::<f64>().unwrap());
    let rounded: Vec<_> = last.map(|value| (value * 1e3).round() / 1e3).collect();
    assert_eq!(rounded, [16.0, 1.5, 6.0, 0.375, 0.375, 0.0, 0.625]);
    let svg = fs::read_to_string(svg).unwrap();
    assert!(svg.starts_with("<svg") && svg.contains("ideal") && svg.contains("Strong scaling"));
    assert_eq!(svg.matches("<circle").count(), 5);
}

#[test]
fn a_weak_series_gives_each_run_its_own_arguments() {
    let (scratch, options) =
        (Scratch::new(), ["-n", "2,4,...,8", "--weak", "--simulate", "infiniband"]);
    let ran = scale(&options, &scratch.program("amdahl", AMDAHL), &["{n*3}"]).exits(0);
    assert_eq!(column(&ran, 0), ["2", "4", "6", "8"]);
    assert_eq!(column(&ran, 1), ["4.000"; 4]);
    assert_eq!(column(&ran, 3), ["2.00", "4.00", "6.00", "8.00"]);
}

#[test]
fn a_real_series_gives_each_run_the_input_and_keeps_what_came_before_a_failure() {
    let body = r#"
        int limit = 0;
        if (rank == 0) assert(scanf("%d", &limit) == 1), usleep(200000);
        MPI_Bcast(&limit, 1, MPI_INT, 0, WORLD);
        if (size > limit) MPI_Abort(WORLD, 7);"#;
    let scratch = Scratch::new();
    let (module, csv) = (scratch.program("limited", body), scratch.path("out.csv"));
    let mut command = rmpi_wasm();
    command.args(["scale", "-n", "1,2,3", "--csv"]).args([&csv, &module]);
    let ran =
        finish_with_input(&mut command, b"2").exits(7).says(&["-n 3 has failed", "limited.c:4"]);
    assert_eq!(column(&ran, 0), ["1", "2"]);
    let csv = fs::read_to_string(csv).unwrap();
    let last: Vec<f64> =
        csv.lines().nth(2).unwrap().split(',').map(|it| it.parse().unwrap()).collect();
    assert!(last[1] >= 0.2 && last[6] > 0.0, "rank 1 has waited for rank 0's sleep: {csv}");
    assert!((last[4..].iter().sum::<f64>() - 1.0).abs() < 1e-5, "{csv}");
}

/// From this size on, the host fetches each rank's state ahead of its turn. A tab has no room for so many.
#[test]
fn a_barrier_of_512_ranks_costs_its_nine_rounds() {
    assert_costs(512, NETWORK, &[("barrier", 0.0, 9.0 * ALPHA)]);
}

#[test]
fn a_bad_series_is_refused() {
    for (series, phrase) in [
        ("1,two", "\"two\" is not a number of ranks"),
        ("0", "is not a number of ranks"),
        ("4,2", "must rise"),
        ("1,...,8", "two numbers or more"),
        ("1,2,...", "must follow the dots"),
        ("1,2,...,4000000000", "may have 1000 runs"),
    ] {
        scale(&["-n", series], Path::new("app.wasm"), &[]).exits(2).says(&[phrase]);
    }
}

//! Modelled time does not depend on the host.

use crate::simulation::WORK;
use crate::support::{Scratch, finish, job, rmpi_wasm, root};

#[test]
fn a_module_gives_the_same_times_in_a_tab() {
    let scratch = Scratch::new();
    let sort = scratch.compile(&root().join("bench/sort.c"), &[]);
    for (module, args) in [(sort, &["20000", "2"][..]), (scratch.program("work", WORK), &[])] {
        let options = ["--simulate", "ethernet,cores=4,ranks-per-node=2", "--profile"];
        let native =
            finish(rmpi_wasm().args(["run", "-n", "4"]).args(options).arg(&module).args(args));
        let in_tab = finish(job(4, &options, &module).args(args)).exits(0);
        assert_eq!(
            (in_tab.sorted_lines(), &in_tab.stderr),
            (native.sorted_lines(), &native.stderr)
        );
    }
}

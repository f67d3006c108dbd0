//! Lets the function table grow, since the copy module adds its functions to it.

fn main() {
    println!("cargo::rustc-link-arg-cdylib=--growable-table");
    println!("cargo::rustc-link-arg-cdylib=--export-table");
}

//! Links `workboard` at a fixed address on Linux.
//!
//! Otherwise the loader relocates its libraries' tables at each start, which takes a quarter of the
//! time of a query.

fn main() {
    let target = std::env::var("TARGET").unwrap_or_default();
    if target.ends_with("-linux-gnu") {
        println!("cargo::rustc-link-arg-bin=workboard=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}

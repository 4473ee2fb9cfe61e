//! The shipped suites are compiled in, so a file that is added to them must cause a rebuild.

fn main() {
    println!("cargo::rerun-if-changed=suites");
}

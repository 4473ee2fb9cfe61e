//! The shipped suites, run live. `cargo test` judges their recorded histories instead, in `crates/judge/tests/shipped.rs`.
//! Of the conformance suites only one is here, and `conformance.rs` has them all.

fn main() -> std::process::ExitCode {
    stackquake::test_main([
        "suites/reported",
        "suites/regressions",
        "suites/conformance/storage.yaml",
    ])
}

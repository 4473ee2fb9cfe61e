//! The shipped suites, and those in `tests/suites`, whose `known` entries and assertions say what each
//! case must find. Of the conformance suites only one is here, and `conformance.rs` has them all.

fn main() -> std::process::ExitCode {
    stackquake::test_main([
        "suites/reported",
        "suites/regressions",
        "suites/pulumi",
        "suites/conformance/storage.yaml",
        "tests/suites",
    ])
}

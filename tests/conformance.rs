//! The lifecycle contract, on every type that has a conformance suite.

fn main() -> std::process::ExitCode {
    stackquake::test_main(["suites/conformance"])
}

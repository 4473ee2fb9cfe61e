//! The shipped suites, and those in `tests/suites`, whose `known` entries and assertions say what each
//! case must find.

fn main() -> std::process::ExitCode {
    stackquake::test_main(["suites", "tests/suites"])
}

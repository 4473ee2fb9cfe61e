//! The suites that test stackquake's own steps, faults and checks. Their `known` entries and assertions say what each
//! case must find.

fn main() -> std::process::ExitCode {
    stackquake::test_main(["suites/pulumi", "tests/suites"])
}

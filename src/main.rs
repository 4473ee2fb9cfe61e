fn main() -> std::process::ExitCode {
    stackquake::main()
}

fn main() -> std::process::ExitCode {
    skosh_minion::cli::main()
}

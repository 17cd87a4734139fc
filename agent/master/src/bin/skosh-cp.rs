fn main() -> std::process::ExitCode {
    skosh_master::cli::copy::main()
}

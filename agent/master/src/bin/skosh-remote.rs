fn main() -> std::process::ExitCode {
    skosh_master::cli::remote::main()
}

/// musl's own gives each large buffer back to the system at once, and then faults in the next one.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    skosh_master::cli::master::main()
}

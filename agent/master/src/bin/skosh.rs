/// With musl's own, a short command makes 40 more system calls to map and unmap single pages.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

fn main() -> std::process::ExitCode {
    skosh_master::cli::job::main()
}

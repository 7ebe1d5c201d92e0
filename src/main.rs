/// A write makes many small allocations, and some are freed on another thread. The system's
/// allocator is slower at both.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    semel::main()
}

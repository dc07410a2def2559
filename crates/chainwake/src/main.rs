//! The `chainwake` binary.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    // Rows must not depend on where handlers run, and QuickJS takes its time zone from here.
    #[expect(unsafe_code, reason = "there is no safe way to set a variable")]
    // SAFETY: no other thread exists yet.
    unsafe {
        std::env::set_var("TZ", "UTC0");
    }
    chainwake::main()
}

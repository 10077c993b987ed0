//! Picks the back end for the operating system that trialrun is built for.

use std::path::PathBuf;

use super::backend::Backend;

#[cfg(not(all(
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
)))]
compile_error!("trialrun's sandbox needs Linux on x86_64 or aarch64");

#[cfg(target_os = "linux")]
pub fn backend() -> &'static dyn Backend {
    &super::linux::LinuxBackend
}

/// Hands freed memory back to the system, where the allocator would not do so by itself.
pub fn release_freed_memory() {
    backend().release_freed_memory();
}

/// The files that this process's stdout and stderr go to, directly or through a filter such as `tee`.
pub fn own_output_files() -> Vec<PathBuf> {
    backend().own_output_files()
}

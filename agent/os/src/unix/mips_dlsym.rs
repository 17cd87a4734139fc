//! Stands in for musl's `dlsym` in a static program for MIPS, where it could find nothing anyway.
//!
//! musl's is written for callers that put its address in a register, which code at a fixed address
//! does not, so it crashes. rustix asks it for `statx`, and makes the system call if there is none.

use std::ffi::{c_char, c_void};

// SAFETY: it has the C library's signature, and null is its answer for a name that is not found.
#[unsafe(no_mangle)]
extern "C" fn dlsym(_library: *mut c_void, _name: *const c_char) -> *mut c_void {
    std::ptr::null_mut()
}

/// Its name in a program that has a 64-bit time.
// SAFETY: as above.
#[unsafe(no_mangle)]
extern "C" fn __dlsym_time64(library: *mut c_void, name: *const c_char) -> *mut c_void {
    dlsym(library, name)
}

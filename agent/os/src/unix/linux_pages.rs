//! Lets go of the pages of this program's own file.

use std::ffi::{c_int, c_void};

/// Unmaps the pages of code and constants that have been used so far. Linux maps 64 KiB and more
/// around each one, so a start alone maps nearly the whole file. They stay in the page cache, where
/// they are the first to go when memory is short, and are mapped again as they are used.
pub fn release_program_pages() {
    // SAFETY: the callback has the signature that the C library asks for, and needs no data.
    unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
}

/// The first object is the program itself, and any result but 0 stops there.
unsafe extern "C" fn release(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the C library passes one object's description, with the length of its table.
    let (base, segments) = unsafe {
        let object = &*object;
        (object.dlpi_addr, std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()))
    };
    // SAFETY: it only returns a number, and every system has this one.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    for segment in segments {
        // A page that a segment shares with another may have been written to.
        let start = (base + segment.p_vaddr) as usize;
        let (first, end) = (start.next_multiple_of(page), start + segment.p_filesz as usize);
        if segment.p_type == libc::PT_LOAD && segment.p_flags & libc::PF_W == 0 && first < end {
            let length = (end - first) / page * page;
            // SAFETY: these pages are never written, so they come back from the file as they were.
            unsafe { libc::madvise(first as *mut c_void, length, libc::MADV_DONTNEED) };
        }
    }
    1
}

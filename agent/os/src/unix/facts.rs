//! Facts about the system, under the names of Salt's grains.

use std::{ffi::CString, io, mem, net::IpAddr, ptr};

use rustix::system::uname;
use skosh_data::value::Map;

pub use super::kernel::{memory, processors, release};
use super::{c_text, pointer_text};

pub fn kernel(grains: &mut Map) -> io::Result<()> {
    let names = uname();
    grains.insert("kernel", c_text(names.sysname()));
    grains.insert("kernelrelease", c_text(names.release()));
    grains.insert("kernelversion", c_text(names.version()));
    grains.insert("cpuarch", c_text(names.machine()));
    Ok(())
}

/// The addresses of every interface, loopback included.
pub fn addresses() -> io::Result<Vec<IpAddr>> {
    let all = super::machine::interfaces()?.into_iter();
    Ok(all.flat_map(|interface| interface.addresses).map(|(address, _)| address).collect())
}

/// The resolver's canonical name for this host. A host that it does not know keeps its own name.
pub fn full_name() -> io::Result<String> {
    let host = super::host_name();
    let name = CString::new(host.as_str())?;
    let mut found = ptr::null_mut();
    // SAFETY: hints may be all zeros, and a result is valid until it is freed.
    unsafe {
        let mut hints: libc::addrinfo = mem::zeroed();
        hints.ai_flags = libc::AI_CANONNAME;
        hints.ai_socktype = libc::SOCK_STREAM;
        match libc::getaddrinfo(name.as_ptr(), ptr::null(), &hints, &mut found) {
            0 => {
                let canonical = pointer_text((*found).ai_canonname);
                libc::freeaddrinfo(found);
                Ok(if canonical.is_empty() { host } else { canonical })
            }
            libc::EAI_NONAME | libc::EAI_NODATA => Ok(host),
            error => Err(io::Error::other(pointer_text(libc::gai_strerror(error)))),
        }
    }
}

/// The grains that Salt derives from a release's number.
pub(super) fn insert_release(grains: &mut Map, release: &str, finger: &str) {
    let parts: Vec<_> = release.split('.').map(crate::release_part).collect();
    grains.insert("osrelease", release);
    if let Some(major) = parts.first().and_then(|major| major.as_int()) {
        grains.insert("osmajorrelease", major);
    }
    if !release.is_empty() {
        grains.insert("osrelease_info", parts);
        grains.insert("osfinger", finger);
    }
}

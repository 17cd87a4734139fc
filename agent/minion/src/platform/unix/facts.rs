//! What the system says of itself, under the names of Salt's grains.

use std::ffi::CString;
use std::net::{IpAddr, Ipv4Addr};
use std::{io, mem, ptr};

use skosh_host::value::Map;

pub(crate) use super::kernel::{memory, processors, release};
use super::{array_text, check, pointer_text};

pub(super) fn uname() -> io::Result<libc::utsname> {
    // SAFETY: a `utsname` is arrays of bytes, for the call to fill.
    unsafe {
        let mut names = mem::zeroed();
        check(libc::uname(&mut names)).map(|_| names)
    }
}

pub(crate) fn kernel(grains: &mut Map) -> io::Result<()> {
    let names = uname()?;
    grains.insert("kernel", array_text(&names.sysname));
    grains.insert("kernelrelease", array_text(&names.release));
    grains.insert("kernelversion", array_text(&names.version));
    grains.insert("cpuarch", array_text(&names.machine));
    Ok(())
}

/// The addresses of every interface, loopback included.
pub(crate) fn addresses() -> io::Result<Vec<IpAddr>> {
    let mut addresses = Vec::new();
    let mut first = ptr::null_mut();
    // SAFETY: the list is valid until it is freed, and an address's family tells its true type.
    unsafe {
        check(libc::getifaddrs(&mut first))?;
        let mut next = first;
        while let Some(interface) = next.as_ref() {
            let address = interface.ifa_addr;
            match address.as_ref().map(|address| i32::from(address.sa_family)) {
                Some(libc::AF_INET) => {
                    let address = address.cast::<libc::sockaddr_in>().read_unaligned();
                    addresses.push(Ipv4Addr::from(address.sin_addr.s_addr.to_ne_bytes()).into());
                }
                Some(libc::AF_INET6) => {
                    let address = address.cast::<libc::sockaddr_in6>().read_unaligned();
                    addresses.push(address.sin6_addr.s6_addr.into());
                }
                _ => {}
            }
            next = interface.ifa_next;
        }
        libc::freeifaddrs(first);
    }
    Ok(addresses)
}

/// The resolver's canonical name for this host. A host that it does not know keeps its own name.
pub(crate) fn full_name() -> io::Result<String> {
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
    let parts: Vec<_> = release.split('.').map(crate::platform::release_part).collect();
    grains.insert("osrelease", release);
    if let Some(major) = parts.first().and_then(|major| major.as_int()) {
        grains.insert("osmajorrelease", major);
    }
    if !release.is_empty() {
        grains.insert("osrelease_info", parts);
        grains.insert("osfinger", finger);
    }
}

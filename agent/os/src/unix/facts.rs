//! Facts about the system, under the names of Salt's grains.

use std::{env, ffi::CString, io, mem, ptr};

use rustix::{
    process::{getegid, geteuid},
    system::uname,
};
use skosh_data::{
    map,
    value::{Map, Value},
};

pub use super::kernel::{hardware, init, memory, network, processors, release};
use super::{
    account::{Account, Group},
    c_text, pointer_text,
};
use crate::Interface;

pub fn kernel(grains: &mut Map) -> io::Result<()> {
    let names = uname();
    grains.insert("kernel", c_text(names.sysname()));
    grains.insert("kernelrelease", c_text(names.release()));
    grains.insert("kernelversion", c_text(names.version()));
    grains.insert("cpuarch", c_text(names.machine()));
    Ok(())
}

/// The interfaces that grains tell of, loopback included.
pub fn interfaces() -> io::Result<Vec<Interface>> {
    super::machine::interfaces()
}

/// Whom this process runs as, and in what surroundings.
pub fn process(grains: &mut Map) -> io::Result<()> {
    let (uid, gid) = (geteuid().as_raw(), getegid().as_raw());
    grains.insert("uid", uid);
    grains.insert("gid", gid);
    grains.insert("username", Account::numbered(uid).map(|user| user.name));
    grains.insert("groupname", Group::numbered(gid).map(|group| group.name));
    grains.insert("shell", env::var("SHELL").unwrap_or_else(|_| "/bin/sh".into()));
    grains.insert("ps", if cfg!(target_os = "macos") { "ps auxwww" } else { "ps -efHww" });
    let mut named = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().filter_map(|it| env::var(it).ok());
    let locale = named.find(|name| !name.is_empty()).unwrap_or_default();
    grains.insert("locale_info", locale_info(&locale, &super::machine::zone_name()));
    Ok(())
}

/// Python takes the locale `C`, and so also none at all, for `en_US.UTF-8`.
fn locale_info(locale: &str, zone: &str) -> Value {
    let name = locale.split('@').next().unwrap_or_default();
    let (language, encoding) = name.split_once('.').unwrap_or((name, "ISO8859-1"));
    let (language, encoding) = match language {
        "" | "C" | "POSIX" => ("en_US", "UTF-8"),
        _ if encoding.eq_ignore_ascii_case("utf8") => (language, "UTF-8"),
        _ => (language, encoding),
    };
    map! {
        "defaultlanguage" => language, "defaultencoding" => encoding,
        "detectedencoding" => encoding.to_lowercase(), "timezone" => zone,
    }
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

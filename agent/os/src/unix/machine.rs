//! The state of the machine, in the shapes of Salt's functions. Most of it is from Linux's `/proc`.

use std::{fs, io, mem, net::IpAddr, ptr};

use rustix::fs::statvfs;
use skosh_data::{
    map,
    value::{Map, Value},
};

pub use super::account::{Account, Group};
use super::{check, pointer_text, usage::proc};
use crate::Interface;

fn local_time() -> libc::tm {
    // SAFETY: a `tm` may be all zeros, and is there to be filled.
    unsafe {
        let mut local: libc::tm = mem::zeroed();
        libc::localtime_r(&libc::time(ptr::null_mut()), &mut local);
        local
    }
}

/// How many seconds the local time is ahead of UTC.
pub fn utc_offset() -> i64 {
    (local_time().tm_gmtoff as i32).into()
}

/// The local time zone's short name at present, such as `CEST`.
pub(super) fn zone_name() -> String {
    // SAFETY: the name is null or a string that the C library keeps.
    unsafe { super::pointer_text(local_time().tm_zone) }
}

/// The time since the machine booted, in seconds.
pub fn uptime() -> io::Result<u64> {
    proc("uptime")?.split('.').next().unwrap_or_default().parse().map_err(io::Error::other)
}

pub fn load() -> io::Result<[f64; 3]> {
    let text = proc("loadavg")?;
    let mut figures = text.split(' ').map(|figure| figure.parse().unwrap_or_default());
    Ok([(); 3].map(|()| figures.next().unwrap_or_default()))
}

pub fn memory() -> io::Result<Map> {
    let mut all = Map::new();
    for line in proc("meminfo")?.lines() {
        let Some((name, rest)) = line.split_once(':') else { continue };
        all.insert(
            name,
            match rest.trim().split_once(' ') {
                Some((value, unit)) => map! { "value" => value, "unit" => unit },
                None => map! { "value" => rest.trim() },
            },
        );
    }
    Ok(all)
}

/// What `df` would list, with its figures as text.
pub fn disks() -> io::Result<Map> {
    let mut all = Map::new();
    for line in proc("mounts")?.lines() {
        let mut fields = line.split(' ').map(|field| field.replace("\\040", " "));
        let (Some(device), Some(mount_point), Some(kind)) =
            (fields.next(), fields.next(), fields.next())
        else {
            continue;
        };
        // Asking about an automount point would mount it.
        if kind == "autofs" {
            continue;
        }
        let Some(usage) = statvfs(&mount_point).ok().filter(|usage| usage.f_blocks > 0) else {
            continue;
        };
        let kib = |blocks| (u128::from(blocks) * u128::from(usage.f_frsize) / 1024) as u64;
        let (total, available) = (kib(usage.f_blocks), kib(usage.f_bavail));
        let used = total.saturating_sub(kib(usage.f_bfree));
        let percent = (used * 100).div_ceil((used + available).max(1));
        all.insert(mount_point, map! {
            "filesystem" => device, "1K-blocks" => total.to_string(), "used" => used.to_string(),
            "available" => available.to_string(), "capacity" => format!("{percent}%"),
        });
    }
    Ok(all)
}

pub fn interfaces() -> io::Result<Vec<Interface>> {
    let (mut all, mut first) = (Vec::<Interface>::new(), ptr::null_mut());
    // SAFETY: the list is valid until it is freed, and each address in it is null or whole.
    unsafe {
        check(libc::getifaddrs(&mut first))?;
        let mut next = first;
        while let Some(entry) = next.as_ref() {
            // `eth0:1` is a label of `eth0`.
            let label = pointer_text(entry.ifa_name);
            let name = label.split(':').next().unwrap_or_default();
            let index = all.iter().position(|other| other.name == name).unwrap_or_else(|| {
                let text = fs::read_to_string(format!("/sys/class/net/{name}/address"))
                    .unwrap_or_default();
                let hardware = text
                    .trim()
                    .split(':')
                    .filter_map(|byte| u8::from_str_radix(byte, 16).ok())
                    .collect();
                let is_up = entry.ifa_flags & libc::IFF_UP as u32 != 0;
                all.push(Interface { name: name.into(), is_up, hardware, addresses: Vec::new() });
                all.len() - 1
            });
            let prefix = ip_address(entry.ifa_netmask).map_or(0, |mask| match mask {
                IpAddr::V4(mask) => mask.to_bits().count_ones(),
                IpAddr::V6(mask) => mask.to_bits().count_ones(),
            });
            all[index]
                .addresses
                .extend(ip_address(entry.ifa_addr).map(|address| (address, prefix)));
            next = entry.ifa_next;
        }
        libc::freeifaddrs(first);
    }
    Ok(all)
}

/// # Safety
/// `address` is null, or points to an address of the type that its family tells.
unsafe fn ip_address(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: the caller's promise.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => Some(
                address
                    .cast::<libc::sockaddr_in>()
                    .read_unaligned()
                    .sin_addr
                    .s_addr
                    .to_ne_bytes()
                    .into(),
            ),
            libc::AF_INET6 => {
                Some(address.cast::<libc::sockaddr_in6>().read_unaligned().sin6_addr.s6_addr.into())
            }
            _ => None,
        }
    }
}

/// Salt's names for the parts of an account's comment.
pub const COMMENT_FIELDS: [&str; 5] = ["fullname", "roomnumber", "workphone", "homephone", "other"];

pub fn user(name: &str) -> Option<Map> {
    let account = Account::named(name)?;
    let groups = account.groups().into_iter().filter_map(Group::numbered);
    Some(account.describe(groups.map(|group| group.name).collect()))
}

impl Account {
    /// The account as `user.info` gives it.
    pub fn describe(self, mut groups: Vec<String>) -> Map {
        groups.sort_unstable();
        groups.dedup();
        let mut info = Map::new();
        info.insert("gid", self.gid);
        info.insert("groups", Value::from_iter(groups));
        for (key, text) in [
            ("home", self.home),
            ("name", self.name),
            ("passwd", "x".into()),
            ("shell", self.shell),
        ] {
            info.insert(key, text);
        }
        info.insert("uid", self.uid);
        let mut parts = self.comment.splitn(COMMENT_FIELDS.len(), ',');
        COMMENT_FIELDS
            .into_iter()
            .for_each(|key| info.insert(key, parts.next().unwrap_or_default()));
        info
    }
}

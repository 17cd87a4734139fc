//! What is mounted now, and the swap that is in use.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use skosh_data::{map, value::Map};

use super::fstab::{Entry, unescaped};
use crate::{
    job::JobContext,
    system::{Result, files, files::At},
};

pub(super) fn kernel_list(name: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&files::read(&Path::new("/proc").join(name))?).into_owned())
}

/// The path with its links followed, if it exists.
pub(super) fn real(path: &str) -> String {
    let found = path.starts_with('/').then(|| fs::canonicalize(path).ok()).flatten();
    found.map_or_else(|| path.into(), |path| files::shown(&path))
}

/// Where several mounts share a place, the last is the one that shows.
pub(super) fn all() -> Result<Vec<Entry>> {
    Ok(kernel_list("self/mounts")?.lines().filter_map(Entry::parse).collect())
}

pub(super) fn at(point: &str) -> Result<Option<Entry>> {
    // The text is tried first, because following it may hang on a server that is gone.
    let mut all = all()?;
    let last_at = |point: &str| all.iter().rposition(|entry| entry.point == point);
    Ok(last_at(point).or_else(|| last_at(&real(point))).map(|index| all.swap_remove(index)))
}

/// The mount that holds a path.
pub(super) fn holding(path: &str) -> Result<Option<Entry>> {
    let (path, all) = (real(path), all()?);
    let at = |folder: &Path| all.iter().rfind(|entry| Path::new(&entry.point) == folder);
    Ok(Path::new(&path).ancestors().find_map(at).cloned())
}

/// The device that a tag such as `UUID=...` stands for. Any other text stands for itself.
pub(super) fn resolve(job: &JobContext, device: &str) -> Result<String> {
    match device.split_once('=').map(|(tag, value)| (tag.to_uppercase(), value.trim_matches('"'))) {
        Some((tag, value)) if ["UUID", "LABEL"].contains(&tag.trim_start_matches("PART")) => {
            let found = job.tool(&["findfs", &format!("{tag}={value}")]);
            Ok(found
                .map_err(|problem| format!("Unable to find the device {device}: {problem}"))?
                .trim()
                .into())
        }
        _ => Ok(device.into()),
    }
}

/// A device's tag, such as its `UUID`, if it has that one.
pub(super) fn tag(job: &JobContext, device: &str, tag: &str) -> Option<String> {
    let printed = device.starts_with('/').then(|| job.tool(&["blkid", device]).ok())??;
    Some(printed.split_once(&format!(" {tag}=\""))?.1.split('"').next()?.into())
}

/// Whether what is mounted is the device that is wanted, by any of its names.
pub(super) fn is_same_device(job: &JobContext, wanted: &Entry, mounted: &Entry) -> Result<bool> {
    let device = real(&resolve(job, &wanted.device)?);
    // An old way to write a FUSE mount is `sshfs#host:path`.
    let device =
        device.split_once('#').filter(|_| !device.starts_with('/')).map_or(&*device, |it| it.1);
    let backing = mounted
        .device
        .strip_prefix("/dev/")
        .and_then(|name| fs::read_to_string(format!("/sys/block/{name}/loop/backing_file")).ok());
    let names = [real(&mounted.device), backing.unwrap_or_default()];
    if names.iter().any(|name| {
        !name.is_empty() && name.trim_end_matches(['/', '\n']) == device.trim_end_matches('/')
    }) {
        return Ok(true);
    }
    if !device.starts_with('/') || device.starts_with("//") {
        return Ok(false);
    }
    // The kernel names the device behind a bind mount, and may call the root's device `/dev/root`.
    // A device that is missing is an error here, so that nothing is unmounted in vain.
    let about = fs::metadata(device).at(device.as_ref())?;
    let number = if super::options::is_bind(wanted) { about.dev() } else { about.rdev() };
    Ok(fs::metadata(&mounted.point).is_ok_and(|point| point.dev() == number))
}

/// The swap that is in use, as `mount.swaps` gives it.
pub(super) fn swaps() -> Result<Map> {
    let mut all = Map::new();
    for line in kernel_list("swaps")?.lines().skip(1) {
        if let [name, kind, size, used, priority] = Vec::from_iter(line.split_whitespace())[..] {
            let about =
                map! { "type" => kind, "size" => size, "used" => used, "priority" => priority };
            all.insert(unescaped(name), about);
        }
    }
    Ok(all)
}

//! rpm, which is beneath dnf and zypper.

use super::Inventory;
use crate::{
    job::JobContext,
    system::{Result, files},
};

const LISTING: &str = "%{NAME} %{ARCH} %|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}\n";
pub(super) const FILE_QUERY: &[&str] =
    &["rpm", "-qp", "--queryformat", "%|EPOCH?{%{EPOCH}:}|%{VERSION}-%{RELEASE}"];

/// As in Salt, a 32-bit package on a 64-bit machine is listed as `NAME.i686`.
pub(super) fn inventory(job: &JobContext) -> Result<Inventory> {
    let native = job.tool(&["rpm", "--eval", "%{_arch}"])?;
    let native_endings = [native.trim(), "noarch"].map(|it| format!(".{it}")).into();
    let mut inventory = Inventory { native_endings, ..Inventory::default() };
    for line in job.tool(&["rpm", "-qa", "--queryformat", LISTING])?.lines() {
        let [name, architecture, version] = Vec::from_iter(line.split(' '))[..] else { continue };
        let version = version.strip_prefix("0:").unwrap_or(version);
        match native.trim() == "x86_64" && architecture.ends_with("86") {
            true => inventory.installed.add(&format!("{name}.{architecture}"), version),
            false => inventory.installed.add(name, version),
        }
    }
    Ok(inventory)
}

/// The names in a file of holds, which may not exist. `name_in` reads one line.
pub(super) fn held(path: &str, name_in: fn(&str) -> Option<&str>) -> Vec<String> {
    let bytes = files::read(path.as_ref()).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with(['#', '!']));
    lines.filter_map(name_in).map(Into::into).collect()
}

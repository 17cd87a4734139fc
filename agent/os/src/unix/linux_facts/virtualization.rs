//! The grains `virtual` and `virtual_subtype`.
//!
//! Salt takes the word of `systemd-detect-virt` where there is one. This reads the marks that that
//! program goes by, and gives Salt's names for them.

use skosh_data::value::Map;

use super::Root;

/// The values of the two grains.
type Kind = (&'static str, Option<&'static str>);

/// Each hypervisor, by how one of the firmware's names begins.
const HYPERVISORS: [(&str, Kind); 15] = [
    ("Google Compute", ("gce", None)),
    ("RHEV Hypervisor", ("kvm", Some("rhev"))),
    ("oVirt", ("kvm", Some("ovirt"))),
    ("Nutanix", ("kvm", Some("Nutanix AHV"))),
    ("Amazon EC2", ("Nitro", Some("Amazon EC2"))),
    ("VirtualBox", ("VirtualBox", None)),
    ("VMware", ("VMware", None)),
    ("Virtual Machine", ("VirtualPC", None)),
    ("Parallels", ("Parallels", None)),
    ("BHYVE", ("bhyve", None)),
    ("HVM domU", ("xen", Some("Xen HVM DomU"))),
    ("KVM", ("kvm", None)),
    ("OpenStack", ("kvm", None)),
    ("QEMU", ("kvm", None)),
    ("Bochs", ("kvm", None)),
];

/// The firmware's grains must be in `grains` already.
pub(super) fn describe(grains: &mut Map, root: Root<'_>) {
    let kind = container(root).or_else(|| named_hypervisor(grains)).or_else(|| hypervisor(root));
    let (kind, subtype) = kind.unwrap_or(("physical", None));
    grains.insert("virtual", kind);
    if let Some(subtype) = subtype {
        grains.insert("virtual_subtype", subtype);
    }
}

fn container(root: Root<'_>) -> Option<Kind> {
    if root.has("/proc/vz") {
        return Some((if root.has("/proc/vz/version") { "openvzhn" } else { "openvzve" }, None));
    }
    let environment = root.text("/proc/1/environ").unwrap_or_default();
    let declared = environment.split('\0').find_map(|entry| entry.strip_prefix("container="));
    let declared = root.text("/run/systemd/container").or(declared.map(Into::into));
    let groups = root.text("/proc/1/cgroup").unwrap_or_default();
    let is = |name: &str, group: &str| {
        declared.as_ref().is_some_and(|it| it.contains(name)) || groups.contains(group)
    };
    let subtype = if is("lxc", ":/lxc/") {
        "LXC"
    } else if is("podman", ":/libpod_parent/") || root.has("/run/.containerenv") {
        "Podman"
    } else if is("docker", "/docker") || root.has("/.dockerenv") {
        "Docker"
    } else if groups.contains(":/kubepods/") {
        "kubernetes"
    } else {
        return declared.filter(|it| it == "systemd-nspawn").map(|_| ("systemd-nspawn", None));
    };
    Some(("container", Some(subtype)))
}

fn named_hypervisor(grains: &Map) -> Option<Kind> {
    let names = ["productname", "manufacturer", "biosvendor"];
    let names = || names.iter().filter_map(|name| grains.get(name)?.as_str());
    let matches = |mark: &str| names().any(|name| name.starts_with(mark));
    HYPERVISORS.iter().find(|(mark, _)| matches(mark)).map(|(_, kind)| *kind)
}

/// Finds a hypervisor that the firmware does not name.
fn hypervisor(root: Root<'_>) -> Option<Kind> {
    if root.has("/proc/xen") {
        let capabilities = root.text("/proc/xen/capabilities").unwrap_or_default();
        let subtype = if capabilities.contains("control_d") { "Xen Dom0" } else { "Xen PV DomU" };
        return Some(("xen", Some(subtype)));
    }
    let clocks = root.text("/sys/devices/system/clocksource/clocksource0/available_clocksource");
    let processor = root.text("/proc/cpuinfo").unwrap_or_default();
    let is_kvm = clocks.is_some_and(|it| it.contains("kvm-clock"))
        || processor.contains("QEMU Virtual CPU")
        || root.text("/proc/device-tree/hypervisor/compatible").is_some_and(|it| it == "linux,kvm");
    is_kvm.then_some(("kvm", None))
}

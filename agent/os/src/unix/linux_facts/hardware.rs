//! The machine's maker, firmware and disks.

use std::fs;

use skosh_data::value::{Map, Value};

use super::Root;

/// Each grain, with its file in the kernel's copy of the firmware's tables.
const FIRMWARE: [(&str, &str); 8] = [
    ("biosversion", "bios_version"),
    ("biosvendor", "bios_vendor"),
    ("biosreleasedate", "bios_date"),
    ("boardname", "board_name"),
    ("productname", "product_name"),
    ("manufacturer", "sys_vendor"),
    ("serialnumber", "product_serial"),
    ("uuid", "product_uuid"),
];

pub(super) fn describe(grains: &mut Map, root: Root<'_>) {
    device_tree(grains, root);
    for (grain, file) in FIRMWARE {
        if let Some(text) = root.text(&format!("/sys/class/dmi/id/{file}")) {
            grains.insert(grain, if grain == "uuid" { text.to_lowercase() } else { text });
        }
    }
    let ids = ["/etc/machine-id", "/var/lib/dbus/machine-id"];
    if let Some(id) = ids.iter().find_map(|path| root.text(path)) {
        grains.insert("machine_id", id);
    }
    disks(grains, root);
    efi(grains, root);
}

/// Most ARM and MIPS boards have this in place of the firmware's tables.
fn device_tree(grains: &mut Map, root: Root<'_>) {
    let text = |name| root.text(&format!("/proc/device-tree/{name}")).filter(|it| !it.is_empty());
    if let Some(model) = text("model") {
        let (maker, product) = model.split_once(',').unzip();
        if let Some(maker) = maker {
            grains.insert("manufacturer", maker);
        }
        grains.insert("productname", product.unwrap_or(&model));
    }
    if let Some(serial) = text("serial-number").or_else(|| text("system-id")) {
        grains.insert("serialnumber", serial);
    }
}

fn disks(grains: &mut Map, root: Root<'_>) {
    let is_real = |name: &String| {
        let device = fs::read_link(root.path("/sys/block").join(name));
        !device.is_ok_and(|device| device.starts_with("../devices/virtual"))
    };
    let names: Vec<String> = root.names("/sys/block").into_iter().filter(is_real).collect();
    for (grain, rotates) in [("disks", "1"), ("ssds", "0")] {
        let is_of_kind = |name: &&String| {
            root.text(&format!("/sys/block/{name}/queue/rotational"))
                .is_some_and(|it| it == rotates)
        };
        grains.insert(grain, names.iter().filter(is_of_kind).cloned().collect::<Value>());
    }
}

fn efi(grains: &mut Map, root: Root<'_>) {
    const VARIABLES: &str = "/sys/firmware/efi/efivars";
    grains.insert("efi", root.has("/sys/firmware/efi"));
    let name = root.names(VARIABLES).into_iter().find(|name| name.starts_with("SecureBoot-"));
    // The variable's one byte follows four of attributes.
    let variable = name.and_then(|name| root.bytes(&format!("{VARIABLES}/{name}")));
    grains.insert("efi-secure-boot", variable.is_some_and(|bytes| bytes.last() == Some(&1)));
}

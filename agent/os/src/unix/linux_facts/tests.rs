use std::os::unix::fs::symlink;

use skosh_data::output::python_str;

use super::*;

/// The named grains of a machine that has these files. A text that starts with `->` is a link.
fn grains_of(files: &[(&str, &str)], names: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let root = Root(folder.path());
    for (path, text) in files {
        let path = root.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match text.strip_prefix("->") {
            Some(target) => symlink(target, path).unwrap(),
            None => fs::write(path, text).unwrap(),
        }
    }
    let mut grains = Map::new();
    hardware::describe(&mut grains, root);
    virtualization::describe(&mut grains, root);
    init::describe(&mut grains, root).unwrap();
    network::describe(&mut grains, root);
    let shown = |name| grains.get(name).map_or("absent".into(), python_str);
    names.split(' ').map(shown).collect::<Vec<_>>().join("|")
}

#[test]
fn a_bare_machine_has_the_grains_that_salt_always_gives() {
    let names = "virtual init disks efi ip_gw ip4_gw serialnumber machine_id dns systemd selinux";
    let expected = "physical|unknown|[]|False|False|False|absent|absent|absent|absent|absent";
    assert_eq!(grains_of(&[], names), expected);
}

#[test]
fn the_firmware_or_else_the_device_tree_names_the_machine() {
    let names = "manufacturer productname serialnumber uuid";
    let till = [
        ("/sys/class/dmi/id/sys_vendor", "NCR Corporation\n"),
        ("/sys/class/dmi/id/product_name", "7606-1209\n"),
        ("/sys/class/dmi/id/product_uuid", "AB-12\n"),
    ];
    assert_eq!(grains_of(&till, names), "NCR Corporation|7606-1209|absent|ab-12");
    let board = [
        ("/proc/device-tree/model", "Raspberry Pi 4 Model B Rev 1.4\0"),
        ("/proc/device-tree/serial-number", "10000000a1\0"),
    ];
    assert_eq!(grains_of(&board, names), "absent|Raspberry Pi 4 Model B Rev 1.4|10000000a1|absent");
}

#[test]
fn disks_are_sorted_by_kind_and_virtual_ones_are_left_out() {
    let files = [
        ("/sys/block/sda", "->../devices/pci/sda"),
        ("/sys/devices/pci/sda/queue/rotational", "1\n"),
        ("/sys/block/nvme0n1", "->../devices/pci/nvme0n1"),
        ("/sys/devices/pci/nvme0n1/queue/rotational", "0\n"),
        ("/sys/block/loop0", "->../devices/virtual/loop0"),
        ("/sys/devices/virtual/loop0/queue/rotational", "1\n"),
    ];
    assert_eq!(grains_of(&files, "disks ssds"), "['sda']|['nvme0n1']");
}

#[test]
fn containers_and_hypervisors_get_the_names_that_salt_gives_them() {
    let (maker, product) = ("/sys/class/dmi/id/sys_vendor", "/sys/class/dmi/id/product_name");
    let clocks = "/sys/devices/system/clocksource/clocksource0/available_clocksource";
    let cases: [(&[_], _); 11] = [
        (&[("/.dockerenv", ""), (maker, "QEMU")], "container|Docker"),
        (&[("/run/.containerenv", "")], "container|Podman"),
        (&[("/proc/1/environ", "A=b\0container=lxc\0")], "container|LXC"),
        (&[("/run/systemd/container", "systemd-nspawn\n")], "systemd-nspawn|absent"),
        (&[(maker, "VMware, Inc.")], "VMware|absent"),
        (&[(maker, "innotek GmbH"), (product, "VirtualBox")], "VirtualBox|absent"),
        (&[(maker, "Microsoft Corporation"), (product, "Virtual Machine")], "VirtualPC|absent"),
        (&[(maker, "Microsoft Corporation"), (product, "Surface Pro")], "physical|absent"),
        (&[(maker, "Google"), (product, "Google Compute Engine")], "gce|absent"),
        (&[(maker, "Google"), (product, "Eve")], "physical|absent"),
        (&[(clocks, "tsc kvm-clock\n")], "kvm|absent"),
    ];
    for (files, expected) in cases {
        assert_eq!(grains_of(files, "virtual virtual_subtype"), expected, "{files:?}");
    }
}

#[test]
fn the_init_system_is_known_by_its_folder_its_program_or_its_name() {
    let first = "/proc/1/cmdline";
    let cases: [(&[_], _); 4] = [
        (&[("/run/systemd/system/a", "")], "systemd"),
        (&[(first, "init [2]\0"), ("/sbin/init", "\x7fELF..SysVinit..")], "sysvinit"),
        (&[(first, "/usr/bin/tini\0--\0sh\0")], "tini"),
        (&[(first, "/sbin/procd\0")], "unknown"),
    ];
    for (files, expected) in cases {
        assert_eq!(grains_of(files, "init"), expected);
    }
}

#[test]
fn a_systemctl_that_tells_no_version_is_an_error_and_costs_only_that_grain() {
    let folder = tempfile::tempdir().unwrap();
    let root = Root(folder.path());
    fs::create_dir(root.path("/bin")).unwrap();
    for name in ["/bin/systemctl", "/bin/localectl"] {
        symlink("/bin/false", root.path(name)).unwrap();
    }
    let mut grains = Map::new();
    let error = init::describe(&mut grains, root).unwrap_err();
    assert_eq!(error.to_string(), "systemctl did not tell its version");
    assert_eq!((grains.get("init"), grains.get("systemd")), (Some(&"unknown".into()), None));
}

#[test]
fn the_resolver_and_the_routes_are_read_as_salt_reads_them() {
    let gateway = format!("{:08X}", u32::from_ne_bytes([192, 0, 2, 1]));
    let routes = format!("Iface Destination\neth0 00000000 {gateway} 0003 0 0 0 00000000 0 0 0\n");
    let zeros = "0".repeat(32);
    let refusing = format!("{zeros} 00 {zeros} 00 {zeros} ffffffff 1 0 200 lo\n");
    let resolver = "# made\nnameserver 192.0.2.53 ; first\nnameserver 2001:db8::1\n\
        nameserver 192.0.2.53\nsearch a.example b.example\noptions ndots:2 rotate\n\
        sortlist 130.155.0.0 10.1.0.0/16\n";
    let files = [
        ("/proc/net/route", &*routes),
        ("/proc/net/ipv6_route", &refusing),
        ("/etc/resolv.conf", resolver),
        ("/proc/cmdline", "quiet root=UUID=1 console=\"tty 0\"\n"),
    ];
    assert_eq!(grains_of(&files, "ip_gw ip4_gw ip6_gw"), "True|192.0.2.1|False");
    assert_eq!(
        grains_of(&files, "dns"),
        "{'nameservers': ['192.0.2.53', '2001:db8::1'], 'ip4_nameservers': ['192.0.2.53'], \
         'ip6_nameservers': ['2001:db8::1'], \
         'sortlist': ['130.155.0.0/255.255.0.0', '10.1.0.0/255.255.0.0'], 'domain': '', \
         'search': ['a.example', 'b.example'], 'options': ['ndots:2']}"
    );
    let parameters = "[['quiet', None], ['root', None], ['console', 'tty 0']]";
    assert_eq!(grains_of(&files, "kernelparams"), parameters);
}

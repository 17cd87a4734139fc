//! The packages, made of the debug programs, under their own package managers.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use skosh_tests::{
    fleet::{Master, program},
    guest::{Guest, Root},
    process::wait_for,
    release::{packages, publish, restamp, stripped, update, version},
};

const OWN_VERSION: &str = env!("CARGO_PKG_VERSION");

static MINION: LazyLock<Vec<u8>> = LazyLock::new(|| stripped(&program("skosh-minion")));

/// The packages of today's programs are in `first`, and those of a later minion in `later`.
static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("packages");
    let _absent = fs::remove_dir_all(&folder);
    packages(&MINION, true, &folder.join("first"));
    packages(&restamp(&MINION, '8'), false, &folder.join("later"));
    folder
});

/// A guest that sees those two folders at its root, and a master outside it.
struct Site {
    guest: Guest,
    master: Master,
}

impl Site {
    fn new(root: Root) -> Self {
        // Packing may need the network, which this thread is about to leave.
        let folder = &*PACKAGES;
        let guest = Guest::boot(root);
        guest.share(folder);
        guest.run(&format!("ln -s '{}'/* /", folder.display()));
        Self { guest, master: Master::started("") }
    }

    fn join(&self) {
        let address = self.master.address();
        self.guest.run(&format!("skosh-minion service install --master {address} --id till"));
        self.master.accept("till");
    }

    /// The key is the accepted one, or the minion would not be connected.
    #[track_caller]
    fn assert_runs(&self, version: &str) {
        wait_for(version, || self.master.job(&["till", "test.version"])["till"] == version);
    }

    fn update(&self) {
        publish(&self.master, &restamp(&MINION, '9'));
        assert_eq!(update(&self.master, "till", &[])["new"], version('9'));
    }

    #[track_caller]
    fn assert_removed(&self) {
        self.master.wait_for_row("till", "cause", "stopped cleanly");
        let left =
            "find /etc /usr/bin /usr/lib /usr/local /lib/upgrade -name '*skosh-minion*' || :";
        assert_eq!(self.guest.run(left), "");
        self.guest.run("test -e /etc/skosh/minion");
    }

    /// The master's package is running, with no settings, and its commands reach it.
    fn assert_own_master_works(&self) {
        self.guest.wait_until("skosh-key -L");
        self.guest
            .run("systemctl is-enabled skosh-master; test -e /usr/share/skosh/migration/skosh");
    }
}

#[test]
fn the_debs_are_installed_upgraded_and_purged_under_systemd() {
    let mut site = Site::new(Root::Debian);
    let said = site.guest.run("dpkg -i /first/*.deb");
    assert!(said.contains("service install --master"), "{said}");
    assert_eq!(site.guest.try_run("skosh-minion service status").stdout, "stopped\n");
    site.assert_own_master_works();
    site.join();
    site.guest.run(
        "test ! -e /usr/local/bin/skosh-minion -a ! -e /etc/systemd/system/skosh-minion.service",
    );
    for other in ["skosh-minion service uninstall", "/mnt/programs/skosh-minion service install"] {
        assert!(site.guest.try_run(other).stderr.contains("came in a package"), "{other}");
    }
    assert!(site.guest.try_run("skosh-minion service install -c /x").stderr.contains("is fixed"));
    site.guest.reboot();
    site.assert_runs(OWN_VERSION);
    assert_manual_and_completions(&site.guest);

    // Whichever came last runs, even if it is the version that was installed before.
    site.update();
    site.guest.run("dpkg -i /first/skosh-minion*.deb");
    site.assert_runs(OWN_VERSION);
    site.guest.run("dpkg -i /later/*.deb");
    site.assert_runs(&version('8'));

    site.guest.run("dpkg --remove skosh-minion");
    site.assert_removed();
    site.guest.run("dpkg -i /first/skosh-minion*.deb; systemctl is-enabled skosh-minion");
    site.assert_runs(OWN_VERSION);

    site.guest.run("dpkg --purge skosh-minion; test ! -e /var/lib/skosh/minion");
    site.assert_own_master_works();
    site.guest.run("dpkg --purge skosh-master");
    assert_eq!(site.guest.run("find /etc /usr /var -name '*skosh*'; pgrep -l skosh || :"), "");
}

/// Every flag in each program's help is on its page, and bash offers it.
fn assert_manual_and_completions(guest: &Guest) {
    for name in [
        "skosh-minion",
        "skosh-master",
        "skosh",
        "skosh-cp",
        "skosh-key",
        "skosh-remote",
        "skosh-run",
    ] {
        let page = guest.run(&format!("zcat /usr/share/man/man1/{name}.1.gz | tr -d '\\\\'"));
        let script = guest.run(&format!("cat /usr/share/bash-completion/completions/{name}"));
        guest.run(&format!("bash /usr/share/bash-completion/completions/{name}"));
        let help = guest.run(&format!("{name} --help"));
        let lines = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        let flags =
            Vec::from_iter(lines.filter_map(|it| it.split(' ').find(|it| it.starts_with("--"))));
        assert!(flags.contains(&"--config-dir"));
        assert_eq!(flags.iter().find(|it| !page.contains(*it) || !script.contains(*it)), None);
    }
}

#[test]
fn a_minion_from_service_install_installs_its_own_deb_in_a_job() {
    let site = Site::new(Root::Debian);
    site.guest.install_minion(&site.master, "till");
    let done = site.master.job(&["till", "cmd.run_all", "dpkg -i /later/*.deb"])["till"].take();
    assert!(done["retcode"] == 0 && done["stdout"].to_string().contains("agent.restart"), "{done}");
    let restart = site.master.outcome(&site.master.start_job(&["till", "agent.restart"]), "till");
    assert_eq!(restart["new"], version('8'));
    site.guest.run("dpkg --remove skosh-minion");
    site.assert_removed();
}

#[test]
fn the_rpms_are_installed_upgraded_and_removed_by_dnf() {
    let site = Site::new(Root::Debian);
    // Debian's own files are not in rpm's database, so this stands for its shell.
    let shell = "Name: shell\nVersion: 1\nRelease: 1\nSummary: -\nLicense: -\nBuildArch: noarch\n\
                 Provides: /bin/sh\n%description\n%files\n";
    site.guest.write("/shell.spec", shell);
    site.guest.run("rpmbuild -bb /shell.spec; dnf -y install /root/rpmbuild/RPMS/*/* /first/*.rpm");
    site.assert_own_master_works();
    site.join();
    site.update();
    site.guest
        .run("dnf -y upgrade /later/*.rpm; systemctl is-enabled skosh-minion; rpm -V skosh-minion");
    site.assert_runs(&version('8'));

    site.guest.run("dnf -y remove skosh-minion skosh-master; ! pgrep skosh");
    site.assert_removed();
    site.guest.run("dnf -y install /first/skosh-minion*.rpm");
    site.assert_runs(OWN_VERSION);
}

/// systemd goes on as pid 1, but the package's scripts and the minion no longer see it.
#[test]
fn without_systemd_the_deb_uses_its_init_script() {
    let site = Site::new(Root::Debian);
    site.guest.run("rm -r /run/systemd/system /sbin/init; dpkg -i /first/skosh-minion*.deb");
    site.guest.run("test -x /etc/rc3.d/S??skosh-minion");
    site.join();
    site.guest.run("dpkg -i /later/*.deb");
    site.assert_runs(&version('8'));
    site.guest.run("dpkg --remove skosh-minion");
    site.assert_removed();
}

/// opkg cannot be had here, so this unpacks the package `$1` and runs its scripts as opkg does.
const OPKG_INSTALL: &str = r#"#!/bin/sh -e
cd "$(mktemp -d)"
tar xzf "$1" ./debian-binary ./control.tar.gz ./data.tar.gz
[ ! -e /control ] || { export PKG_UPGRADE=1; /control/prerm upgrade; }
mkdir control; tar xzf control.tar.gz -C control
control/preinst install
rm -rf /control; mv control /
tar xzvf data.tar.gz -C / | grep -v '/$' >/control/list
/control/postinst configure
"#;

#[test]
fn the_ipks_scripts_check_the_processor_and_drive_procd() {
    let site = Site::new(Root::BusyBox);
    site.guest.write("/etc/rc.common", include_str!("openwrt/rc.common"));
    site.guest.write("/bin/ubus", include_str!("openwrt/ubus"));
    site.guest.write("/bin/opkg-install", OPKG_INSTALL);
    site.guest.run("mkdir /etc/rc.d; echo DISTRIB_ARCH=mips64_octeonplus >/etc/openwrt_release");
    let refused = site.guest.try_run("opkg-install /first/*.ipk");
    assert!(!refused.status.success() && refused.stderr.contains("not mips64"), "{refused:?}");

    let kind = std::env::consts::ARCH.replace("aarch64", "aarch64_generic");
    site.guest
        .run(&format!("echo DISTRIB_ARCH={kind} >/etc/openwrt_release; opkg-install /first/*.ipk"));
    site.guest.run("test -x /etc/rc.d/S95skosh-minion");
    site.join();
    site.guest.run("opkg-install /later/*.ipk");
    site.assert_runs(&version('8'));
    site.guest.run("/control/prerm remove; rm $(cat /control/list); test -e /etc/skosh/state/key");
    site.assert_removed();
}

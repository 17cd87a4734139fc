//! One tree of states on three machines: a real Salt minion's, a bridged Skosh minion's, and that of
//! a Skosh minion whose master has the tree in its own roots. It takes root, for the namespaces.

mod machine;
mod system;

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use machine::{Machine, shell};
use serde_json::{Value, json};
use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, skip, wait_for},
    salt::{Salt, SaltMaster},
};

const TREE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/salt_states/tree");

/// Makes what the tree serves besides its text: archives, packages and a repository.
const BUILD: &str = r#"
    mkdir files/site/empty build && cd build && mkdir -p bundle/bin repo
    echo tool > bundle/bin/tool && chmod 755 bundle/bin/tool && echo notes > bundle/notes
    tar -czf ../files/bundle.tar.gz bundle && zip -qr ../files/bundle.zip bundle
    seq 400000 > ../files/long.txt && chmod 750 ../files/script.sh
    for package in loose-1 fixed-1 fixed-2 newest-1 newest-2 removed-1 purged-1; do
        name=${package%-*} version=${package#*-}
        mkdir -p $package/DEBIAN $package/media/packages
        echo $package > $package/media/packages/$name
        echo setting > $package/media/packages/$name.conf
        echo /media/packages/$name.conf > $package/DEBIAN/conffiles
        printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: none\nDescription: none\n' \
            $name $version > $package/DEBIAN/control
        dpkg-deb --build $package repo/$package.deb
    done
    mv repo/loose-1.deb ../files && cd repo && dpkg-scanpackages --multiversion . > Packages
    cd ../.. && mv build/repo files && rm -r build
"#;

/// What each machine holds before the first run.
const BEFORE: &str = r#"
    mkdir -p old/tree/inner site/stale owned/sub && touch old/tree/inner/f old/file site/stale/f owned/sub/f
    printf 'port = 1\nhost = a\nport = 2\n' > replace.conf && printf 'one\r\ntwo\r\n' > crlf.conf
    echo first > append.conf && echo local > kept.conf && echo original > original && echo moved > to-move
    echo before > changed.conf && ln -s nowhere relinked
"#;

const INSSERV: &str =
    r#"printf '#!/bin/sh\nupdate-rc.d "$1" defaults\n' > insserv; chmod +x insserv"#;

struct Fleet {
    _minions: (Process, Minion, Minion),
    _bridge: Master,
    alone: Master,
    salt: SaltMaster,
    /// Salt's first.
    machines: [(&'static str, Machine); 3],
    /// Before 3008 Salt takes a state's requisites in another order, and ends a line of apt's sources with a space.
    is_older_salt: bool,
}

impl Fleet {
    fn start(salt: &Salt) -> Self {
        let salt = salt.master(json!({
            "nodegroups": {"all": "L@real,bridged,alone"},
            "reactor": [{"salt/minion/*/start": ["salt://on_start.sls"]}],
        }));
        shell(salt.root(), &format!("cp -r '{TREE}' states && cd states && {BUILD}"));
        salt.write("pillar/top.sls", "base: {'*': [shop]}");
        salt.write("pillar/shop.sls", "shop: {name: North, tills: [1, 2], banner: Welcome}");
        let machines = ["real", "bridged", "alone"].map(|id| (id, Machine::new()));
        for (_, machine) in &machines {
            shell(&machine.path("media"), BEFORE);
        }

        let bridge = salt.bridge("");
        let alone = Master::started(&format!(
            "file_roots: {{base: ['{0}/states']}}\npillar_roots: {{base: ['{0}/pillar']}}\n\
             nodegroups: {{all: 'L@real,bridged,alone'}}",
            salt.root().display()
        ));
        let start = |(id, machine): &(&str, Machine), master: &Master| {
            let mut minion = Minion::new(id, &master.address(), "");
            let mut command = machine.enter(&minion.own_command());
            minion.spawn(&mut command);
            minion
        };
        let (bridged, standalone) = (start(&machines[1], &bridge), start(&machines[2], &alone));
        // Salt takes systemd if it is installed, running or not, and for SysV calls on `insserv`.
        shell(&machines[0].1.path("run"), INSSERV);
        let sysv = json!({"disable_modules": ["systemd_service"]});
        let real = salt.minion_by("real", sysv, |mut command| {
            let path = std::env::var("PATH").unwrap();
            machines[0].1.enter(command.env("PATH", format!("{path}:/run")))
        });
        salt.accept_through(&bridge, &["bridged"]);
        alone.accept("alone");
        let is_older_salt =
            salt.python("import salt.version as v; result = v.__version_info__[0] < 3008") == true;
        Self {
            _minions: (real, bridged, standalone),
            _bridge: bridge,
            alone,
            salt,
            machines,
            is_older_salt,
        }
    }

    /// Runs a job on all three, and lists how the others' results and files differ from Salt's.
    fn differences(&self, job: &[&str]) -> Vec<String> {
        let jid = self.alone.start_job(&[&["alone"], job].concat());
        let mut returns = self.salt.json("salt", &[&["--list", "real,bridged"], job].concat());
        returns["alone"] = self.alone.outcome(&jid, "alone");
        let (wanted, files) = (in_order(&returns["real"]), self.machines[0].1.snapshot());
        for (key, result) in &wanted {
            // A tree that fails in Salt by mistake would compare equal for the wrong reason.
            let is_meant = key.contains("_|-fail-") || job.contains(&"test=True");
            assert!(result["result"] != false || is_meant, "{key} failed in Salt: {result:#}");
        }

        let mut found = Vec::new();
        for (id, machine) in &self.machines[1..] {
            let got = in_order(&returns[id]);
            let keys = |results: &[(&String, &Value)]| {
                let mut keys: Vec<_> = results.iter().map(|it| it.0.clone()).collect();
                if self.is_older_salt {
                    keys.sort();
                }
                keys
            };
            if keys(&got) != keys(&wanted) {
                found.push(format!("{id} ran {:#?}, and Salt {:#?}", keys(&got), keys(&wanted)));
            }
            for (key, salts) in &wanted {
                let ours = &returns[id][key];
                if verdict(ours) != verdict(salts) {
                    found.push(format!("{id}, {key}:\n  Salt: {salts}\n  ours: {ours}"));
                }
            }
            let ours = machine.snapshot();
            for path in ours.keys().chain(files.keys()).collect::<BTreeSet<_>>() {
                let [ours, salts] =
                    [&ours, &files].map(|all| all.get(path).map_or("absent", String::as_str));
                let is_same_source = self.is_older_salt
                    && path.starts_with("etc/apt")
                    && ours == salts.replace(" \\n", "\\n");
                if ours != salts && !is_same_source {
                    found.push(format!("{id}, {path}:\n  Salt: {salts:.600}\n  ours: {ours:.600}"));
                }
            }
        }
        found.into_iter().map(|difference| format!("{job:?} on {difference}")).collect()
    }

    fn holds(&self, machine: usize, path: &str, text: &str) -> bool {
        fs::read_to_string(self.machines[machine].1.path(path)).is_ok_and(|found| found == text)
    }
}

#[track_caller]
fn in_order(returned: &Value) -> Vec<(&String, &Value)> {
    let results = returned.as_object().filter(|results| !results.is_empty());
    let mut results: Vec<_> =
        results.unwrap_or_else(|| panic!("no state ran: {returned}")).iter().collect();
    results.sort_by_key(|(_, result)| result["__run_num__"].as_u64());
    results
}

/// Whether it succeeded, failed or would act, and whether it reports a change.
fn verdict(result: &Value) -> (&Value, bool) {
    (&result["result"], result["changes"].as_object().is_some_and(|changes| !changes.is_empty()))
}

fn can_make_machines() -> bool {
    let can = Path::new("/var/lib/dpkg").exists()
        && Process::run(Command::new("unshare").args(["--mount", "--ipc", "true"]))
            .status
            .success();
    if !can {
        skip("Debian, and root for namespaces");
    }
    can
}

#[test]
fn a_tree_an_orchestration_and_a_reactor_do_the_same_as_on_a_salt_minion() {
    let Some(salt) = Salt::find().filter(|_| can_make_machines()) else { return };
    let fleet = Fleet::start(&salt);

    for machine in [0, 1] {
        wait_for("the start reactor's state", || fleet.holds(machine, "/media/started", "North\n"));
    }
    fleet.alone.job(&["alone", "state.apply", "started"]);

    wait_for("the reactor's runs to end", || {
        fleet.salt.json("salt", &["*", "saltutil.running"]) == json!({"real": [], "bridged": []})
    });
    let runs: [&[&str]; 3] = [&["state.apply", "test=True"], &["state.apply"], &["state.apply"]];
    let differences: Vec<_> = runs.iter().flat_map(|job| fleet.differences(job)).collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(fleet.holds(1, "/media/packages/newest", "newest-2\n"));

    let done = fleet.salt.json("salt-run", &["state.orchestrate", "orchestration"]);
    let steps = in_order(done["data"].as_object().unwrap().values().next().unwrap());
    let verdicts: Vec<_> = steps.iter().map(|(_, step)| step["result"] == true).collect();
    assert_eq!(verdicts, [true, true, false], "{done:#}");
    for (_, step) in [steps[0], steps[2]] {
        let [real, bridged] = ["real", "bridged"].map(|id| in_order(&step["changes"]["ret"][id]));
        assert_eq!((bridged[0].0, verdict(bridged[0].1)), (real[0].0, verdict(real[0].1)));
    }
    assert!([0, 1].iter().all(|machine| fleet.holds(*machine, "/media/started", "South\n")));
}

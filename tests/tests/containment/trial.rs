//! A state run on trial that takes away the minion's own address. Master and minion each have a
//! network namespace, with a virtual cable between the two.

use std::{fs, path::Path, process::Command};

use skosh_tests::{
    fleet::{Master, Minion},
    process::{Process, skip, wait_for, wrapped},
};

const UNDONE: &str = "skosh_|-trial_|-trial_|-undone";
const RIGHT: &str = "192.0.2.2/24";

/// A network namespace, which lasts as long as the process that holds it.
struct Namespace(Process);

impl Namespace {
    fn new(unshare: &mut Command, output: &Path) -> Self {
        let holder = Process::spawn(
            unshare.args(["--net", "sh", "-c", "echo made; exec sleep 1800"]),
            output,
        );
        wait_for("the namespace", || holder.output().contains("made"));
        Self(holder)
    }

    fn inside(&self, command: &Command) -> Command {
        self.0.beside(command)
    }

    fn run(&self, script: &str) -> String {
        let done = Process::run(
            &mut self.inside(Command::new("sh").args(["-ec", &format!("{PATH}; {script}")])),
        );
        assert!(done.status.success(), "{done:?}");
        done.stdout
    }
}

/// An ordinary user's path has no `ip`.
const PATH: &str = "PATH=$PATH:/usr/sbin:/sbin";

#[test]
fn a_run_that_cuts_its_own_link_is_undone_even_across_power_cuts() {
    let mut unshare = Command::new("unshare");
    unshare.arg("--map-root-user");
    if !Process::run(&mut wrapped(&["unshare", "--map-root-user", "--net"], &Command::new("true")))
        .status
        .success()
    {
        return skip("`unshare` and network namespaces");
    }
    let mut master = Master::new("interface: 192.0.2.1");
    let mut minion = Minion::new("till", &format!("192.0.2.1:{}", master.port), "");
    let office = Namespace::new(&mut unshare, &master.path("namespace"));
    let shop =
        Namespace::new(&mut office.inside(&Command::new("unshare")), &minion.path("namespace"));
    office.run(&format!(
        "ip link add to-shop type veth peer name to-office netns {}; ip address add 192.0.2.1/24 dev to-shop; ip link set to-shop up",
        shop.0.id()
    ));
    let file = minion.path("address");
    let configure = format!(
        "{PATH}; ip address flush dev to-office; ip address add $(cat {}) dev to-office",
        file.display()
    );
    minion.write("address", RIGHT);
    shop.run(&format!("{configure}; ip link set to-office up"));
    let states = format!(
        "address: {{file.managed: [name: {}, contents_pillar: address, contents_newline: False]}}\n\
         network: {{cmd.wait: [name: '{configure}', watch: [file: address]]}}",
        file.display()
    );
    master.write("srv/salt/network.sls", &states);
    let start_master = |master: &mut Master| {
        let mut command = office.inside(&master.own_command());
        master.spawn(&mut command);
        master.wait_until_ready();
    };
    let start_minion = |minion: &mut Minion| {
        let mut command = shop.inside(&minion.own_command());
        minion.spawn(&mut command);
    };
    start_master(&mut master);
    start_minion(&mut minion);
    master.accept("till");
    let try_address = |master: &Master, address: &str, trial: &str| {
        master.start_job(&[
            "till",
            "state.apply",
            "network",
            &format!("pillar={{address: {address}}}"),
            trial,
        ])
    };
    let has = |address: &str| {
        shop.run("ip address show dev to-office").contains(address)
            && fs::read_to_string(&file).unwrap() == address
    };

    let jid = try_address(&master, "198.51.100.2/24", "trial=3");
    let undone = master.outcome(&jid, "till")[UNDONE].take();
    let comment = undone["comment"].as_str().unwrap();
    assert!(
        comment.starts_with("No master was reached on a new connection within 3 s"),
        "{undone}"
    );
    assert_eq!(undone["changes"]["run_again"].as_array().unwrap().len(), 1);
    assert!(has(RIGHT));

    // The machine keeps its wrong address through each restart, as it would if it booted with it.
    let jid = try_address(&master, "198.51.100.2/24", "trial=1h");
    for seconds in ["is on trial for 3600 s", "is on trial again for 3600 s"] {
        minion.wait_for_log(seconds);
        assert!(has("198.51.100.2/24"));
        minion.kill();
        master.kill();
        start_master(&mut master);
        start_minion(&mut minion);
    }
    assert_eq!(master.outcome(&jid, "till")[UNDONE]["result"], false);
    assert!(has(RIGHT));
    assert_eq!(master.job(&["till", "test.ping"])["till"], true);
}

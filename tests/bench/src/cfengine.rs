//! The processor time of a run that finds 100 files as they should be, beside CFEngine's agent.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command, time::SystemTime};

use crate::{
    measure::succeeds,
    pair::{self, FILES, Operator, STATES},
    usage::{Usage, commands_cpu_ms},
};

/// The kernel counts time in steps of 10 ms, so it takes many runs to measure one.
const ROUNDS: u32 = 200;

/// `root` holds Debian's packages, unpacked.
pub fn measure(root: &Path) {
    let [work, our_files, their_files] = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let mut agent = cf_agent(root, work.path(), their_files.path());
    let [theirs, _] = unchanged_run(&mut agent, &[], their_files.path());

    let mut master = pair::skosh_master(our_files.path());
    let mut minion = master.minion("x", "");
    let daemons = [master.running().id(), minion.running().id()];
    let [command, daemons] =
        unchanged_run(&mut master.order("x", STATES), &daemons, our_files.path());
    let ours = command + daemons;
    println!("\n| Measure | CFEngine | Skosh | Ratio |\n|---|---|---|---|");
    println!(
        "| CPU for {FILES} files, no change | {theirs:.1} ms | {ours:.1} ms | {:.1} |",
        theirs / ours
    );
}

/// The time that `command` takes for each run after its first, and the time that `daemons` take.
fn unchanged_run(command: &mut Command, daemons: &[u32], folder: &Path) -> [f64; 2] {
    assert!(succeeds(command), "{command:?}");
    let written = last_written(folder);
    let mut own = 0.0;
    let usage = Usage::of(daemons, || {
        own = commands_cpu_ms(|| (0..ROUNDS).for_each(|_| assert!(succeeds(command))));
    });
    assert_eq!(last_written(folder), written, "{command:?} wrote a file again");

    // An agent that skips its work would look fast.
    fs::write(folder.join("7"), "wrong").unwrap();
    assert!(succeeds(command));
    last_written(folder);
    [own, usage.cpu_ms].map(|ms| ms / f64::from(ROUNDS))
}

/// When each file was written. All must have the right contents.
fn last_written(folder: &Path) -> Vec<SystemTime> {
    let written = |number: usize| {
        let path = folder.join(number.to_string());
        assert_eq!(fs::read_to_string(&path).unwrap(), format!("number {number}\n"));
        path.metadata().unwrap().modified().unwrap()
    };
    (0..FILES).map(written).collect()
}

/// The agent, with a policy for the files in `folder`. It keeps all of its own files in `work`.
fn cf_agent(root: &Path, work: &Path, folder: &Path) -> Command {
    let folder = folder.display();
    let promise = |n| format!("  \"{folder}/{n}\" content => \"number {n}$(const.n)\";\n");
    let promises: String = (0..FILES).map(promise).collect();
    let policy = format!("bundle agent main {{\nfiles:\n{promises}}}\n");
    fs::create_dir(work.join("inputs")).unwrap();
    fs::write(work.join("inputs/promises.cf"), policy).unwrap();
    // It has a new policy checked by the `cf-promises` that it finds there.
    symlink(root.join("usr/bin"), work.join("bin")).unwrap();

    let own = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let libraries = [&own, &format!("usr/{own}"), "usr/lib"];
    let mut agent = Command::new(work.join("bin/cf-agent"));
    // With its locks, it would skip each promise that it has kept in the last minute.
    agent.arg("--no-lock").env("CFENGINE_TEST_OVERRIDE_WORKDIR", work);
    agent.env("LD_LIBRARY_PATH", std::env::join_paths(libraries.map(|it| root.join(it))).unwrap());
    agent
}

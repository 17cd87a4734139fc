//! What both systems are given to do, and the operator's command for each.

use std::{path::Path, process::Command};

use serde_json::json;
use skosh_tests::{
    fleet::Master,
    salt::{Salt, SaltMaster},
};

pub const PING: &[&str] = &["test.ping"];
pub const STATES: &[&str] = &["state.apply", "files"];

/// The kit would have it log more than it does by default.
pub const SALTS_OWN_LEVEL: &str = "warning";

pub const FILES: usize = 100;

/// A `file.managed` state for each of the [`FILES`] in `folder`.
fn states(folder: &Path) -> String {
    let folder = folder.display();
    (0..FILES).map(|n| format!("{folder}/{n}:\n  file.managed: [contents: number {n}]\n")).collect()
}

pub fn skosh_master(folder: &Path) -> Master {
    let master = Master::started("");
    master.write("srv/salt/files.sls", &states(folder));
    master
}

pub fn salt_master(folder: &Path) -> SaltMaster {
    let master = Salt::find().expect("a real Salt").master(json!({"log_level": SALTS_OWN_LEVEL}));
    master.write("states/files.sls", &states(folder));
    master
}

pub trait Operator {
    fn order(&self, target: &str, call: &[&str]) -> Command;
}

impl Operator for Master {
    fn order(&self, target: &str, call: &[&str]) -> Command {
        let mut command = self.command("skosh");
        command.arg(target).args(call);
        command
    }
}

impl Operator for SaltMaster {
    fn order(&self, target: &str, call: &[&str]) -> Command {
        self.command("salt", &[&[target], call].concat())
    }
}

//! Real minions behind a real skosh-master, against a real Salt. A Salt master is costly, so each
//! test takes one through many steps.

mod calls;
mod daily;
mod outages;
mod shapes;

use skosh_tests::salt::SaltMaster;

/// Publishes with `salt --async`, and returns the job's id.
#[track_caller]
fn start_job(salt: &SaltMaster, words: &[&str]) -> String {
    let done = salt.run("salt", &[&["--async"], words].concat());
    let jid = done.stdout.trim().strip_prefix("Executed command with job ID: ");
    jid.unwrap_or_else(|| panic!("{done:?}")).into()
}

/// A command that ends once `gate` exists.
fn wait_at(gate: &std::path::Path) -> String {
    format!("until [ -e {} ]; do sleep 0.2; done; echo through", gate.display())
}

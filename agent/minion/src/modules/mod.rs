//! What a job can ask for: a folder for each of Salt's modules, with its functions and its states.
//!
//! To add a function or a state, give it an entry in `skosh_api::catalogue`, write its body in its
//! module's `functions` or `states`, and name the body in that file's `BODIES`. A new module also
//! needs a Cargo feature, and its two lines in this file.
//!
//! `dispatch` runs a job: it finds the body through `registry`, and `blocking` runs the bodies that
//! need a thread. A name that is not in the catalogue goes to `custom`, which runs `modules.d`.

#[cfg(any(feature = "group", feature = "user"))]
mod accounts;
mod blocking;
mod custom;
mod dispatch;
#[cfg(any(feature = "git", feature = "pip", feature = "pkgrepo"))]
mod program;
mod registry;
#[cfg(feature = "remote")]
mod remote;
#[cfg(any(feature = "beacons", feature = "schedule"))]
mod saved_setting;

mod agent;
#[cfg(all(unix, feature = "alternatives"))]
mod alternatives;
#[cfg(feature = "archive")]
mod archive;
#[cfg(feature = "beacon")]
mod beacon;
#[cfg(feature = "beacons")]
pub(crate) mod beacons;
#[cfg(all(windows, feature = "certutil"))]
mod certutil;
mod cmd;
#[cfg(feature = "config")]
mod config;
mod cp;
#[cfg(all(unix, feature = "cron"))]
mod cron;
#[cfg(feature = "disk")]
mod disk;
#[cfg(feature = "dnsutil")]
mod dnsutil;
#[cfg(feature = "environ")]
mod environ;
#[cfg(feature = "event")]
mod event;
mod file;
#[cfg(feature = "git")]
mod git;
mod grains;
#[cfg(feature = "group")]
mod group;
#[cfg(feature = "host")]
mod host;
#[cfg(feature = "hosts")]
mod hosts;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "ini")]
mod ini;
#[cfg(all(unix, feature = "iptables"))]
mod iptables;
#[cfg(all(unix, feature = "keyboard"))]
mod keyboard;
#[cfg(all(unix, feature = "kmod"))]
mod kmod;
#[cfg(all(unix, feature = "locale"))]
mod locale;
mod log;
#[cfg(feature = "mine")]
mod mine;
#[cfg(feature = "module")]
mod module;
#[cfg(all(unix, feature = "mount"))]
mod mount;
#[cfg(feature = "network")]
mod network;
#[cfg(feature = "pillar")]
mod pillar;
#[cfg(feature = "pip")]
mod pip;
#[cfg(feature = "pkg")]
mod pkg;
#[cfg(all(unix, feature = "pkgrepo"))]
mod pkgrepo;
#[cfg(feature = "ps")]
mod ps;
#[cfg(all(windows, feature = "reg"))]
mod reg;
mod saltutil;
#[cfg(feature = "schedule")]
mod schedule;
#[cfg(feature = "service")]
mod service;
#[cfg(feature = "shadow")]
mod shadow;
#[cfg(all(unix, feature = "ssh"))]
mod ssh;
#[cfg(all(unix, feature = "ssh_auth"))]
mod ssh_auth;
#[cfg(all(unix, feature = "ssh_known_hosts"))]
mod ssh_known_hosts;
#[cfg(feature = "state")]
mod state;
#[cfg(feature = "status")]
mod status;
mod sys;
#[cfg(all(unix, feature = "sysctl"))]
mod sysctl;
#[cfg(feature = "system")]
mod system;
mod test;
#[cfg(feature = "timezone")]
mod timezone;
#[cfg(feature = "user")]
mod user;
#[cfg(feature = "virtualenv")]
mod virtualenv;
#[cfg(all(windows, feature = "win_path"))]
mod win_path;

#[cfg(test)]
#[cfg(all(unix, feature = "default"))]
mod state_tests;
#[cfg(test)]
pub(crate) mod tests;

pub(crate) use self::dispatch::attempt;
pub use self::dispatch::{is_read_only, run};
#[cfg(feature = "state")]
pub(crate) use self::state::functions::interrupted::note as note_interrupted_run;
#[cfg(feature = "state")]
pub(crate) use self::state::trial;

/// The modules that this build has.
const MODULES: &[registry::Module] = &[
    agent::MODULE,
    #[cfg(all(unix, feature = "alternatives"))]
    alternatives::MODULE,
    #[cfg(feature = "archive")]
    archive::MODULE,
    #[cfg(feature = "beacon")]
    beacon::MODULE,
    #[cfg(feature = "beacons")]
    beacons::MODULE,
    #[cfg(all(windows, feature = "certutil"))]
    certutil::MODULE,
    cmd::MODULE,
    #[cfg(feature = "config")]
    config::MODULE,
    cp::MODULE,
    #[cfg(all(unix, feature = "cron"))]
    cron::MODULE,
    #[cfg(feature = "disk")]
    disk::MODULE,
    #[cfg(feature = "dnsutil")]
    dnsutil::MODULE,
    #[cfg(feature = "environ")]
    environ::MODULE,
    #[cfg(feature = "event")]
    event::MODULE,
    file::MODULE,
    #[cfg(feature = "git")]
    git::MODULE,
    grains::MODULE,
    #[cfg(feature = "group")]
    group::MODULE,
    #[cfg(feature = "host")]
    host::MODULE,
    #[cfg(feature = "hosts")]
    hosts::MODULE,
    #[cfg(feature = "http")]
    http::MODULE,
    #[cfg(feature = "ini")]
    ini::MODULE,
    #[cfg(all(unix, feature = "iptables"))]
    iptables::MODULE,
    #[cfg(all(unix, feature = "keyboard"))]
    keyboard::MODULE,
    #[cfg(all(unix, feature = "kmod"))]
    kmod::MODULE,
    #[cfg(all(unix, feature = "locale"))]
    locale::MODULE,
    log::MODULE,
    #[cfg(feature = "mine")]
    mine::MODULE,
    #[cfg(feature = "module")]
    module::MODULE,
    #[cfg(all(unix, feature = "mount"))]
    mount::MODULE,
    #[cfg(feature = "network")]
    network::MODULE,
    #[cfg(feature = "pillar")]
    pillar::MODULE,
    #[cfg(feature = "pip")]
    pip::MODULE,
    #[cfg(feature = "pkg")]
    pkg::MODULE,
    #[cfg(all(unix, feature = "pkgrepo"))]
    pkgrepo::MODULE,
    #[cfg(feature = "ps")]
    ps::MODULE,
    #[cfg(all(windows, feature = "reg"))]
    reg::MODULE,
    #[cfg(feature = "remote")]
    remote::MODULE,
    saltutil::MODULE,
    #[cfg(feature = "schedule")]
    schedule::MODULE,
    #[cfg(feature = "service")]
    service::MODULE,
    #[cfg(feature = "shadow")]
    shadow::MODULE,
    #[cfg(all(unix, feature = "ssh"))]
    ssh::MODULE,
    #[cfg(all(unix, feature = "ssh_auth"))]
    ssh_auth::MODULE,
    #[cfg(all(unix, feature = "ssh_known_hosts"))]
    ssh_known_hosts::MODULE,
    #[cfg(feature = "state")]
    state::MODULE,
    #[cfg(feature = "status")]
    status::MODULE,
    sys::MODULE,
    #[cfg(all(unix, feature = "sysctl"))]
    sysctl::MODULE,
    #[cfg(feature = "system")]
    system::MODULE,
    test::MODULE,
    #[cfg(feature = "timezone")]
    timezone::MODULE,
    #[cfg(feature = "user")]
    user::MODULE,
    #[cfg(feature = "virtualenv")]
    virtualenv::MODULE,
    #[cfg(all(windows, feature = "win_path"))]
    win_path::MODULE,
];

//! The entries, in a file for each of Salt's modules.

mod agent;
mod alternatives;
mod archive;
mod beacon;
mod beacons;
mod certutil;
mod cmd;
mod config;
mod cp;
mod cron;
mod disk;
mod dnsutil;
mod environ;
mod event;
mod file;
mod git;
mod grains;
mod group;
mod host;
mod hosts;
mod http;
mod ini;
mod iptables;
mod keyboard;
mod kmod;
mod locale;
mod log;
mod mine;
mod module;
mod mount;
mod network;
mod pillar;
mod pip;
mod pkg;
mod pkgrepo;
mod ps;
mod reg;
mod remote;
mod saltutil;
mod schedule;
mod service;
mod shadow;
mod ssh;
mod ssh_auth;
mod ssh_known_hosts;
mod state;
mod status;
mod sys;
mod sysctl;
mod system;
mod test;
mod timezone;
mod user;
mod virtualenv;
mod win_path;

/// The words that entries are written in.
mod prelude {
    pub(super) use skosh_data::output::Format;

    pub(super) use crate::{
        bind::{EXTRA, Literal::*, NAMED_ONLY, Parameter, REST, optional, required},
        catalogue::{
            Arguments::{self, *},
            Function, GrainsNeeded, Module, State, Systems,
            state::{WINDOWS_INHERITANCE, WINDOWS_PERMISSIONS},
        },
    };
}

pub(super) const ALL: &[super::Module] = &[
    agent::MODULE,
    alternatives::MODULE,
    archive::MODULE,
    beacon::MODULE,
    beacons::MODULE,
    certutil::MODULE,
    cmd::MODULE,
    config::MODULE,
    cp::MODULE,
    cron::MODULE,
    disk::MODULE,
    dnsutil::MODULE,
    environ::MODULE,
    event::MODULE,
    file::MODULE,
    git::MODULE,
    grains::MODULE,
    group::MODULE,
    host::MODULE,
    hosts::MODULE,
    http::MODULE,
    ini::MODULE,
    iptables::MODULE,
    keyboard::MODULE,
    kmod::MODULE,
    locale::MODULE,
    log::MODULE,
    mine::MODULE,
    module::MODULE,
    mount::MODULE,
    network::MODULE,
    pillar::MODULE,
    pip::MODULE,
    pkg::MODULE,
    pkgrepo::MODULE,
    ps::MODULE,
    reg::MODULE,
    remote::MODULE,
    saltutil::MODULE,
    schedule::MODULE,
    service::MODULE,
    shadow::MODULE,
    ssh::MODULE,
    ssh_auth::MODULE,
    ssh_known_hosts::MODULE,
    state::MODULE,
    status::MODULE,
    sys::MODULE,
    sysctl::MODULE,
    system::MODULE,
    test::MODULE,
    timezone::MODULE,
    user::MODULE,
    virtualenv::MODULE,
    win_path::MODULE,
];

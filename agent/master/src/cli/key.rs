//! `skosh-key`: lists, accepts, rejects and deletes minions' keys.

use std::{io, path::PathBuf, process::ExitCode};

use clap::Parser;
use skosh_core::key::{Fingerprint, PublicKey};
use skosh_data::{
    glob, map,
    text::quoted,
    value::{Map, Value},
};
use skosh_host::logger::parse_level;

use super::{
    ConfigFlag, Error, OutputFlags, Printer, VersionsFlag, client::Client, expect, print, remark,
};
use crate::control::{KeyChange, KeyRow, KeyState, Request, Rotation, RotationStep};

/// In the order in which Salt prints them: the state, its name in data, its heading and its colour.
const SECTIONS: [(KeyState, &str, &str, &str); 4] = [
    (KeyState::Accepted, "minions", "Accepted Keys:", "32"),
    (KeyState::Denied, "minions_denied", "Denied Keys:", "35"),
    (KeyState::Pending, "minions_pre", "Unaccepted Keys:", "31"),
    (KeyState::Rejected, "minions_rejected", "Rejected Keys:", "34"),
];

/// Manage minions' keys, as `salt-key` does. With no action it lists them all.
#[derive(Parser)]
#[command(name = "skosh-key", version)]
struct Flags {
    #[command(flatten)]
    config: ConfigFlag,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Print nothing about changes
    #[arg(short, long)]
    quiet: bool,
    /// Accept rejected keys too
    #[arg(long)]
    include_rejected: bool,
    /// Reject accepted keys too
    #[arg(long)]
    include_accepted: bool,
    /// Accept or reject denied keys too, in place of the key that holds their id
    #[arg(long)]
    include_denied: bool,
    /// The same as --include-rejected with --include-accepted
    #[arg(long)]
    include_all: bool,
    /// What to say on standard error
    #[arg(long, value_name = "LEVEL", value_parser = parse_level, default_value = "warning")]
    log_level: log::LevelFilter,
    #[command(flatten)]
    _versions: VersionsFlag,
    /// Retire the master's old key even if that shuts some minions out
    #[arg(long, requires = "retire_master_key")]
    force: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    action: Action,
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Actions")]
struct Action {
    /// List one kind: accepted, unaccepted, denied, rejected, expected, stale or all
    #[arg(short, long, value_name = "KIND")]
    list: Option<String>,
    /// List all keys
    #[arg(short = 'L', long)]
    list_all: bool,
    /// Accept the pending keys that match
    #[arg(short, long, value_name = "GLOB")]
    accept: Option<String>,
    /// Accept all pending keys
    #[arg(short = 'A', long)]
    accept_all: bool,
    /// Reject the pending keys that match
    #[arg(short, long, value_name = "GLOB")]
    reject: Option<String>,
    /// Reject all pending keys
    #[arg(short = 'R', long)]
    reject_all: bool,
    /// Delete the keys that match
    #[arg(short, long, value_name = "GLOB")]
    delete: Option<String>,
    /// Delete all keys
    #[arg(short = 'D', long)]
    delete_all: bool,
    /// Print the public keys that match
    #[arg(short, long, value_name = "GLOB")]
    print: Option<String>,
    /// Print all minions' public keys
    #[arg(short = 'P', long)]
    print_all: bool,
    /// Print the fingerprints of the keys that match
    #[arg(short, long, value_name = "GLOB")]
    finger: Option<String>,
    /// Print all fingerprints, the master's too
    #[arg(short = 'F', long)]
    finger_all: bool,
    /// Accept the keys in FILE, now or when they first come. Each line is `ID: FINGERPRINT`
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
    /// Stop expecting the keys that match
    #[arg(long, value_name = "GLOB")]
    unexpect: Option<String>,
    /// Give the master a new key beside its old one. Minions learn it as they connect
    #[arg(long)]
    rotate_master_key: bool,
    /// Drop the master's old key, once `-l stale` lists no minion
    #[arg(long)]
    retire_master_key: bool,
}

pub fn main() -> ExitCode {
    super::salt_flags::main(run)
}

fn run(flags: &Flags) -> Result<ExitCode, Error> {
    log::set_max_level(flags.log_level);
    let mut client = Client::connect(&flags.config.locate()?)?;
    let printer = &flags.output.printer(&Map::new())?;
    let mut keys = client.keys(None)?;
    let action = &flags.action;
    if action.rotate_master_key {
        return rotate(flags, printer, &mut client, RotationStep::Begin);
    } else if action.retire_master_key {
        return rotate(flags, printer, &mut client, RotationStep::Retire { force: flags.force });
    } else if action.list.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case("stale")) {
        return rotate(flags, printer, &mut client, RotationStep::Show);
    }
    let lists_expected =
        action.list.as_ref().is_some_and(|kind| kind.to_lowercase().starts_with("exp"));
    if action.expect.is_some() || action.unexpect.is_some() || lists_expected {
        let waiting = match (&action.expect, &action.unexpect) {
            (Some(file), _) => expect::add(&mut client, file)?,
            (_, Some(pattern)) => expect::remove(&mut client, pattern, &|id| matches(pattern, id))?,
            _ => expect::change(&mut client, Vec::new())?,
        };
        if lists_expected || !flags.quiet {
            let lines = waiting.iter().map(|(id, fingerprint)| format!("{id}:  {fingerprint}"));
            print_section(printer, "Expected Keys:", "33", lines.collect());
            let pairs = waiting.iter().map(|(id, it)| (id[..].into(), it.to_string().into()));
            if printer.outputter.is_some() {
                printer.print(&map! { "minions_expected" => Map(pairs.collect()) });
            }
        }
        return Ok(ExitCode::SUCCESS);
    }
    let changes = [
        (KeyChange::Accept, &action.accept, action.accept_all),
        (KeyChange::Reject, &action.reject, action.reject_all),
        (KeyChange::Delete, &action.delete, action.delete_all),
    ];
    if let Some((change, pattern, _)) =
        changes.into_iter().find(|(_, pattern, all)| pattern.is_some() || *all)
    {
        return change_keys(flags, printer, &mut client, change, pattern.as_deref(), keys);
    }
    if action.finger.is_some() || action.finger_all {
        let pattern = action.finger.as_deref().unwrap_or("*");
        keys.retain(|key| matches(pattern, &key.id));
        let mut master = own_keys(&client.rotation(RotationStep::Show)?);
        master.retain(|&(name, _)| action.finger_all || pattern == name);
        if keys.is_empty() && master.is_empty() {
            return Err(no_match(pattern));
        }
        show_keys(printer, master, &keys, |key| PublicKey(key).fingerprint().to_string());
        return Ok(ExitCode::SUCCESS);
    }
    if action.print.is_some() || action.print_all {
        keys.retain(|key| matches(action.print.as_deref().unwrap_or("*"), &key.id));
        if let Some(pattern) = action.print.as_deref().filter(|_| keys.is_empty()) {
            return Err(no_match(pattern));
        }
        show_keys(printer, Vec::new(), &keys, hex::encode);
        return Ok(ExitCode::SUCCESS);
    }
    let wanted = match action.list.as_deref().unwrap_or("all").to_lowercase() {
        kind if kind.starts_with("acc") => Some(KeyState::Accepted),
        kind if kind.starts_with("pre") || kind.starts_with("un") => Some(KeyState::Pending),
        kind if kind.starts_with("rej") => Some(KeyState::Rejected),
        kind if kind.starts_with("den") => Some(KeyState::Denied),
        kind if kind == "all" => None,
        kind => {
            return Err(Error::Usage(format!(
                "{} is not a kind of key; use accepted, unaccepted, denied, rejected, expected, stale or all",
                quoted(&kind)
            )));
        }
    };
    show(printer, &keys, &|state| wanted.is_none_or(|wanted| wanted == state));
    Ok(ExitCode::SUCCESS)
}

fn no_match(pattern: &str) -> Error {
    Error::Usage(format!("the key glob {} does not match any keys", quoted(pattern)))
}

/// The fingerprints of the master's keys, by the names that `-F` gives them.
fn own_keys(rotation: &Rotation) -> Vec<(&'static str, Fingerprint)> {
    let keys = [("master.pub", Some(rotation.key)), ("master_next.pub", rotation.next)];
    keys.into_iter().filter_map(|(name, key)| Some((name, Fingerprint(key?)))).collect()
}

fn rotate(
    flags: &Flags,
    printer: &Printer,
    client: &mut Client,
    step: RotationStep,
) -> Result<ExitCode, Error> {
    let rotation = client.rotation(step)?;
    let own = own_keys(&rotation);
    if step != RotationStep::Show {
        if flags.quiet {
            return Ok(ExitCode::SUCCESS);
        }
        let lines = own.iter().map(|(name, fingerprint)| format!("{name}:  {fingerprint}"));
        print_section(printer, "Local Keys:", "35", lines.collect());
    }
    // When a rotation has just begun, no minion has had time to learn the new key.
    if step != RotationStep::Begin {
        print_section(printer, "Stale Keys:", "33", rotation.stale.clone());
    }
    if printer.outputter.is_some() {
        let local =
            Map(own.iter().map(|(name, it)| ((*name).into(), it.to_string().into())).collect());
        let stale: Value = rotation.stale.into_iter().collect();
        printer.print(&map! { "local" => local, "minions_stale" => stale });
    }
    if step == RotationStep::Begin {
        remark(
            "Minions learn the new key as they connect. Now take a new backup, and copy the key \
             file to any other master of this fleet.\nWhen `skosh-key -l stale` lists none, run \
             `skosh-key --retire-master-key`.",
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// As in Salt, a pattern may be several joined by commas.
fn matches(pattern: &str, id: &str) -> bool {
    pattern.split(',').any(|pattern| glob::matches(pattern.trim(), id))
}

fn change_keys(
    flags: &Flags,
    printer: &Printer,
    client: &mut Client,
    change: KeyChange,
    pattern: Option<&str>,
    mut keys: Vec<KeyRow>,
) -> Result<ExitCode, Error> {
    let (done, eligible) = match change {
        KeyChange::Accept => ("accepted", "unaccepted"),
        KeyChange::Reject => ("rejected", "unaccepted"),
        KeyChange::Delete => ("deleted", "accepted, unaccepted or rejected"),
    };
    keys.retain(|key| matches(pattern.unwrap_or("*"), &key.id));
    let (keys, passed_over): (Vec<_>, Vec<_>) =
        keys.into_iter().partition(|key| match (change, key.state) {
            (KeyChange::Delete, _) | (_, KeyState::Pending) => true,
            (_, KeyState::Denied) => flags.include_denied,
            (KeyChange::Accept, state) => {
                (flags.include_rejected || flags.include_all) && state == KeyState::Rejected
            }
            (KeyChange::Reject, state) => {
                (flags.include_accepted || flags.include_all) && state == KeyState::Accepted
            }
        });
    if keys.is_empty() {
        remark(&format!(
            "The key glob {} does not match any {eligible} keys.",
            quoted(pattern.unwrap_or("*"))
        ));
        for state in ["accepted", "rejected", "denied"].into_iter().filter(|&state| state != done) {
            if pattern.is_some()
                && passed_over
                    .iter()
                    .any(|key| format!("{:?}", key.state).eq_ignore_ascii_case(state))
            {
                remark(&format!("It matches {state} keys: add --include-{state}."));
            }
        }
        return Ok(if pattern.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    }

    let present = |state| keys.iter().any(|key| key.state == state);
    let talkative = !flags.quiet && !printer.is_structured();
    if !flags.yes || talkative {
        print(&format!("The following keys are going to be {done}:\n"));
        show(printer, &keys, &present);
    }
    if !flags.yes && !confirm(change != KeyChange::Delete)? {
        return Ok(ExitCode::FAILURE);
    }
    // Keys are named by their bytes as well as their ids, so that what is changed is what was
    // shown.
    client.ask(&Request::ChangeKeys {
        change,
        keys: keys.iter().map(|key| (key.id.clone(), key.key)).collect(),
    })?;
    if talkative {
        print(
            &keys
                .iter()
                .map(|key| format!("Key for minion {} {done}.\n", key.id))
                .collect::<String>(),
        );
    } else if !flags.quiet {
        printer.print(&map! { done => keys.iter().map(|key| &key.id[..]).collect::<Value>() });
    }
    Ok(ExitCode::SUCCESS)
}

fn confirm(default: bool) -> Result<bool, Error> {
    print(if default { "Proceed? [n/Y] " } else { "Proceed? [N/y] " });
    let mut answer = String::new();
    match io::stdin().read_line(&mut answer) {
        Ok(1..) if answer.trim().is_empty() => Ok(default),
        Ok(1..) => Ok(answer.trim().to_lowercase().starts_with('y')),
        _ => Err(Error::Unconfirmed),
    }
}

fn show(printer: &Printer, keys: &[KeyRow], wanted: &dyn Fn(KeyState) -> bool) {
    let mut data = Map::new();
    for (state, name, heading, colour) in SECTIONS.into_iter().filter(|&(state, ..)| wanted(state))
    {
        let ids = || keys.iter().filter(|key| key.state == state).map(|key| key.id.clone());
        data.insert(name, ids().collect::<Value>());
        print_section(printer, heading, colour, ids().collect());
    }
    if printer.outputter.is_some() {
        printer.print(&data.into());
    }
}

/// Prints the master's fingerprints, and what `shown` makes of each minion's key.
fn show_keys(
    printer: &Printer,
    master: Vec<(&str, Fingerprint)>,
    keys: &[KeyRow],
    shown: fn([u8; 32]) -> String,
) {
    let master: Vec<_> = master.into_iter().map(|(name, it)| (name, it.to_string())).collect();
    let local = ("local", "Local Keys:", "35", master);
    let minions = SECTIONS.map(|(state, name, heading, colour)| {
        (
            name,
            heading,
            colour,
            keys.iter()
                .filter(|key| key.state == state)
                .map(|key| (&key.id[..], shown(key.key)))
                .collect(),
        )
    });
    let mut data = Map::new();
    for (name, heading, colour, keys) in
        [local].into_iter().chain(minions).filter(|(.., keys)| !keys.is_empty())
    {
        data.insert(
            name,
            Map(keys.iter().map(|(id, key)| ((*id).into(), key[..].into())).collect()),
        );
        let lines = keys.iter().map(|(id, key)| format!("{id}:  {key}"));
        print_section(printer, heading, colour, lines.collect());
    }
    if printer.outputter.is_some() {
        printer.print(&data.into());
    }
}

/// Prints in Salt's own layout for keys, unless `--out` asks for another.
fn print_section(printer: &Printer, heading: &str, colour: &str, lines: Vec<String>) {
    if printer.outputter.is_some() {
        return;
    }
    let coloured = printer.style.colour;
    let paint = |weight, line: &str| {
        if coloured {
            format!("\x1b[{weight};{colour}m{line}\x1b[0;0m\n")
        } else {
            format!("{line}\n")
        }
    };
    printer.write(
        &(paint("0;1", heading) + &lines.iter().map(|line| paint("0", line)).collect::<String>()),
    );
}

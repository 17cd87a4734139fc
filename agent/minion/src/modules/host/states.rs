//! The states of `host`. Each edits the file in memory, and saves it once.

use skosh_data::{
    map, merge,
    value::{Map, Value},
};

use crate::{
    apply::{Done, State, Verdict, Would},
    modules::{hosts::file::HostsFile, registry::StateBodies},
    system::Error,
};

pub(super) const BODIES: StateBodies =
    &[("host.absent", absent), ("host.only", only), ("host.present", present)];

fn addresses(state: &State<'_>) -> Result<Vec<String>, Error> {
    state.required("ip").map(|_| state.texts("ip"))
}

fn present(state: &mut State<'_>) -> Verdict {
    let (name, is_dry_run, wanted) = (state.name, state.test, addresses(state)?);
    let comment = state.text("comment").unwrap_or_default();
    let (mut file, mut lines, mut changes) = (HostsFile::read(state.job)?, Vec::new(), Map::new());
    let mut report = |kind: &str, address: &str, value: &str, [would, done]: [String; 2]| {
        let change = map! { address => vec![Value::from(value)] };
        merge::maps(&mut changes, Map(vec![(kind.into(), change)]));
        if is_dry_run { would } else { done }
    };
    for address in &wanted {
        let (old, pair) = (file.entry(address).unwrap_or_default(), format!("{name} ({address})"));
        let needs_comment = !comment.is_empty() && old.comment != comment.trim();
        if !old.has(name) {
            file.add(address, name)?;
            let told = [format!("Host {pair} would be added"), format!("Added host {pair}")];
            lines.push(report("added", address, name, told));
        } else if !needs_comment {
            lines.push(format!("Host {pair} already present"));
        }
        if needs_comment {
            file.set_comment(address, &comment)?;
            let pair = format!("{address} ({comment})");
            let told = [
                format!("Comment for {pair} would be added"),
                format!("Set comment for host {pair}"),
            ];
            lines.push(report("comment_added", address, &comment, told));
        }
    }
    for entry in file.entries().iter().filter(|it| it.has(name) && !wanted.contains(&it.address)) {
        let address = &entry.address;
        if state.flag("clean") {
            file.remove(address, name);
            let pair = format!("{name} ({address})");
            let told = [format!("Host {pair} would be removed"), format!("Removed host {pair}")];
            lines.push(report("removed", address, name, told));
        } else {
            let warning = format!(
                "Host {name} present for IP address {address}. To get rid of this warning, either \
                 run this state with 'clean' set to True to remove {name} from {address}, or add \
                 {address} to the 'ip' argument."
            );
            state.warnings.push(warning.into());
        }
    }
    if !is_dry_run {
        file.save()?;
    }
    state.changes = changes;
    let comment = lines.join("\n");
    Ok(if is_dry_run && !state.changes.is_empty() { Would(comment) } else { Done(comment) })
}

fn absent(state: &mut State<'_>) -> Verdict {
    let (name, mut file) = (state.name, HostsFile::read(state.job)?);
    let (mut lines, mut was_there) = (Vec::new(), false);
    for address in addresses(state)? {
        let has_pair = file.has_pair(&address, name);
        file.remove(&address, name);
        was_there |= has_pair;
        lines.push(match has_pair {
            true if state.test => format!("Host {name} ({address}) needs to be removed"),
            true => format!("Removed host {name} ({address})"),
            false => format!("Host {name} ({address}) already absent"),
        });
    }
    if was_there && state.test {
        return Ok(Would(lines.join("\n")));
    } else if was_there {
        file.save()?;
        state.change("host", name);
    }
    Ok(Done(lines.join("\n")))
}

fn only(state: &mut State<'_>) -> Verdict {
    let (address, mut file) = (state.name, HostsFile::read(state.job)?);
    state.required("hostnames")?;
    let old = file.entry(address).unwrap_or_default().aliases.join(" ");
    let new = state.texts("hostnames").iter().map(|name| name.trim()).collect::<Vec<_>>().join(" ");
    if old.split_whitespace().eq(new.split_whitespace()) {
        return Ok(Done(format!("IP address {address} already set to \"{new}\"")));
    }
    file.set(address, &new, "")?;
    let change = format!("{address} from \"{old}\" to \"{new}\"");
    if state.test {
        return Ok(Would(format!("Would change {change}")));
    }
    file.save()?;
    state.change(address, map! { "old" => old, "new" => new });
    Ok(Done(format!("successfully changed {change}")))
}

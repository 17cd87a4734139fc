//! `skosh-minion status`. It reads the agent's status file, and so works on a dead agent too.

use std::{
    fs::OpenOptions,
    io::{self, Write},
    process::ExitCode,
};

use skosh_core::{backoff::LAST_CEILING, cause::Cause};
use skosh_data::{
    map,
    output::{self, Style},
    text::printable,
    value::Value,
};
use skosh_host::{instance, settings::MinionSettings};

use super::Error;
use crate::{
    daemon::{
        dial::Failure,
        status::{CONNECTED, StatusFile, Stored, ending},
    },
    identity,
};

/// Prints the status as text, or as data in `style`. Succeeds only if a master is connected.
pub(super) fn show(
    settings: &MinionSettings,
    style: Option<Style>,
    out: &mut dyn Write,
) -> Result<ExitCode, Error> {
    let key = identity::load(settings)?.identity;
    let file = StatusFile::new(settings);
    // The file is read up to three times, in case a read overlaps a write.
    let stored = (0..3)
        .find_map(|_| if let Stored::Sound(value) = file.read() { Some(value) } else { None });
    let alive = instance::is_held(&settings.state_dir);
    let frozen = OpenOptions::new()
        .write(true)
        .open(file.path())
        .err()
        .filter(|error| error.kind() == io::ErrorKind::ReadOnlyFilesystem);
    if let (true, Some(error)) = (alive, frozen) {
        let failure = Failure::new(Cause::DISK_DEGRADED, &error);
        return Err(format!(
            "the minion is running, but cannot update its status: {failure} `skosh-minion doctor` checks its masters."
        ).into());
    }
    let Some(stored) = stored else {
        let path = file.path().display();
        return Err(match alive {
            true => format!(
                "the minion is running, but {path} cannot be read; run `skosh-minion doctor`"
            )
            .into(),
            false => {
                format!("the minion is not running, and has left no status in {path}; start it")
                    .into()
            }
        });
    };
    let report = describe(
        &stored,
        alive,
        key.map(|identity| identity.key.public().fingerprint().to_string()),
    );
    let text = style.map_or_else(|| as_text(&report), |style| output::render(&report, &style));
    let _ = out.write_all(text.as_bytes());
    let connected = report.get("connected") == Some(&true.into());
    Ok(if connected { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What `status` reports, from what the agent stored and whether it is `alive`.
fn describe(stored: &Value, alive: bool, fingerprint: Option<String>) -> Value {
    let field = |from: &Value, name| from.get(name).cloned().unwrap_or_default();
    let explain = |cause: Cause, detail: Value| match cause {
        Cause::NONE => Value::Nil,
        _ => {
            map! { "cause" => cause.to_string(), "detail" => detail, "meaning" => cause.sentence(), "remedy" => cause.remedy() }
        }
    };
    let failure = |stored: Value| {
        explain(
            Cause(field(&stored, "cause").as_int().unwrap_or(0) as u8),
            field(&stored, "detail"),
        )
    };
    let trouble =
        if alive { failure(field(stored, "health")) } else { explain(ending(stored), "".into()) };
    let master = |master: &Value| {
        let soon = (field(master, "state").as_str() == Some("retrying"))
            .then(|| format!("within {} s", LAST_CEILING.as_secs()));
        let next_attempt = field(master, "next_attempt").as_str().map(String::from).or(soon);
        map! {
            "address" => field(master, "address"), "state" => field(master, "state"), "since" => field(master, "since"),
            "last_failure" => failure(field(master, "failure")), "next_attempt" => next_attempt,
            "salt" => explain(Cause(field(master, "salt").as_int().unwrap_or(0) as u8), "".into()),
        }
    };
    let masters: Vec<_> = field(stored, "masters")
        .as_list()
        .filter(|_| alive)
        .unwrap_or_default()
        .iter()
        .map(master)
        .collect();
    map! {
        "id" => field(stored, "id"), "fingerprint" => fingerprint, "running" => alive,
        "pid" => Some(field(stored, "pid")).filter(|_| alive), "last_change" => field(stored, "written"), "trouble" => trouble,
        "connected" => masters.iter().any(|master| field(master, "state").as_str() == Some(CONNECTED)), "masters" => masters,
    }
}

fn as_text(report: &Value) -> String {
    let text = |from: &Value, name| {
        printable(from.get(name).and_then(Value::as_str).unwrap_or_default()).into_owned()
    };
    let explain = |title: &str, failure: Option<&Value>, current: bool| {
        let Some(failure) = failure.filter(|failure| **failure != Value::Nil) else {
            return String::new();
        };
        let detail = Some(text(failure, "detail"))
            .filter(|detail| !detail.is_empty())
            .map(|detail| format!(" ({detail})"));
        let advice = current.then(|| {
            format!("    {}\n    {}\n", text(failure, "meaning"), text(failure, "remedy"))
        });
        format!(
            "  {title}: {}{}\n{}",
            text(failure, "cause"),
            detail.unwrap_or_default(),
            advice.unwrap_or_default()
        )
    };
    let mut out = match report.get("pid").and_then(Value::as_int) {
        Some(pid) => format!("minion {}: running, pid {pid}\n", text(report, "id")),
        None => format!(
            "minion {}: not running; last heard of at {}\n",
            text(report, "id"),
            text(report, "last_change")
        ),
    };
    out += &format!(
        "  key: {}\n",
        report.get("fingerprint").and_then(Value::as_str).unwrap_or("none on disk")
    );
    out += &explain("cause", report.get("trouble"), true);
    for master in report.get("masters").and_then(Value::as_list).unwrap_or_default() {
        let state = text(master, "state");
        out += &format!(
            "master {}: {state} since {}\n",
            text(master, "address"),
            text(master, "since")
        );
        let salt = explain("salt", master.get("salt"), true);
        let is_past = state == CONNECTED || state == "standby";
        out += &explain(
            if is_past { "last cause" } else { "cause" },
            master.get("last_failure"),
            // Behind a bridge it is Salt that accepts keys, so its remedy is the one to follow.
            !is_past && salt.is_empty(),
        );
        out += &salt;
        out.extend(
            master
                .get("next_attempt")
                .and_then(Value::as_str)
                .map(|when| format!("  next attempt: {when}\n")),
        );
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::daemon::status::{SAMPLE, decode};

    #[test]
    fn the_checked_in_sample_reads_as_a_running_or_a_crashed_minion() {
        let stored = decode(SAMPLE).unwrap();
        let expected = "\
minion till-07: running, pid 412
  key: aa:bb
master one.example.com:4507: connected since 2026-01-01 08:00:00Z
  last cause: heartbeat lost
master [::1]:4507: retrying since 2026-01-01 07:00:00Z
  cause: refused (os error 111)
    Nothing listens at the master's address and port.
    Start skosh-master, or make `master_port` equal its `ret_port`.
  next attempt: within 30 s
";
        assert_eq!(as_text(&describe(&stored, true, Some("aa:bb".into()))), expected);

        let dead = describe(&stored, false, None);
        assert_eq!(dead.get("connected"), Some(&false.into()));
        assert!(as_text(&dead).contains("  cause: crashed\n"));
    }
}

//! `cron.present`. The crontab is laid out as Salt's, so that either can take over from the other.

use skosh_os::Line;

use crate::{
    apply::{Done, State, Verdict, Would},
    job::plain_word,
    modules::registry::StateBodies,
    system::Error,
};

pub(super) const BODIES: StateBodies = &[("cron.present", present)];

const TAG: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";
/// The time fields, each with the range that `random` picks from.
const FIELDS: [(&str, u64, u64); 5] =
    [("minute", 0, 59), ("hour", 0, 23), ("daymonth", 1, 28), ("month", 1, 12), ("dayweek", 0, 6)];

/// Splits a line into its time fields and its command, if the line is a job.
fn job(line: &str) -> Option<(Vec<&str>, &str)> {
    let mut rest = line.strip_prefix(DISABLED).unwrap_or(line).trim();
    let is_job = rest.starts_with(|first: char| first.is_ascii_digit() || "*@".contains(first));
    let mut fields = Vec::new();
    for _ in 0..if rest.starts_with('@') { 1 } else { FIELDS.len() } {
        let (field, later) = rest.split_once([' ', '\t']).filter(|_| is_job)?;
        fields.push(field);
        rest = later.trim_start();
    }
    Some((fields, rest))
}

fn schedule(state: &State<'_>, old: &[&str]) -> Result<String, Error> {
    let mut fields = Vec::from_iter(state.text("special"));
    for (index, (name, least, most)) in
        FIELDS.into_iter().enumerate().filter(|_| !state.has("special"))
    {
        let given = state.text(name).unwrap_or_else(|| "*".into());
        let chosen = old.get(index).filter(|old| old.parse::<u8>().is_ok());
        fields.push(match chosen {
            _ if given != "random" => given,
            Some(chosen) => (*chosen).into(),
            None => {
                (least + (skosh_host::clock::wall().0 >> index) % (most - least + 1)).to_string()
            }
        });
    }
    match fields.iter().find(|field| field.is_empty() || field.contains(char::is_whitespace)) {
        Some(field) => Err(format!("'{field}' is not a valid time for cron").into()),
        None => Ok(fields.join(" ")),
    }
}

fn present(state: &mut State<'_>) -> Verdict {
    let (command, user) = (state.name.trim(), state.text("user").unwrap_or_else(|| "root".into()));
    let id = state
        .text("identifier")
        .filter(|_| state.flag("identifier"))
        .unwrap_or_else(|| command.into());
    if [command, &id].iter().any(|text| text.contains(['\n', '\r'])) {
        return Err("A cron job and its identifier must each be one line".into());
    }
    // `crontab -u` is only for root, even when users name themselves.
    let whose: &[&str] = match skosh_os::user_name() {
        Some(own) if own == user => &["crontab"],
        _ => &["crontab", "-u", plain_word("user name", &user)?],
    };
    let listed = state.job.try_tool(&[whose, &["-l"]].concat())?;
    let has_none = ["no crontab", "No such file"].iter().any(|sign| listed.stderr.contains(sign));
    let is_new_user = state.test && skosh_os::files::user_id(&user).is_none();
    let old = if listed.code != 0 && (has_none || is_new_user) {
        String::new()
    } else {
        listed.success("crontab")?
    };
    if old.contains(char::REPLACEMENT_CHARACTER) {
        return Err(
            format!("The crontab of {user} is not in UTF-8, and an edit would damage it").into()
        );
    }

    let mut lines: Vec<&str> = old.lines().collect();
    if !lines.contains(&TAG) {
        lines.push(TAG);
    }
    // The search is for the lines of this job, which include the comments before it.
    let mut start = lines.iter().position(|line| *line == TAG).unwrap_or_default() + 1;
    let (mut range, mut old_fields) = (lines.len()..lines.len(), Vec::new());
    for (index, line) in lines.iter().enumerate().skip(start) {
        if let Some((fields, its_command)) = job(line) {
            let its_id = lines[start..index]
                .iter()
                .find_map(|line| Some(line.split_once(IDENTIFIER)?.1.trim()));
            if its_id.map_or(its_command == command, |its_id| its_id == id) {
                (range, old_fields) = (start..index + 1, fields);
                break;
            }
        } else if line.starts_with('#') {
            continue;
        }
        start = index + 1;
    }
    let comment =
        state.text("comment").map(|it| format!(" {}", it.trim_end().replace('\n', "\n# ")));
    let entry = format!(
        "#{} {IDENTIFIER}{id}\n{}{} {command}",
        comment.unwrap_or_default(),
        if state.flag("commented") { DISABLED } else { "" },
        schedule(state, &old_fields)?
    );
    let is_new = range.is_empty();
    if lines[range.clone()].join("\n") == entry {
        return Ok(Done(format!("Cron {command} already present")));
    } else if state.test {
        return Ok(Would(format!(
            "Cron {command} is set to be {}",
            if is_new { "added" } else { "updated" }
        )));
    }
    let new = [&lines[..range.start], &[&entry], &lines[range.end..], &[""]].concat().join("\n");
    state
        .job
        .launch(Line::of(&[whose, &["-"]].concat()), &[], new.as_bytes())?
        .success("crontab")?;
    state.change(&user, command);
    Ok(Done(if is_new {
        format!("Cron {command} added to {user}'s crontab")
    } else {
        format!("Cron {command} updated")
    }))
}

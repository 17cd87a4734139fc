//! `cron.present`.

use std::ops::RangeInclusive;

use skosh_data::value::Value;

use super::crontab::{Crontab, Job, Owner, TIME_FIELDS};
use crate::{
    apply::{Done, State, Verdict, Would},
    modules::registry::StateBodies,
    system::Error,
};

pub(super) const BODIES: StateBodies = &[("cron.present", present)];

/// The time fields, each with the range that `random` picks from. Every month has a 28th day.
const FIELDS: [(&str, RangeInclusive<u32>); TIME_FIELDS] = [
    ("minute", 0..=59),
    ("hour", 0..=23),
    ("daymonth", 1..=28),
    ("month", 1..=12),
    ("dayweek", 0..=6),
];
const RANDOM: &str = "random";

enum Outcome {
    Present,
    Added,
    Updated,
}

/// The job that the state asks for. Its times may still be `random`, or a range such as `5:10`.
fn wanted(state: &State<'_>) -> Result<Job, Error> {
    let command = state.name.trim().to_owned();
    let identifier = match state.low.arguments.get("identifier") {
        None | Some(Value::Bool(false)) => Some(command.clone()),
        Some(_) => state.text("identifier").filter(|identifier| !identifier.is_empty()),
    };
    if identifier.iter().chain([&command]).any(|text| text.contains(['\n', '\r'])) {
        return Err("A cron job and its identifier must each be one line".into());
    }
    let time = |(name, _)| state.text(name).map_or("*".into(), |time| time.to_lowercase());
    let times = state.text("special").map_or_else(|| FIELDS.map(time).into(), |it| vec![it]);
    let is_invalid = |time: &&String| {
        time.is_empty()
            || time.contains(char::is_whitespace)
            || time.starts_with('@') != state.has("special")
    };
    if let Some(time) = times.iter().find(is_invalid) {
        return Err(format!("'{time}' is not a valid time for cron").into());
    }
    let (comment, is_disabled) = (state.text("comment"), state.flag("commented"));
    Ok(Job { comment, identifier, is_disabled, times, command })
}

/// A job is known by its identifier, or by its command if it has none.
fn is_same_job(job: &Job, wanted: &Job) -> bool {
    match &job.identifier {
        Some(identifier) => identifier == wanted.identifier.as_ref().unwrap_or(&wanted.command),
        None => job.command == wanted.command,
    }
}

/// Reads `5:10`, which asks for a number in that range.
fn range(time: &str) -> Option<RangeInclusive<u32>> {
    let (first, second) = time.split_once(':')?;
    let (first, second): (u32, u32) = (first.parse().ok()?, second.parse().ok()?);
    Some(first.min(second)..=first.max(second))
}

/// Takes from the old job what the state leaves open: the comment, and the times that were chosen.
fn inherit(wanted: &mut Job, old: &Job) {
    wanted.comment = wanted.comment.take().or_else(|| old.comment.clone());
    for (time, chosen) in wanted.times.iter_mut().zip(&old.times).filter(|_| !old.is_special()) {
        let is_in_range =
            range(time).zip(chosen.parse().ok()).is_some_and(|(range, it)| range.contains(&it));
        if is_in_range || time == RANDOM && !["*", ""].contains(&chosen.as_str()) {
            time.clone_from(chosen);
        }
    }
}

fn choose_times(job: &mut Job) -> Result<(), Error> {
    for (time, (_, whole)) in job.times.iter_mut().zip(FIELDS) {
        let Some(range) = range(time).or((time == RANDOM).then_some(whole)) else { continue };
        let random = getrandom::u64().map_err(|error| format!("No random numbers: {error}"))?;
        let (least, most) = (u64::from(*range.start()), u64::from(*range.end()));
        *time = (least + random % (most - least + 1)).to_string();
    }
    Ok(())
}

/// As in Salt, a job that changes moves to the end, and its duplicates are dropped.
fn set_job(crontab: &mut Crontab, mut wanted: Job) -> Result<Outcome, Error> {
    let mut has_removed = false;
    while let Some(index) = crontab.jobs.iter().position(|job| is_same_job(job, &wanted)) {
        inherit(&mut wanted, &crontab.jobs[index]);
        if wanted.as_saved() == crontab.jobs[index].as_saved() {
            return Ok(if has_removed { Outcome::Updated } else { Outcome::Present });
        }
        crontab.jobs.remove(index);
        has_removed = true;
    }
    choose_times(&mut wanted)?;
    crontab.jobs.push(wanted);
    Ok(if has_removed { Outcome::Updated } else { Outcome::Added })
}

fn present(state: &mut State<'_>) -> Verdict {
    let (wanted, command) = (wanted(state)?, state.name.trim());
    let user = state.text("user").unwrap_or_else(|| "root".into());
    // In a dry run an earlier state may be about to add the user.
    let is_new_user = state.test && skosh_os::files::user_id(&user).is_none();
    let mut crontab =
        if is_new_user { Crontab::default() } else { Owner(&user).read(state.job)? };
    let (verb, comment) = match set_job(&mut crontab, wanted)? {
        Outcome::Present => return Ok(Done(format!("Cron {command} already present"))),
        Outcome::Added => ("added", format!("Cron {command} added to {user}'s crontab")),
        Outcome::Updated => ("updated", format!("Cron {command} updated")),
    };
    if state.test {
        return Ok(Would(format!("Cron {command} is set to be {verb}")));
    }
    Owner(&user).write(state.job, &crontab).map_err(|problem| {
        format!("Cron {command} for user {user} failed to commit with error \n{problem}")
    })?;
    state.change(&user, command);
    Ok(Done(comment))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(identifier: &str, minute: &str) -> Job {
        let times = [minute, "*", "*", "*", "*"].map(String::from).into();
        Job { identifier: Some(identifier.into()), times, command: "run".into(), ..Job::default() }
    }

    /// The managed lines after each job has been set in turn, and whether the last was there already.
    fn after(jobs: &[Job]) -> (Vec<String>, bool) {
        let (mut text, mut was_present) = (String::new(), false);
        for job in jobs {
            let mut crontab = Crontab::parse(&text);
            was_present = matches!(set_job(&mut crontab, job.clone()).unwrap(), Outcome::Present);
            text = crontab.to_string();
        }
        (text.lines().skip(1).map(Into::into).collect(), was_present)
    }

    #[test]
    fn a_padded_identifier_or_comment_keeps_one_line() {
        let padded = Job { comment: Some("# note ".into()), ..job(" pad ", "5") };
        let (lines, was_present) = after(&[padded.clone(), padded]);
        assert_eq!(lines, ["# note SALT_CRON_IDENTIFIER: pad ", "5 * * * * run"]);
        assert!(was_present);
    }

    #[test]
    fn a_job_that_changes_moves_to_the_end_with_its_comment() {
        let first = Job { comment: Some("note".into()), ..job("a", "1") };
        let (lines, _) = after(&[first, job("b", "2"), job("a", "3")]);
        assert_eq!(lines[2..], ["# note SALT_CRON_IDENTIFIER:a", "3 * * * * run"]);
    }

    #[test]
    fn a_random_time_is_chosen_once_and_within_its_range() {
        assert!(after(&[job("a", RANDOM), job("a", RANDOM)]).1);
        assert!(after(&[job("a", "10:9"), job("a", "9:10")]).1);
        let (lines, _) = after(&[job("a", "5"), job("a", "9:10")]);
        assert!(["9 * * * * run", "10 * * * * run"].contains(&lines[1].as_str()), "{lines:?}");
    }
}

//! The functions of `disk` beside `usage`.

use skosh_data::{map, value::Map};
use skosh_os::machine;

use crate::job::{FunctionResult, JobContext, ok};

pub(super) fn percent(job: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    for (point, usage) in machine::disks()?.0 {
        all.insert(point, usage.get("capacity").cloned());
    }
    match job.arguments.text("args") {
        Some(point) => ok(all.remove(&point).unwrap_or(map! {})),
        None => ok(all),
    }
}

#[cfg(unix)]
pub(super) fn inodeusage(_: &JobContext) -> FunctionResult {
    let mut all = Map::new();
    for (point, usage) in machine::disks()?.0 {
        let Ok(space) = skosh_os::usage::space(point.as_str().unwrap_or_default()) else {
            continue;
        };
        let (inodes, free) = (space.inodes as u64, space.free_inodes as u64);
        let used = inodes.saturating_sub(free);
        let share = (inodes > 0).then(|| format!("{}%", used.saturating_mul(100).div_ceil(inodes)));
        all.insert(point, map! {
            "inodes" => inodes.to_string(), "used" => used.to_string(), "free" => free.to_string(),
            "use" => share.unwrap_or("-".into()), "filesystem" => usage.get("filesystem").cloned(),
        });
    }
    ok(all)
}

#[cfg(unix)]
pub(super) fn blkid(job: &JobContext) -> FunctionResult {
    use crate::job::plain_word;
    let (device, token) = (job.arguments.text("device"), job.arguments.text("token"));
    let program = job.which("blkid")?.ok_or("blkid is not installed")?;
    // It fails when it finds nothing.
    let listed = match (device, token) {
        (Some(device), _) => job.try_tool(&[&program, plain_word("device", &device)?]),
        (_, Some(token)) => job.try_tool(&[&program, "-t", plain_word("token", &token)?]),
        _ => job.try_tool(&[&program]),
    };
    let mut all = Map::new();
    for (device, rest) in listed?.stdout.lines().filter_map(|line| line.split_once(": ")) {
        let words = skosh_os::words::split(rest).unwrap_or_default();
        let pairs = words.iter().filter_map(|word| word.split_once('='));
        all.insert(device, Map(pairs.map(|(name, value)| (name.into(), value.into())).collect()));
    }
    ok(all)
}

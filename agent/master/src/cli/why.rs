//! The table that `skosh-run manage.why` prints.

use skosh_core::cause::Cause;
use skosh_data::calendar::WallTime;

use crate::{control::KeyRow, runners::key_state};

/// Gives each minion one line. Those in trouble come last, so that they stay on the screen. Each
/// cause is explained once below, however many minions have it.
pub(super) fn table(keys: &mut [KeyRow], now: WallTime) -> String {
    if keys.is_empty() {
        return "No key matches.\n".into();
    }
    keys.sort_by_key(|key| (key.cause != Cause::NONE, key_state(key), key.cause.0));
    let cells = |key: &KeyRow| {
        let cause = if key.cause == Cause::NONE { "-".into() } else { key.cause.to_string() };
        let address = key.address.map_or("-".into(), |address| address.to_string());
        let seen = ago(now.0.saturating_sub(key.last_seen) / 1_000_000);
        [
            key.id.clone(),
            key_state(key).into(),
            seen,
            address,
            key.version.clone(),
            cause,
            key.note.clone(),
        ]
    };
    let heading =
        ["MINION", "STATE", "LAST SEEN", "ADDRESS", "VERSION", "CAUSE", "NOTE"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(keys.iter().map(cells)).collect();
    let widths: [usize; 7] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    let mut text = String::new();
    for row in &rows {
        let line: String =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        text += &format!("{}\n", line.trim_end());
    }

    let counts = ["up", "down", "pending", "denied", "rejected"]
        .map(|name| (keys.iter().filter(|key| key_state(key) == name).count(), name));
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count} {name}"))
        .collect();
    text += &format!("\n{}\n", counts.join(", "));
    for cause in (1..=u8::MAX).map(Cause) {
        if let count @ 1.. = keys.iter().filter(|key| key.cause == cause).count() {
            text += &format!("\n{cause} ({count}): {}\n  {}\n", cause.sentence(), cause.remedy());
        }
    }
    text
}

fn ago(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s ago"),
        120..7200 => format!("{} min ago", seconds / 60),
        7200..172_800 => format!("{} h ago", seconds / 3600),
        _ => format!("{} days ago", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::KeyState;

    #[test]
    fn trouble_comes_last_and_each_cause_is_explained_once() {
        let now = WallTime(1_000_000 * 1_000_000);
        let row = |id: &str, connected, seconds_ago: u64, cause, note: &str| KeyRow {
            id: id.into(),
            key: [0; 32],
            state: KeyState::Accepted,
            connected,
            last_seen: now.0 - seconds_ago * 1_000_000,
            address: Some([10, 0, 0, 7].into()),
            version: "0.1.0".into(),
            cause,
            note: note.into(),
            salt: Vec::new(),
        };
        let mut keys = [
            row("till-1", false, 600, Cause::STOPPED, ""),
            row("till-2", true, 4, Cause::NONE, "Was away: crashed."),
            row("till-300", false, 259_200, Cause::STOPPED, ""),
        ];
        let expected = "\
MINION    STATE  LAST SEEN   ADDRESS   VERSION  CAUSE            NOTE
till-2    up     4 s ago     10.0.0.7  0.1.0    -                Was away: crashed.
till-1    down   10 min ago  10.0.0.7  0.1.0    stopped cleanly
till-300  down   3 days ago  10.0.0.7  0.1.0    stopped cleanly

1 up, 2 down

stopped cleanly (2): The minion was told to stop.
  Start skosh-minion, or its service.
";
        assert_eq!(table(&mut keys, now), expected);
    }
}

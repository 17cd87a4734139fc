//! `file.blockreplace`.

use skosh_data::{
    regex::{Flags, Regex},
    value::Value,
};

use super::{BackupOwner, Lines, Target, backup_suffix, end_like, without_end};
use crate::{
    modules::file::given::Given,
    system::{Result, files::Place},
};

const NOT_FOUND: &str = "Cannot edit marked block. Markers were not found in file.";

/// Puts `content` between the markers, and returns what [`Target::save`] does.
pub(crate) fn replace_block(given: &Given<'_>, content: &str) -> Result<Value> {
    let marker = |name, usual: &str| match given.text(name) {
        Some(marker) if marker.is_empty() || without_end(&marker).contains('\n') => {
            Err(format!("The argument '{name}' must be one line of text"))
        }
        marker => Ok(marker.unwrap_or_else(|| usual.into())),
    };
    let start = marker("marker_start", "#-- start managed zone --")?;
    let end = marker("marker_end", "#-- end managed zone --")?;
    let (start, end) = (without_end(&start), without_end(&end));
    // The next run would take it for the block's edge, and add the content again.
    if content.contains(start) || content.contains(end) {
        return Err("The content of a block must not hold one of its markers".into());
    }
    let target = Target::open(given, None)?;
    let lines = target.lines();
    let line_end = end_like(lines.get(0));

    let mut content = content.replace("\r\n", "\n");
    let is_automatic = *given.get("append_newline") == Value::Nil;
    if given.flag("append_newline") || is_automatic && !content.ends_with('\n') {
        content.push('\n');
    }
    let content = content.replace('\n', line_end);

    let place = place_for_new(given, lines)?;
    let (mut new, mut is_inside, mut was_found) = (String::new(), false, false);
    for line in lines.iter() {
        if line.contains(start) || !is_inside {
            is_inside = line.contains(start);
            new += line;
        } else if let Some(at) = line.find(end) {
            (is_inside, was_found) = (false, true);
            new.extend([&*content, without_end(&line[at..]), line_end]);
        }
    }
    if is_inside {
        return Err("Unterminated marked block. End of file reached before marker_end.".into());
    } else if !was_found {
        let place = place.ok_or(NOT_FOUND)?;
        let below = lines.span(place..lines.len);
        new = lines.span(0..place).into();
        let gap = if new.is_empty() || new.ends_with('\n') { "" } else { line_end };
        new.extend([gap, start, line_end, &content, end, line_end, below]);
    }
    target.save(given, &new, &|| {
        let Some(suffix) = backup_suffix(given) else { return Ok(()) };
        target.copy_to(given, &Place::of(&target.path)?.with_suffix(&suffix), BackupOwner::Same)
    })
}

/// How many lines go above a block that the file lacks, if one may be added.
fn place_for_new(given: &Given<'_>, lines: Lines<'_>) -> Result<Option<usize>> {
    let ways = [
        "prepend_if_not_found",
        "append_if_not_found",
        "insert_before_match",
        "insert_after_match",
    ];
    let (pattern, offset) = match ways.map(|way| given.flag(way)) {
        [false, false, false, false] => return Ok(None),
        [true, false, false, false] => return Ok(Some(0)),
        [false, true, false, false] => return Ok(Some(lines.len)),
        [false, false, true, false] => (ways[2], 0),
        [false, false, false, true] => (ways[3], 1),
        _ => {
            return Err("Only one of append_if_not_found, prepend_if_not_found, \
                        insert_before_match, and insert_after_match is permitted"
                .into());
        }
    };
    let text = given.get(pattern).as_str();
    let text = text.ok_or_else(|| format!("RegEx expected in {pattern} parameter."))?;
    let regex = Regex::new(text, Flags::NONE)?;
    for (index, line) in lines.iter().enumerate() {
        if regex.search(line)?.is_some() {
            return Ok(Some(index + offset));
        }
    }
    Ok(None)
}

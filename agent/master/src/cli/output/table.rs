//! Salt's `table`: each list in the data as a grid, below the keys that lead to it.
//!
//! Salt leaves out every value that is not in a list, and the lines of a cell past those of the
//! shortest in its row. Here all of them are shown.

use skosh_data::{
    output::{paragraph, python_str},
    text::printable,
    value::{Map, Value},
};

use super::Sheet;

/// A cell's text is broken at a space before this many characters.
const CELL_WIDTH: usize = 50;

/// `None` if the data has nothing to make a table of.
pub(super) fn render(value: &Value) -> Option<String> {
    let mut out = String::new();
    has_list(value).then(|| write(value, 0, &mut out))?;
    Some(out)
}

/// One grid, in which a cell that has no value is blank.
pub(super) fn render_sheet(Sheet { columns, rows }: &Sheet<'_>) -> String {
    let cell = |value: &&Value| match value {
        Value::Nil => String::new(),
        Value::List(items) => items.iter().map(python_str).collect::<Vec<_>>().join(", "),
        other => python_str(other),
    };
    let labels = (!rows.is_empty()).then(|| columns.iter().map(|name| title(name)).collect());
    let rows = labels.into_iter().chain(rows.iter().map(|row| row.iter().map(cell).collect()));
    let mut out = String::new();
    grid(&rows.collect::<Vec<_>>(), 0, &mut out);
    out
}

fn has_list(value: &Value) -> bool {
    match value {
        Value::Map(map) => map.iter().any(|(_, value)| has_list(value)),
        other => other.as_list().is_some(),
    }
}

fn write(value: &Value, indent: usize, out: &mut String) {
    let margin = " ".repeat(indent);
    match value {
        Value::Map(map) => {
            let mut entries: Vec<_> = map.iter().map(|(key, it)| (python_str(key), it)).collect();
            entries.sort_by(|(one, _), (other, _)| one.cmp(other));
            for (key, value) in entries {
                *out += &format!("{margin}{}:\n{margin}----------\n", printable(&key));
                write(value, if value.as_list().is_some() { indent } else { indent + 4 }, out);
            }
        }
        Value::List(items) => grid(&rows(items), indent + 4, out),
        other => {
            paragraph(&python_str(other)).lines().for_each(|it| out.extend([&margin, it, "\n"]))
        }
    }
}

/// A list of maps has a row of labels first. Maps whose keys differ get a cell each.
fn rows(items: &[Value]) -> Vec<Vec<String>> {
    let sorted = |map: &Map| -> (Vec<_>, Vec<_>) {
        let mut cells: Vec<_> = map.iter().map(|(k, it)| (python_str(k), python_str(it))).collect();
        cells.sort();
        cells.into_iter().unzip()
    };
    let maps: Option<Vec<_>> = items.iter().map(|item| item.as_map().map(sorted)).collect();
    let maps = maps.unwrap_or_default();
    if let Some((keys, _)) = maps.first().filter(|(keys, _)| maps.iter().all(|it| it.0 == *keys)) {
        let labels = keys.iter().map(|key| title(key)).collect();
        return [labels].into_iter().chain(maps.into_iter().map(|(_, cells)| cells)).collect();
    }
    let cells = |item: &Value| {
        item.as_list().unwrap_or(std::slice::from_ref(item)).iter().map(python_str).collect()
    };
    items.iter().map(cells).collect()
}

/// Turns `last_seen` into `Last Seen`.
fn title(key: &str) -> String {
    let mut out = String::new();
    for c in key.replace('_', " ").chars() {
        match out.ends_with(char::is_alphabetic) {
            true => out.extend(c.to_lowercase()),
            false => out.extend(c.to_uppercase()),
        }
    }
    out
}

fn width(text: &str) -> usize {
    text.chars().count()
}

fn wrap(text: &str) -> Vec<String> {
    let mut lines = Vec::new();
    // A tab has no fixed width, and would break the grid.
    for written in paragraph(text).replace('\t', " ").split('\n') {
        let mut words = written.split(' ');
        let mut line = words.next().unwrap_or_default().to_owned();
        for word in words {
            match width(&line) + width(word) >= CELL_WIDTH {
                true => lines.push(std::mem::replace(&mut line, word.into())),
                false => line.extend([" ", word]),
            }
        }
        lines.push(line);
    }
    lines
}

/// A device chooses both the widest cell and the number of rows, so a column is padded to no more
/// than this, and a longer word sticks out.
const WIDEST_COLUMN: usize = 4 * CELL_WIDTH;
/// For the same reason, a wider table has its rows left ragged and its rules cut.
const WIDEST_TABLE: usize = 1024;

fn grid(rows: &[Vec<String>], indent: usize, out: &mut String) {
    let wrapped = |row: &Vec<String>| row.iter().map(|cell| wrap(cell)).collect::<Vec<_>>();
    let rows: Vec<_> = rows.iter().map(wrapped).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        let widest = cell.iter().map(|line| width(line)).max().unwrap_or(0);
        widths[column] = widths[column].max(widest.min(WIDEST_COLUMN));
    }
    let (margin, total) = (" ".repeat(indent), widths.iter().map(|it| it + 3).sum::<usize>() + 1);
    let rule = format!("{margin}{}\n", "-".repeat(total.min(WIDEST_TABLE)));
    out.extend(rows.first().map(|_| &rule[..]));
    for row in &rows {
        if total > WIDEST_TABLE {
            let cells: Vec<_> = row.iter().map(|cell| cell.join(" ")).collect();
            *out += &format!("{margin}| {} |\n{rule}", cells.join(" | "));
            continue;
        }
        for number in 0..row.iter().map(Vec::len).max().unwrap_or(0) {
            let cells = widths.iter().enumerate().map(|(column, &room)| {
                let line = row.get(column).and_then(|cell| cell.get(number));
                centred(line.map_or("", String::as_str), room)
            });
            *out += &format!("{margin}| {} |\n", cells.collect::<Vec<_>>().join(" | "));
        }
        *out += &rule;
    }
}

/// Python's `str.center`, which puts an odd space on the left if `room` is odd.
fn centred(text: &str, room: usize) -> String {
    let spare = room.saturating_sub(width(text));
    let left = spare / 2 + (spare & room & 1);
    [&" ".repeat(left), text, &" ".repeat(spare - left)].concat()
}

#[cfg(test)]
mod tests {
    use skosh_data::{map, yaml::load};

    use super::*;

    #[test]
    fn nothing_is_left_out_and_no_escape_reaches_the_terminal() {
        let printed = render(&load(r#"{a: [{x: "1\n2", y_z: "\e"}], b: 7}"#).unwrap()).unwrap();
        let rule = "    ------------\n";
        let grid =
            format!("{rule}    | X | Y Z  |\n{rule}    | 1 | \\x1b |\n    | 2 |      |\n{rule}");
        assert_eq!(printed, format!("a:\n----------\n{grid}b:\n----------\n    7\n"));
        assert_eq!(render(&map! { "a" => true }), None);
    }

    #[test]
    fn one_huge_row_does_not_widen_all_the_others() {
        let long = ["x".repeat(100_000).into(), vec![Value::from("x"); 100_000].into()];
        for first in long {
            let rows: Value = [first].into_iter().chain(vec![Value::from("y"); 1000]).collect();
            assert!(render(&rows).unwrap().len() < 2 << 20);
        }
    }
}

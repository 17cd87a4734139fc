//! `csv`: results for a spreadsheet.
//!
//! A map has a row for each of its keys, in the column `id`, and a list or a state run has one for
//! each item or state. A row that is a map has a column for each path such as `os:release`, and any
//! other is in the column `return`.

use indexmap::IndexSet;
use skosh_data::{
    json,
    output::{paragraph, python_str},
    value::Value,
};

/// Devices choose the keys, and each column lengthens every row. With more, each row's value goes
/// whole into `return`.
const MAX_COLUMNS: usize = 1024;

/// The cells of one row, each with the name of its column.
type Cells<'a> = Vec<(String, &'a Value)>;

/// A value as rows and columns.
pub(super) struct Sheet<'a> {
    pub columns: Vec<String>,
    /// Each has a place for every column.
    pub rows: Vec<Vec<&'a Value>>,
}

impl<'a> Sheet<'a> {
    pub(super) fn of(value: &'a Value) -> Self {
        let mut rows = Vec::new();
        match value {
            Value::Map(map) => {
                for (id, value) in map.iter() {
                    rows.extend(items(value).into_iter().map(|item| (Some(id), item)));
                }
            }
            other => rows.extend(items(other).into_iter().map(|item| (None, item))),
        }
        let cells = |is_spread: bool| -> Vec<Cells<'_>> {
            let of = |&(id, item): &(Option<_>, _)| row(id, item, is_spread);
            rows.iter().map(of).collect()
        };
        let mut all = cells(true);
        if columns(&all).len() > MAX_COLUMNS {
            all = cells(false);
        }
        let columns = columns(&all);
        let arrange = |cells: &Cells<'a>| {
            let mut row = vec![&Value::Nil; columns.len()];
            for (name, value) in cells {
                columns.get_index_of(&name[..]).into_iter().for_each(|at| row[at] = value);
            }
            row
        };
        let rows = all.iter().map(arrange).collect();
        Self { columns: columns.into_iter().map(String::from).collect(), rows }
    }
}

pub(super) fn render(value: &Value) -> String {
    let Sheet { columns, rows } = Sheet::of(value);
    let mut lines = vec![columns.iter().map(|name| text_cell(name)).collect::<Vec<_>>().join(",")];
    lines.extend(
        rows.into_iter().map(|row| row.into_iter().map(cell).collect::<Vec<_>>().join(",")),
    );
    if columns.is_empty() { String::new() } else { lines.join("\n") + "\n" }
}

fn columns<'a>(rows: &'a [Cells<'_>]) -> IndexSet<&'a str> {
    rows.iter().flatten().map(|(name, _)| &name[..]).collect()
}

/// What gets a row each. A value with no items is one row, so that its minion is not left out.
fn items(value: &Value) -> Vec<&Value> {
    let turn = |state: &Value| state.get("__run_num__").and_then(Value::as_int);
    match value {
        Value::List(items) if !items.is_empty() => items.iter().collect(),
        Value::Map(map) if !map.is_empty() && map.iter().all(|(_, it)| turn(it).is_some()) => {
            let mut states: Vec<_> = map.iter().map(|(_, state)| state).collect();
            states.sort_by_key(|state| turn(state));
            states
        }
        other => vec![other],
    }
}

fn row<'a>(id: Option<&'a Value>, item: &'a Value, is_spread: bool) -> Cells<'a> {
    let mut cells: Cells<'_> = id.map(|id| ("id".into(), id)).into_iter().collect();
    match item.as_map().filter(|map| is_spread && !map.is_empty()) {
        None => cells.push(("return".into(), item)),
        Some(map) => {
            let is_state = map.get("__run_num__").is_some();
            for (key, value) in map.iter() {
                match python_str(key) {
                    // The first column says who answered, whatever the answer says.
                    key if key == "id" && id.is_some() => {
                        spread("return:id".into(), value, &mut cells)
                    }
                    key if is_state => cells.push((key, value)),
                    key => spread(key, value, &mut cells),
                }
            }
        }
    }
    cells
}

fn spread<'a>(path: String, value: &'a Value, cells: &mut Cells<'a>) {
    match value.as_map().filter(|map| !map.is_empty()) {
        Some(map) => {
            map.iter()
                .for_each(|(key, it)| spread(format!("{path}:{}", python_str(key)), it, cells));
        }
        None => cells.push((path, value)),
    }
}

fn cell(value: &Value) -> String {
    match value {
        Value::Nil => String::new(),
        Value::Bool(_) | Value::Int(_) => python_str(value),
        Value::Float(number) if number.is_finite() => python_str(value),
        Value::List(_) | Value::Map(_) => text_cell(&json::write(value, None)),
        _ => text_cell(&python_str(value)),
    }
}

/// A spreadsheet runs a cell that begins like a formula, quoted or not, unless an apostrophe leads.
/// One that splits at semicolons or tabs may take the text after those for a cell too.
fn text_cell(text: &str) -> String {
    let mut safe = String::new();
    for part in paragraph(text).split_inclusive([';', '\t']) {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        safe.extend(start.starts_with(['=', '+', '-', '@']).then_some('\''));
        safe += part;
    }
    if safe.contains([',', ';', '"', '\n', '\t']) {
        format!("\"{}\"", safe.replace('"', "\"\""))
    } else {
        safe
    }
}

#[cfg(test)]
mod tests {
    use skosh_data::{map, value::Map, yaml::load};

    use super::*;

    fn csv(text: &str) -> String {
        render(&load(text).unwrap())
    }

    #[test]
    fn maps_become_columns_and_lists_and_states_become_rows() {
        assert_eq!(
            csv("{a: {id: x, os: {v: 12}, ip: [1, 2]}, b: down, c: [-1, 2], d: []}"),
            "id,return:id,os:v,ip,return\na,x,12,\"[1, 2]\",\nb,,,,down\nc,,,,-1\nc,,,,2\nd,,,,[]\n"
        );
        assert_eq!(
            csv("{a: {y: {__run_num__: 1, changes: {}}, x: {__run_num__: 0, changes: {k: 1}}}}"),
            "id,__run_num__,changes\na,0,\"{\"\"k\"\": 1}\"\na,1,{}\n"
        );
        assert_eq!([csv("[a, b]"), csv("{}")], ["return\na\nb\n", ""]);
    }

    #[test]
    fn a_devices_text_is_neither_a_formula_nor_an_escape() {
        for (text, cell) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("-2+3", "'-2+3"),
            ("a;+1\t=2", "\"a;'+1\t'=2\""),
            ("a\",b\nc", "\"a\"\",b\nc\""),
            ("\r=1\x1b[2J", "\\r=1\\x1b[2J"),
        ] {
            assert_eq!(
                render(&map! { "m" => map! { text => text } }),
                format!("id,{cell}\nm,{cell}\n")
            );
        }
    }

    #[test]
    fn past_the_limit_of_columns_a_value_stays_whole() {
        let header = |keys: usize| {
            let wide = Map((0..keys as i64).map(|key| (key.into(), true.into())).collect());
            render(&map! { "m" => wide }).lines().next().unwrap().split(',').count()
        };
        assert_eq!([header(MAX_COLUMNS - 1), header(MAX_COLUMNS)], [MAX_COLUMNS, 2]);
    }
}

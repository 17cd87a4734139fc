//! Keeps the reference at the end of `docs/reference/states.md` equal to the table.

use std::fmt::Write;

use skosh_api::plan::SUPPORT;

use super::state_table::STATES;
use crate::testing::keep_current;

fn words(list: &str) -> String {
    let words = list
        .split_whitespace()
        .map(|word| if word == "*" { "any".into() } else { format!("`{word}`") });
    words.collect::<Vec<_>>().join(", ")
}

#[test]
fn the_table_is_in_order_and_is_what_the_master_foretells_by() {
    let names: Vec<_> = STATES.iter().map(|entry| entry.name).collect();
    assert!(names.is_sorted_by(|a, b| a < b));
    assert_eq!(names, SUPPORT.states.iter().map(|state| state.name).collect::<Vec<_>>());
}

#[test]
fn the_manual_is_current() {
    let mut page = format!(
        "\n## Reference\n\nEvery state takes {}.\n\nUnless its row says otherwise, every state refuses {}.\n\n\
         | State | Does | Honoured | Refused |\n|---|---|---|---|\n",
        words(SUPPORT.common.honoured),
        words(SUPPORT.common.refused)
    );
    for (entry, support) in STATES.iter().zip(SUPPORT.states) {
        let [honoured, refused] = [support.honoured, support.refused].map(words);
        writeln!(page, "| `{}` | {} | {honoured} | {refused} |", entry.name, entry.summary)
            .unwrap();
    }
    let mark = "<!-- From here on this page is made from the state table: \
        SKOSH_UPDATE_DOCS=1 cargo test -p skosh-minion manual -->\n";
    keep_current("docs/reference/states.md", mark, &page);
}

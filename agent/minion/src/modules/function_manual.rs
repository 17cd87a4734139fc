//! Keeps the reference at the end of `docs/reference/functions.md` equal to the table.

use std::fmt::Write;

use super::function_table::{COMMAND, COMMAND_OPTIONS, FUNCTIONS};
use crate::{job::arguments::Parameter, testing::keep_current};

const MARK: &str = "<!-- From here on this page is made from the function table: \
    SKOSH_UPDATE_DOCS=1 cargo test -p skosh-minion manual -->\n";

/// The words of a signature that are honoured, or those that are not, as code.
fn words(piece: &'static str, honoured: bool) -> Vec<String> {
    let chosen =
        piece.split(' ').filter(|word| *word != "*" && Parameter::parse(word).honoured == honoured);
    chosen
        .map(|word| format!("`{}`", if honoured { word } else { Parameter::parse(word).name }))
        .collect()
}

fn reference() -> String {
    let mut page = String::from("\n## Reference\n");
    let mut module = "";
    for function in FUNCTIONS {
        if function.module() != module {
            module = function.module();
            write!(page, "\n### {module}\n\n").unwrap();
            if module == "cmd" {
                let [placed, named] = [COMMAND, COMMAND_OPTIONS].map(|p| words(p, true).join(", "));
                let refused = words(COMMAND_OPTIONS, false).join(", ");
                write!(page, "The common arguments are {placed}, and by name only {named}.\n\n")
                    .unwrap();
                write!(page, "These arguments of Salt's are refused by name: {refused}.\n\n")
                    .unwrap();
            }
            page.push_str("| Function | Arguments | Read-only | Does |\n|---|---|---|---|\n");
        }
        let arguments = function.signature.iter().flat_map(|&piece| match piece {
            COMMAND => vec!["the common ones".into()],
            COMMAND_OPTIONS => Vec::new(),
            _ => {
                let refused = words(piece, false).into_iter().map(|name| format!("not {name}"));
                words(piece, true).into_iter().chain(refused).collect()
            }
        });
        let arguments = arguments.collect::<Vec<_>>().join(", ");
        let read_only = if function.read_only { "yes" } else { "no" };
        writeln!(
            page,
            "| `{}` | {arguments} | {read_only} | {} |",
            function.name, function.summary
        )
        .unwrap();
    }
    page
}

#[test]
fn the_manual_is_current() {
    keep_current("docs/reference/functions.md", MARK, &reference());
}

#[test]
fn the_masters_list_of_functions_is_current() {
    let names: String = FUNCTIONS.iter().map(|it| format!("    \"{}\",\n", it.name)).collect();
    let mark = "// Made by SKOSH_UPDATE_DOCS=1 cargo test -p skosh-minion manual\n";
    keep_current("agent/api/src/plan/functions.in", mark, &format!("[\n{names}]\n"));
}

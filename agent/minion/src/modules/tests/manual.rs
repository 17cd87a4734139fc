//! Keeps the references at the ends of `docs/reference/{functions,states}.md` equal to the catalogue.

use std::fmt::Write;

use skosh_api::{
    bind::{Parameter, Support},
    catalogue::{Arguments, CATALOGUE, COMMON_ARGUMENTS, MODULES, Module},
};

use crate::testing::keep_current;

/// What follows this text in a page is generated.
const MARK: &str = "SKOSH_UPDATE_DOCS=1 cargo test -p skosh-minion manual -->\n";

fn code(words: impl IntoIterator<Item = impl ToString>) -> String {
    let words = words.into_iter().map(|word| format!("`{}`", word.to_string()));
    words.collect::<Vec<_>>().join(", ")
}

/// The parameters that are accepted, and the names of those that are refused.
fn signature(groups: &[&[Parameter]]) -> [String; 2] {
    let (refused, accepted): (Vec<_>, Vec<_>) =
        groups.concat().into_iter().partition(|parameter| parameter.support == Support::Refused);
    [code(accepted), code(refused.iter().map(|parameter| parameter.name))]
}

fn functions_of(module: &Module) -> String {
    let mut page = format!("\n### {}\n\n", module.name);
    // If every function has the same long list of parameters, that is given once, above the table.
    let is_in_all = |group: &&[Parameter]| {
        let is_same = |other: &&[Parameter]| signature(&[other]) == signature(&[group]);
        module.functions.iter().all(|function| function.parameters.iter().any(is_same))
    };
    let shared: Vec<_> = module.functions[0].parameters.iter().copied().filter(is_in_all).collect();
    let has_common = module.functions.len() > 1 && shared.concat().len() > 3;
    let is_common = |group: &&[Parameter]| has_common && is_in_all(group);
    if has_common {
        let [accepted, refused] = signature(&shared);
        write!(page, "Each also takes {accepted}.\n\nEach refuses {refused}.\n\n").unwrap();
    }
    page.push_str("| Function | Arguments | Refused | Read-only | Does |\n|---|---|---|---|---|\n");
    for function in module.functions {
        let own: Vec<_> = function.parameters.iter().copied().filter(|it| !is_common(it)).collect();
        let [accepted, refused] = signature(&own);
        let (name, summary) = (function.name, function.summary);
        let read_only = if function.read_only { "yes" } else { "no" };
        writeln!(page, "| `{name}` | {accepted} | {refused} | {read_only} | {summary} |").unwrap();
    }
    page
}

/// A table of `(function or state, argument, reason)`, with a row for each argument and reason.
fn without_effect(title: &str, found: Vec<(&str, &str, &str)>) -> String {
    let mut table = format!(
        "\n### Arguments with no effect\n\nThese are accepted and change nothing.\n\n\
         | Argument | {title} | Why |\n|---|---|---|\n"
    );
    let mut rows = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (owner, argument, reason) in found {
        rows.entry((argument, reason)).or_default().push(owner);
    }
    for ((argument, reason), owners) in rows {
        let reason = reason[..1].to_uppercase() + &reason[1..];
        writeln!(table, "| `{argument}` | {} | {reason}. |", code(owners)).unwrap();
    }
    table
}

#[test]
fn the_manual_of_functions_is_current() {
    let mut page =
        "\n## Reference\n\nThe arguments after a `*` can only be given by name.\n".to_owned();
    page.extend(MODULES.iter().filter(|it| !it.functions.is_empty()).map(functions_of));
    let mut found = Vec::new();
    for function in CATALOGUE.functions() {
        for parameter in function.parameters() {
            if let Support::NoEffect(reason) = parameter.support {
                found.push((function.name, parameter.name, reason));
            }
        }
    }
    page += &without_effect("Functions", found);
    keep_current("docs/reference/functions.md", MARK, &page);
}

/// The arguments that are honoured, and those that are refused.
fn arguments(groups: &[Arguments]) -> [String; 2] {
    let (mut honoured, mut refused) = (Vec::new(), Vec::new());
    for group in groups {
        match *group {
            Arguments::Honoured(names) | Arguments::HonouredByMaster(names) => {
                honoured.push(code(names))
            }
            Arguments::AnyOther => honoured.push("any".into()),
            Arguments::Refused(names) => refused.push(code(names)),
            Arguments::RefusedIfOff(names) => {
                refused.push(code(names.iter().map(|name| format!("{name}: False"))))
            }
            Arguments::NoEffect(..) => {}
        }
    }
    [honoured.join(", "), refused.join(", ")]
}

#[test]
fn the_manual_of_states_is_current() {
    let [honoured, refused] = arguments(COMMON_ARGUMENTS);
    let mut page = format!(
        "\n## Reference\n\nEvery state takes {honoured}.\n\n\
         Unless its row says otherwise, every state refuses {refused}.\n\n\
         | State | Does | Honoured | Refused |\n|---|---|---|---|\n"
    );
    for state in CATALOGUE.states() {
        let [honoured, refused] = arguments(state.arguments);
        writeln!(page, "| `{}` | {} | {honoured} | {refused} |", state.name, state.summary)
            .unwrap();
    }
    let mut found = Vec::new();
    let states = CATALOGUE.states().map(|state| (state.name, state.arguments));
    for (owner, groups) in states.chain([("*", COMMON_ARGUMENTS)]) {
        for group in groups {
            if let Arguments::NoEffect(names, reason) = *group {
                found.extend(names.iter().map(|name| (owner, *name, reason)));
            }
        }
    }
    page += &without_effect("States (`*` is all)", found);
    keep_current("docs/reference/states.md", MARK, &page);
}

//! Keeps the references at the ends of `docs/reference/{functions,states}.md` equal to the catalogue.

use std::fmt::Write;

use skosh_api::{
    bind::{Parameter, Support},
    catalogue::{Arguments, CATALOGUE, COMMON_ARGUMENTS, Function, MODULES, Module},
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
    // A long list of parameters that several functions have is given once, above the table.
    let has = |function: &Function, group: &[Parameter]| function.parameters.contains(&group);
    let groups = module.functions.iter().flat_map(|function| function.parameters);
    let longest = groups.max_by_key(|group| group.len()).copied().unwrap_or_default();
    let mut sharers: Vec<_> = module.functions.iter().filter(|it| has(it, longest)).collect();
    if sharers.len() < 2 || longest.len() < 10 {
        sharers.clear();
    }
    let mut shared = sharers.first().map_or(Vec::new(), |first| first.parameters.to_vec());
    shared.retain(|group| sharers.iter().all(|function| has(function, group)));
    if !shared.is_empty() {
        let [accepted, refused] = signature(&shared);
        write!(page, "Each with a `…` also takes {accepted}.\n\n").unwrap();
        if !refused.is_empty() {
            write!(page, "Each of those refuses {refused}.\n\n").unwrap();
        }
    }
    page.push_str("| Function | Arguments | Refused | Read-only | Does |\n|---|---|---|---|---|\n");
    for function in module.functions {
        let shares = !shared.is_empty() && has(function, longest);
        let mut own = function.parameters.to_vec();
        own.retain(|group| !(shares && shared.contains(group)));
        let [mut accepted, refused] = signature(&own);
        if shares {
            accepted += if accepted.is_empty() { "`…`" } else { ", `…`" };
        }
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
    for function in MODULES.iter().flat_map(|module| module.functions) {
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

//! An argument that the catalogue lists as honoured must be read by the code that the entry's own
//! body reaches, and one that is listed as having no effect must not be.
//!
//! This reads the source, so it also covers other systems' bodies and those that need root. A body
//! must name an argument in a literal to be seen to read it.

use skosh_api::{
    bind::{Kind, Literal, Parameter, Support, optional},
    catalogue::{Arguments, CATALOGUE, COMMON_ARGUMENTS, Function, State},
};

use super::source::{Reach, Source};

/// The bodies, and the helpers outside them that are given arguments or hold their names.
fn minion() -> Source {
    Source::read(&["minion/src/modules", "minion/src/apply", "os/src/unix/machine.rs"])
}

fn master() -> Reach {
    Source::read(&["sls/src/sources"]).follow_all("sources")
}

fn mistakes_in_function(source: &Source, function: &Function) -> Vec<String> {
    let mut reach = Reach::default();
    assert!(source.follow_body("functions", function.name, &mut reach), "{}", function.name);
    // A body that takes all its arguments by name hands them on to a function that it calls.
    if reach.members.contains("by_name") {
        for name in reach.names.clone() {
            source.follow_body("functions", &name, &mut reach);
        }
    }
    let check = |Parameter { name, kind, support }| {
        let is_read = match kind {
            Kind::NamedOnly => return None,
            Kind::Rest => reach.members.contains("rest"),
            Kind::Extra => reach.members.contains("extra"),
            Kind::Required | Kind::Optional(_) => reach.names.contains(name),
        };
        mistake(function.name, name, support, is_read)
    };
    function.parameters().filter_map(check).collect()
}

fn mistakes_in_state(source: &Source, master: &Reach, state: &State) -> Vec<String> {
    let mut reach = Reach::default();
    assert!(source.follow_body("states", state.name, &mut reach), "{}", state.name);
    let (module, _) = state.name.split_once('.').unwrap();
    source.follow_body("states", &format!("{module}.mod_watch"), &mut reach);
    mistakes_in_groups(state.name, state.arguments, &reach, master)
}

fn mistakes_in_groups(
    owner: &str,
    groups: &[Arguments],
    minion: &Reach,
    master: &Reach,
) -> Vec<String> {
    let mut mistakes = Vec::new();
    for group in groups {
        let (support, reach) = match *group {
            Arguments::Honoured(_) => (Support::Honoured, minion),
            Arguments::HonouredByMaster(_) => (Support::Honoured, master),
            Arguments::NoEffect(_, reason) => (Support::NoEffect(reason), minion),
            _ => continue,
        };
        let check = |name: &&str| mistake(owner, name, support, reach.names.contains(*name));
        mistakes.extend(group.names().iter().filter_map(check));
    }
    mistakes
}

fn mistake(owner: &str, name: &str, support: Support, is_read: bool) -> Option<String> {
    match (support, is_read) {
        (Support::Honoured, false) => Some(format!("{owner} never reads '{name}'")),
        (Support::NoEffect(_), true) => Some(format!("{owner} does read '{name}'")),
        _ => None,
    }
}

#[test]
fn every_honoured_argument_is_read_and_none_that_has_no_effect() {
    let (source, master) = (minion(), master());
    let mut mistakes =
        mistakes_in_groups("a run", COMMON_ARGUMENTS, &source.follow_all("apply"), &master);
    mistakes.extend(CATALOGUE.functions().flat_map(|it| mistakes_in_function(&source, &it)));
    mistakes.extend(CATALOGUE.states().flat_map(|it| mistakes_in_state(&source, &master, it)));
    assert!(mistakes.is_empty(), "the catalogue is wrong: {mistakes:#?}");
}

/// `binary` and `pattern` are read by other bodies in the same files. `size` and `diff` are in
/// these bodies, but only as output.
#[test]
fn a_planted_argument_is_found() {
    const PLANTED: &[Parameter] = &[
        optional("hash_type", Literal::Nil),
        optional("binary", Literal::Nil),
        optional("size", Literal::Nil),
        optional("path", Literal::Nil).no_effect(""),
    ];
    let (source, master) = (minion(), master());
    let function = Function { name: "file.stats", parameters: &[PLANTED], ..Function::DEFAULT };
    let expected = ["never reads 'binary'", "never reads 'size'", "does read 'path'"];
    assert_eq!(
        mistakes_in_function(&source, &function),
        expected.map(|it| format!("file.stats {it}"))
    );

    let arguments = &[
        Arguments::Honoured(&["text", "pattern", "diff"]),
        Arguments::HonouredByMaster(&["sources", "makedirs"]),
    ];
    let state = State { name: "file.append", arguments, ..State::DEFAULT };
    let expected =
        ["pattern", "diff", "makedirs"].map(|it| format!("file.append never reads '{it}'"));
    assert_eq!(mistakes_in_state(&source, &master, &state), expected);
}

use proptest::prelude::*;

use super::*;
use crate::{args, glob, output::python_repr, seeded};

fn shown(text: &str) -> String {
    load(text).map_or_else(|error| error.to_string(), |value| python_repr(&value))
}

#[test]
fn scalars_mean_what_they_mean_to_salt() {
    assert_eq!(
        shown("[0644, -0644, 089, 0x1f, 0b11, 1_0, 1:30]"),
        "[644, -420, '089', 31, 3, 10, 90]"
    );
    assert_eq!(shown("[1.5, .5, 1e3, 1.0e+3, -.inf]"), "[1.5, 0.5, '1e3', 1000.0, -inf]");
    assert_eq!(shown("[yes, Off, y, tRue, ~, 'no']"), "[True, False, 'y', 'tRue', None, 'no']");
    assert_eq!(shown("[2026-01-02, !!str 1, !!binary aGk]"), "['2026-01-02', '1', b'hi']");
    assert_eq!(shown("# nothing"), "None");
}

#[test]
fn a_scalar_keeps_its_spelling() {
    let node = parse("[0777, 1e3, no, 1.10]", 1).unwrap();
    assert_eq!(python_repr(&node.to_text_value()), "['0777', '1e3', 'no', '1.10']");
}

#[test]
fn a_maps_own_keys_win_over_merged_ones() {
    let value = load("a: &a {x: 1, y: 2}\nb: &b {x: 3, z: 4}\nc: {y: 0, <<: [*a, *b]}").unwrap();
    assert_eq!(python_repr(value.get("c").unwrap()), "{'z': 4, 'x': 1, 'y': 0}");
}

#[test]
fn faults_are_named_with_their_line() {
    let cases = [
        ("a: 1\nb: 2\na: 3", "line 3: the key 'a' appears twice"),
        ("a:\n\tb: 1", "line 2: it is indented with a tab"),
        ("a: 1\nb: {{ pillar.x }}", "line 2: this looks like a template"),
        ("a: 1\n---\nb: 2", "line 2: a second document"),
        ("a: 1\n\0b: 2", "line 2: it holds the control character U+0000"),
        ("a: &a [*a]", "line 1: an alias stands inside its own anchor"),
        ("a: &&", "line 1: put a value that begins with '&' in quotes"),
        ("a: !!python/object x", "line 1: the tag '!!python/object'"),
    ];
    for (text, fault) in cases {
        assert!(shown(text).starts_with(fault), "{}", shown(text));
    }
}

#[test]
fn depth_is_bounded_through_aliases_too() {
    let nest =
        |depth: usize, core: &str| format!("{}{core}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(load(&nest(MAX_DEPTH, "x")).is_ok());
    assert!(shown(&nest(MAX_DEPTH + 1, "x")).contains("nests more than"));
    let stacked = format!("[&a {}, {}]", nest(20, "x"), nest(20, "*a"));
    assert!(shown(&stacked).contains("nests more than"));
}

#[test]
fn length_and_expansion_are_bounded() {
    assert_eq!(load(&"#".repeat(MAX_LEN)), Ok(Value::Nil));
    assert!(shown(&"#".repeat(MAX_LEN + 1)).contains("longer than 4 MiB"));
    let copies = |count| format!("[&a {}{}]", "x".repeat(MAX_WEIGHT / 1024), ", *a".repeat(count));
    assert!(load(&copies(1000)).is_ok());
    assert!(shown(&copies(1024)).contains("expands to more than 16 MiB"));
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn any_text_gives_a_value_that_can_travel_or_a_line(text in seeded::awkward_text()) {
        match load(&text) {
            Ok(value) => prop_assert!(Value::decode(&value.encode()).is_ok()),
            Err(error) => prop_assert!((1..=12).contains(&error.line)),
        }
        let arguments = args::parse(std::slice::from_ref(&text));
        prop_assert_eq!(arguments.positional.len() + arguments.named.len(), 1);
        prop_assert!(glob::matches(&text, &text) || text.contains('['));
    }
}

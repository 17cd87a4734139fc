//! The expected texts are what Salt 3008 prints, but for the escapes of control characters.

use proptest::prelude::*;

use super::*;
use crate::{map, seeded, text::is_unsafe, value::Map, yaml::load};

const FORMATS: &str = "nested json yaml txt highstate raw pprint newline_values_only";

fn plain(format: Format) -> Style {
    Style { format, ..Style::default() }
}

fn sample(name: &str) -> String {
    let path = format!("{}/src/output/samples/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap()
}

#[test]
fn every_format_prints_what_salt_prints() {
    let value = load(&sample("values.yaml")).unwrap();
    for format in ["nested", "json", "yaml", "txt"] {
        let printed = render(&value, &plain(format.parse().unwrap()));
        assert_eq!(printed, sample(&format!("values.{format}.out")), "{format}");
    }
}

#[test]
fn a_state_run_prints_as_salt_prints_it() {
    let value = load(&sample("states.yaml")).unwrap();
    let style = Style { colour: true, ..plain(Format::Highstate) };
    assert_eq!(render(&value, &style).replace('\x1b', "^"), sample("states.highstate.out"));
}

#[test]
fn highstate_leaves_other_shapes_to_nested() {
    assert_eq!(render(&load("[a, b]").unwrap(), &plain(Format::Highstate)), "- a\n- b\n");
}

#[test]
fn a_failure_has_red_keys() {
    let (value, style) = (map! { "m" => false }, Style { colour: true, ..Style::default() });
    assert_eq!(render(&value, &style), "\x1b[0;36mm\x1b[0;0m:\n    \x1b[0;1;33mFalse\x1b[0;0m\n");
    let failure = render_return(&value, &style, &StateView::default(), true);
    assert_eq!(failure, render(&value, &style).replace("36m", "31m"));
}

#[test]
fn indentation_can_be_chosen_within_a_bound() {
    let value = load("{a: [1, 2]}").unwrap();
    let with = |format, indent| render(&value, &Style { indent: Some(indent), ..plain(format) });
    assert_eq!(with(Format::Json, -1), "{\"a\": [1, 2]}\n");
    assert_eq!(with(Format::Yaml, -1), "{a: [1, 2]}\n");
    assert_eq!(with(Format::Json, i32::MAX), with(Format::Json, MAX_INDENT as i32));
}

#[test]
fn binary_data_and_control_characters_are_shown() {
    let value = map! { "k\x1b" => "\x1b[0m\x07", "raw" => Value::Bytes(vec![0xff]) };
    assert_eq!(render(&value, &Style::default()), "k\\x1b:\n    ?[0m\\x07\nraw:\n    b'\\xff'\n");
}

#[test]
fn an_unknown_format_is_named_with_the_choices() {
    let message = "xml".parse::<Format>().unwrap_err().to_string();
    assert!(message.starts_with("'xml' is not an output format; use nested, json, "), "{message}");
}

#[test]
fn values_only_has_a_line_for_each_value_or_item_and_quiet_has_none() {
    let value = load("{a: [1, [x]], b: {c: d}, e: text}").unwrap();
    assert_eq!(render(&value, &plain(Format::NewlineValuesOnly)), "1\n['x']\n{'c': 'd'}\ntext\n");
    assert_eq!(render(&value, &plain(Format::Quiet)), "");
}

#[test]
fn a_wrong_setting_for_the_report_of_states_is_named() {
    let error =
        |text| StateView::read(load(text).unwrap().as_map().unwrap()).unwrap_err().to_string();
    assert!(error("state_output: short").starts_with("'short' is not a state output"));
    assert!(error("state_tabular: '{0}{1}'").contains("'{0}{1}' is not supported"));
}

proptest! {
    #![proptest_config(seeded::config())]

    #[test]
    fn no_control_character_reaches_the_terminal(text in seeded::awkward_text()) {
        let text = text.as_str();
        let (list, map) = (Value::from_iter([text]), map! { text => text });
        let state = map! {
            "result" => true, "changes" => map.clone(), "comment" => text, "start_time" => text,
            "duration" => text, "warnings" => list.clone(), "data" => map.clone()
        };
        let states = map! { [text; 4].join("_|-") => state };
        let hosts = map! { text => states, "errors" => list.clone(), "text" => text };
        for value in [text.into(), list, map, hosts] {
            let terse = StateView::read(&Map(vec![("state_output".into(), "terse".into())])).unwrap();
            let in_brief = render_return(&value, &plain(Format::Highstate), &terse, false);
            let formats = FORMATS.split(' ').map(|format| render(&value, &plain(format.parse().unwrap())));
            for printed in formats.chain([in_brief]) {
                prop_assert!(!printed.contains(|c| is_unsafe(c) && c != '\n' && c != '\t'));
            }
        }
    }

    #[test]
    fn yaml_reads_back_as_it_was(key in seeded::awkward_text(), text in seeded::awkward_text()) {
        let value = Value::Map(Map(vec![(key.into(), Value::from_iter([text]))]));
        prop_assert_eq!(load(&render(&value, &plain(Format::Yaml))), Ok(value));
    }
}

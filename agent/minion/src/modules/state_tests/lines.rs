//! The states that edit lines, blocks, options and hosts: bad input, and files as people save them.

use super::Pair;

#[test]
fn each_edit_is_made_once_and_keeps_a_mark_and_crlf() {
    let pair = Pair::new("");
    let cases = [
        (" a\nz", "file.line: [mode: ensure, content: \"b\\nc\", after: a", " a\n b\nc\nz"),
        ("a\nz", "file.keyvalue: [key: k, value: 1, append_if_not_found: true", "a\nz\nk=1\n"),
        (
            "k\t0\n",
            "file.keyvalue: [key: k, value: 1, separator: ' ', append_if_not_found: true",
            "k 1\n",
        ),
        (
            "[s]\n#e=0\ne=1\ne=2\n[t] ; [hi]\nb=1\nb=2\n",
            "ini.options_present: [sections: {s: {a: 1}, t: {b: 3}}",
            "[s]\n#e=0\ne = 1\ne = 2\na = 1\n\n[t] ; [hi]\nb = 1\nb = 3\n",
        ),
        (
            "[p]\nk=1\n[p] #2\nk=2\n[s]\ne=1\ne=2\n",
            "ini.options_absent: [sections: {s: [e]}",
            "[p]\nk = 1\n\n[p] #2\nk = 2\n\n[s]\n",
        ),
        ("a\nz\n", "file.comment: [regex: ^a$, char: '*'", "*a\nz\n"),
        ("#a\nz\n", "file.uncomment: [regex: a$", "a\nz\n"),
        (
            "<\nx\n>\n",
            "file.blockreplace: [marker_start: <, marker_end: '>', content: b",
            "<\nb\n>\n",
        ),
        ("[a]\nb=1\n", "ini.sections_present: [sections: [c]", "[a]\nb = 1\n\n[c]\n"),
        ("t=1\n[a]\nb=\n", "ini.options_absent: [sections: {a: [b], t: null}", "[a]\n"),
    ];
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    for (old, state, new) in cases {
        pair.write("file", saved(old), 0o640);
        let sls = format!("it: {{{state}, name: '@/file']}}");
        assert!(pair.apply(&sls, &["test=True"])["it"]["result"].is_null(), "{state}");
        assert_eq!(pair.read("file"), saved(old), "{state}");
        for changes in [true, false] {
            let result = pair.apply(&sls, &[])["it"].take();
            assert_eq!(result["changes"].as_object().unwrap().is_empty(), !changes, "{result}");
            assert_eq!((pair.read("file"), pair.mode("file")), (saved(new), 0o640), "{state}");
        }
    }
}

#[test]
fn bad_input_fails_an_edit_and_changes_nothing() {
    let (pair, old) = (Pair::new(""), "[a]\nb=1\n");
    pair.write("file", old, 0o644);
    for (state, reason) in [
        ("file.line: [mode: add, content: x", "Unknown mode"),
        ("file.line: [mode: replace, content: x, match: '('", "not a usable regular expression"),
        ("file.line: [mode: insert, content: x, location: middle, file_mode: 600", "start or end"),
        ("file.line: [mode: delete, match: b, user: no-such-user", "is not available"),
        ("file.keyvalue: [key: b, value: \"2\\nroot=yes\"", "must be one line"),
        ("file.comment: [regex: ''", "'regex' is empty"),
        ("file.blockreplace: [marker_start: a, marker_end: b, content: null", "is null"),
        ("file.blockreplace: [marker_start: a, marker_end: b, content: \"x\\nb\"", "its markers"),
        ("file.blockreplace: [marker_start: a, marker_end: b, content: a", "its markers"),
        ("ini.options_present: [sections: {a: null}, strict: true", "No options"),
        ("ini.options_present: [sections: {a: x}, strict: true", "No options"),
        ("ini.options_present: [sections: {new: ''}, strict: true", "No options"),
        ("ini.options_absent: [sections: {a: null}", "No options"),
        ("file.comment: [regex: b, char: ''", "must be some text"),
        ("file.blockreplace: [marker_start: '', append_if_not_found: true", "one line of text"),
        ("file.blockreplace: [marker_start: b, content: x", "Unterminated"),
        ("file.serialize: [dataset_pillar: missing", "Pillar missing does not exist"),
        ("file.serialize: [dataset: {a: 1}, serializer: toml", "not supported"),
        (
            "file.serialize: [dataset: {a: 1}, serializer: json, merge_if_exists: true",
            "deserialize",
        ),
        ("file.decode: [encoded_data: '*'", "not base64"),
        ("file.touch: [mtime: soon", "must be integers"),
        ("file.managed: [contents: x, attrs: '-R'", "only the letters"),
        ("ini.options_present: [sections: {a: {c: 1, b: \"2\\n[root]\"}}", "indent it"),
        ("ini.options_present: [sections: {a: {'x=y': 1}}", "not a valid name"),
        ("ini.sections_present: [sections: [\"x]\\n[y\"]", "not a valid name"),
    ] {
        pair.fails(&format!("{state}, name: '@/file']"), reason);
        assert_eq!((pair.read("file"), pair.mode("file")), (old.into(), 0o644), "{state}");
    }
}

#[test]
fn a_merge_keeps_the_other_values_or_fails() {
    let pair = Pair::new("");
    let state = |format| {
        format!(
            "file.serialize: [name: '@/file', dataset: {{z: 1}}, serializer: {format}, merge_if_exists: true]"
        )
    };
    for (format, old) in [
        ("json", r#"{"a\\": [9223372036854775808]}"#),
        ("json", r#"{"a":-89441000301234567891}"#),
        ("yaml", "a: 89441000301234567891"),
        ("yaml", "a: [2024-01-01]"),
    ] {
        pair.write("file", old, 0o644);
        pair.fails(&state(format), "is not supported");
        assert_eq!(pair.read("file"), old.as_bytes());
    }
    pair.write("file", r#"{"a": "\" 89441000301234567891 ", "b": 1e30}"#, 0o644);
    pair.succeeds(&state("json"));
    pair.write("file", "a: 0640\nb: '2024-01-01'\nc: 0x10\nd: 0\n", 0o644);
    pair.succeeds(&state("yaml"));
    assert_eq!(pair.read("file"), b"a: 416\nb: '2024-01-01'\nc: 16\nd: 0\nz: 1\n");
}

#[test]
fn a_host_is_added_only_if_it_is_one_name_at_one_address() {
    let dir = tempfile::tempdir().unwrap();
    let hosts = dir.path().join("hosts");
    let pair = Pair::new(&format!("hosts.file: {}", hosts.display()));
    for (state, what) in [
        ("host.present: [name: web, ip: [10.0.0.1, 10.0.0]]", "IP address"),
        ("host.present: [name: \"web\\n1.1.1.1 bank\", ip: 10.0.0.1]", "host name"),
        ("host.present: [name: web, ip: 10.0.0.1, comment: \"a\\nb\"]", "comment"),
        ("host.only: [name: 10.0.0.1, hostnames: [web, '#db']]", "host name"),
    ] {
        pair.fails(state, &format!("is not a valid {what}"));
        assert!(!hosts.exists());
    }
    pair.succeeds("host.present: [name: web, ip: [10.0.0.1, 'fe80::1%eth0']]");
    assert_eq!(std::fs::read(&hosts).unwrap(), b"10.0.0.1\t\tweb\nfe80::1%eth0\t\tweb\n");
}

#[test]
fn a_template_sees_only_the_accumulators_that_ran() {
    let pair = Pair::new("");
    pair.write("tree/out", "{{ accumulator.list | join(',') }}", 0o644);
    let piece = |id: &str, more: &str| {
        format!(
            "{id}: {{file.accumulated: [name: list, filename: '@/to/out', text: [{id}, both], \
             require_in: [file: it], {more}]}}\n"
        )
    };
    let pieces = piece("a", "") + &piece("b", "onlyif: 'false'") + &piece("c", "");
    for state in [
        "recurse: [name: '@/to', source: salt://tree",
        "managed: [name: '@/to/out', source: salt://tree/out",
    ] {
        pair.write("to/out", "", 0o644);
        pair.apply(&format!("it: {{file.{state}, template: jinja]}}\n{pieces}"), &[]);
        assert_eq!(pair.read("to/out"), b"a,both,c");
    }
    pair.fails(
        "file.accumulated: [filename: '@/out', text: a]",
        "Orphaned accumulator it in site:it",
    );
}

//! Skosh's commands must print a job's result as Salt's outputters print the same data.

use serde_json::{Value, json};
use skosh_tests::{fleet::Master, salt::SaltMaster};

const STATES: &str = "
clean: {test.succeed_without_changes: [name: another name]}
changed: test.succeed_with_changes
failed: test.fail_with_changes
warned: {test.configurable_test_state: [changes: false, warnings: [one, two]]}
";

const DATA: &str = r#"[{"last_seen": 12, "b": "a text that is long enough to be broken before its end, at a space"}, {"last_seen": [1, {"z": null, "a": 2.5}], "b": "é"}]"#;
const ROWS: &str = r#"{"ips": ["10.0.0.1", "192.168.1.20"], "in": {"rows": [{"a_b": 1, "c": "xy"}, {"a_b": 333, "c": null}]}}"#;

pub fn compare(salt: &SaltMaster, bridge: &Master, id: &str) {
    salt.write("states/report.sls", STATES);
    let run = |words: &[&str]| {
        let jid = bridge.start_job(&[&[id], words].concat());
        (json!({id: bridge.outcome(&jid, id)}), jid)
    };
    let [real, dry] = ["test=False", "test=True"].map(|test| run(&["state.apply", "report", test]));
    let [data, rows] = [DATA, ROWS].map(|data| run(&["test.outputter", data]));
    let mut cases = vec![
        (&data, "raw", json!({})),
        (&data, "pprint", json!({})),
        (&real, "pprint", json!({"output_indent": 3})),
        (&rows, "table", json!({})),
    ];
    for mode in ["full_id", "terse", "terse_id", "mixed", "changes", "filter"] {
        let settings = json!({"state_output": mode, "state_output_terse": "None,", "state_output_exclude": "True,"});
        cases.extend([&real, &dry].map(|job| (job, "highstate", settings.clone())));
    }
    let others = [
        json!({"state_verbose": false}),
        json!({"state_output_diff": true, "state_output_pct": true, "state_output_profile": false}),
        json!({"state_output": "terse", "state_tabular": true}),
        json!({"state_output": "terse", "state_tabular": true, "state_output_profile": false}),
    ];
    cases.extend(others.map(|settings| (&real, "highstate", settings)));

    let asked: Value =
        cases.iter().map(|((data, _), out, settings)| json!([data, out, settings])).collect();
    let salts = salt.python(&format!(
        "import salt.output
result = [
    salt.output.try_printout(data, out, dict(client.opts, color=out == 'highstate', **settings))
    for data, out, settings in json.loads({})
]",
        json!(asked.to_string())
    ));
    for (((_, jid), out, settings), salts) in cases.iter().zip(salts.as_array().unwrap()) {
        let lines =
            settings.as_object().unwrap().iter().map(|(name, it)| format!("{name}: {it}\n"));
        bridge.configure(&(salt.as_setting() + &lines.collect::<String>()));
        let indent = settings.get("output_indent").map(|it| format!("--out-indent={it}"));
        let mut words = vec!["jobs.lookup_jid", jid, "--out", out];
        words.extend(
            indent.as_deref().into_iter().chain((*out == "highstate").then_some("--force-color")),
        );
        assert_eq!(
            bridge.runner(&words).stdout.trim_end(),
            salts.as_str().unwrap(),
            "{out} {settings}"
        );
    }
}

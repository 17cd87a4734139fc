//! Compares the plan for the tree in `tests/site` with what a real Salt made of it. The `salt`
//! suite checks that `salt.json` is up to date.

use std::sync::Arc;

use skosh_api::plan::LowState;
use skosh_data::value::Value;
use skosh_sls::{Compiler, Options, Roots, Site};

use crate::{Fake, site, value};

fn sample(environments: &[(&str, &str)]) -> Site {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/site");
    let each = environments.iter().map(|(env, path)| (env.to_string(), vec![root.join(path)]));
    site(Roots::new(each.collect()))
}

fn pillar() -> Value {
    skosh_sls::render_pillar(&sample(&[("base", "pillar")]), &Options::default()).unwrap()
}

fn compiler() -> Compiler {
    let site = sample(&[("base", "states"), ("dev", "dev")]);
    Compiler::new(site, pillar(), Arc::new(Fake), Options::default())
}

/// The order of a map's keys does not count.
fn differences(path: &str, ours: &Value, salts: &Value) -> Vec<String> {
    let below = |(key, ours): (&str, &Value), salts: Option<&Value>| {
        differences(&format!("{path}/{key}"), ours, salts.unwrap_or(&"<absent>".into()))
    };
    match (ours, salts) {
        (Value::Map(a), Value::Map(b)) if a.len() == b.len() => {
            let named = a.iter().map(|(key, value)| (key.as_str().unwrap(), value));
            named.flat_map(|pair| below(pair, b.get(pair.0))).collect()
        }
        (Value::List(a), Value::List(b)) if a.len() == b.len() => {
            a.iter().zip(b).flat_map(|(a, b)| below(("-", a), Some(b))).collect()
        }
        _ if ours == salts => Vec::new(),
        _ => vec![format!("{path}: {ours:?}, but Salt has {salts:?}")],
    }
}

#[track_caller]
fn assert_as_salt(key: &str, ours: Value) {
    let differences =
        differences(key, &ours, value(include_str!("../site/salt.json")).get(key).unwrap());
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_pillar_is_salts() {
    assert_as_salt("pillar", pillar());
}

#[test]
fn the_top_file_matches_as_in_salt() {
    assert_as_salt("show_top", compiler().show_top().unwrap());
}

#[test]
fn the_high_data_is_salts() {
    assert_as_salt("show_sls", compiler().show_sls(&"app,language,requisites".into()).unwrap());
}

#[test]
fn a_highstate_runs_in_salts_order() {
    assert_as_salt(
        "order",
        compiler().highstate().unwrap().plan.states.iter().map(LowState::tag).collect(),
    );
}

#[test]
fn a_job_can_choose_its_environments() {
    let dev = Some("dev".to_owned());
    let options = Options { saltenv: dev.clone(), pillarenv: dev, ..Options::default() };
    let pillar = skosh_sls::render_pillar(&sample(&[("base", "pillar")]), &options).unwrap();
    assert_eq!(pillar, value("{}"));
    let site = sample(&[("base", "states"), ("dev", "dev")]);
    let compiler = || Compiler::new(site.clone(), Value::Nil, Arc::new(Fake), options.clone());
    // Only the top file of `dev` is read, and it has none.
    assert_eq!(compiler().show_top(), Ok(value("{}")));
    let low_states = compiler().sls(&"trial".into()).unwrap().plan.states;
    assert!(low_states.iter().any(|low| low.id == "trial-dev" && low.env == "dev"));
}

#[test]
fn an_unchanged_tree_gives_the_same_bytes_and_they_decode() {
    let [first, second] = [(); 2].map(|()| compiler().highstate().unwrap().plan);
    assert_eq!(first.encode(), second.encode());
    assert_eq!(skosh_api::plan::Plan::decode(&first.encode()), Ok(first));
}

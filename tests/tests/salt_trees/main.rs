//! Generated trees of states and pillar, under a master's settings, give what a real Salt gives:
//! the same pillar with its keys in the same order, the same top matches and the same states.

use std::{fs, io::Write, path::Path, sync::Arc};

use skosh_data::{
    args::Arguments,
    json,
    output::python_repr,
    value::{Map, Value},
};
use skosh_master::target::Target;
use skosh_sls::{
    CallbackError, Compiler, Machine, Matcher, Minion, Options, Roots, Rules, Site, render_pillar,
};
use skosh_tests::salt::Salt;

/// Each start of Python takes this many cases, so that it ends well within a command's time limit.
const BATCH: usize = 10;
const BATCHES: usize = 6;

#[test]
fn top_files_and_pillar_are_merged_as_salt_merges_them() {
    let Some(salt) = Salt::find() else { return };
    let root = tempfile::tempdir().unwrap();
    let mut differences = Vec::new();
    for seeds in (0..BATCHES).map(|batch| batch * BATCH..(batch + 1) * BATCH) {
        let script = include_str!("generate.py");
        salt.python(
            root.path(),
            &format!("{script}\nwrite_cases(range({}, {}))", seeds.start, seeds.end),
        );
        if !root.path().join("0").exists() {
            let why = "the compiler follows Salt 3008";
            return writeln!(std::io::stderr(), "skipped: salt_trees: {why}").unwrap();
        }
        differences.extend(seeds.flat_map(|seed| compare(&root.path().join(seed.to_string()))));
    }
    assert!(differences.is_empty(), "see {:?}:\n{}", root.keep(), differences.join("\n"));
}

fn compare(folder: &Path) -> Vec<String> {
    let case = json::parse(&fs::read_to_string(folder.join("case.json")).unwrap()).unwrap();
    let map = |name| case.get(name).and_then(Value::as_map).cloned().unwrap();
    let text = |name| case.get(name).and_then(Value::as_str).map(String::from);
    let site = |tree: &str| {
        let roots =
            ["base", "dev", "qa"].map(|env| (env.into(), vec![folder.join(tree).join(env)]));
        let nodegroups = map("settings").get("nodegroups").and_then(Value::as_map).cloned();
        let minion = Minion { id: "till".into(), grains: map("grains").into(), config: Map::new() };
        let files = Arc::new(Roots::new(roots.into()));
        Site {
            rules: Rules::read(&map("settings")).unwrap().into(),
            ..Site::new(files, Arc::new(Targets(nodegroups.unwrap())), minion)
        }
    };
    let options =
        Options { saltenv: text("saltenv"), pillarenv: text("pillarenv"), ..Options::default() };
    let compiler =
        || Compiler::new(site("states"), Value::Nil, Arc::new(NoMachine), options.clone());

    let pillar =
        render_pillar(&site("pillar"), &Options { pillar: map("override"), ..options.clone() });
    let order = compiler().highstate().map_or(Value::Nil, |compiled| {
        let states = compiled.plan.states.iter().filter(|low| low.error.is_none());
        states.map(|low| &low.id[..]).collect()
    });
    let ours = [
        ("pillar", pillar.unwrap_or_else(|errors| format!("{errors:?}").into())),
        ("top", compiler().show_top().unwrap()),
        ("order", order),
    ];
    let describe = |(name, ours): &(&str, Value)| {
        let (salts, ours) = (python_repr(case.get(name).unwrap()), python_repr(ours));
        (salts != ours)
            .then(|| format!("{} {name}\n  Salt  {salts}\n  Skosh {ours}", folder.display()))
    };
    ours.iter().filter_map(describe).collect()
}

struct Targets(Map);

impl Matcher for Targets {
    fn matches(
        &self,
        kind: &str,
        expression: &str,
        minion: &Minion,
        pillar: &Value,
    ) -> Result<bool, CallbackError> {
        let (target, _) = Target::parse_leniently(kind.parse()?, expression, &self.0)?;
        Ok(target.matches(&minion.id, &minion.grains, pillar))
    }
}

struct NoMachine;

impl Machine for NoMachine {
    fn call(&self, function: &str, _: &Arguments) -> Result<Value, CallbackError> {
        Err(format!("{function} was not expected").into())
    }
}

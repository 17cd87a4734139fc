//! A tree of a few files: compiled as states, rendered as pillar, and checked.

use std::{sync::Arc, thread};

use skosh_api::plan::Plan;
use skosh_data::{args::Arguments, glob, map, value::Value};
use skosh_sls::{
    CallbackError, Compiler, Files, Link, Machine, Matcher, Minion, Options, STACK_SIZE, Site,
    Stat,
    check::{Subject, check},
};

/// The input holds these files in this order, with a zero byte between them.
const PATHS: [&str; 4] = ["a.sls", "b/init.sls", "b/map.jinja", "top.sls"];
const USUAL_TOP: &[u8] = b"base: {'*': [a]}";

struct Tree(Vec<Vec<u8>>);

impl Files for Tree {
    fn environments(&self) -> Result<Vec<String>, CallbackError> {
        Ok(vec!["base".into()])
    }

    fn list(&self, _: &str) -> Result<Vec<String>, CallbackError> {
        Ok(PATHS.map(String::from).into())
    }

    fn links(&self, _: &str, _: &str) -> Result<Vec<Link>, CallbackError> {
        Ok(Vec::new())
    }

    fn read(&self, _: &str, path: &str) -> Result<Option<Vec<u8>>, CallbackError> {
        let given = PATHS.iter().zip(&self.0).find(|(name, _)| **name == path);
        Ok(given.map(|(_, bytes)| bytes.clone()).or((path == "top.sls").then(|| USUAL_TOP.into())))
    }

    fn read_start(&self, env: &str, path: &str, len: usize) -> Result<Vec<u8>, CallbackError> {
        Ok(self.read(env, path)?.into_iter().flatten().take(len).collect())
    }

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, CallbackError> {
        let stat = |bytes: Vec<u8>| Stat { hash: [7; 32], size: bytes.len() as u64, mode: 0o644 };
        Ok(self.read(env, path)?.map(stat))
    }
}

/// Takes every target for a glob, and answers a call with its arguments.
struct Echo;

impl Matcher for Echo {
    fn matches(&self, _: &str, glob: &str, it: &Minion, _: &Value) -> Result<bool, CallbackError> {
        Ok(glob::matches(glob, &it.id))
    }
}

impl Machine for Echo {
    fn call(&self, _: &str, arguments: &Arguments) -> Result<Value, CallbackError> {
        Ok(arguments.to_salt())
    }
}

pub fn templates(bytes: &[u8]) -> bool {
    let tree = Tree(bytes.splitn(PATHS.len(), |&byte| byte == 0).map(Vec::from).collect());
    thread::Builder::new().stack_size(STACK_SIZE).spawn(|| render(tree)).unwrap().join().unwrap()
}

fn render(tree: Tree) -> bool {
    let grains =
        map! { "id" => "till-1", "os" => "Debian", "os_family" => "Debian", "num_cpus" => 2 };
    let minion = Minion { id: "till-1".into(), grains, ..Minion::default() };
    let site = Site::new(Arc::new(tree), Arc::new(Echo), minion);
    let (files, rules) = (&*site.files, &*site.rules);
    check(Subject {
        states: files,
        pillar: files,
        env: "base",
        rules,
        matcher: &Echo,
        system: None,
    })
    .unwrap();

    // The master must be able to read whatever a worker hands it, and a minion any plan.
    let options = Options { reads_version_2: true, ..Options::default() };
    let pillar = skosh_sls::render_pillar(&site, &options);
    pillar.iter().for_each(|pillar| drop(Value::decode(&pillar.encode()).unwrap()));
    let given = map! { "hosts" => map! { "a" => "10.0.0.1", "b" => Value::from_iter([1, 2]) } };
    let compiled = Compiler::new(site, given, Arc::new(Echo), options).highstate();
    if let Ok(compiled) = &compiled {
        let encoded = compiled.plan.encode();
        assert_eq!(Plan::decode(&encoded).unwrap().encode(), encoded);
    }
    pillar.is_ok() || compiled.is_ok()
}

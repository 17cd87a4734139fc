//! Tests the compiler through its public API, on trees in temporary directories.

// Clippy allows these in tests, but not in the helpers that tests share.
#![allow(clippy::unwrap_used)]

mod check;
mod jinja;
mod limits;
mod plans;
mod reactions;
mod roots;
mod rules;
mod sample;
mod sources;
mod templates;
mod winrepo;

use std::sync::Arc;

use skosh_api::plan::LowState;
use skosh_data::{args::Arguments, glob, map, traverse, value::Value, yaml};
use skosh_sls::{
    CallbackError, Compiled, Compiler, Errors, Machine, Matcher, Minion, Options, Roots, Site,
};

/// Matches globs and grains, and answers a call by echoing it.
struct Fake;

impl Matcher for Fake {
    fn matches(
        &self,
        kind: &str,
        target: &str,
        minion: &Minion,
        _: &Value,
    ) -> Result<bool, CallbackError> {
        match (kind, target.split_once(':')) {
            ("compound" | "glob", _) => Ok(glob::matches(target, &minion.id)),
            ("grain", Some((key, wanted))) => Ok(traverse::get(&minion.grains, key, ":")
                .is_some_and(|found| {
                    found.as_list().unwrap_or(std::slice::from_ref(found)).contains(&wanted.into())
                })),
            _ => Err(format!("no matcher {kind}").into()),
        }
    }
}

impl Machine for Fake {
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, CallbackError> {
        match function {
            "link.down" => Err("the minion did not answer".into()),
            _ => Ok(map! { "function" => function, "arguments" => arguments.to_salt() }),
        }
    }
}

fn value(text: &str) -> Value {
    yaml::load(text).unwrap()
}

fn site(roots: Roots) -> Site {
    let grains = value(include_str!("../site/grains.json"));
    let minion = Minion { id: "till-1".into(), grains, ..Minion::default() };
    Site::new(Arc::new(roots), Arc::new(Fake), minion)
}

struct Tree(tempfile::TempDir);

impl Tree {
    fn of(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| tree.write(path, text));
        tree
    }

    fn write(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    fn roots(&self) -> Roots {
        Roots::new(vec![("base".into(), vec![self.0.path().into()])])
    }

    fn compiler(&self, options: Options) -> Compiler {
        let pillar = value("{key: secret, lines: {a: one, b: '{{ 1 + 1 }}'}}");
        Compiler::new(site(self.roots()), pillar, Arc::new(Fake), options)
    }

    /// Compiles `a.sls`, on a stack of the size that the crate asks for.
    fn compile(&self) -> Result<Compiled, Errors> {
        let compiler = self.compiler(Options::default());
        let thread = std::thread::Builder::new().stack_size(skosh_sls::STACK_SIZE);
        thread.spawn(|| compiler.sls(&"a".into())).unwrap().join().unwrap()
    }

    fn pillar_errors(&self) -> Option<Errors> {
        let errors = skosh_sls::render_pillar(&site(self.roots()), &Options::default()).err()?;
        Some(errors.iter().map(ToString::to_string).collect())
    }

    fn low_states(&self) -> Vec<LowState> {
        self.compile().unwrap().plan.states
    }
}

#[track_caller]
fn assert_fails(files: &[(&str, &str)], expected: &str) {
    let errors = Tree::of(files).compile().unwrap_err().join("\n");
    assert!(errors.contains(expected), "{errors:?} does not say {expected:?}");
}

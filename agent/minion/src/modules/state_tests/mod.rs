//! States and the functions that need a master, against the real compiler and a stand-in for the
//! link to it.

#[cfg(feature = "archive")]
mod archives;
mod bounds;
mod contents;
mod copies;
mod edits;
mod folders;
mod functions;
mod lines;
#[cfg(target_os = "linux")]
mod machine;
mod own_settings;
mod programs;
mod queries;
mod requisites;
mod runs;
#[path = "../../../samples/states/runs.rs"]
mod sample;
mod system;
mod turns;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde_json::Value as Json;
use skosh_api::{
    plan::{Hash, LowState},
    render::{Answer, Render},
    requests,
    requests::{Compile, Compiled, Found, Push, Read, Source},
};
use skosh_data::{
    args::Arguments,
    map, output,
    output::{Format, Style},
    value::Value,
};
use skosh_sls::{CallbackError, Compiler, Content, Options, Replay, Roots, Site};
use smol::future::FutureExt;

use crate::{
    job::{Return, requests::RequestError},
    modules::tests::Minion,
    system::files::hash::sha256,
};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/states");

/// A minion, and a master whose roots are the minion's folder and the sample. Any URL names a file
/// in that folder.
struct Pair {
    minion: Minion,
    contents: RefCell<BTreeMap<Hash, Vec<u8>>>,
    /// The offset of each piece that was read.
    reads: RefCell<Vec<u64>>,
    /// Reads at or past this offset fail.
    cut: Cell<u64>,
    pushed: RefCell<Vec<u8>>,
    /// How many more pushed pieces will be lost.
    losses: Cell<u32>,
    /// The size of the last plan, and whether the minion held it.
    plan: Cell<(usize, bool)>,
    deferred: RefCell<BTreeMap<Hash, LowState>>,
    /// The name of each request so far, and its body.
    asked: RefCell<Vec<(String, Value)>>,
}

struct Nobody;

impl skosh_sls::Matcher for Nobody {
    fn matches(
        &self,
        _: &str,
        _: &str,
        _: &skosh_sls::Minion,
        _: &Value,
    ) -> Result<bool, CallbackError> {
        Ok(true)
    }
}

impl skosh_sls::Machine for Nobody {
    fn call(&self, function: &str, _: &Arguments) -> Result<Value, CallbackError> {
        Err(format!("{function} was not expected").into())
    }
}

fn as_json(value: &Value) -> Json {
    let style = Style { format: Format::Json, colour: false, indent: None };
    serde_json::from_str(&output::render(value, &style)).unwrap()
}

impl Pair {
    fn new(settings: &str) -> Self {
        let (contents, reads, pushed, losses, plan, deferred, asked) = Default::default();
        Self {
            minion: Minion::new(settings),
            contents,
            reads,
            cut: Cell::new(u64::MAX),
            pushed,
            losses,
            plan,
            deferred,
            asked,
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.minion.path(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>, mode: u32) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let attributes = crate::system::files::Attributes::default().with_mode(Some(mode));
        crate::system::files::Draft::holding(
            &crate::system::files::Place::of(&path).unwrap(),
            bytes.as_ref(),
        )
        .unwrap()
        .commit(&attributes)
        .unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().permissions().mode() & 0o7777
    }

    /// Counts the drafts and scratch folders that were left behind.
    fn cleanup(&self) -> usize {
        let all = crate::system::files::walk(self.minion.dir.path(), usize::MAX).unwrap();
        all.iter().filter(|path| path.to_string_lossy().contains("/.skosh-")).count()
    }

    /// Replaces `@` with the minion's folder.
    fn fill(&self, text: &str) -> String {
        text.replace("@/", &format!("{}/", self.minion.dir.path().display()))
    }

    fn serving<T>(&self, future: impl Future<Output = T>) -> T {
        let requests = &self.minion.shared.requests;
        smol::block_on(future.or(async {
            loop {
                let added = requests.added.listen();
                match requests.first() {
                    Some((id, name, body)) => requests.answer(Some(id), self.answer(name, &body)),
                    None => added.await,
                }
            }
        }))
    }

    fn call(&self, words: &[&str]) -> Return {
        let words: Vec<_> = words.iter().map(|word| self.fill(word)).collect();
        self.serving(self.minion.start("0", &words.iter().map(String::as_str).collect::<Vec<_>>()))
    }

    fn json(&self, words: &[&str]) -> Json {
        as_json(&self.call(words).value)
    }

    /// The results of an SLS file by their ids.
    fn apply(&self, sls: &str, more: &[&str]) -> Json {
        self.write("site.sls", self.fill(sls), 0o644);
        let returned = self.json(&[&["state.apply", "site"], more].concat());
        let results = returned.as_object().unwrap_or_else(|| panic!("{returned}")).values();
        results.map(|it| (it["__id__"].as_str().unwrap(), it.clone())).collect()
    }

    /// The result and comment of one state, written as the inside of a YAML map.
    fn one(&self, state: &str) -> (Json, String) {
        let result = self.apply(&format!("it: {{{state}}}"), &[])["it"].take();
        (result["result"].clone(), result["comment"].as_str().unwrap().into())
    }

    #[track_caller]
    fn fails(&self, state: &str, reason: &str) {
        let (result, comment) = self.one(state);
        assert!(result == false && comment.contains(reason), "{result}: {comment}");
    }

    #[track_caller]
    fn succeeds(&self, state: &str) -> String {
        let (result, comment) = self.one(state);
        assert_eq!(result, true, "{comment}");
        comment
    }

    fn answer(&self, name: &str, body: &Value) -> Result<Value, RequestError> {
        self.asked.borrow_mut().push((name.into(), body.clone()));
        let local =
            || self.path(Source::from_value(body).unwrap().url.split("://").last().unwrap());
        Ok(match name {
            requests::COMPILE => self.compile(Compile::from_value(body).unwrap()).into_value(),
            requests::RENDER => self.render(body),
            requests::PILLAR => map! { "site" => map! { "rack" => 4 }, "result" => false },
            requests::FILE_STAT => fs::read(local())
                .map_or(Found::Missing, |bytes| {
                    let (hash, size) = (sha256(&bytes), bytes.len() as u64);
                    self.contents.borrow_mut().insert(hash, bytes);
                    Found::File { hash, size, mode: 0o644 }
                })
                .into_value(),
            requests::FILE_LIST => String::from_utf8(fs::read(local().join("listing")).unwrap())
                .unwrap()
                .lines()
                .collect(),
            requests::FILE_READ => {
                let Read { hash, offset, length, .. } = Read::from_value(body).unwrap();
                if offset >= self.cut.get() {
                    return Err(RequestError::Refused("the link was cut".into()));
                }
                self.reads.borrow_mut().push(offset);
                Value::Bytes(self.contents.borrow()[&hash][offset as usize..][..length].to_vec())
            }
            requests::FILE_PUSH => {
                let (push, mut held) = (Push::from_value(body).unwrap(), self.pushed.borrow_mut());
                if !push.bytes.is_empty() && self.losses.get() > 0 {
                    self.losses.update(|left| left - 1);
                } else if push.offset == held.len() as u64 {
                    held.extend(push.bytes);
                }
                assert!((held.len() as u64) < push.size || sha256(&held) == push.hash);
                (held.len() as i64).into()
            }
            _ => true.into(),
        })
    }

    fn roots(&self) -> [PathBuf; 2] {
        [self.minion.dir.path().to_owned(), SAMPLE.into()]
    }

    /// Gives `work` a compiler for the run, and keeps what the minion may ask for later.
    fn with_compiler(
        &self,
        run: &Compile,
        machine: Arc<dyn skosh_sls::Machine>,
        grains: Value,
        work: impl FnOnce(Compiler) -> Result<skosh_sls::Compiled, Vec<String>> + Send + 'static,
    ) -> Result<Vec<u8>, Vec<String>> {
        let files = Arc::new(Roots::new(vec![("base".into(), self.roots().into())]));
        let minion = skosh_sls::Minion { grains, ..Default::default() };
        let site = Site::new(files, Arc::new(Nobody), minion);
        let (pillar, reads_version_2) = (run.pillar.clone(), run.reads_version_2);
        let options = Options { pillar, reads_version_2, ..Options::default() };
        let thread = std::thread::Builder::new().stack_size(skosh_sls::STACK_SIZE);
        let compile = move || work(Compiler::new(site, map! {}, machine, options));
        let compiled = thread.spawn(compile).unwrap().join().unwrap()?;
        for (hash, content) in compiled.contents {
            let bytes = match content {
                Content::Rendered(bytes) => bytes,
                Content::Stored { path, .. } => {
                    let path = skosh_api::listed::to_path(&path).unwrap();
                    self.roots().iter().find_map(|root| fs::read(root.join(&path)).ok()).unwrap()
                }
            };
            self.contents.borrow_mut().insert(hash, bytes);
        }
        self.deferred.borrow_mut().extend(compiled.deferred.unwrap_or_default().states);
        Ok(compiled.plan.encode())
    }

    fn render(&self, body: &Value) -> Value {
        let Render { run, state, grains, files, .. } = Render::from_value(body).unwrap();
        let Some(hash) = state else { return Compiled::Held.into_value() };
        let low = self.deferred.borrow()[&hash].clone();
        let replay = Arc::new(Replay::new(Answer::all_in(body).unwrap()));
        let finish = move |compiler: Compiler| Ok(compiler.finish(low, files));
        let plan = self.with_compiler(&run, replay.clone(), grains.into(), finish).unwrap();
        replay.question().map_or(Compiled::Plan(plan).into_value(), |it| it.into_reply())
    }

    fn compile(&self, asked: Compile) -> Compiled {
        let Compile { function, state, name, arguments, mods, .. } = asked.clone();
        let compile = move |compiler: Compiler| match function.as_str() {
            "single" => compiler.single(&state, &name, arguments),
            _ => compiler.sls(&mods),
        };
        let plan = match self.with_compiler(&asked, Arc::new(Nobody), Value::Nil, compile) {
            Ok(plan) => plan,
            Err(errors) => return Compiled::Errors(errors),
        };
        let is_held = asked.held == Some(sha256(&plan));
        self.plan.set((plan.len(), is_held));
        if is_held { Compiled::Held } else { Compiled::Plan(plan) }
    }
}

#[test]
fn the_sample_tree_gives_salts_results_in_a_dry_run_a_first_run_and_a_second() {
    let (pair, sample) = (Pair::new(""), Path::new(SAMPLE));
    let ours = sample::three_runs(sample, &|words| pair.json(words));
    let salts: Json = serde_json::from_slice(&fs::read(sample.join("salt.json")).unwrap()).unwrap();
    let differing = salts.as_object().unwrap().iter().filter(|(id, salts)| ours[id] != **salts);
    let differing: String = differing
        .map(|(id, salts)| format!("{id}\n Salt: {salts}\n ours: {}\n", ours[id]))
        .collect();
    assert!(differing.is_empty(), "{differing}");
    assert_eq!(ours, salts);
}

use std::sync::Arc;

use skosh_api::plan::LowState;
use skosh_sls::{CallbackError, Compiler, Content, Files, Options, Roots, Stat};

use crate::{Fake, Tree, site, value};

const MD5_OF_ABC: &str = "900150983cd24fb0d6963f7d28e17f72";

/// Serves the same text for every URL.
struct WithWeb(Roots);

impl Files for WithWeb {
    fn environments(&self) -> Result<Vec<String>, CallbackError> {
        self.0.environments()
    }

    fn list(&self, env: &str) -> Result<Vec<String>, CallbackError> {
        self.0.list(env)
    }

    fn links(&self, env: &str, directory: &str) -> Result<Vec<skosh_sls::Link>, CallbackError> {
        self.0.links(env, directory)
    }

    fn read(&self, env: &str, path: &str) -> Result<Option<Vec<u8>>, CallbackError> {
        self.0.read(env, path)
    }

    fn read_start(&self, env: &str, path: &str, len: usize) -> Result<Vec<u8>, CallbackError> {
        self.0.read_start(env, path, len)
    }

    fn hash(&self, env: &str, path: &str) -> Result<Option<Stat>, CallbackError> {
        self.0.hash(env, path)
    }

    fn download(&self, _: &str) -> Result<Vec<u8>, CallbackError> {
        Ok(b"abc".to_vec())
    }
}

/// Returns the state, and the path and the content of each of its files.
fn resolve_for(
    kernel: &str,
    function: &str,
    name: &str,
    arguments: &str,
) -> (LowState, Vec<String>) {
    let tree = Tree::of(&[
        ("t", "{{ name }} {{ a.x }}{{ a.y }} {{ pillar.key }}\n"),
        ("bad", "\n{{ nope }}"),
        ("sums", &format!("{}  other.zip\n{MD5_OF_ABC} *dist/app.zip\n", "0".repeat(32))),
        ("d/one.conf", "{{ name }}"),
        ("d/one.bak", ""),
        ("d/sub/two.conf", "2"),
    ]);
    std::fs::create_dir(tree.0.path().join("d/empty")).unwrap();
    let mut site = site(Roots::new(Vec::new()));
    site.files = Arc::new(WithWeb(tree.roots()));
    site.minion.grains = skosh_data::map! { "kernel" => kernel };
    let pillar = value("{key: secret, lines: {a: one, b: '{{ 1 + 1 }}'}}");
    let compiler = Compiler::new(site, pillar, Arc::new(Fake), Options::default());
    let arguments = value(&format!("{{{arguments}}}")).as_map().unwrap().clone();
    let mut compiled = compiler.single(function, name, arguments).unwrap();
    let low = compiled.plan.states.remove(0);
    let files = low.files.iter().map(|file| match compiled.contents.get(&file.hash) {
        Some(Content::Stored { path, .. }) => format!("{}<{path}", file.path),
        Some(Content::Rendered(text)) => format!("{}={}", file.path, str::from_utf8(text).unwrap()),
        None => file.path.clone(),
    });
    let files = files.collect();
    (low, files)
}

#[test]
fn what_a_state_takes_from_the_master_is_settled_there() {
    let templated =
        "source: 'salt://t', template: jinja, defaults: {a: {x: 0}}, context: {a: {x: 1, y: 2}}";
    let from_web =
        format!("source: 'https://h.invalid/t', template: jinja, source_hash: md5={MD5_OF_ABC}");
    let listed = format!("source: 'https://h.invalid/app.zip', source_hash: md5={MD5_OF_ABC}");
    let cases: &[(&str, &str, &str, &[&str])] = &[
        ("file.managed", templated, "source: 'salt://t'", &["=/n 12 secret\n"]),
        ("cmd.script", templated, "source: 'salt://t'", &["=/n 12 secret\n"]),
        (
            "file.managed",
            "source: ['salt://no', 'salt://t?saltenv=base', /x]",
            "source: 'salt://t?saltenv=base'",
            &["<t"],
        ),
        (
            "file.managed",
            "source: [/x, 'salt://no', 'salt://t']",
            "source: [/x, 'salt://t']",
            &["<t"],
        ),
        ("file.managed", &from_web, "source: 'https://h.invalid/t'", &["=abc"]),
        ("file.managed", "contents_pillar: key", "contents: secret", &[]),
        ("file.managed", "contents_grains: kernel", "contents: Linux", &[]),
        (
            "file.managed",
            "contents_pillar: ['lines:a', 'lines:b'], template: jinja",
            // A rendered template is bytes: these are "one\n2\n".
            "contents: !!binary b25lCjIK",
            &[],
        ),
        (
            "file.append",
            "sources: ['salt://d/one.conf', 'salt://d/sub/two.conf'], context: {name: x}",
            "text: [x, '2']",
            &[],
        ),
        (
            "archive.extracted",
            "source: 'https://h.invalid/app.zip', source_hash: 'salt://sums'",
            &listed,
            &[],
        ),
        (
            "pkg.installed",
            "sources: [p: 'salt://t', q: /q.deb]",
            "sources: [p: 'salt://t', q: /q.deb]",
            &["<t"],
        ),
        (
            "file.recurse",
            "source: 'salt://d/', maxdepth: 0, include_empty: true",
            "source: 'salt://d/', maxdepth: 0, include_empty: true",
            &["empty/", "one.bak<d/one.bak", "one.conf<d/one.conf", "sub/"],
        ),
        (
            "file.recurse",
            "source: ['salt://no', 'salt://d'], template: jinja, exclude_pat: E@bak$",
            "source: 'salt://d', exclude_pat: E@bak$",
            &["one.conf=/n/one.conf", "sub/two.conf=2"],
        ),
    ];
    for (function, written, sent, files) in cases {
        let (low, found) = resolve_for("Linux", function, "/n", written);
        assert_eq!(low.error, None, "{written}");
        assert_eq!(Some(&low.arguments), value(&format!("{{{sent}}}")).as_map(), "{written}");
        assert_eq!(found, *files, "{written}");
    }
}

#[test]
fn a_script_may_be_named_by_its_url_and_windows_gets_its_own_line_ends() {
    let (low, files) =
        resolve_for("Windows", "cmd.script", "salt://t -v", "template: jinja, a: {x: 1, y: 2}");
    assert!(low.file("salt://t").is_some());
    assert_eq!(files, ["=salt://t -v 12 secret\r\n"]);
}

#[test]
fn a_source_that_cannot_be_settled_fails_its_state_alone() {
    let cases = [
        (
            "file.managed",
            "source: 'salt://no'",
            "Source file salt://no not found in saltenv 'base'",
        ),
        (
            "file.managed",
            "source: ['salt://no', 'salt://d']",
            "none of the specified sources were found",
        ),
        ("file.managed", "source: 'salt://d/../../t'", "leads out of the file roots"),
        ("file.managed", "source: 'salt://bad', template: jinja", "bad, line 2: Jinja variable"),
        ("file.managed", "source: 'salt://t', template: mako", "engine 'mako' is not supported"),
        ("file.managed", "source: /etc/passwd, template: jinja", "is on the minion"),
        ("file.managed", "source: 'https://h.invalid/t', template: jinja", "Unable to verify"),
        (
            "file.managed",
            "source: 'https://h.invalid/t', template: jinja, source_hash: md5=0",
            "does not match",
        ),
        (
            "file.managed",
            "source: 'https://h.invalid/t', source_hash: 'salt://d/one.conf'",
            "salt://d/one.conf holds no hash",
        ),
        ("file.managed", "contents_pillar: nope", "Pillar nope does not exist"),
        ("file.managed", "contents_pillar: key, contents: x", "Only one of"),
        ("file.recurse", "source: 'salt://no'", "none of the specified sources were found"),
    ];
    for (function, arguments, expected) in cases {
        let error = resolve_for("Linux", function, "/n", arguments).0.error.unwrap_or_default();
        assert!(error.contains(expected), "{arguments}: {error}");
    }
}

//! The run as a whole, what is refused, and programs in `modules.d`.

use serde_json::json;
use smol::future::{poll_once, zip};

use super::Pair;
use crate::{apply::MAX_ATTEMPTS, testing::until};

#[test]
fn what_is_not_supported_fails_by_name_and_a_misspelling_warns() {
    let pair = Pair::new("");
    pair.fails("svn.latest: []", "'svn.latest' is not supported by Skosh");
    pair.fails("reg.present: []", "'reg.present' is not supported by Skosh on this system");
    pair.fails(
        "file.managed: [name: '@/a', signature: s]",
        "'signature' of file.managed is not supported",
    );
    pair.fails("file.managed: [name: '@/a', selinux: {seuser: u}]", "'selinux'");
    pair.fails("test.nop: [provider: other]", "'provider'");
    pair.fails(
        "cmd.run: [name: 'touch @/a', unless: [fun: no.such]]",
        "'no.such' is not available",
    );
    let watching =
        "a: test.succeed_with_changes\nb: {cmd.wait: [name: 'touch @/a', root: /, watch: [a]]}";
    assert_eq!(pair.apply(watching, &[])["b"]["result"], false);
    assert!(!pair.path("a").exists());

    let sls = "'@/a': {file.managed: [verify_ssl: true, backup: '', win_owner: x, dirmode: 700]}";
    let result = &pair.apply(sls, &[])[pair.fill("@/a")];
    let warning = "file.managed has no argument 'dirmode': it was ignored";
    assert_eq!((&result["result"], &result["warnings"]), (&json!(true), &json!([warning])));
}

#[test]
fn a_refusal_keeps_mod_watch_from_running_and_a_comment_that_only_sounds_like_one_does_not() {
    let pair = Pair::new("");
    let watching = |state: &str, arguments: &str| {
        let sls =
            format!("a: test.succeed_with_changes\nb: {{{state}: [{arguments}, watch: [a]]}}");
        pair.apply(&sls, &[])["b"].take()
    };
    // A call of `mod_watch` takes a number of its own.
    for (state, arguments) in [
        ("test.nop", "provider: other"),
        ("test.nop", "onlyif: [{fun: cmd.run, args: [x], windows_codepage: true}]"),
        ("module.run", "cmd.run: [x, {windows_codepage: true}]"),
        ("module.run", "name: cmd.run, cmd: x, windows_codepage: true"),
        // These two are refused by the function's body, and by the system layer below it.
        ("module.run", "cmd.script: [/bin/sh, {bg: true}]"),
        ("module.run", "pkg.install: [x, {version: '<>1'}]"),
    ] {
        let result = watching(state, arguments);
        assert_eq!(
            (&result["result"], &result["__run_num__"]),
            (&json!(false), &json!(1)),
            "{result}"
        );
    }
    let result = watching("test.fail_without_changes", "comment: not supported by Skosh");
    assert_eq!(result["__run_num__"], 2);
}

#[test]
fn the_return_code_tells_a_failed_state_from_a_tree_that_does_not_compile() {
    let pair = Pair::new("");
    let code = |words: &[&str]| pair.call(words).retcode;
    assert_eq!(code(&["state.single", "test.succeed_with_changes", "a", "test=True"]), 0);
    assert_eq!(code(&["state.single", "test.fail_without_changes", "name=a"]), 2);
    assert_eq!(code(&["state.sls", "no-such"]), 1);
}

#[test]
fn a_disabled_module_has_no_states_either() {
    let pair = Pair::new("disable_modules: [file, cmd]");
    pair.fails("file.managed: [name: '@/a']", "not allowed");
    pair.fails("test.nop: [onlyif: 'touch @/a']", "'cmd.retcode' is not available");
    assert!(!pair.path("a").exists());
}

#[test]
fn retries_and_their_story_are_bounded() {
    let pair = Pair::new("");
    let result = &pair
        .apply("it: {test.fail_without_changes: [retry: {attempts: 99999, interval: 0}]}", &[])["it"];
    assert_eq!(result["__run_num__"], MAX_ATTEMPTS - 1);
    assert_eq!(result["comment"].as_str().unwrap().lines().count(), 101);
}

const HOLDING: &str = "hold: {cmd.run: [name: 'touch @/began; until test -e @/go; do sleep 0.05; done']}\n\
    '@/after': file.managed";

#[test]
fn a_second_run_is_refused_unless_it_queues_or_is_concurrent_and_pings_are_answered() {
    let pair = Pair::new("");
    pair.write("site.sls", pair.fill(HOLDING), 0o644);
    let start = |jid, words: &[&str]| pair.minion.start(jid, words);
    let single =
        |jid, how| start(jid, &["state.single", "file.exists", &pair.fill("@/after"), how]);
    let (first, queued) = (start("1", &["state.apply", "site"]), single("2", "queue=True"));
    let meanwhile = async {
        until(|| pair.path("began").exists()).await;
        assert_eq!(start("3", &["test.ping"]).await.value, true.into());
        let refused = single("4", "queue=False").await;
        let sentence = format!(
            "The function \"state.apply\" is running as PID {} with jid 1",
            std::process::id()
        );
        assert_eq!((super::as_json(&refused.value), refused.retcode), (json!([sentence]), 1));
        assert_eq!(single("5", "concurrent=True").await.retcode, 2);

        // Another process, such as `skosh-minion call`, has only the lock to go by.
        let other = crate::modules::tests::Minion::new("");
        other.shared.set_settings(pair.minion.settings());
        assert_eq!(other.start("6", &["state.apply"]).await.value, refused.value);
        pair.write("go", "", 0o644);
    };
    let ((first, queued), ()) = pair.serving(zip(zip(first, queued), meanwhile));
    assert_eq!((first.retcode, queued.retcode), (0, 0));
}

#[test]
fn ending_the_job_ends_the_whole_run() {
    let pair = Pair::new("");
    pair.write("site.sls", pair.fill(HOLDING), 0o644);
    let mut run = pair.minion.start("1", &["state.apply", "site"]);
    assert_eq!(pair.serving(poll_once(&mut run)), None);
    let end = async {
        until(|| pair.path("began").exists()).await;
        pair.minion.start("2", &["saltutil.term_job", "1"]).await;
    };
    assert_eq!(pair.serving(zip(run, end)).0.value, "ERROR: The job was ended by signal 15".into());
    let next = pair.call(&["state.single", "file.missing", "@/after", "queue=True"]);
    assert_eq!(next.retcode, 0);
}

#[test]
fn a_program_that_a_state_has_put_in_modules_d_is_a_function_and_a_state() {
    let pair = Pair::new("");
    let program = r#"#!/bin/sh
case $1 in
echo) cat ;;
refuse) echo '"no"'; exit 3 ;;
chat) echo hello ;;
crash) echo broken >&2; exit 4 ;;
flood) head -c 5000000 /dev/zero ;;
*) printf '{"result": true, "comment": "\\u00e9\\ud83d\\ude00", "changes": {"asked": %s}}' "$(cat)" ;;
esac"#;
    pair.write("till.sh", program, 0o644);
    let sls = "put: {file.managed: [name: '@/modules.d/till', source: 'salt://till.sh', mode: 755, makedirs: true]}\n\
               drawer: {till.open: [force: 2, unless: 'false']}";
    assert!(
        pair.json(&["till.echo"]).as_str().unwrap().starts_with("'till.echo' is not available.")
    );
    let drawer = &pair.apply(sls, &[])["drawer"];
    let asked = json!({"kind": "state", "function": "open", "name": "drawer", "kwargs": {"force": 2}, "test": false});
    assert_eq!((&drawer["changes"]["asked"], &drawer["comment"]), (&asked, &json!("é😀")));

    let asked = json!({"kind": "function", "function": "echo", "args": ["$(a) \"b", 1], "kwargs": {"k": [true]}});
    assert_eq!(pair.json(&["till.echo", "$(a) \"b", "1", "k=[true]"]), asked);
    assert_eq!(pair.call(&["till.refuse"]).retcode, 3);
    for (function, end) in [
        ("till.chat", "printed 'hello', which is not JSON"),
        ("till.crash", "failed with code 4: broken"),
        ("till.flood", "printed more than 4194304 bytes"),
        ("../modules.d/till.echo", "for what Skosh lacks."),
    ] {
        let said = pair.json(&[function]);
        assert!(said.as_str().unwrap().ends_with(end), "{said}");
    }
    pair.fails("till.echo: []", "gave no \"result\"");
    assert!(!crate::modules::is_read_only("till.echo"));
}

#[test]
fn a_program_keeps_the_names_that_were_built_in_after_the_first_release() {
    let pair = Pair::new("");
    pair.write("file.sh", "#!/bin/sh\necho '{\"result\": true, \"comment\": \"own\"}'", 0o644);
    let put = "file.managed: [name: '@/modules.d/file', source: 'salt://file.sh', mode: 755, makedirs: true]";
    pair.succeeds(put);
    assert_eq!(pair.succeeds("file.touch: [name: '@/a']"), "own");
    assert_eq!(pair.json(&["file.touch", "@/a", "unknown=1"])["comment"], "own");
    assert_eq!(pair.json(&["file.file_exists", "@/a"]), false);
    assert_ne!(pair.succeeds("file.absent: [name: '@/modules.d/file']"), "own");
    assert_eq!(pair.json(&["file.touch", "@/a"]), true);
}

//! The states that drive git and pip. Salt judges the rest of them, in the differential suite.

use super::Pair;

/// Makes the repository `origin`, with one commit.
fn with_origin() -> Pair {
    let pair = Pair::new("");
    pair.write("origin/till", "1", 0o644);
    let author = "git_opts=-c user.name=Till -c user.email=till@localhost";
    for words in [
        &["git.init", "@/origin"][..],
        &["git.add", "@/origin", "till"],
        &["git.commit", "@/origin", "--first", author],
    ] {
        assert_eq!(pair.call(words).retcode, 0, "{words:?}");
    }
    pair
}

#[test]
fn a_clone_is_made_once_and_keeps_local_changes() {
    let (pair, state) = (with_origin(), "git.latest: [name: '@/origin', target: '@/app']");
    assert!(pair.succeeds(state).contains("cloned to"));
    assert!(pair.succeeds(state).ends_with("is up-to-date"));
    pair.write("app/till", "edited", 0o644);
    assert!(pair.succeeds(state).contains("with uncommitted changes"));
    assert_eq!(pair.json(&["git.status", "@/app"]), serde_json::json!({"modified": ["till"]}));
}

#[test]
fn a_word_that_git_would_take_for_an_option_fails_and_clones_nothing() {
    let pair = with_origin();
    pair.fails("git.latest: [name: --quiet, target: '@/app']", "not a valid repository");
    for argument in ["rev", "branch", "remote"] {
        let state = format!("git.latest: [name: '@/origin', target: '@/app', {argument}: --quiet]");
        pair.fails(&state, &format!("not a valid {argument}"));
    }
    for empty in ["null", "''"] {
        let state = format!("git.latest: [name: '@/origin', target: '@/app', rev: {empty}]");
        pair.fails(&state, "'rev' is empty");
    }
    pair.fails("git.cloned: [name: '@/origin', target: app]", "not an absolute path");
    pair.fails("git.latest: [name: '@/origin', target: '@/app', depth: all]", "whole number");
    assert!(!pair.path("app").exists());
}

#[test]
fn a_setting_is_kept_as_text() {
    let pair = with_origin();
    let state = r#"git.config_set: [name: a.b, value: "--x\n[c]\nd = 1", repo: '@/origin']"#;
    pair.succeeds(state);
    assert!(pair.succeeds(state).contains("is already set"));
    assert!(pair.json(&["git.config_get", "c.d", "cwd=@/origin"]).is_null());
    pair.fails("git.config_set: [name: --list, value: 1, repo: '@/origin']", "not a valid key");
}

#[test]
fn each_identity_is_tried_until_one_is_there() {
    let pair = with_origin();
    pair.write("key", "secret", 0o644);
    let state = |keys| format!("git.cloned: [name: '@/origin', target: '@/app', identity: {keys}]");
    pair.fails(&state("['@/missing', 'salt://missing']"), "salt://missing was not found");
    pair.fails(&state("key"), "not an absolute path");
    pair.succeeds(&state("['@/missing', 'salt://key']"));
}

#[test]
fn a_bad_argument_of_pip_fails_before_it_runs() {
    let pair = Pair::new("");
    pair.write("pip", pair.fill("#!/bin/sh\necho \"$@\" >> @/ran\n"), 0o755);
    for (arguments, reason) in [
        ("name: --pre", "not a valid package"),
        ("name: till=1.0", "use '==' instead"),
        ("name: till, pkgs: till", "must be formatted as a list"),
        ("name: till, env_vars: [a]", "not a dictionary"),
        ("requirements: 'salt://missing.txt'", "not found"),
        ("name: till, use_wheel: true", "not supported"),
    ] {
        pair.fails(&format!("pip.installed: [bin_env: '@/pip', {arguments}]"), reason);
    }
    pair.fails("pip.removed: [name: till, bin_env: '@/none']", "Could not find a pip binary");
    pair.fails("virtualenv.managed: [name: '@/new', python: python9]", "Cannot find requested");
    assert!(!pair.path("ran").exists() && !pair.path("new").exists());
}

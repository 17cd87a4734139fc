//! Accounts, keys, crontabs and mounts, as far as they can be tried without changing the machine.

use serde_json::json;

use super::Pair;

const KEY: &str = "AAAAC3NzaC1lZDI1NTE5AAAAIBTpjzKZ78i4XlcOg10cRv3X4Ot6n13rH73wifvOaOCF";

fn own_user() -> String {
    skosh_os::user_name().unwrap()
}

#[test]
fn a_key_is_added_to_a_file_as_it_was_saved_and_removed_again() {
    let pair = Pair::new("");
    pair.write("keys", "\u{feff}# Keys\r\nno key", 0o640);
    let state = |verb| {
        format!(
            "ssh_auth.{verb}: [name: 'ssh-ed25519 {KEY} a  b', user: {}, config: '@/keys']",
            own_user()
        )
    };
    assert!(pair.succeeds(&state("present")).ends_with("was added"));
    assert!(pair.succeeds(&state("present")).contains("already present"));
    assert!(
        pair.read("keys").ends_with(format!("no key\r\nssh-ed25519 {KEY} a  b\r\n").as_bytes())
    );
    assert_eq!(pair.succeeds(&state("absent")), "Key removed");
    assert_eq!(
        (pair.read("keys"), pair.mode("keys")),
        ("\u{feff}# Keys\r\nno key\r\n".into(), 0o640)
    );
}

#[test]
fn a_key_is_written_with_the_type_that_it_names() {
    let (pair, line) = (Pair::new(""), format!("ssh-ed25519 {KEY} \n"));
    let place = format!("user: {}, config: '@/keys'", own_user());
    pair.succeeds(&format!("ssh_auth.present: [name: {KEY}, {place}]"));
    pair.succeeds(&format!("ssh_auth.manage: [ssh_keys: [{KEY}], {place}]"));
    pair.fails(&format!("ssh_auth.present: [name: {KEY}, enc: rsa, {place}]"), "type ssh-ed25519");
    pair.fails(&format!("ssh_auth.manage: [ssh_keys: [ssh-rsa {KEY}], {place}]"), "not ssh-rsa");
    assert_eq!(pair.read("keys"), line.as_bytes());
    pair.succeeds(&format!("ssh_auth.absent: [name: {KEY}, enc: rsa, {place}]"));
    pair.succeeds(&format!("ssh_auth.present: [name: {}, {place}]", &KEY[..40]));
    assert!(pair.read("keys").starts_with(b"ssh-rsa "));
}

#[test]
fn no_argument_can_add_a_second_key_and_one_bad_key_stops_all() {
    let pair = Pair::new("");
    let place = format!("user: {}, config: '@/keys'", own_user());
    for bad in [r#"comment: "a\nssh-rsa AAAA""#, "options: ['ssh-rsa AAAA']", "options: ['a=\"']"] {
        pair.fails(&format!("ssh_auth.present: [name: {KEY}, {place}, {bad}]"), "Invalid public");
    }
    pair.fails(
        &format!("ssh_auth.present: [name: {KEY}, {place}, enc: 'ssh-rsa AAAA']"),
        "key type",
    );
    pair.fails(&format!("ssh_auth.manage: [ssh_keys: [{KEY}, 'not!'], {place}]"), "Invalid public");
    for name in ["'-f/etc/passwd'", "'a ssh-rsa AAAA'"] {
        pair.fails(
            &format!("ssh_known_hosts.present: [name: {name}, {place}]"),
            "not a valid host",
        );
    }
    assert!(!pair.path("keys").exists());
}

#[test]
fn a_known_host_is_hashed_found_again_and_replaced() {
    let pair = Pair::new("");
    let state = |key| {
        format!(
            "ssh_known_hosts.present: [name: Till, key: {key}, enc: ed25519, config: '@/hosts']"
        )
    };
    assert!(pair.succeeds(&state("AAAA")).contains("saved"));
    assert!(pair.succeeds(&state(KEY)).contains("saved"));
    assert!(pair.succeeds(&state(KEY)).contains("already exists"));
    let text = String::from_utf8(pair.read("hosts")).unwrap();
    assert!(text.starts_with("|1|") && text.lines().count() == 1, "{text}");
    pair.succeeds("ssh_known_hosts.absent: [name: till, config: '@/hosts']");
    assert_eq!(pair.read("hosts"), b"");
}

#[test]
fn an_fstab_entry_with_spaces_is_one_line_of_six_fields() {
    let pair = Pair::new("");
    pair.write("fstab", "# A note", 0o644);
    let state = |verb, more| {
        format!(
            "mount.fstab_{verb}: [name: '//a/b c', fs_file: '/d e/', config: '@/fstab', {more}]"
        )
    };
    let present = state("present", "fs_vfstype: cifs, mount: false");
    assert!(pair.succeeds(&present).contains("added"));
    assert!(pair.succeeds(&present).contains("was already"));
    assert_eq!(pair.read("fstab"), b"# A note\n//a/b\\040c\t\t/d\\040e\tcifs\tdefaults\t0 0\n");
    pair.fails(&state("present", r#"fs_vfstype: "a\nb""#), "fstype is not valid");
    pair.fails(&state("present", "fs_vfstype: a, match_on: size"), "Unrecognized keys");
    assert!(pair.succeeds(&state("absent", "")).contains("removed"));
    assert_eq!(pair.read("fstab"), b"# A note\n");
}

#[test]
fn the_accounts_of_another_root_are_read_from_its_files() {
    let pair = Pair::new("");
    pair.write("etc/passwd", "+::::::\nann:x:7:8:Ann,12:/home/ann:/bin/ash", 0o644);
    pair.write("etc/group", "tills:x:9:bob,ann\nann:x:8:\n", 0o644);
    pair.write("etc/shadow", "ann:*:100::90\n", 0o600);
    assert_eq!(pair.json(&["user.list_users", "root=@/"]), json!(["ann"]));
    assert_eq!(pair.json(&["user.info", "ann", "root=@/"])["groups"], json!(["ann", "tills"]));
    assert_eq!(pair.json(&["group.info", "tills", "root=@/"])["members"], json!(["bob", "ann"]));
    let shadow = pair.json(&["shadow.info", "ann", "root=@/"]);
    assert_eq!([&shadow["min"], &shadow["max"], &shadow["expire"]], [-1, 90, -1]);
}

/// These are dry runs, so that a check which went missing could not change the machine.
#[test]
fn text_cannot_become_an_option_a_path_or_another_field() {
    let pair = Pair::new("");
    for (state, reason) in [
        ("user.absent: [name: '-r']", "not a valid user name"),
        ("user.present: [name: a, shell: '/bin/sh:0']", "cannot have a colon"),
        (r#"user.present: [name: a, other: "b\nc"]"#, "control character"),
        (r#"cron.env_present: [name: A, value: "b\n* * * * * c", user: no-such]"#, "one line"),
        ("cron.present: [name: a, hour: null, user: no-such]", "'hour' is empty"),
        ("cron.present: [name: '', user: no-such]", "is empty"),
        ("cron.env_present: [name: '* * * * * a', user: no-such]", "plain word"),
        ("service.masked: [name: ../a]", "not a valid service name"),
        ("locale.system: [name: 'C\"; a']", "not a valid locale"),
        ("kmod.present: [name: '-r']", "not a valid module name"),
        ("mount.mounted: [name: /a, device: '--all', fstype: a]", "device is not valid"),
        ("mount.mounted: [name: a, device: a, fstype: a]", "not an absolute path"),
        ("alternatives.set: [name: ../a, path: /a]", "not a valid name"),
        ("alternatives.remove: [name: a, path: '--all']", "not a valid path"),
    ] {
        let result = &pair.apply(&format!("it: {{{state}}}"), &["test=True"])["it"];
        assert!(
            result["result"] == false && result["comment"].to_string().contains(reason),
            "{result}"
        );
    }
}

//! The same calls to a device and to a real Salt minion must give the same returns.
//!
//! A new function that Salt has too needs a row in [`CALLS`], a generated case, or a reason in
//! [`COMPARED_ELSEWHERE_OR_NOT_COMPARABLE`].

use std::{fs, path::Path};

use serde_json::{Value, json};
use skosh_api::catalogue::{Systems, lacking_grain};
use skosh_data::glob;
use skosh_tests::{salt::SaltMaster, sources::ROOT};

/// The function, its arguments as JSON, and the fields that may differ, wherever they stand.
/// `DIR` is a folder of each minion's own. The calls are made in order.
type Call = (&'static str, &'static str, &'static [&'static str]);

const STATE_RUN: &[&str] = &["start_time", "duration"];
/// States that come with the job are in no SLS file.
const UNNAMED_RUN: &[&str] = &["start_time", "duration", "__sls__"];

const CALLS: &[Call] = &[
    ("beacons.add", r#"["memusage", [{"percent": "99%"}, {"interval": 900}]]"#, &[]),
    ("beacons.list", r#"["return_yaml=False"]"#, &[]),
    ("beacons.modify", r#"["memusage", [{"percent": "98%"}, {"interval": 900}]]"#, &[]),
    ("beacons.disable_beacon", r#"["memusage"]"#, &[]),
    ("beacons.enable_beacon", r#"["memusage"]"#, &[]),
    ("beacons.enable_beacon", r#"["none"]"#, &[]),
    ("beacons.disable", "[]", &[]),
    ("beacons.enable", "[]", &[]),
    ("beacons.delete", r#"["memusage"]"#, &[]),
    ("beacons.reset", "[]", &[]),
    ("cmd.retcode", r#"["exit 3"]"#, &[]),
    ("cmd.run", r#"["echo out; echo err >&2"]"#, &[]),
    ("cmd.run", r#"["pwd; echo $A; cat", "cwd=/", "env={A: b}", "stdin=in"]"#, &[]),
    ("cmd.run", r#"["echo no; exit 2"]"#, &[]),
    ("cmd.run_all", r#"["echo out; echo err >&2; exit 1"]"#, &["pid"]),
    ("cmd.run_stderr", r#"["echo out; echo err >&2"]"#, &[]),
    ("cmd.run_stdout", r#"["echo out; echo err >&2"]"#, &[]),
    ("cmd.script", r#"["salt://kit/hello.sh", "a b"]"#, &["pid"]),
    ("cmd.script_retcode", r#"["salt://kit/hello.sh"]"#, &[]),
    ("cmd.shell", r#"["echo a | tr a b"]"#, &[]),
    ("config.get", r#"["shop"]"#, &[]),
    ("cp.get_dir", r#"["salt://kit", "DIR"]"#, &[]),
    ("cp.get_file", r#"["salt://kit/hello.sh", "DIR/copy"]"#, &[]),
    ("cp.get_url", r#"["salt://kit/hello.sh", "DIR/other"]"#, &[]),
    ("cp.list_master", r#"["prefix=kit"]"#, &[]),
    ("cp.list_master_dirs", r#"["prefix=kit"]"#, &[]),
    ("cp.recv", r#"[{"/a/sent": "text"}, "DIR"]"#, &[]),
    ("cp.recv_chunked", r#"["DIR/new/piece", "aGkh", false, false, 384]"#, &[]),
    ("environ.get", r#"["NO_SUCH_NAME", "none"]"#, &[]),
    ("environ.setval", r#"["TILL_LANE", "4"]"#, &[]),
    ("event.send", r#"["shop/test", {"a": 1}]"#, &[]),
    ("file.mkdir", r#"["DIR/made"]"#, &[]),
    ("file.directory_exists", r#"["DIR/made"]"#, &[]),
    ("file.write", r#"["DIR/made/file", "one", "two"]"#, &[]),
    ("file.file_exists", r#"["DIR/made/file"]"#, &[]),
    ("file.get_hash", r#"["DIR/made/file"]"#, &[]),
    ("file.comment_line", r#"["DIR/made/file", "^two", "backup=False"]"#, &[]),
    ("file.get_gid", r#"["DIR/made/file"]"#, &[]),
    ("file.get_group", r#"["DIR/made/file"]"#, &[]),
    ("file.get_mode", r#"["DIR/made/file"]"#, &[]),
    ("file.get_sum", r#"["DIR/made/file", "md5"]"#, &[]),
    ("file.get_user", r#"["DIR/made/file"]"#, &[]),
    ("file.list_backups", r#"["DIR/made/file"]"#, &[]),
    ("file.lstat", r#"["DIR/made/file"]"#, &["st_?time"]),
    ("file.readdir", r#"["DIR/made"]"#, &[]),
    ("file.read", r#"["DIR/made/file"]"#, &[]),
    ("file.stats", r#"["DIR/copy"]"#, &["inode", "?time"]),
    ("file.remove", r#"["DIR/made"]"#, &[]),
    ("grains.get", r#"["shop"]"#, &[]),
    ("grains.get", r#"["no:such", "default=7"]"#, &[]),
    (
        "grains.item",
        r#"["kernel", "kernelrelease", "os", "os_family", "cpuarch", "host", "none"]"#,
        &[],
    ),
    ("network.hwaddr", r#"["lo"]"#, &[]),
    ("network.ip_addrs", "[]", &[]),
    ("network.ip_networks6", r#"["lo", "include_loopback=True"]"#, &[]),
    ("network.ipaddrs6", r#"["lo", "include_loopback=True"]"#, &[]),
    ("pillar.filter_by", r#"[{"3": {"a": 1}, "all": {"b": 2}}, "lanes", "base=all"]"#, &[]),
    ("pillar.keys", r#"["schedule"]"#, &[]),
    ("pillar.ls", "[]", &[]),
    ("pillar.obfuscate", r#"["unmask=True"]"#, &[]),
    ("pillar.raw", r#"["lanes"]"#, &[]),
    ("pillar.get", r#"["no:such", "default=7", "unmask=True"]"#, &[]),
    ("pillar.item", r#"["lanes", "unmask=True"]"#, &[]),
    ("pillar.items", r#"["unmask=True"]"#, &[]),
    ("saltutil.find_job", r#"["1"]"#, &[]),
    ("saltutil.is_running", r#"["no.*"]"#, &[]),
    ("saltutil.signal_job", r#"["1", 15]"#, &[]),
    ("saltutil.refresh_modules", "[]", &[]),
    ("saltutil.sync_grains", "[]", &[]),
    ("saltutil.sync_modules", "[]", &[]),
    ("saltutil.kill_job", r#"["1"]"#, &[]),
    ("saltutil.refresh_grains", "[]", &[]),
    ("saltutil.refresh_pillar", "[]", &[]),
    // Before 3008 Salt has no resources.
    ("saltutil.sync_all", "[]", &["resources"]),
    ("saltutil.term_job", r#"["1"]"#, &[]),
    // Salt writes these into an entry when it first looks at it.
    ("schedule.list", r#"["return_yaml=False"]"#, &["jid_include", "maxrunning", "name"]),
    ("schedule.is_enabled", r#"["none"]"#, &[]),
    ("schedule.disable_job", r#"["none"]"#, &[]),
    ("schedule.enable_job", r#"["none"]"#, &[]),
    ("schedule.modify", r#"["none", "seconds=5"]"#, &[]),
    ("schedule.run_job", r#"["none"]"#, &[]),
    ("schedule.add", r#"["late", "function=test.ping", "days=2"]"#, &[]),
    ("schedule.disable", "[]", &[]),
    ("schedule.enable", "[]", &[]),
    ("schedule.delete", r#"["late"]"#, &[]),
    ("state.apply", r#"["nothing"]"#, STATE_RUN),
    ("state.high", r#"[{"b": {"test": ["nop"]}, "a": {"test": ["nop"]}}]"#, UNNAMED_RUN),
    ("state.id_exists", r#"["first,last", "chain"]"#, &[]),
    (
        "state.low",
        r#"[{"state": "test", "fun": "nop", "name": "a", "__id__": "a"}]"#,
        // Salt's code is 2 even for a success.
        &["start_time", "duration", "__*", "retcode"],
    ),
    ("state.running", "[]", &[]),
    ("state.show_low_sls", r#"["chain"]"#, &[]),
    ("state.show_lowstate", "[]", &[]),
    ("state.show_states", "[]", &[]),
    ("state.sls_exists", r#"["chain"]"#, &[]),
    ("state.sls_id", r#"["last", "chain"]"#, STATE_RUN),
    ("state.template_str", r#"["{{ 'b' }}: test.nop\na: test.nop\n"]"#, UNNAMED_RUN),
    ("state.test", r#"["chain"]"#, STATE_RUN),
    ("state.top", r#"["other_top.sls"]"#, STATE_RUN),
    ("state.highstate", "[]", STATE_RUN),
    ("state.single", r#"["file.directory", "DIR/kit"]"#, STATE_RUN),
    ("state.sls", r#"["nothing"]"#, STATE_RUN),
    ("sys.argspec", r#"["mine.get"]"#, &[]),
    ("sys.list_modules", r#"["test", "gra*"]"#, &[]),
    ("sys.list_state_functions", r#"["test.fail*"]"#, &[]),
    ("sys.list_state_modules", r#"["test"]"#, &[]),
    ("sys.reload_modules", "[]", &[]),
    ("sys.list_functions", r#"["test.ping*"]"#, &[]),
    ("test.arg", r#"[1, "a", [2.5, null], "k={b: true}"]"#, &["__pub_*"]),
    ("test.arg_clean", r#"[1, "k=v"]"#, &[]),
    ("test.arg_type", r#"[1, "a", [], 2.5, "k=True"]"#, &["__pub_*"]),
    ("test.kwarg", r#"["k=v"]"#, &["__pub_*"]),
    ("test.outputter", r#"[[1]]"#, &[]),
    ("test.random_hash", "[0]", &[]),
    ("test.retcode", "[3]", &[]),
    ("test.echo", r#"["héllo"]"#, &[]),
    ("test.false", "[]", &[]),
    ("test.ping", "[]", &[]),
    ("test.sleep", "[0]", &[]),
    ("test.true", "[]", &[]),
    ("user.info", r#"["root"]"#, &[]),
    // Last, since each minion then refreshes itself in the background.
    ("grains.setval", r#"["rack", 4]"#, &[]),
    ("state.enable", r#"["other"]"#, &[]),
    ("state.list_disabled", "[]", &[]),
    ("state.disable", r#"["other,more"]"#, &[]),
];

/// Globs of function names, each with its reason.
const COMPARED_ELSEWHERE_OR_NOT_COMPARABLE: &[(&str, &str)] = &[
    ("beacons.list_available", "Salt has more kinds"),
    ("beacons.save", "it names a file in each minion's own folder"),
    ("cmd.powershell*", "it needs PowerShell"),
    ("cp.cache_*", "they return paths in each minion's own cache"),
    ("cron.ls", "it is another name for cron.list_tab"),
    ("environ.items", "each minion has its own variables"),
    ("dnsutil.check_ip", "Salt's needs dig"),
    ("schedule.purge", "Salt's also names the pillar's entries, which it cannot delete"),
    ("schedule.reload", "it reads a file in each minion's own folder"),
    ("schedule.save", "it names that file"),
    ("file.*_backup", "a backup is named by the time at which it was made"),
    ("keyboard.*", "they are the bodies of the state, which generated cases compare"),
    ("network.dig", "it would ask the machine's resolver"),
    ("ps.disk_partition_usage", "its figures move between two calls"),
    ("timezone.set_hwclock", "it would set the clock of the machine that runs the tests"),
    ("cp.push*", "it needs `file_recv`, and is tested with a Skosh master alone"),
    ("disk.usage", "its figures move between two calls"),
    ("network.interfaces", "Salt's fields depend on which tools the machine has"),
    ("pkg.*", "they would act on the machine that runs the tests, and depend on its system"),
    ("git.*", "the same"),
    ("pip.*", "the same"),
    ("virtualenv.*", "the same"),
    ("service.*", "the same"),
    ("system.reboot", "the same"),
    ("state.show_*", "Salt's differ between its versions; the tests of templates compare plans"),
    ("status.*", "their figures move between two calls"),
    ("grains.items", "Salt has more grains; those that both have are compared below"),
    ("grains.ls", "the same"),
    ("saltutil.running", "it needs a job that runs, and is compared below"),
    ("saltutil.*_all_jobs", "they would end each minion's own work too"),
    ("saltutil.clear_cache", "Salt's removes what its running minion needs"),
    ("saltutil.sync_*", "they are all one body, which is compared as sync_modules"),
    ("mine.*", "they have a test of their own"),
    ("pillar.data", "it is another name for pillar.items"),
    ("state.template", "it needs a file on the minion, and Salt's own tests run it"),
    ("sys.*doc", "the help is Skosh's own"),
    ("test.exception", "Salt returns Python's traceback"),
    ("test.version*", "the version is Skosh's own"),
    ("system.*", "they would stop or rename the machine that runs the tests"),
    ("log.*", "they only write to the log"),
];

/// Grains that tell the two apart by design.
const OWN_GRAINS: &[&str] = &["id", "ipv4", "*path", "shell", "saltversion*", "server_id"];

/// So that no one run of Python outlasts the kit's patience on a busy machine.
const CALLS_AT_ONCE: usize = 6;

/// Python that asks the minions in `ids`, and gives each one's return and return code.
const ASKING: &str = "
import os, salt.version
def ask(id, function, arguments):
    # Earlier versions neither mask pillar nor know this argument.
    if salt.version.__version_info__[0] < 3008:
        arguments = json.dumps([word for word in json.loads(arguments) if word != 'unmask=True'])
    folder = os.path.abspath('folder-of-' + id)
    os.makedirs(folder, exist_ok=True)
    answer = client.cmd(id, function, json.loads(arguments.replace('DIR', folder)), full_return=True)[id]
    return json.loads(json.dumps({field: answer[field] for field in ('ret', 'retcode')}).replace(folder, 'DIR'))
def both(function, arguments='[]'):
    return [ask(id, function, arguments) for id in ids]
";

const CHAIN: &str = "
include: [nothing]
last: {test.nop: [require: [test: middle], order: last]}
apart: {test.nop: [names: [x, y]]}
middle: {test.succeed_with_changes: [onchanges: [first]]}
first: test.succeed_with_changes
";

/// What the calls need of the master.
pub fn write_files(salt: &SaltMaster) {
    salt.write("states/kit/hello.sh", "#!/bin/sh\necho hello $2\n");
    salt.write("states/nothing.sls", "nothing: test.nop\n");
    salt.write("states/chain.sls", CHAIN);
    salt.write("states/other_top.sls", "base:\n  '*': [chain]\n");
    salt.write("states/top.sls", "base:\n  '*': [nothing]\n");
    salt.write("pillar/top.sls", "base:\n  '*': [shop]\n");
    let schedule = "schedule: {count: {function: test.ping, days: 1, run_on_start: false}}";
    salt.write("pillar/shop.sls", &format!("lanes: 3\n{schedule}\n"));
}

pub fn compare(salt: &SaltMaster, ours: &str, real: &str) {
    let python =
        |script: &str| salt.python(&format!("ids = {}{ASKING}{script}", json!([ours, real])));
    let mut result = python(
        "result = {'functions': both('sys.list_functions'), 'grains': both('grains.items')}
jid = client.run_job(ids, 'test.sleep', [600], tgt_type='list')['jid']
while not all(answer['ret'] for answer in both('saltutil.find_job', json.dumps([jid]))): pass
result['running'] = [[job for job in it['ret'] if job['jid'] == jid] for it in both('saltutil.running')]
both('saltutil.kill_job', json.dumps([jid]))",
    );
    let ask = |calls: &[Call]| {
        let rows: Value =
            calls.iter().map(|(function, arguments, _)| json!([function, arguments])).collect();
        python(&format!("result = [both(*call) for call in {rows}]")).as_array().unwrap().clone()
    };
    result["table"] = CALLS.chunks(CALLS_AT_ONCE).flat_map(ask).collect();

    let mut differences = Vec::new();
    let mut check = |name: &str, pair: &mut Value, may_differ: &[&str]| {
        leave_out(pair, may_differ);
        if pair[0] != pair[1] {
            differences.push(format!("{name}\n  Skosh: {}\n  Salt:  {}", pair[0], pair[1]));
        }
    };
    for (index, (function, arguments, may_differ)) in CALLS.iter().enumerate() {
        check(&format!("{function} {arguments}"), &mut result["table"][index], may_differ);
    }
    check(
        "saltutil.running",
        &mut result["running"],
        &["pid", "_*", "resource_*", "pure_*", "minion_is_*"],
    );
    for (name, grain) in result["grains"][0]["ret"].as_object().unwrap() {
        if let Some(salts) = result["grains"][1]["ret"].get(name) {
            check("grains.items", &mut json!([{name: grain}, {name: salts}]), OWN_GRAINS);
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    let [ours, salts] = [0, 1].map(|side| result["grains"][side]["ret"].as_object().unwrap());
    let is_known_to_lack = |name: &str| lacking_grain(name).is_some_and(Systems::include_this_one);
    let lacked: Vec<_> =
        salts.keys().filter(|name| !ours.contains_key(*name) && !is_known_to_lack(name)).collect();
    assert!(
        lacked.is_empty(),
        "Salt has these grains, and state.check would miss them: {lacked:?}"
    );

    let [ours, salts] = [0, 1].map(|side| result["functions"][side]["ret"].as_array().unwrap());
    let is_covered = |name: &str| {
        CALLS.iter().any(|(function, ..)| *function == name)
            || is_in_generated_cases(name)
            || COMPARED_ELSEWHERE_OR_NOT_COMPARABLE
                .iter()
                .any(|(pattern, _)| glob::matches(pattern, name))
    };
    let missing: Vec<_> = ours
        .iter()
        .filter(|name| salts.contains(name) && !is_covered(name.as_str().unwrap()))
        .collect();
    assert!(missing.is_empty(), "these need a row in {}: {missing:?}", file!());
}

/// Whether a generator of cases names both the module and the function. Those run on machines that
/// they may change.
fn is_in_generated_cases(name: &str) -> bool {
    let generators = fs::read_dir(Path::new(ROOT).join("tests/oracle/differential/cases")).unwrap();
    let mut sources = generators.filter_map(|entry| fs::read_to_string(entry.unwrap().path()).ok());
    sources.any(|source| {
        let words = || source.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        name.split('.').all(|part| words().any(|word| word == part))
    })
}

fn leave_out(value: &mut Value, fields: &[&str]) {
    match value {
        Value::Object(map) => {
            map.retain(|name, _| !fields.iter().any(|field| glob::matches(field, name)));
            map.values_mut().for_each(|value| leave_out(value, fields));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| leave_out(item, fields)),
        _ => {}
    }
}

//! The functions of `hosts`.

use skosh_data::value::{Map, Value};

use super::file::{Entry, HostsFile};
use crate::{
    job::{FunctionResult, JobContext, ok},
    modules::registry::{FunctionBodies, FunctionBody::Blocking},
    system::Result,
};

pub(super) const BODIES: FunctionBodies = &[
    ("hosts.add_host", Blocking(add_host)),
    ("hosts.get_alias", Blocking(get_alias)),
    ("hosts.get_ip", Blocking(get_ip)),
    ("hosts.has_pair", Blocking(has_pair)),
    ("hosts.list_hosts", Blocking(list_hosts)),
    ("hosts.rm_host", Blocking(rm_host)),
    ("hosts.set_comment", Blocking(set_comment)),
    ("hosts.set_host", Blocking(set_host)),
];

fn word(job: &JobContext, name: &str) -> String {
    job.arguments.text(name).unwrap_or_default()
}

fn list_hosts(job: &JobContext) -> FunctionResult {
    let (mut listed, mut comments) = (Map::new(), 0);
    for Entry { address, aliases, comment } in HostsFile::read(job)?.entries() {
        if address.is_empty() {
            listed.0.push((format!("comment-{comments}").into(), vec![comment.into()].into()));
            comments += 1;
            continue;
        }
        let mut about = Map::new();
        about.insert("aliases", Value::from_iter(aliases));
        if !comment.is_empty() {
            about.insert("comment", comment);
        }
        listed.0.push((address.into(), about.into()));
    }
    ok(listed)
}

fn get_ip(job: &JobContext) -> FunctionResult {
    let (entries, host) = (HostsFile::read(job)?.entries(), word(job, "host"));
    ok(entries.into_iter().find(|entry| entry.has(&host)).unwrap_or_default().address)
}

fn get_alias(job: &JobContext) -> FunctionResult {
    ok(Value::from_iter(HostsFile::read(job)?.entry(&word(job, "ip")).unwrap_or_default().aliases))
}

fn has_pair(job: &JobContext) -> FunctionResult {
    let (entry, aliases) =
        (HostsFile::read(job)?.entry(&word(job, "ip")), job.arguments.list("alias"));
    ok(entry.is_some_and(|entry| aliases.iter().all(|alias| entry.has(alias))))
}

fn edit(job: &JobContext, change: &dyn Fn(&mut HostsFile, &str) -> Result<()>) -> FunctionResult {
    let mut file = HostsFile::read(job)?;
    change(&mut file, &word(job, "ip"))?;
    file.save()?;
    ok(true)
}

fn add_host(job: &JobContext) -> FunctionResult {
    edit(job, &|file, address| file.add(address, &word(job, "alias")))
}

fn rm_host(job: &JobContext) -> FunctionResult {
    edit(job, &|file, address| {
        file.remove(address, &word(job, "alias"));
        Ok(())
    })
}

fn set_host(job: &JobContext) -> FunctionResult {
    edit(job, &|file, address| file.set(address, &word(job, "alias"), &word(job, "comment")))
}

fn set_comment(job: &JobContext) -> FunctionResult {
    let comment = word(job, "comment");
    match HostsFile::read(job)?.entry(&word(job, "ip")) {
        Some(entry) if entry.comment != comment => {
            edit(job, &|file, address| file.set_comment(address, &comment))
        }
        entry => ok(entry.is_some()),
    }
}

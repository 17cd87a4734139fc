//! What the minion says about its machine, with Salt's names and values.
//!
//! Grains come from the operating system, and none needs another program to be there. A site adds
//! its own in `grains.d`. Each source is asked on a thread of its own under a deadline.
//! One that fails or hangs is named in `skosh_errors`, with the reason, and costs only its own grains.

mod network;
mod programs;
mod source;
#[cfg(test)]
mod tests;

use std::{
    env, io,
    path::Path,
    time::{Duration, Instant},
};

use skosh_api::{catalogue::SALT_VERSION, config::ERRORS_GRAIN};
use skosh_core::wire::MAX_GRAINS;
use skosh_data::value::{Map, Value};
use skosh_host::settings::MinionSettings;
use skosh_os::facts;

use self::{network::insert_names, source::Source};
use super::files::hash;

/// How long a start may wait for the sources that normally answer at once.
const QUICK_DEADLINE: Duration = Duration::from_secs(1);
/// How long any source, the resolver included, may take.
const DEADLINE: Duration = Duration::from_secs(5);
/// The programs of `grains.d` have deadlines of their own, so this one passes only on a dead disk.
const SITE_DEADLINE: Duration = programs::DEADLINE.saturating_add(DEADLINE);
/// The bytes that are kept free for `id` and `skosh_errors`, which are added last.
const ROOM_FOR_ERRORS: usize = 2048;

static KERNEL: Source = Source::new("kernel", facts::kernel);
static RELEASE: Source = Source::new("os", facts::release);
static PROCESSORS: Source = Source::new("num_cpus", facts::processors);
static MEMORY: Source = Source::new("mem_total", facts::memory);
static HARDWARE: Source = Source::new("virtual", facts::hardware);
static INIT: Source = Source::new("init", facts::init);
static PROCESS: Source = Source::new("username", process);
static ADDRESSES: Source = Source::new("ipv4", network::addresses);
static RESOLVER: Source = Source::new("fqdn", network::resolve);
static PROGRAMS: Source = Source::of_site(programs::FOLDER, programs::grains);

/// A later source's grain replaces an earlier one's.
static SOURCES: [&Source; 10] = [
    &RESOLVER,
    &KERNEL,
    &RELEASE,
    &PROCESSORS,
    &MEMORY,
    &HARDWARE,
    &INIT,
    &PROCESS,
    &ADDRESSES,
    &PROGRAMS,
];

/// The host's full name if the resolver gives one in time, else the name that the host was given.
pub async fn default_id() -> String {
    id_from(&RESOLVER, DEADLINE).await
}

/// The grains that need no name look-up: `fqdn` is the host's own name.
pub async fn gather_quick(id: &str, settings: &MinionSettings) -> Map {
    let [_resolver, local @ ..] = &SOURCES;
    gather_from(local, QUICK_DEADLINE, id, settings).await
}

/// All the grains.
pub async fn gather(id: &str, settings: &MinionSettings) -> Map {
    gather_from(&SOURCES, DEADLINE, id, settings).await
}

/// The grains that come from the settings.
fn fixed(settings: &MinionSettings) -> Map {
    let mut grains = settings.grains.clone();
    settings.announced().add_to(&mut grains);
    grains
}

async fn id_from(resolver: &Source, deadline: Duration) -> String {
    let answer = resolver.ask(Path::new("")).wait(Instant::now() + deadline).await;
    let full_name = answer.grains.get("fqdn").and_then(Value::as_str);
    // Many a hosts file lists the host as another name for `localhost`.
    let usable = |name: &&str| {
        !name.starts_with("localhost")
            && !name.starts_with("ip6-")
            && skosh_core::id::check(name).is_ok()
    };
    full_name.filter(usable).map_or_else(skosh_os::host_name, Into::into)
}

async fn gather_from(
    sources: &[&Source],
    deadline: Duration,
    id: &str,
    settings: &MinionSettings,
) -> Map {
    let (began, fixed) = (Instant::now(), &fixed(settings));
    let inquiries: Vec<_> = sources.iter().map(|it| (it, it.ask(&settings.config_dir))).collect();

    let mut grains = Map::new();
    let host = skosh_os::host_name();
    grains.insert("skoshversion", crate::build_info::version());
    grains.insert("saltversion", SALT_VERSION.map(|part| part.to_string()).join("."));
    grains.insert("saltversioninfo", Value::from_iter(SALT_VERSION));
    grains.insert("master", master(settings));
    grains.insert("server_id", server_id(id));
    insert_names(&mut grains, &host);
    grains.insert("localhost", host.as_str());
    grains.insert("nodename", host);

    // The settings say here if the file `grains` is damaged.
    let mut errors = fixed.get(ERRORS_GRAIN).and_then(Value::as_map).cloned().unwrap_or_default();
    for (source, inquiry) in inquiries {
        let deadline = if source.is_of_site() { SITE_DEADLINE } else { deadline };
        let (name, answer) = (source.name, inquiry.wait(began + deadline).await);
        answer.grains.0.into_iter().for_each(|(name, value)| grains.insert(name, value));
        if let Some(error) = answer.error {
            log::warn!("the grain {name} is missing or incomplete: {error}");
            errors.insert(name, error);
        }
    }
    // A master takes none of the grains if they are too long, and these few can make them so.
    let length = |grains: &Map| Value::from(grains.clone()).encode().len();
    if length(&grains) + length(fixed) > MAX_GRAINS - ROOM_FOR_ERRORS {
        network::BY_INTERFACE.iter().for_each(|name| drop(grains.remove(name)));
        errors.insert("ip_interfaces", "left out, since the grains would be too long");
    }
    fixed.iter().for_each(|(name, value)| grains.insert(name.clone(), value.clone()));
    if !errors.is_empty() {
        grains.insert(ERRORS_GRAIN, errors);
    }
    grains.insert("id", id);
    grains
}

/// One master's host, or a list of several.
fn master(settings: &MinionSettings) -> Value {
    match &settings.masters[..] {
        [only] => only.host().to_string().into(),
        all => all.iter().map(|master| master.host().to_string()).collect(),
    }
}

/// The grains of this program and its process.
fn process(grains: &mut Map) -> io::Result<()> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).map(|folder| folder.to_string_lossy().into_owned());
    grains.insert("systempath", folders.collect::<Value>());
    grains.insert("path", &*path.to_string_lossy());
    facts::process(grains)
}

/// Salt's number for an id, which trees use to spread their machines' schedules.
fn server_id(id: &str) -> u32 {
    let [.., a, b, c, d] = hash::sha256(id.as_bytes());
    u32::from_be_bytes([a, b, c, d]) & i32::MAX as u32
}

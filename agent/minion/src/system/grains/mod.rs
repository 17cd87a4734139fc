//! What the minion says about its machine, with Salt's names and values.
//!
//! Grains come from the operating system and never from another program. Each source is asked on a
//! thread of its own under a deadline. One that fails or hangs is named in `skosh_errors`, with the
//! reason, and costs only its own grains.

mod source;
#[cfg(test)]
mod tests;

use std::{
    io,
    net::IpAddr,
    time::{Duration, Instant},
};

use skosh_data::value::{Map, Value};
use skosh_host::settings::MinionSettings;
use skosh_os::facts;

use self::source::Source;

/// How long a start may wait for the sources that normally answer at once.
const QUICK_DEADLINE: Duration = Duration::from_secs(1);
/// How long any source, the resolver included, may take.
const DEADLINE: Duration = Duration::from_secs(5);

static KERNEL: Source = Source::new("kernel", facts::kernel);
static RELEASE: Source = Source::new("os", facts::release);
static PROCESSORS: Source = Source::new("num_cpus", facts::processors);
static MEMORY: Source = Source::new("mem_total", facts::memory);
static ADDRESSES: Source = Source::new("ipv4", addresses);
static RESOLVER: Source = Source::new("fqdn", |grains| {
    insert_names(grains, &facts::full_name()?);
    Ok(())
});

/// The resolver stands last, so that a quick gathering can leave it out.
static SOURCES: [&Source; 6] = [&KERNEL, &RELEASE, &PROCESSORS, &MEMORY, &ADDRESSES, &RESOLVER];

/// The host's full name if the resolver gives one in time, else the name that the host was given.
pub async fn default_id() -> String {
    id_from(&RESOLVER, DEADLINE).await
}

/// The grains that need no name look-up: `fqdn` is the host's own name.
pub async fn gather_quick(id: &str, settings: &MinionSettings) -> Map {
    let [local @ .., _resolver] = &SOURCES;
    gather_from(local, QUICK_DEADLINE, id, &fixed(settings)).await
}

/// All the grains.
pub async fn gather(id: &str, settings: &MinionSettings) -> Map {
    gather_from(&SOURCES, DEADLINE, id, &fixed(settings)).await
}

/// The grains that come from the settings.
fn fixed(settings: &MinionSettings) -> Map {
    let mut grains = settings.grains.clone();
    settings.announced().add_to(&mut grains);
    grains
}

async fn id_from(resolver: &Source, deadline: Duration) -> String {
    let answer = resolver.ask().wait(Instant::now() + deadline).await;
    let full_name = answer.grains.get("fqdn").and_then(Value::as_str);
    // Many a hosts file lists the host as another name for `localhost`.
    let usable = |name: &&str| {
        !name.starts_with("localhost")
            && !name.starts_with("ip6-")
            && skosh_core::id::check(name).is_ok()
    };
    full_name.filter(usable).map_or_else(skosh_os::host_name, Into::into)
}

async fn gather_from(sources: &[&Source], deadline: Duration, id: &str, fixed: &Map) -> Map {
    let until = Instant::now() + deadline;
    let inquiries: Vec<_> = sources.iter().map(|source| (source.name, source.ask())).collect();

    let mut grains = Map::new();
    let host = skosh_os::host_name();
    grains.insert("skoshversion", crate::build_info::version());
    insert_names(&mut grains, &host);
    grains.insert("localhost", host.as_str());
    grains.insert("nodename", host);

    let mut errors = Map::new();
    for (name, inquiry) in inquiries {
        let answer = inquiry.wait(until).await;
        answer.grains.0.into_iter().for_each(|(name, value)| grains.insert(name, value));
        if let Some(error) = answer.error {
            log::warn!("the grain {name} is missing or incomplete: {error}");
            errors.insert(name, error);
        }
    }
    if !errors.is_empty() {
        grains.insert("skosh_errors", errors);
    }
    fixed.iter().for_each(|(name, value)| grains.insert(name.clone(), value.clone()));
    grains.insert("id", id);
    grains
}

fn insert_names(grains: &mut Map, full_name: &str) {
    let (host, domain) = full_name.split_once('.').unwrap_or((full_name, ""));
    grains.insert("fqdn", full_name);
    grains.insert("host", host);
    grains.insert("domain", domain);
}

fn addresses(grains: &mut Map) -> io::Result<()> {
    insert_addresses(grains, facts::addresses()?);
    Ok(())
}

fn insert_addresses(grains: &mut Map, mut addresses: Vec<IpAddr>) {
    addresses.sort_unstable();
    addresses.dedup();
    for (name, is_ipv4) in [("ipv4", true), ("ipv6", false)] {
        let family = addresses.iter().filter(|address| address.is_ipv4() == is_ipv4);
        grains.insert(name, family.map(IpAddr::to_string).collect::<Value>());
    }
}

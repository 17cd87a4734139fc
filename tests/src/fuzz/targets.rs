//! Any text as a target of every type, tried on one minion.

use std::sync::LazyLock;

use skosh_data::{value::Value, yaml};
use skosh_master::target::{Kind, Target};

const ID: &str = "till-07";

static WORLD: LazyLock<Value> = LazyLock::new(|| {
    let world = "
        data: {os: Debian, ipv4: [192.0.2.7], ipv6: ['2001:db8::7'], 'a:b': {c: [1, {d: true}]}}
        groups: {tills: 'till-* and G@os:Deb*', listed: [till-07, gate], loop: N@loop}";
    yaml::load(world).unwrap()
});

/// Whether the text matches the minion. `None` if it is not a valid target.
fn verdict(kind: Kind, text: &str) -> Option<bool> {
    let (data, groups) = (WORLD.get("data")?, WORLD.get("groups")?.as_map()?);
    let target = Target::parse(kind, &text.into(), ":", groups)
        .inspect_err(|error| assert!(!error.to_string().contains(char::is_control), "{error:?}"))
        .ok()?;
    let matches = target.matches(ID, data, data);
    let if_needed = |is_needed| if is_needed { data } else { &Value::Nil };
    let (grains, pillar) = (if_needed(target.needs_grains()), if_needed(target.needs_pillar()));
    assert_eq!(target.matches(ID, grains, pillar), matches, "it needs more than it says");
    Some(matches)
}

pub fn targets(bytes: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(bytes) else { return false };
    let verdicts = Kind::ALL.map(|kind| (kind, verdict(kind, text)));
    for (kind, matches) in verdicts.iter().filter_map(|&(kind, it)| Some((kind, it?))) {
        let inner = match kind {
            Kind::Compound => text.into(),
            _ if text.contains(char::is_whitespace) => continue,
            Kind::Pcre => format!("E@{text}"),
            Kind::Grain => format!("G@{text}"),
            Kind::GrainPcre => format!("P@{text}"),
            Kind::Ipcidr => format!("S@{text}"),
            Kind::List => format!("L@{text}"),
            _ => continue,
        };
        let opposite = verdict(Kind::Compound, &format!("not ( {inner} )"));
        assert_ne!(opposite, Some(matches), "as {kind:?}");
    }
    verdicts.iter().any(|(_, matches)| *matches == Some(true))
}

//! The functions of `grains`.

use std::sync::Mutex;

use skosh_data::{
    output,
    output::{Format, Style},
    traverse,
    value::{Map, Value},
    yaml,
};

use crate::{
    job::{FunctionResult, Invocation, JobContext, arguments},
    modules::registry::{
        FunctionBodies,
        FunctionBody::{Blocking, Now},
    },
    system::files::Text,
};

pub(super) const BODIES: FunctionBodies = &[
    ("grains.get", Now(get)),
    ("grains.item", Now(item)),
    ("grains.items", Now(items)),
    ("grains.ls", Now(ls)),
    ("grains.setval", Blocking(setval)),
];

/// What `sanitize` puts in place of each grain that would name the machine.
const MASKS: [(&str, &str); 6] = [
    ("domain", "DOMAINNAME"),
    ("fqdn", "MINION.DOMAINNAME"),
    ("id", "MINION.DOMAINNAME"),
    ("host", "MINION"),
    ("localhost", "MINION"),
    ("nodename", "MINION"),
];

fn get(invocation: &Invocation<'_>) -> FunctionResult {
    Ok(look_up(invocation, invocation.arguments.get("key")).into())
}

fn item(invocation: &Invocation<'_>) -> FunctionResult {
    let mut grains = Map::new();
    for path in &invocation.arguments.rest {
        grains.insert(path.clone(), look_up(invocation, path));
    }
    sanitized(invocation, grains)
}

fn items(invocation: &Invocation<'_>) -> FunctionResult {
    let grains = invocation.shared.grains().as_map().cloned();
    sanitized(invocation, grains.unwrap_or_default())
}

fn ls(invocation: &Invocation<'_>) -> FunctionResult {
    let grains = invocation.shared.grains();
    let mut names: Vec<String> = Vec::new();
    for (name, _) in grains.as_map().iter().flat_map(|grains| grains.iter()) {
        let name = arguments::text(name);
        names.insert(names.partition_point(|other| *other < name), name);
    }
    Ok(names.into_iter().collect::<Value>().into())
}

fn look_up(invocation: &Invocation<'_>, path: &Value) -> Value {
    let delimiter = invocation.arguments.text("delimiter");
    let grains = invocation.shared.grains();
    let found = traverse::get(&grains, &arguments::text(path), delimiter.as_deref().unwrap_or(":"));
    found.unwrap_or(invocation.arguments.get("default")).clone()
}

fn sanitized(invocation: &Invocation<'_>, mut grains: Map) -> FunctionResult {
    if invocation.arguments.flag("sanitize")? {
        for (name, mask) in MASKS {
            if grains.get(name).is_some() {
                grains.insert(name, mask);
            }
        }
    }
    Ok(Value::Map(grains).into())
}

/// Keeps a grain in the file `grains`, beside the settings.
fn setval(job: &JobContext) -> FunctionResult {
    static EDITOR: Mutex<()> = Mutex::new(());
    let (key, value) = (job.arguments.get("key"), job.arguments.get("val"));
    let path = job.settings.config_dir.join("grains");
    let lock = EDITOR.lock();
    let old = Text::read(&path, None)?;
    let mut grains = match yaml::load(&old.body) {
        Ok(Value::Nil) => Map::new(),
        Ok(Value::Map(grains)) => grains,
        _ => {
            return Err(format!(
                "{} is not a map of grains, and was left as it is",
                path.display()
            )
            .into());
        }
    };
    grains.insert(key.clone(), value.clone());
    if *value == Value::Nil && job.arguments.flag("destructive")? {
        grains.0.retain(|(other, _)| other != key);
    }
    let style = Style { format: Format::Yaml, colour: false, indent: None };
    old.write(&path, &output::render(&grains.into(), &style))?;
    drop(lock);
    let here_only = Map(vec![("refresh_pillar".into(), false.into())]);
    job.call("saltutil.refresh_grains", Vec::new(), here_only)?;
    // The grain is set even if no master can be reached now, so a failure here is ignored.
    if job.arguments.flag("refresh_pillar")? {
        drop(job.call("saltutil.refresh_pillar", Vec::new(), Map::new()));
    }
    crate::job::ok(Map(vec![(key.clone(), value.clone())]))
}

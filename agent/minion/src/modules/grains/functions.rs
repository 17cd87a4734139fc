//! `grains`: reading what the agent has gathered.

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
    system::files::Text,
};

/// What `sanitize` puts in place of each grain that would name the machine.
const MASKS: [(&str, &str); 6] = [
    ("domain", "DOMAINNAME"),
    ("fqdn", "MINION.DOMAINNAME"),
    ("id", "MINION.DOMAINNAME"),
    ("host", "MINION"),
    ("localhost", "MINION"),
    ("nodename", "MINION"),
];

pub(crate) fn get(request: &Invocation<'_>) -> FunctionResult {
    Ok(look_up(request, request.arguments.get("key")).into())
}

pub(crate) fn item(request: &Invocation<'_>) -> FunctionResult {
    let mut grains = Map::new();
    for path in &request.arguments.rest {
        grains.insert(path.clone(), look_up(request, path));
    }
    sanitized(request, grains)
}

pub(crate) fn items(request: &Invocation<'_>) -> FunctionResult {
    let grains = request.shared.grains().as_map().cloned();
    sanitized(request, grains.unwrap_or_default())
}

pub(crate) fn ls(request: &Invocation<'_>) -> FunctionResult {
    let grains = request.shared.grains();
    let mut names: Vec<String> = Vec::new();
    for (name, _) in grains.as_map().iter().flat_map(|grains| grains.iter()) {
        let name = arguments::text(name);
        names.insert(names.partition_point(|other| *other < name), name);
    }
    Ok(names.into_iter().collect::<Value>().into())
}

fn look_up(request: &Invocation<'_>, path: &Value) -> Value {
    let delimiter = request.arguments.text("delimiter");
    let grains = request.shared.grains();
    let found = traverse::get(&grains, &arguments::text(path), delimiter.as_deref().unwrap_or(":"));
    found.unwrap_or(request.arguments.get("default")).clone()
}

fn sanitized(request: &Invocation<'_>, mut grains: Map) -> FunctionResult {
    if request.arguments.flag("sanitize")? {
        for (name, mask) in MASKS {
            if grains.get(name).is_some() {
                grains.insert(name, mask);
            }
        }
    }
    Ok(Value::Map(grains).into())
}

/// Keeps a grain in the file `grains`, beside the settings.
pub(crate) fn setval(work: &JobContext) -> FunctionResult {
    static EDITOR: Mutex<()> = Mutex::new(());
    let (key, value) = (work.arguments.get("key"), work.arguments.get("val"));
    let path = work.settings.config_dir.join("grains");
    let turn = EDITOR.lock();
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
    if *value == Value::Nil && work.arguments.flag("destructive")? {
        grains.0.retain(|(other, _)| other != key);
    }
    let style = Style { format: Format::Yaml, colour: false, indent: None };
    old.write(&path, &output::render(&grains.into(), &style))?;
    drop(turn);
    let here_only = Map(vec![("refresh_pillar".into(), false.into())]);
    work.call("saltutil.refresh_grains", Vec::new(), here_only)?;
    // The grain is set, whether or not a master can be told just now.
    if work.arguments.flag("refresh_pillar")? {
        drop(work.call("saltutil.refresh_pillar", Vec::new(), Map::new()));
    }
    crate::job::ok(Map(vec![(key.clone(), value.clone())]))
}

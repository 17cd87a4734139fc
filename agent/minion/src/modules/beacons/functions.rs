//! The functions of `beacons`. As in Salt, a change lasts until the settings are next read, unless
//! it is saved.

use skosh_api::{policy::BEACONS, schedule::ENABLED};
use skosh_data::{
    diff, map,
    output::is_equal,
    value::{Map, Value},
};
use skosh_host::settings::MinionSettings;

use super::{
    MAX_BEACONS,
    entry::{Entry, KINDS, Options},
    merged, own, too_many,
};
use crate::{
    job::{Failure, FunctionResult, Invocation, JobContext, Return, arguments::text, ok},
    modules::{
        registry::{
            FunctionBodies,
            FunctionBody::{Blocking, Now},
        },
        saved_setting::SavedSetting,
    },
    schedule,
};

pub(super) const BODIES: FunctionBodies = &[
    ("beacons.add", Now(add)),
    ("beacons.delete", Now(delete)),
    ("beacons.disable", Now(|it| switch_all(it, false))),
    ("beacons.disable_beacon", Now(|it| switch(it, false))),
    ("beacons.enable", Now(|it| switch_all(it, true))),
    ("beacons.enable_beacon", Now(|it| switch(it, true))),
    ("beacons.list", Now(list)),
    ("beacons.list_available", Now(|it| listed(it, KINDS.iter().map(|kind| kind.0).collect()))),
    ("beacons.modify", Now(modify)),
    ("beacons.reset", Now(reset)),
    ("beacons.save", Blocking(save)),
];

const SAVED: SavedSetting = SavedSetting { name: BEACONS, file: "beacons.conf" };
const NO_AGENT: &str = " A running agent takes this up only once it is saved and reloaded.";

fn listed(invocation: &Invocation<'_>, value: Value) -> FunctionResult {
    let as_yaml = invocation.arguments.flag("return_yaml")?;
    Ok(Return { value: if as_yaml { SAVED.as_yaml(value).into() } else { value }, retcode: 0 })
}

fn list(invocation: &Invocation<'_>) -> FunctionResult {
    let (given, mut beacons) = (&invocation.arguments, Beacons::of(invocation)?);
    for (flag, source) in
        [("include_pillar", &mut beacons.pillar), ("include_opts", &mut beacons.own)]
    {
        if !given.flag(flag)? {
            source.0.clear();
        }
    }
    let mut all = merged(beacons.pillar, beacons.own);
    for (name, options) in all.0.iter_mut().filter(|(name, _)| name.as_str() != Some(ENABLED)) {
        if let Err(why) = Entry::read(&text(name), options) {
            let mut items = options.as_list().unwrap_or(std::slice::from_ref(options)).to_vec();
            items.push(map! { "error" => why.to_string() });
            *options = items.into();
        }
    }
    listed(invocation, all.into())
}

/// The beacons as they are, and the one that the call names.
struct Beacons {
    own: Map,
    pillar: Map,
    name: String,
}

impl Beacons {
    fn of(invocation: &Invocation<'_>) -> Result<Self, Failure> {
        let (shared, name) = (invocation.shared, invocation.arguments.text("name"));
        let pillar = schedule::policy(shared)?.beacons().unwrap_or_default();
        Ok(Self { own: own(&shared.settings()), pillar, name: name.unwrap_or_default() })
    }

    fn current(&self) -> Option<&Value> {
        self.own.get(&self.name).or(self.pillar.get(&self.name)).filter(|_| self.name != ENABLED)
    }

    /// Why the named beacon cannot be changed, if it is only the pillar's.
    fn obstacle(&self, verb: &str) -> Option<String> {
        let name = &self.name;
        (self.current().is_some() && self.own.get(name).is_none())
            .then(|| format!("Cannot {verb} beacon item {name}, it is configured in pillar."))
    }

    /// Gives the named beacon the call's options, or returns why it would not run with them.
    fn set(&mut self, invocation: &Invocation<'_>, doing: &str) -> Option<String> {
        let (name, options) = (&self.name, invocation.arguments.get("beacon_data"));
        self.own.insert(&name[..], options.clone());
        let mut all = merged(self.pillar.clone(), self.own.clone());
        all.remove(ENABLED);
        let why = match Entry::read(name, options) {
            Ok(_) if name == ENABLED => "that cannot name a beacon".into(),
            Ok(_) if all.len() > MAX_BEACONS => too_many(),
            read => read.err()?,
        };
        Some(format!("Beacon {name} configuration invalid, not {doing}.\n{why}"))
    }
}

fn report(result: bool, comment: String) -> FunctionResult {
    ok(map! { "comment" => comment, "result" => result })
}

/// Puts the settings' beacons into effect and reports `done`, or in a test only reports `forecast`.
fn finish(invocation: &Invocation<'_>, own: Map, [forecast, done]: [String; 2]) -> FunctionResult {
    let (shared, own) = (invocation.shared, Value::from(own));
    SAVED.as_text(&own)?;
    if invocation.arguments.flag("test")? {
        return report(true, forecast);
    }
    let mut settings = (*shared.settings()).clone();
    settings.written.insert(BEACONS, own);
    shared.set_settings(settings);
    let has_agent = shared.daemon().inspect(|daemon| daemon.rearrange_schedule()).is_some();
    report(true, done + if has_agent { "" } else { NO_AGENT })
}

fn comments(name: &str, done: &str, capital: &str) -> [String; 2] {
    [format!("Beacon: {name} would be {done}."), format!("{capital} beacon: {name}.")]
}

fn add(invocation: &Invocation<'_>) -> FunctionResult {
    let mut beacons = Beacons::of(invocation)?;
    if beacons.current().is_some() {
        return report(true, format!("Beacon {} is already configured.", beacons.name));
    } else if let Some(why) = beacons.set(invocation, "adding") {
        return report(false, why);
    }
    finish(invocation, beacons.own, comments(&beacons.name, "added", "Added"))
}

/// A beacon's options as the lines of a diff.
fn lines(options: &Value) -> String {
    let pairs = Options::of("", options).map(|options| options.0.0).unwrap_or_default();
    pairs.iter().map(|(key, value)| [&text(key), ":", &text(value), "\n"].concat()).collect()
}

fn modify(invocation: &Invocation<'_>) -> FunctionResult {
    let (mut beacons, new) = (Beacons::of(invocation)?, invocation.arguments.get("beacon_data"));
    let Some(old) = beacons.current().cloned() else {
        return report(false, format!("Beacon {} is not configured.", beacons.name));
    };
    if is_equal(&old, new) {
        return report(true, format!("Job {} in correct state", beacons.name));
    } else if let Some(why) =
        beacons.obstacle("modify").or_else(|| beacons.set(invocation, "modifying"))
    {
        return report(false, why);
    }
    let mut done =
        finish(invocation, beacons.own, comments(&beacons.name, "modified", "Modified"))?;
    if let Value::Map(fields) = &mut done.value {
        fields.insert("changes", map! { "diff" => diff::of_texts(&lines(&old), &lines(new)) });
    }
    Ok(done)
}

fn delete(invocation: &Invocation<'_>) -> FunctionResult {
    let mut beacons = Beacons::of(invocation)?;
    if let Some(why) = beacons.obstacle("delete") {
        return report(false, why);
    }
    beacons.own.remove(&beacons.name);
    finish(invocation, beacons.own, comments(&beacons.name, "deleted", "Deleted"))
}

fn words(is_on: bool) -> (&'static str, &'static str) {
    if is_on { ("enable", "Enabled") } else { ("disable", "Disabled") }
}

fn switch(invocation: &Invocation<'_>, is_on: bool) -> FunctionResult {
    let (mut beacons, (verb, capital)) = (Beacons::of(invocation)?, words(is_on));
    let name = beacons.name.clone();
    let Some(options) = beacons.current() else {
        return report(false, format!("Beacon {name} is not currently configured."));
    };
    if let Some(why) = beacons.obstacle(verb) {
        return report(false, why);
    }
    let mut options = Options::of(&name, options)?;
    options.0.insert(ENABLED, is_on);
    beacons.own.insert(&name[..], options.into_list());
    let forecast = format!("Beacon {name} would be {verb}d.");
    finish(invocation, beacons.own, [forecast, format!("{capital} beacon {name} on minion.")])
}

fn switch_all(invocation: &Invocation<'_>, is_on: bool) -> FunctionResult {
    let (mut own, (verb, capital)) = (own(&invocation.shared.settings()), words(is_on));
    own.insert(ENABLED, is_on);
    let forecast = format!("Beacons would be {verb}d.");
    finish(invocation, own, [forecast, format!("{capital} beacons on minion.")])
}

fn reset(invocation: &Invocation<'_>) -> FunctionResult {
    let comments = ["Beacons would be reset.", "Beacon configuration reset."];
    finish(invocation, Map::new(), comments.map(String::from))
}

/// The beacons with each option once. Where two files have the same beacon, its lists are joined.
fn without_repeats(mut beacons: Map) -> Value {
    for (_, given) in beacons.0.iter_mut().filter(|(_, given)| given.as_list().is_some()) {
        if let Ok(options) = Options::of("", given) {
            *given = options.into_list();
        }
    }
    beacons.into()
}

fn save(job: &JobContext) -> FunctionResult {
    let now =
        job.on_agent_thread(|it, _| without_repeats(own(&it.shared.settings())), Value::Nil)?;
    let path = SAVED.write(job, &SAVED.as_text(&now)?)?;
    let next = MinionSettings::load_in_time(&job.settings.config_dir);
    if !is_equal(&without_repeats(own(&next.map_err(|error| error.to_string())?.settings)), &now) {
        let why = "but another settings file has beacons too, and will change them when it is \
                   next read. Move them out of that file";
        return Err(format!("Beacons saved to {path}, {why}").into());
    }
    report(true, format!("Beacons saved to {path}."))
}

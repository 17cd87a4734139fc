//! A master's settings for top files, pillar and renderers.

use skosh_data::{
    merge::Strategy,
    output::{is_truthy, python_repr, python_str},
    value::{Map, Value},
};

use crate::{
    error::{Error, invalid},
    jinja::{JinjaOptions, JinjaSettings},
};

const PILLAR_STRATEGY: &str = "pillar_source_merging_strategy";

#[derive(Clone, Debug, PartialEq)]
pub struct Rules {
    /// The renderers of a file whose first line names none.
    pub(crate) renderer: Pipeline,
    /// The path of each top file, for pillar as for states.
    pub(crate) state_top: String,
    /// The one environment whose top file is read.
    pub(crate) state_top_saltenv: Option<String>,
    pub(crate) top_strategy: TopStrategy,
    pub(crate) env_order: Vec<String>,
    pub(crate) state_auto_order: bool,
    pub(crate) failhard: bool,
    pub(crate) pillar: PillarRules,
}

/// `top_file_merging_strategy`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum TopStrategy {
    Merge,
    MergeAll,
    Same { default_top: String },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PillarRules {
    pub(crate) pillarenv: Option<String>,
    pub(crate) pillarenv_from_saltenv: bool,
    pub(crate) strategy: Strategy,
    /// The merging strategy `none`, by which only the `saltenv`'s top file is read.
    pub(crate) has_one_top: bool,
    pub(crate) includes_override_sls: bool,
    /// The path of keys to each part of the pillar that is decrypted.
    pub(crate) decrypt: Vec<Vec<String>>,
}

/// The renderers that a file passes through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Pipeline {
    pub(crate) jinja: bool,
    pub(crate) json: bool,
    pub(crate) gpg: bool,
}

impl Pipeline {
    const DEFAULT: Self = Self { jinja: true, json: false, gpg: false };

    /// The renderers that the first line of `text` names, or else these.
    pub(crate) fn unless_named_in(self, text: &str) -> Result<Self, Error> {
        Self::named_in(text).map_or(Ok(self), Self::parse)
    }

    /// The first line of `text`, if it names renderers.
    pub(crate) fn named_in(text: &str) -> Option<&str> {
        // `#!/usr/bin/env ...` is only a comment to Salt.
        text.lines().next()?.strip_prefix("#!").filter(|line| !line.starts_with('/'))
    }

    pub(crate) fn parse(line: &str) -> Result<Self, Error> {
        let mut names: Vec<&str> = line.split('|').map(str::trim).collect();
        let gpg = names.pop_if(|last| *last == "gpg").is_some();
        match names[..] {
            ["jinja", "yaml"] | ["yaml_jinja"] => Ok(Self { jinja: true, json: false, gpg }),
            ["jinja", "json"] | ["json_jinja"] => Ok(Self { jinja: true, json: true, gpg }),
            [format @ ("yaml" | "json")] => Ok(Self { jinja: false, json: format == "json", gpg }),
            _ => Err(invalid!("the renderer '{}' is not supported", line.trim())),
        }
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            renderer: Pipeline::DEFAULT,
            state_top: "top.sls".into(),
            state_top_saltenv: None,
            top_strategy: TopStrategy::Merge,
            env_order: Vec::new(),
            state_auto_order: true,
            failhard: false,
            pillar: PillarRules {
                pillarenv: None,
                pillarenv_from_saltenv: false,
                strategy: Strategy::Recurse,
                has_one_top: false,
                includes_override_sls: false,
                decrypt: Vec::new(),
            },
        }
    }
}

/// A setting whose value Skosh cannot honour.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the setting `{name}` has a value that is not supported: {why}")]
pub struct BadSetting {
    pub name: &'static str,
    why: String,
}

impl Rules {
    /// The path of the top file within an environment.
    pub fn state_top(&self) -> &str {
        &self.state_top
    }

    /// How the settings of a master or of a minion have pillar merged.
    pub fn pillar_strategy(settings: &Map) -> Result<Strategy, BadSetting> {
        let from = Settings(settings);
        match from.text(PILLAR_STRATEGY).as_deref().unwrap_or("smart") {
            "smart" | "recurse" if from.flag("pillar_merge_lists") => {
                Ok(Strategy::RecurseAndJoinLists)
            }
            "smart" | "recurse" | "none" => Ok(Strategy::Recurse),
            "overwrite" => Ok(Strategy::Overwrite),
            _ => Err(from.expected(PILLAR_STRATEGY, "smart, recurse, overwrite or none")),
        }
    }

    /// Reads the settings of a master, which may be a Salt master.
    pub fn read(settings: &Map) -> Result<Self, BadSetting> {
        let (from, default) = (Settings(settings), Self::default());
        let renderer = from.text("renderer").map(|line| Pipeline::parse(&line)).transpose();
        let state_top = from.text("state_top").unwrap_or(default.state_top);
        let top_strategy = match from.text("top_file_merging_strategy").as_deref() {
            None | Some("merge") => TopStrategy::Merge,
            Some("merge_all") => TopStrategy::MergeAll,
            Some("same") => {
                TopStrategy::Same { default_top: from.text("default_top").unwrap_or("base".into()) }
            }
            Some(_) => {
                return Err(from.expected("top_file_merging_strategy", "merge, merge_all or same"));
            }
        };
        let env_order = match from.get("env_order") {
            None => Vec::new(),
            Some(Value::List(names)) => names.iter().map(python_str).collect(),
            Some(_) => return Err(from.expected("env_order", "a list")),
        };
        Ok(Self {
            renderer: renderer.map_err(|why| bad("renderer", why))?.unwrap_or(default.renderer),
            state_top: state_top.trim_start_matches("salt://").trim_start_matches('/').into(),
            state_top_saltenv: from.text("state_top_saltenv"),
            top_strategy,
            env_order,
            state_auto_order: settings.get("state_auto_order").is_none_or(is_truthy),
            failhard: from.flag("failhard"),
            pillar: PillarRules::read(from)?,
        })
    }
}

impl PillarRules {
    fn read(from: Settings<'_>) -> Result<Self, BadSetting> {
        Ok(Self {
            pillarenv: from.text("pillarenv"),
            pillarenv_from_saltenv: from.flag("pillarenv_from_saltenv"),
            strategy: Rules::pillar_strategy(from.0)?,
            has_one_top: from.text(PILLAR_STRATEGY).is_some_and(|name| name == "none"),
            includes_override_sls: from.flag("pillar_includes_override_sls"),
            decrypt: paths_to_decrypt(from)?,
        })
    }
}

/// `decrypt_pillar` is a map from paths to renderers, or a list of paths and of such maps.
fn paths_to_decrypt(from: Settings<'_>) -> Result<Vec<Vec<String>>, BadSetting> {
    const NAME: &str = "decrypt_pillar";
    let entries = |item: &Value| match item {
        Value::Map(map) => map.0.clone(),
        path => vec![(path.clone(), Value::Nil)],
    };
    let entries = match from.get(NAME) {
        None => return Ok(Vec::new()),
        Some(Value::List(items)) => items.iter().flat_map(entries).collect(),
        Some(other) => entries(other),
    };
    let allowed = from.get("decrypt_pillar_renderers").and_then(Value::as_list);
    if allowed.is_some_and(|names| !names.contains(&"gpg".into())) {
        return Err(from.expected("decrypt_pillar_renderers", "a list with gpg in it"));
    }
    let default = from.text("decrypt_pillar_default").unwrap_or("gpg".into());
    let delimiter = from.text("decrypt_pillar_delimiter").unwrap_or(":".into());
    let path = |(path, renderer): &(Value, Value)| match if is_truthy(renderer) {
        python_str(renderer)
    } else {
        default.clone()
    } {
        name if name != "gpg" => Err(bad(NAME, format!("it can use only gpg, not '{name}'"))),
        _ => Ok(python_str(path).split(&delimiter).map(String::from).collect()),
    };
    entries.iter().map(path).collect()
}

impl JinjaSettings {
    /// Reads `jinja_env`, `jinja_sls_env`, their two older forms, and `allow_undefined`.
    pub fn read(settings: &Map) -> Result<Self, BadSetting> {
        let from = Settings(settings);
        let options = |name| {
            let mut options = match from.get(name) {
                None => JinjaOptions::default(),
                Some(Value::Map(map)) => {
                    JinjaOptions::from_map(map).map_err(|why| bad(name, why))?
                }
                Some(_) => return Err(from.expected(name, "a map")),
            };
            options.trim_blocks |= from.flag("jinja_trim_blocks");
            options.lstrip_blocks |= from.flag("jinja_lstrip_blocks");
            Ok(options)
        };
        Ok(Self {
            sls: options("jinja_sls_env")?,
            files: options("jinja_env")?,
            allow_undefined: from.flag("allow_undefined"),
        })
    }
}

fn bad(name: &'static str, why: impl ToString) -> BadSetting {
    BadSetting { name, why: why.to_string() }
}

/// As in Salt, a setting that is empty or false counts as absent.
#[derive(Clone, Copy)]
struct Settings<'a>(&'a Map);

impl<'a> Settings<'a> {
    fn get(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).filter(|value| is_truthy(value))
    }

    fn flag(self, name: &str) -> bool {
        self.get(name).is_some()
    }

    fn text(self, name: &str) -> Option<String> {
        self.get(name).map(python_str)
    }

    fn expected(self, name: &'static str, wanted: &str) -> BadSetting {
        let found = self.get(name).map(python_repr).unwrap_or_default();
        bad(name, format!("expected {wanted}, not {found}"))
    }
}

//! A plain value as a whole JSON or YAML file, for `file.serialize`.

use skosh_data::{
    output::python_str,
    value::{Map, Value as Plain},
};

use super::{json::Json, yaml::Yaml};
use crate::jinja::{
    budget,
    error::Result,
    python::{Arguments, convert},
};

/// `options` are those of `json.dumps`.
pub(crate) fn json(data: &Plain, options: &Map) -> std::result::Result<String, String> {
    let options = Json::with_options(arguments(options), false);
    told(options.and_then(|json| json.dump(&convert::import(data))))
}

/// `options` are those of PyYAML's `dump`.
pub(crate) fn yaml(data: &Plain, options: &Map) -> std::result::Result<String, String> {
    let options = Yaml::with_options(arguments(options));
    told(options.and_then(|yaml| yaml.dump(&convert::import(data))))
}

/// A document has the budget of a template.
fn arguments(options: &Map) -> Arguments {
    budget::begin();
    let named = options.iter().map(|(name, it)| (python_str(name).into(), convert::import(it)));
    Arguments { positional: Vec::new(), named: named.collect() }
}

fn told(text: Result<String>) -> std::result::Result<String, String> {
    text.map_err(|error| error.to_string())
}

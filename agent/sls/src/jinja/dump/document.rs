//! A plain value as a whole JSON or YAML file, for `file.serialize`.

use skosh_data::{
    output::python_str,
    value::{Map, Value as Plain},
};

use super::{json::Json, yaml::Yaml};
use crate::{
    Error,
    jinja::{
        self, budget,
        python::{Arguments, convert},
    },
};

/// `options` are those of `json.dumps`.
pub(crate) fn json(data: &Plain, options: &Map) -> Result<String, Error> {
    let options = Json::with_options(arguments(options), false);
    told(options.and_then(|json| json.dump(&convert::import(data))))
}

/// `options` are those of PyYAML's `dump`.
pub(crate) fn yaml(data: &Plain, options: &Map) -> Result<String, Error> {
    let options = Yaml::with_options(arguments(options));
    told(options.and_then(|yaml| yaml.dump(&convert::import(data))))
}

/// A document has the budget of a template.
fn arguments(options: &Map) -> Arguments {
    budget::begin();
    let named = options.iter().map(|(name, it)| (python_str(name).into(), convert::import(it)));
    Arguments { positional: Vec::new(), named: named.collect() }
}

fn told(text: jinja::Result<String>) -> Result<String, Error> {
    text.map_err(|error| Error::Invalid(error.to_string()))
}

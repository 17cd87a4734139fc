//! The filters that write and read YAML, JSON and their kin.

use super::Filter::{self, Bare, Plain};
use crate::jinja::{
    budget,
    dump::{
        json::Json,
        pretty, xml,
        yaml::{self, Unicode, Yaml},
    },
    error::{Error, Result, fail},
    python::{Arguments, Value, convert, print},
};

/// Parsing a byte takes about as long as this many are copied in.
const PARSING_COST: usize = 64;

pub(super) fn find(name: &str) -> Option<Filter> {
    Some(match name {
        "yaml" => Plain(|value, arguments| dump_yaml(value, arguments, true)),
        "dict_to_sls_yaml_params" => Plain(|dict, arguments| {
            let items = dict.expect_dict()?.pairs()?.into_iter().map(|pair| Value::dict([pair]));
            dump_yaml(&Value::list(items.collect::<Result<Vec<_>>>()?)?, arguments, false)
        }),
        "json" => Plain(|value, arguments| {
            let [sorts, indent] = arguments.bind(["sort_keys", "indent"])?;
            Json::new(sorts.flag(true)?, indent.given())?.dump(value).map(markup)
        }),
        "tojson" => Plain(|value, options| {
            let json = Json::with_options(options, true)?.dump(value)?;
            let escape =
                |json: String, c: char| json.replace(c, &format!("\\u{:04x}", u32::from(c)));
            Ok(['<', '>', '&', '\''].into_iter().fold(json, escape).into())
        }),
        "xml" => Bare(|value| xml::dump(value).map(markup)),
        "python" => Bare(|value| pretty::format(value).map(markup)),
        "pprint" => Bare(|value| pretty::format(value).map(Value::from)),
        "yaml_dquote" => {
            Bare(|value| Ok(yaml::double_quoted(&print::str(value)?, Unicode::Escaped).into()))
        }
        "yaml_squote" => Bare(|value| Ok(yaml::single_quoted(&print::str(value)?).into())),
        "yaml_encode" => Bare(|value| match value {
            Value::Str(text) => Ok(yaml::double_quoted(text, Unicode::Escaped).into()),
            Value::Bytes(bytes) => Ok(yaml::base64_lines(bytes).into()),
            _ if value.defined()?.is_iterable() => {
                fail!("yaml_encode() only works with YAML scalar data")
            }
            _ => yaml::word(value).map(Value::from),
        }),
        "load_yaml" => Bare(load_yaml),
        "load_json" => Bare(load_json),
        "load_text" => Bare(load_text),
        _ => return None,
    })
}

fn markup(text: String) -> Value {
    Value::Markup(text.into())
}

fn dump_yaml(value: &Value, arguments: Arguments, is_usually_flow: bool) -> Result<Value> {
    let [flow] = arguments.bind(["flow_style"])?;
    let flow = flow.or(is_usually_flow);
    let is_flow = if flow.is_none() { None } else { Some(flow.is_true()?) };
    Ok(markup(Yaml { is_flow, ..Yaml::default() }.dump(value)?.trim().to_owned()))
}

/// An imported template stands for its output.
fn load_text(value: &Value) -> Result<Value> {
    match value.defined()? {
        Value::Object(_) => print::str(value).map(Value::from),
        _ => Ok(value.clone()),
    }
}

fn load<E: ToString>(
    value: &Value,
    parse: fn(&str) -> std::result::Result<skosh_data::value::Value, E>,
) -> Result<Value> {
    let text = load_text(value)?;
    let text = str::from_utf8(text.expect_bytes()?).map_err(Error::new)?;
    budget::scan(text.len() * PARSING_COST)?;
    parse(text).map(|plain| convert::import(&plain)).map_err(Error::new)
}

pub(crate) fn load_yaml(value: &Value) -> Result<Value> {
    load(value, skosh_data::yaml::load)
}

pub(crate) fn load_json(value: &Value) -> Result<Value> {
    load(value, skosh_data::json::parse)
}

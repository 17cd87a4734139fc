//! The request `winrepo`, by which a Windows minion learns of the packages that it can install.
//!
//! The master renders the definitions for that minion, and sends only those that the request is
//! about. A template's [questions](crate::render) come as they do for `state.compile`.

use skosh_data::{
    map,
    value::{Map, Value},
};

use crate::requests::Compile;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The environment, and the minion's settings and static grains.
    pub run: Compile,
    pub subject: Subject,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    /// The packages of these names.
    Named(Vec<Value>),
    /// The packages that Windows lists under these names. Every file is rendered to find them.
    Installed(Vec<Value>),
    /// The whole definition of one version of a package.
    Definition { name: String, version: String },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// Each package has a map whose keys are its versions, the oldest first. A value is the name
    /// under which Windows lists that version, or its definition if that was asked for.
    pub packages: Map,
    /// How many files were rendered.
    pub total: u32,
    /// The errors of those that failed, by their paths.
    pub errors: Map,
}

impl Request {
    pub fn into_value(self) -> Value {
        let run = self.run.into_value();
        match self.subject {
            Subject::Named(names) => map! { "run" => run, "names" => names },
            Subject::Installed(names) => map! { "run" => run, "installed" => names },
            Subject::Definition { name, version } => {
                map! { "run" => run, "name" => name, "version" => version }
            }
        }
    }

    pub fn from_value(body: &Value) -> Option<Self> {
        let list = |key| Some(body.get(key)?.as_list()?.to_vec());
        let text = |key| Some(body.get(key)?.as_str()?.to_owned());
        let subject = match (list("names"), list("installed")) {
            (Some(names), _) => Subject::Named(names),
            (_, Some(names)) => Subject::Installed(names),
            _ => Subject::Definition { name: text("name")?, version: text("version")? },
        };
        Some(Self { run: Compile::from_value(body.get("run")?)?, subject })
    }
}

impl Reply {
    pub fn into_value(self) -> Value {
        map! { "packages" => self.packages, "total" => self.total, "errors" => self.errors }
    }

    pub fn from_value(reply: &Value) -> Option<Self> {
        Some(Self {
            packages: reply.get("packages")?.as_map()?.clone(),
            total: reply.get("total")?.as_int()?.try_into().ok()?,
            errors: reply.get("errors")?.as_map()?.clone(),
        })
    }
}

//! Which minions a job is for: Salt's target types, with Salt's meanings.
//!
//! A target is parsed once and then tried on each minion. Where Salt would match nobody because
//! the target is malformed, parsing fails and says why.

mod compound;
mod data;
mod parser;
mod pattern;
mod subnet;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use skosh_data::{
    glob,
    output::python_str,
    text::quoted,
    value::{Map, Value},
};

use self::{data::Query, parser::Parser, pattern::Regex, subnet::Subnet};

/// The most bytes in a target, with its nodegroups written out. It is enough to list a whole fleet.
pub const MAX_LEN: usize = 2 << 20;
/// The most bytes in one pattern.
pub const MAX_PATTERN_LEN: usize = 4096;
/// The most matchers in a compound target.
pub const MAX_TERMS: usize = 1024;
/// The most of those that may be regular expressions, which are costly to build.
pub const MAX_REGEXES: usize = 32;
/// The deepest nesting of brackets and nodegroups.
pub const MAX_DEPTH: usize = 32;
/// The most delimiters in a grain or pillar pattern. Each can double the ways to read it.
pub const MAX_DELIMITERS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Glob,
    List,
    Pcre,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    PillarExact,
    Ipcidr,
    Compound,
    Nodegroup,
}

impl Kind {
    pub const ALL: [Self; 11] = [
        Self::Glob,
        Self::List,
        Self::Pcre,
        Self::Grain,
        Self::GrainPcre,
        Self::Pillar,
        Self::PillarPcre,
        Self::PillarExact,
        Self::Ipcidr,
        Self::Compound,
        Self::Nodegroup,
    ];

    /// Salt's `tgt_type`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Glob => "glob",
            Self::List => "list",
            Self::Pcre => "pcre",
            Self::Grain => "grain",
            Self::GrainPcre => "grain_pcre",
            Self::Pillar => "pillar",
            Self::PillarPcre => "pillar_pcre",
            Self::PillarExact => "pillar_exact",
            Self::Ipcidr => "ipcidr",
            Self::Compound => "compound",
            Self::Nodegroup => "nodegroup",
        }
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|kind| kind.name() == name)
            .ok_or_else(|| Error::UnknownKind(name.into()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(
        "{} is not a target type; use one of {}",
        quoted(.0), Kind::ALL.map(Kind::name).join(", ")
    )]
    UnknownKind(String),
    #[error("the {} target {} is wrong: {fault}", .kind.name(), quoted(.expression))]
    Wrong { kind: Kind, expression: String, fault: Fault },
}

/// What is wrong with a target's expression.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("it is empty")]
    Empty,
    #[error("it is longer than {} MiB", MAX_LEN >> 20)]
    TooLong,
    #[error("a pattern can be at most {MAX_PATTERN_LEN} bytes long")]
    PatternTooLong,
    #[error("a pattern can have at most {MAX_DELIMITERS} delimiters")]
    TooManyDelimiters,
    #[error("it has more than {MAX_TERMS} matchers; name many ids with L@")]
    TooManyTerms,
    #[error("it has more than {MAX_REGEXES} regular expressions; join some with '|'")]
    TooManyRegexes,
    #[error("it nests more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("in nodegroup {}, {}", quoted(.0), .1)]
    InNodegroup(String, Box<Fault>),
    /// Something that Salt may well understand, as a finished clause.
    #[error("{0}")]
    Unsupported(String),
    /// Any other mistake, as a finished clause.
    #[error("{0}")]
    Syntax(String),
}

impl Fault {
    /// Whether the fault is the author's, so that Salt would match nobody.
    fn is_mistake(&self) -> bool {
        match self {
            Self::InNodegroup(_, fault) => fault.is_mistake(),
            fault => matches!(fault, Self::Empty | Self::Syntax(_)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Target {
    rule: Rule,
    needs_grains: bool,
    needs_pillar: bool,
}

#[derive(Clone, Debug)]
enum Rule {
    Glob(String),
    /// The ids are sorted, without repeats.
    List(Vec<String>),
    Regex(Regex),
    Grain(Query),
    Pillar(Query),
    Subnet(Subnet),
    Not(Box<Rule>),
    All(Vec<Rule>),
    Any(Vec<Rule>),
}

impl Target {
    /// `expression` is text, or for a list or compound target also a list of words. `delimiter`
    /// separates the steps of a grain or pillar target, and is usually `:`.
    pub fn parse(
        kind: Kind,
        expression: &Value,
        delimiter: &str,
        nodegroups: &Map,
    ) -> Result<Self, Error> {
        Parser::new(nodegroups).target(kind, expression, delimiter).map_err(|fault| Error::Wrong {
            kind,
            expression: python_str(expression),
            fault,
        })
    }

    /// Reads a line of a top file, which must not keep the other lines from working. As in Salt, a
    /// matcher or an expression with a mistake matches nobody. The mistakes are returned too.
    pub fn parse_leniently(
        kind: Kind,
        text: &str,
        nodegroups: &Map,
    ) -> Result<(Self, Vec<Error>), Error> {
        let error = |fault| Error::Wrong { kind, expression: text.into(), fault };
        let mut parser = Parser::lenient(nodegroups);
        let target = match parser.target(kind, &text.into(), ":") {
            Ok(target) => target,
            Err(fault) => {
                parser.tolerate(fault).map_err(error)?;
                Self { rule: Rule::NOBODY, needs_grains: false, needs_pillar: false }
            }
        };
        Ok((target, parser.into_mistakes().into_iter().map(error).collect()))
    }

    /// Has every pillar matcher compare whole values, as Salt does for a minion that reads the
    /// mine. With patterns it could spell out another minion's secrets.
    pub fn with_exact_pillar(mut self) -> Self {
        self.rule.make_pillar_exact();
        self
    }

    /// `grains` and `pillar` may be [`Value::Nil`] unless they are needed.
    pub fn matches(&self, id: &str, grains: &Value, pillar: &Value) -> bool {
        self.rule.matches(id, grains, pillar)
    }

    pub fn needs_grains(&self) -> bool {
        self.needs_grains
    }

    pub fn needs_pillar(&self) -> bool {
        self.needs_pillar
    }

    /// The ids, in order of name, of a target that is nothing but a list.
    pub fn listed(&self) -> Option<&[String]> {
        if let Rule::List(ids) = &self.rule { Some(ids) } else { None }
    }
}

impl Rule {
    const NOBODY: Self = Self::Any(Vec::new());

    fn make_pillar_exact(&mut self) {
        match self {
            Self::Pillar(query) => query.make_exact(),
            Self::Not(rule) => rule.make_pillar_exact(),
            Self::All(rules) | Self::Any(rules) => {
                rules.iter_mut().for_each(Self::make_pillar_exact)
            }
            _ => {}
        }
    }

    fn matches(&self, id: &str, grains: &Value, pillar: &Value) -> bool {
        let holds = |rule: &Self| rule.matches(id, grains, pillar);
        match self {
            Self::Glob(pattern) => glob::matches(pattern, id),
            Self::List(ids) => ids.binary_search_by(|listed| listed.as_str().cmp(id)).is_ok(),
            Self::Regex(regex) => regex.matches(id),
            Self::Grain(query) => query.matches(grains),
            Self::Pillar(query) => query.matches(pillar),
            Self::Subnet(subnet) => subnet.matches(grains),
            Self::Not(rule) => !holds(rule),
            Self::All(rules) => rules.iter().all(holds),
            Self::Any(rules) => rules.iter().any(holds),
        }
    }
}

//! A template as it is rendered. Unlike minijinja's tree it owns its text, so macros can keep it.

use std::sync::Arc;

use crate::jinja::{
    error::Result,
    filters::Filter,
    python::{Text, Value, compare::Comparison, operators::Operator},
};

pub(crate) struct Template {
    pub(crate) path: Arc<str>,
    pub(crate) body: Body,
    /// Every block, however deeply it is nested.
    pub(crate) blocks: Vec<Arc<Block>>,
}

pub(crate) type Body = Vec<Statement>;

pub(crate) struct Statement {
    pub(crate) line: usize,
    pub(crate) tag: Tag,
}

pub(crate) enum Tag {
    Text(String),
    Print(Expr),
    Do(Expr),
    /// The branches of `if` and `elif`, and the body of `else`.
    If(Vec<Branch>, Body),
    For(Arc<For>),
    Break,
    Continue,
    Set(Target, Expr),
    /// A `set` block, or without a target a `filter` block.
    Capture(Option<Target>, Vec<Applied>, Body),
    With(Vec<(Target, Expr)>, Body),
    AutoEscape(Expr, Body),
    Macro(Arc<Macro>),
    /// A `call` block, whose body is the macro `caller`.
    Call(Call, Arc<Macro>),
    Include {
        source: Source,
        ignores_missing: bool,
    },
    /// `loader` is the filter that `import_yaml` and its kin put the output through.
    Import {
        source: Source,
        name: Text,
        loader: Option<Applied>,
    },
    /// Each name comes with the one that it is to have.
    From(Source, Vec<(Text, Text)>),
    Extends(Expr),
    Block(Arc<Block>),
}

pub(crate) struct Branch {
    pub(crate) line: usize,
    pub(crate) condition: Expr,
    pub(crate) body: Body,
}

pub(crate) struct For {
    pub(crate) target: Target,
    pub(crate) items: Expr,
    pub(crate) condition: Option<Expr>,
    pub(crate) is_recursive: bool,
    pub(crate) body: Body,
    pub(crate) otherwise: Body,
}

pub(crate) struct Macro {
    pub(crate) path: Arc<str>,
    pub(crate) name: Text,
    /// Each parameter, and its default.
    pub(crate) parameters: Vec<(Text, Option<Expr>)>,
    pub(crate) mentions: Mentions,
    pub(crate) body: Body,
}

/// A macro takes further arguments only if its body names the variable that would hold them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mentions {
    pub(crate) varargs: bool,
    pub(crate) kwargs: bool,
    pub(crate) caller: bool,
}

pub(crate) struct Block {
    pub(crate) path: Arc<str>,
    pub(crate) name: Text,
    /// It sees the variables of the loops around it.
    pub(crate) is_scoped: bool,
    pub(crate) is_required: bool,
    pub(crate) body: Body,
}

/// The template that a tag includes or imports.
pub(crate) struct Source {
    pub(crate) name: Expr,
    pub(crate) has_context: bool,
}

/// What stands to the left of `=` or `in`.
pub(crate) enum Target {
    Name(Text),
    /// A namespace and its attribute.
    Attribute(Text, Text),
    Tuple(Vec<Target>),
}

pub(crate) enum Expr {
    Constant(Value),
    Name(Text),
    List(Vec<Expr>),
    Tuple(Vec<Expr>),
    Dict(Vec<[Expr; 2]>),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Concat(Vec<Expr>),
    Arithmetic(Operator, Box<[Expr; 2]>),
    /// A chain such as `a < b <= c`.
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Attribute(Box<Expr>, Text),
    Item(Box<[Expr; 2]>),
    /// The sequence, and then the start, the stop and the step.
    Slice(Box<Expr>, Box<[Option<Expr>; 3]>),
    Call(Box<Call>),
    Apply(Box<Expr>, Applied),
}

pub(crate) struct Call {
    pub(crate) callee: Expr,
    pub(crate) arguments: Vec<Argument>,
}

/// A filter or a test, with its arguments.
pub(crate) struct Applied {
    /// An unknown name is an error only if it is reached.
    pub(crate) filter: Result<Filter>,
    /// Whether it writes its value as YAML or JSON.
    pub(crate) serialises: bool,
    pub(crate) arguments: Vec<Argument>,
}

pub(crate) enum Argument {
    Positional(Expr),
    Named(Text, Expr),
    /// `*items`
    Spread(Expr),
    /// `**entries`
    SpreadNamed(Expr),
}

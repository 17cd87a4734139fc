//! Jinja as Salt has it, on minijinja.

mod arguments;
mod data;
mod filters;
mod methods;
mod modules;
mod options;
mod rewrite;
mod serialize;
mod text;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicUsize},
};

pub(crate) use filters::hex_digest;
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, OutputSpan, OutputSpanKind, UndefinedBehavior,
    Value, syntax::SyntaxConfig,
};
pub(crate) use modules::runs_on_master;
pub use options::{JinjaOptions, JinjaSettings};
pub(crate) use rewrite::Tokens;
use skosh_data::{
    json,
    value::{Map, Value as Plain},
};

use crate::{MAX_FUEL, MAX_TEXT, Machine, Site, error::Limit, tree};

type Result<T> = std::result::Result<T, Error>;

/// This prefix marks the name of a template that is imported without context.
const NO_CONTEXT: &str = "<apart>";

fn fail<T>(message: impl ToString) -> Result<T> {
    Err(Error::new(ErrorKind::InvalidOperation, message.to_string()))
}

/// What every template of one compilation shares.
pub(crate) struct Globals {
    pub(crate) site: Site,
    pub(crate) plain_pillar: Plain,
    machine: Option<Arc<dyn Machine>>,
    machine_calls: AtomicUsize,
    grains: Value,
    pillar: Value,
    opts: Value,
}

impl Globals {
    pub(crate) fn matches(
        &self,
        kind: &str,
        target: &str,
    ) -> std::result::Result<bool, crate::Error> {
        self.site
            .matcher
            .matches(kind, target, &self.site.minion, &self.plain_pillar)
            .map_err(crate::Error::Callback)
    }

    pub(crate) fn is_windows(&self) -> bool {
        self.site.minion.grains.get("kernel").and_then(Plain::as_str) == Some("Windows")
    }
}

/// Rendered text that knows where its lines came from.
pub(crate) struct Rendered {
    pub(crate) text: String,
    spans: Vec<OutputSpan>,
}

impl Rendered {
    pub(crate) fn as_is(text: String) -> Self {
        Self { text, spans: Vec::new() }
    }

    /// The template, and the line in it, that produced the start of a line of the text.
    pub(crate) fn origin(&self, line: usize) -> Option<(&str, usize)> {
        let start: usize =
            self.text.split_inclusive('\n').take(line.max(1) - 1).map(str::len).sum();
        let span = self.spans.iter().rfind(|span| span.output_range().start <= start)?;
        let within = match span.kind() {
            OutputSpanKind::Raw => self.text.get(span.output_range().start..start)?,
            _ => "",
        };
        Some((
            span.name().trim_start_matches(NO_CONTEXT),
            span.line() + within.matches('\n').count(),
        ))
    }
}

pub(crate) struct Jinja {
    pub(crate) globals: Arc<Globals>,
    /// Engines are cached so that a map file is parsed once, however many files import it.
    engines: HashMap<(String, JinjaOptions), Environment<'static>>,
    settings: JinjaSettings,
}

impl Jinja {
    pub(crate) fn new(
        site: Site,
        pillar: Plain,
        opts: Map,
        machine: Option<Arc<dyn Machine>>,
        settings: JinjaSettings,
    ) -> Self {
        let as_dict =
            |plain: &Plain| data::import(&plain.as_map().cloned().unwrap_or_default().into());
        let globals = Globals {
            grains: as_dict(&site.minion.grains),
            pillar: as_dict(&pillar),
            opts: data::import(&opts.into()),
            machine_calls: AtomicUsize::new(0),
            plain_pillar: pillar,
            site,
            machine,
        };
        Self { globals: Arc::new(globals), engines: HashMap::new(), settings }
    }

    /// An error names the file and the line.
    pub(crate) fn render(
        &mut self,
        env: &str,
        path: &str,
        source: &str,
        variables: &Map,
    ) -> std::result::Result<Rendered, crate::Error> {
        let is_sls = variables.get("sls").is_some_and(|sls| sls.as_str() != Some(""));
        let mut options = if is_sls { &self.settings.sls } else { &self.settings.files }.clone();
        let source = match source.strip_prefix("#jinja2:") {
            Some(rest) => {
                let (header, body) = rest.split_once('\n').unwrap_or((rest, ""));
                let header = json::parse(header)?;
                for (name, value) in header.as_map().into_iter().flat_map(Map::iter) {
                    options.set(name.as_str().unwrap_or_default(), value)?;
                }
                &format!("{{#\n#}}{body}")
            }
            None => source,
        };
        let (syntax, key) = (options.syntax()?, (env.to_owned(), options));
        let engine = self.engines.entry(key).or_insert_with(|| engine(&self.globals, env, syntax));
        let variables = template_variables(path).0.into_iter().chain(variables.iter().cloned());
        let context = data::import(&Map(variables.collect()).into());
        let rewritten = rewrite::rewrite(source, engine.syntax());
        let (mut text, spans) = engine
            .template_from_named_str(path, &rewritten)
            .and_then(|template| template.render_with_spans(context))
            .map_err(|error| crate::Error::Invalid(describe(path, &error)))?;
        if source.ends_with('\n') {
            text.push('\n');
        }
        if text.len() > MAX_TEXT {
            return Err(Limit::RenderedLength(path.into()).into());
        }
        Ok(Rendered { text, spans })
    }
}

fn template_variables(path: &str) -> Map {
    let directory = tree::directory_of(path);
    let mut variables = Map::new();
    variables.insert("tplfile", path);
    variables.insert("tpldir", if directory.is_empty() { "." } else { directory });
    variables.insert("tpldot", directory.replace('/', "."));
    variables
}

/// An engine with Salt's filters and rules, but without any minion's data.
fn language() -> Environment<'static> {
    let mut engine = Environment::new();
    engine.set_debug(true);
    engine.set_fuel(Some(MAX_FUEL));
    engine.set_undefined_behavior(UndefinedBehavior::Strict);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.set_unknown_method_callback(methods::call);
    engine.set_formatter(|out, _, value| {
        Ok(match value.as_str() {
            Some(text) => out.write_str(text),
            // Only an inline `if` without its `else` gets this far.
            None if value.is_undefined() => Ok(()),
            None => out.write_str(&serialize::printed(value)?),
        }?)
    });
    filters::install(&mut engine);
    engine
}

fn engine(globals: &Arc<Globals>, env: &str, syntax: SyntaxConfig) -> Environment<'static> {
    let mut engine = language();
    engine.set_syntax(syntax.clone());
    let salt = modules::Salt { globals: globals.clone(), name: String::new() };
    engine.add_global("salt", Value::from_object(salt));
    engine.add_global("grains", globals.grains.clone());
    engine.add_global("pillar", globals.pillar.clone());
    engine.add_global("opts", globals.opts.clone());
    engine.add_global("saltenv", env);

    engine.set_path_join_callback(|name, parent| {
        let (mark, path) =
            name.split_at(if name.starts_with(NO_CONTEXT) { NO_CONTEXT.len() } else { 0 });
        if !path.starts_with("./") && !path.starts_with("../") {
            return name.into();
        }
        format!("{mark}{}/{path}", tree::directory_of(parent.trim_start_matches(NO_CONTEXT))).into()
    });
    let (files, env) = (globals.site.files.clone(), env.to_owned());
    engine.set_loader(move |name| {
        let Some(path) = tree::normalise(name.trim_start_matches(NO_CONTEXT)) else {
            return Ok(None);
        };
        let Some(source) = tree::read_decoded(&*files, &env, &path).or_else(fail)? else {
            return Ok(None);
        };
        let mut text = String::new();
        for (variable, value) in
            template_variables(&path).iter().filter(|_| name.starts_with(NO_CONTEXT))
        {
            let [variable, value] = [variable, value].map(|text| text.as_str().unwrap_or_default());
            text += &format!("{{% set {variable} = {} %}}", serialize::quoted(value));
        }
        Ok(Some(text + &rewrite::rewrite(&source, &syntax)))
    });
    engine
}

/// Describes an error by its innermost cause, at the innermost template and line.
fn describe(path: &str, outer: &Error) -> String {
    let causes = || {
        std::iter::successors(Some(outer), |error| {
            std::error::Error::source(*error)?.downcast_ref::<Error>()
        })
    };
    let located = causes().filter_map(|error| Some((error.name()?, error.line()?))).last();
    let location = located.map_or(path.to_owned(), |(name, line)| format!("{name}, line {line}"));
    format!("{location}: {}", reason(causes().last().unwrap_or(outer))).replace(NO_CONTEXT, "")
}

fn reason(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => format!("the template takes more than {MAX_FUEL} steps"),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

/// Checks templates without rendering them.
pub(crate) struct Grammar(Environment<'static>);

impl Grammar {
    pub(crate) fn new() -> Self {
        Self(language())
    }

    /// The line and the reason of the first syntax error, if there is one.
    pub(crate) fn syntax_error(&self, source: &str) -> Option<(usize, String)> {
        let rewritten = rewrite::rewrite(source, self.0.syntax());
        let error = self.0.template_from_str(&rewritten).err()?;
        Some((error.line().unwrap_or(1), reason(&error)))
    }

    /// `kind` is `filter` or `test`.
    pub(crate) fn has(&self, kind: &str, name: &str) -> bool {
        self.0.empty_state().perform_test(kind, &[name.into()]).unwrap_or(false)
    }
}

//! Jinja as Salt has it.
//!
//! minijinja reads a template, but does not run it: its values and scopes follow rules of their
//! own. From the top down:
//!
//! | Module | What it does |
//! |---|---|
//! | `syntax` | Turns a source into a tree, by way of minijinja's |
//! | `render` | Runs the tree: tags, scopes, loops, macros and imports |
//! | `holes` | Keeps what a reaction prints apart from its YAML |
//! | `filters` | Has the filters and tests of Jinja and of Salt |
//! | `modules` | Has the `salt` variable, and the functions that run on the master |
//! | `dump` | Writes values as JSON, YAML and the like |
//! | `address` | Has the addresses and networks that filters and functions work on |
//! | `python` | Has Python's values, with their operators, methods and printing |
//! | `budget` | Bounds the work and the memory of a rendering |

mod address;
mod budget;
mod dump;
mod error;
mod filters;
mod holes;
mod modules;
mod options;
mod python;
mod render;
mod syntax;

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, atomic::AtomicUsize},
};

pub(crate) use dump::document;
use error::{Error, Place, Result};
use filters::Environment;
pub(crate) use filters::hex_digest;
pub(crate) use holes::Holes;
use modules::Salt;
pub(crate) use modules::runs_on_master;
pub use options::{JinjaOptions, JinjaSettings};
use python::{Class, Text, Value, convert};
use skosh_data::value::{Map, Value as Plain};
use syntax::tree::Template;

use crate::{Files, MAX_TEXT, Machine, Site, error::Limit, tree};

/// What every template of one compilation shares.
pub(crate) struct Globals {
    pub(crate) site: Site,
    /// The pillar as it was before any template changed it.
    pub(crate) plain_pillar: Plain,
    machine: Option<Arc<dyn Machine>>,
    machine_calls: AtomicUsize,
    /// The minion's own list of its functions, once a template has needed it.
    minion_functions: OnceLock<Value>,
    grains: Value,
    pillar: Value,
    opts: Value,
    settings: JinjaSettings,
    renderers: Renderers,
    /// Whether the variables hold an event, whose text must never be run.
    is_reaction: bool,
}

/// Renders a file, given the renderers to use if it names none, its environment, its path and text,
/// and its variables. The renderers are a layer above this one.
pub(crate) type Renderers =
    fn(&mut Jinja, &str, &str, &(String, String), Map) -> std::result::Result<Plain, crate::Error>;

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

    /// The grains and the pillar with what templates have changed in them, unless that is too large.
    pub(crate) fn data(&self) -> [Plain; 2] {
        [(&self.grains, &self.site.minion.grains), (&self.pillar, &self.plain_pillar)]
            .map(|(now, first)| convert::export(now).unwrap_or_else(|_| first.clone()))
    }

    pub(crate) fn is_windows(&self) -> bool {
        self.site.minion.grains.get("kernel").and_then(Plain::as_str) == Some("Windows")
    }
}

/// Rendered text that knows where its lines came from.
pub(crate) struct Rendered {
    pub(crate) text: String,
    origins: Vec<Place>,
}

impl Rendered {
    pub(crate) fn as_is(text: String) -> Self {
        Self { text, origins: Vec::new() }
    }

    /// The template, and the line in it, that produced the start of a line of the text.
    pub(crate) fn origin(&self, line: usize) -> Option<(&str, usize)> {
        let place = self.origins.get(line.saturating_sub(1)).or(self.origins.last())?;
        Some((&place.path, place.line))
    }
}

/// The templates of one environment that have been read with one set of options, by their paths.
type Templates = HashMap<String, Option<Arc<Template>>>;

pub(crate) struct Jinja {
    pub(crate) globals: Arc<Globals>,
    /// These are kept so that a map file is parsed once, however many files import it.
    templates: HashMap<(String, JinjaOptions), Templates>,
}

impl Jinja {
    pub(crate) fn new(
        site: Site,
        pillar: Plain,
        opts: Map,
        machine: Option<Arc<dyn Machine>>,
        settings: JinjaSettings,
        renderers: Renderers,
    ) -> Self {
        let as_dict = |plain: &Plain| match plain {
            Plain::Map(_) => convert::import(plain),
            _ => convert::import(&Map::new().into()),
        };
        let globals = Globals {
            grains: as_dict(&site.minion.grains),
            pillar: as_dict(&pillar),
            opts: convert::import(&opts.into()),
            machine_calls: AtomicUsize::new(0),
            minion_functions: OnceLock::new(),
            plain_pillar: pillar,
            site,
            machine,
            settings,
            renderers,
            is_reaction: false,
        };
        Self::sharing(globals.into())
    }

    fn sharing(globals: Arc<Globals>) -> Self {
        Self { globals, templates: HashMap::new() }
    }

    /// An error names the file and the line.
    pub(crate) fn render(
        &mut self,
        env: &str,
        path: &str,
        source: &str,
        variables: &Map,
    ) -> std::result::Result<Rendered, crate::Error> {
        self.render_into(env, path, source, variables, None)
    }

    /// As [`render`](Self::render), but the text has a marker for each thing that was printed.
    pub(crate) fn render_with_holes(
        mut self,
        env: &str,
        path: &str,
        source: &str,
        variables: &Map,
    ) -> std::result::Result<(Rendered, Holes), crate::Error> {
        let shared = || crate::Error::Invalid("the templates are in use".into());
        Arc::get_mut(&mut self.globals).ok_or_else(shared)?.is_reaction = true;
        let mut holes = Holes::default();
        Ok((self.render_into(env, path, source, variables, Some(&mut holes))?, holes))
    }

    fn render_into(
        &mut self,
        env: &str,
        path: &str,
        source: &str,
        variables: &Map,
        holes: Option<&mut Holes>,
    ) -> std::result::Result<Rendered, crate::Error> {
        let is_sls = variables.get("sls").is_some_and(|sls| sls.as_str() != Some(""));
        let settings = &self.globals.settings;
        let mut options = if is_sls { &settings.sls } else { &settings.files }.clone();
        let without_header = options.take_header(source).map_err(|error| error.at_line(path, 1))?;
        let (body, first_line) = without_header.as_deref().map_or((source, 1), |body| (body, 2));
        let salt = Salt::new(&self.globals, env);
        let variables = self.variables(&salt, env, path, variables);
        let environment = Environment::new(salt, !settings.allow_undefined, options.newline);
        let templates = self.templates.entry((env.to_owned(), options.clone())).or_default();
        let loader = Loader { files: &*self.globals.site.files, env, options: &options, templates };
        let mut rendered = syntax::parse(&path.into(), body, first_line, &options)
            .and_then(|template| {
                render::render(&template.into(), variables, environment, loader, holes)
            })
            .map_err(|error| crate::Error::Invalid(error.to_string()))?;
        // Salt puts back the line break that Jinja takes off, whether it has or not.
        if source.ends_with('\n') {
            rendered.text.push('\n');
        }
        if rendered.text.len() > MAX_TEXT {
            return Err(Limit::RenderedLength(path.into()).into());
        }
        Ok(rendered)
    }

    /// All that a template sees. A later variable hides an earlier one of its name.
    fn variables(&self, salt: &Salt, env: &str, path: &str, given: &Map) -> Vec<(Text, Value)> {
        let directory = tree::directory_of(path);
        let usual = [
            ("salt", salt.named("")),
            ("grains", self.globals.grains.clone()),
            ("pillar", self.globals.pillar.clone()),
            ("opts", self.globals.opts.clone()),
            ("saltenv", env.into()),
            ("tplfile", path.into()),
            ("tpldir", if directory.is_empty() { "." } else { directory }.into()),
            ("tpldot", directory.replace('/', ".").into()),
            ("ifelse", salt.named("match.ifelse")),
        ];
        // These come from an SLS file, whose dicts Salt reads as ordered ones.
        let given = given.iter().filter_map(|(name, value)| {
            Some((name.as_str()?, convert::import_as(value, Class::Ordered)))
        });
        usual.into_iter().chain(given).map(|(name, value)| (name.into(), value)).collect()
    }
}

/// The functions that every template has in Salt, and that fail by name here.
pub(crate) const LACKING_FUNCTIONS: [&str; 2] = ["lipsum", "show_full_context"];

/// Reads the templates that one includes or imports.
struct Loader<'a> {
    files: &'a dyn Files,
    env: &'a str,
    options: &'a JinjaOptions,
    templates: &'a mut Templates,
}

/// Asking the file server takes about as long as this many steps.
const READING_STEPS: usize = 1000;

impl Loader<'_> {
    fn load(&mut self, path: &str) -> Result<Option<Arc<Template>>> {
        let Some(path) = tree::normalise(path) else { return Ok(None) };
        if let Some(known) = self.templates.get(&path) {
            return Ok(known.clone());
        }
        budget::spend(READING_STEPS)?;
        let source = tree::read_decoded(self.files, self.env, &path).map_err(Error::new)?;
        let _work = tree::begin(self.files, &path).map_err(Error::new)?;
        let parse = |source: String| syntax::parse(&path.as_str().into(), &source, 1, self.options);
        let template = source.map(parse).transpose()?.map(Arc::new);
        Ok(self.templates.entry(path).or_insert(template).clone())
    }
}

/// Checks templates without rendering them.
pub(crate) struct Grammar(JinjaOptions);

impl Grammar {
    pub(crate) fn new() -> Self {
        Self(JinjaOptions::default())
    }

    /// The line and the reason of the first syntax error, if there is one.
    pub(crate) fn syntax_error(&self, source: &str) -> Option<(usize, String)> {
        let mut options = self.0.clone();
        if let Err(error) = options.take_header(source) {
            return Some((1, error.to_string()));
        }
        let error = syntax::parse(&"".into(), source, 1, &options).err()?;
        Some((error.line().unwrap_or(1), error.message().to_owned()))
    }

    /// `kind` is `filter` or `test`.
    pub(crate) fn has(&self, kind: &str, name: &str) -> bool {
        if kind == "test" { filters::test(name) } else { filters::filter(name) }.is_ok()
    }
}

//! Renders a template's tree by Jinja's rules. This file has the plain tags.

mod expressions;
mod functions;
mod loops;
mod macros;
mod scope;
mod templates;

use std::{collections::HashMap, mem, sync::Arc};

use scope::Scope;
use skosh_data::{value::Value as Plain, yaml};

use super::{
    Loader, Rendered, budget,
    error::{Place, Result, fail},
    filters::Environment,
    holes::{Hole, Holes},
    python::{Text, Value, convert, print},
    syntax::tree::{Applied, Body, Branch, Expr, Statement, Tag, Target, Template},
};
use crate::{MAX_TEXT, error::Limit};

/// Renders a template. `variables` are seen by it and by all that it imports.
pub(super) fn render<'a>(
    template: &Arc<Template>,
    variables: Vec<(Text, Value)>,
    environment: Environment,
    loader: Loader<'a>,
    holes: Option<&'a mut Holes>,
) -> Result<Rendered> {
    let globals = Arc::<Scope>::default();
    variables.into_iter().for_each(|(name, value)| globals.set(&name, value));
    let directory = globals.get(&"tpldir".into()).as_ref().map(print::str).transpose()?;
    let mut renderer = Renderer {
        environment,
        loader,
        holes,
        directory: directory.unwrap_or_else(|| ".".into()),
        output: Output { origins: Some(Vec::new()), ..Output::default() },
        path: template.path.clone(),
        parent: None,
        loaded: HashMap::new(),
        loops: Vec::new(),
        loops_begun: 0,
        enclosed: Vec::new(),
        importer_reads: 0,
        globals: globals.clone(),
    };
    budget::begin();
    renderer.template(template, &globals.for_template(None))?;
    let Output { text, origins, .. } = renderer.output;
    Ok(Rendered { text, origins: origins.unwrap_or_default() })
}

struct Renderer<'a> {
    environment: Environment,
    loader: Loader<'a>,
    /// If there are any, they get what is printed, and the output gets markers.
    holes: Option<&'a mut Holes>,
    globals: Arc<Scope>,
    output: Output,
    /// The file of the statement that is running.
    path: Arc<str>,
    /// The template that the running one has said that it extends.
    parent: Option<Arc<Template>>,
    /// Where Salt looks for a name that starts with `./`: beside the file that it loaded last.
    directory: Text,
    /// The templates that have been included or imported, by their name as written and their path.
    loaded: HashMap<(Text, Arc<str>), templates::Loaded>,
    /// The loops that are running, the innermost last.
    loops: Vec<loops::Progress>,
    loops_begun: u64,
    /// The scopes that macros were defined in. A macro's own link is weak, or it would be a cycle.
    enclosed: Vec<Arc<Scope>>,
    /// How often a template has read a variable of one that imported it without context.
    importer_reads: u64,
}

#[derive(Default)]
struct Output {
    text: String,
    /// Where each line began. It is not kept for text that is captured.
    origins: Option<Vec<Place>>,
    /// After `extends`, a template's own text is left out.
    is_muted: bool,
}

/// How a body has ended.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Finished,
    Break,
    Continue,
}

impl Renderer<'_> {
    /// Takes one step, one level further in.
    fn nested<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let _level = budget::descend(1)?;
        step(self)
    }

    fn body(&mut self, body: &Body, scope: &Arc<Scope>) -> Result<Flow> {
        for statement in body {
            let flow = self.nested(|renderer| renderer.statement(statement, scope));
            match flow.map_err(|error| error.at(&self.path, statement.line))? {
                Flow::Finished => {}
                interrupted => return Ok(interrupted),
            }
        }
        Ok(Flow::Finished)
    }

    fn statement(&mut self, statement: &Statement, scope: &Arc<Scope>) -> Result<Flow> {
        let line = statement.line;
        let done = match &statement.tag {
            Tag::Text(_) | Tag::Print(_) | Tag::Block(_) if self.output.is_muted => Ok(()),
            Tag::Text(text) => self.write(text, line..),
            Tag::Print(expr) => self.print(expr, line, scope),
            Tag::Do(expr) => self.evaluate(expr, scope).map(drop),
            Tag::If(branches, otherwise) => return self.choose(branches, otherwise, scope),
            Tag::For(definition) => return self.for_tag(definition, scope),
            Tag::Break => return Ok(Flow::Break),
            Tag::Continue => return Ok(Flow::Continue),
            Tag::Set(target, expr) => {
                self.evaluate(expr, scope).and_then(|it| assign(target, it, scope))
            }
            Tag::Capture(target, filters, body) => {
                return self.capture_tag(target.as_ref(), filters, body, line, scope);
            }
            Tag::With(assignments, body) => return self.with(assignments, body, scope),
            Tag::AutoEscape(enabled, body) => return self.auto_escape(enabled, body, scope),
            Tag::Macro(definition) => {
                scope.set(&definition.name, self.enclose(definition, scope));
                Ok(())
            }
            Tag::Call(call, caller) => self.call_tag(call, caller, line, scope),
            Tag::Include { source, ignores_missing } => {
                self.include(source, *ignores_missing, line, scope)
            }
            Tag::Import { source, name, loader } => {
                self.import(source, name, loader.as_ref(), scope)
            }
            Tag::From(source, names) => self.import_names(source, names, scope),
            Tag::Extends(name) => self.extend(name, scope),
            Tag::Block(block) => self.block_tag(block, scope),
        };
        done.map(|()| Flow::Finished)
    }

    /// `lines` are the lines of the template that the lines of the text come from.
    fn write(&mut self, text: &str, lines: impl Iterator<Item = usize>) -> Result<()> {
        let Output { text: written, origins, .. } = &mut self.output;
        if written.len() + text.len() > MAX_TEXT {
            return fail!("{}", Limit::RenderedLength(self.path.to_string()));
        }
        if let Some(origins) = origins {
            let is_continued = !written.is_empty() && !written.ends_with('\n');
            let begun = text.split_inclusive('\n').zip(lines).skip(is_continued.into());
            origins.extend(begun.map(|(_, line)| Place { path: self.path.clone(), line }));
        }
        written.push_str(text);
        budget::scan(text.len())
    }

    /// Writes text that the tag on one line has worked out.
    fn write_computed(&mut self, text: &str, line: usize) -> Result<()> {
        self.write_value(text, || text.into(), line)
    }

    /// `value` is what the text stands for.
    fn write_value(
        &mut self,
        text: &str,
        value: impl FnOnce() -> Plain,
        line: usize,
    ) -> Result<()> {
        // Text that is captured is a value again, and comes here when that is printed.
        let Some(holes) = self.holes.as_mut().filter(|_| self.output.origins.is_some()) else {
            return self.write(text, std::iter::repeat(line));
        };
        budget::scan(text.len())?;
        match holes.add(Hole { text: text.into(), value: value() }, MAX_TEXT) {
            Some(marker) => self.write(&marker, std::iter::repeat(line)),
            None => fail!("{}", Limit::RenderedLength(self.path.to_string())),
        }
    }

    fn print(&mut self, expr: &Expr, line: usize, scope: &Arc<Scope>) -> Result<()> {
        let value = self.evaluate(expr, scope)?;
        let text = print::output(&value)?;
        if self.environment.escapes && !print::is_markup(&value) {
            return self.write_computed(&print::escape_text(&text), line);
        }
        let meant = || match expr {
            Expr::Apply(_, applied) if applied.serialises => yaml::load(&text).ok(),
            _ => convert::export(&value).ok(),
        };
        self.write_value(&text, || meant().unwrap_or_else(|| (*text).into()), line)
    }

    /// Returns what `run` writes, in place of writing it.
    fn capture<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<(Value, T)> {
        let outer = mem::take(&mut self.output);
        let result = run(self);
        let text = mem::replace(&mut self.output, outer).text;
        Ok((self.environment.safe(text), result?))
    }

    /// Runs code that was written in this file, inside `autoescape` or not.
    fn within<T>(
        &mut self,
        path: &Arc<str>,
        escapes: bool,
        run: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let outer_path = mem::replace(&mut self.path, path.clone());
        let outer_escapes = mem::replace(&mut self.environment.escapes, escapes);
        let result = run(self);
        (self.path, self.environment.escapes) = (outer_path, outer_escapes);
        result
    }

    fn choose(
        &mut self,
        branches: &[Branch],
        otherwise: &Body,
        scope: &Arc<Scope>,
    ) -> Result<Flow> {
        for Branch { line, condition, body } in branches {
            if self.holds(condition, scope).map_err(|error| error.at(&self.path, *line))? {
                return self.body(body, scope);
            }
        }
        self.body(otherwise, scope)
    }

    fn capture_tag(
        &mut self,
        target: Option<&Target>,
        filters: &[Applied],
        body: &Body,
        line: usize,
        scope: &Arc<Scope>,
    ) -> Result<Flow> {
        let inner = scope.child();
        let (text, flow) = self.capture(|renderer| renderer.body(body, &inner))?;
        if flow == Flow::Finished {
            let value =
                filters.iter().try_fold(text, |value, it| self.apply(it, &value, &inner))?;
            match target {
                Some(target) => assign(target, value, scope)?,
                None => self.write_computed(value.expect_str()?, line)?,
            }
        }
        Ok(flow)
    }

    fn with(
        &mut self,
        assignments: &[(Target, Expr)],
        body: &Body,
        scope: &Arc<Scope>,
    ) -> Result<Flow> {
        let inner = scope.child();
        for (target, expr) in assignments {
            assign(target, self.evaluate(expr, scope)?, &inner)?;
        }
        self.body(body, &inner)
    }

    fn auto_escape(&mut self, enabled: &Expr, body: &Body, scope: &Arc<Scope>) -> Result<Flow> {
        let escapes = self.holds(enabled, scope)?;
        self.within(&self.path.clone(), escapes, |renderer| renderer.body(body, &scope.child()))
    }
}

fn assign(target: &Target, value: Value, scope: &Arc<Scope>) -> Result<()> {
    match target {
        Target::Name(name) => scope.set(name, value),
        Target::Attribute(namespace, name) => match scope.get(namespace) {
            Some(Value::Namespace(attributes)) => attributes.insert(name.clone().into(), value)?,
            _ => return fail!("cannot assign attribute on non-namespace object"),
        },
        Target::Tuple(targets) => {
            for (target, item) in targets.iter().zip(value.unpack(targets.len())?) {
                assign(target, item, scope)?;
            }
        }
    }
    Ok(())
}

//! The tags that use another template: `include`, `import`, `extends` and `block`.

use std::sync::{Arc, Weak};

use super::{Renderer, scope::Scope};
use crate::{
    jinja::{
        error::{Result, error, fail},
        python::{Arguments, Dict, Object, Text, Value, access, print},
        syntax::tree::{Applied, Block, Expr, Source, Template},
    },
    tree,
};

/// What is remembered of a template until the rendering ends.
pub(super) struct Loaded {
    /// Its `tpldir`.
    directory: Text,
    /// Its module, which all that import it without context share.
    module: Option<Value>,
}

/// A template, and the name by which a tag asked for it.
struct Found {
    name: Text,
    template: Arc<Template>,
}

impl Found {
    fn key(&self) -> (Text, Arc<str>) {
        (self.name.clone(), self.template.path.clone())
    }
}

/// A template that has been run. It prints as its output.
struct Module {
    exports: Dict,
    output: Text,
}

impl Object for Module {
    fn type_name(&self) -> &'static str {
        "TemplateModule"
    }

    fn attribute(&self, name: &Text) -> Result<Option<Value>> {
        self.exports.get(&name.clone().into())
    }

    fn text(&self) -> Option<Text> {
        Some(self.output.clone())
    }

    fn held(&self) -> Option<Value> {
        Some(self.exports.clone().into())
    }
}

/// The variable `self`, whose attributes are the blocks.
pub(super) struct TemplateReference(Weak<Scope>);

impl TemplateReference {
    pub(super) fn of(scope: &Arc<Scope>) -> Self {
        Self(Arc::downgrade(scope.top()))
    }
}

impl Object for TemplateReference {
    fn type_name(&self) -> &'static str {
        "TemplateReference"
    }

    fn attribute(&self, name: &Text) -> Result<Option<Value>> {
        Ok(self.0.upgrade().and_then(|scope| BlockReference::find(&scope, name, 0)))
    }
}

/// A block that can be called: `self.name` or `super`.
pub(super) struct BlockReference {
    block: Arc<Block>,
    /// How many blocks override this one.
    overridden: usize,
    scope: Weak<Scope>,
}

impl BlockReference {
    fn find(scope: &Arc<Scope>, name: &Text, overridden: usize) -> Option<Value> {
        let block = scope.block(name, overridden)?;
        Some(Value::object(Self { block, overridden, scope: Arc::downgrade(scope) }))
    }
}

impl Object for BlockReference {
    fn type_name(&self) -> &'static str {
        "BlockReference"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn attribute(&self, name: &Text) -> Result<Option<Value>> {
        let scope = self.scope.upgrade().filter(|_| &**name == "super");
        Ok(scope.and_then(|scope| Self::find(&scope, &self.block.name, self.overridden + 1)))
    }
}

fn is_relative(name: &str) -> bool {
    name.starts_with("./") || name.starts_with("../")
}

impl Renderer<'_> {
    /// Runs a template, and then each that it extends.
    pub(super) fn template(&mut self, template: &Arc<Template>, top: &Arc<Scope>) -> Result<()> {
        let (outer_parent, was_muted) = (self.parent.take(), self.output.is_muted);
        let run = |renderer: &mut Self| {
            top.add_blocks(&template.blocks);
            renderer.output.is_muted = false;
            renderer.body(&template.body, top)?;
            let Some(parent) = renderer.parent.take() else { return Ok(()) };
            renderer.nested(|renderer| renderer.template(&parent, top))
        };
        let result = self.within(&template.path, false, run);
        (self.parent, self.output.is_muted) = (outer_parent, was_muted);
        result
    }

    /// Finds a template by its name, or the first that exists of a list of names.
    fn find(&mut self, names: &Value) -> Result<Option<Found>> {
        if let Some(name) = names.defined()?.as_str() {
            return self.find_one(name);
        }
        for name in names.items()?.iter().filter_map(Value::as_str) {
            if let Some(found) = self.find_one(name)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn find_one(&mut self, name: &str) -> Result<Option<Found>> {
        // Where Salt finds nothing, a relative name is also looked for beside the file that has it.
        let places = match is_relative(name) {
            true => vec![self.directory.clone(), tree::directory_of(&self.path).into()],
            false => vec!["".into()],
        };
        for place in places {
            let Some(template) = self.loader.load(&format!("{place}/{name}"))? else { continue };
            let found = Found { name: name.into(), template };
            if !self.loaded.contains_key(&found.key()) {
                if !is_relative(name) {
                    self.directory = tree::directory_of(&found.template.path).into();
                }
                let directory = if is_relative(name) { place } else { self.directory.clone() };
                self.loaded.insert(found.key(), Loaded { directory, module: None });
            }
            return Ok(Some(found));
        }
        Ok(None)
    }

    fn require(&mut self, name: &Expr, scope: &Arc<Scope>) -> Result<Found> {
        let name = self.evaluate(name, scope)?;
        self.find(&name)?.map_or_else(|| not_found(&name), Ok)
    }

    pub(super) fn include(
        &mut self,
        source: &Source,
        ignores_missing: bool,
        line: usize,
        scope: &Arc<Scope>,
    ) -> Result<()> {
        let name = self.evaluate(&source.name, scope)?;
        match self.find(&name)? {
            Some(found) if source.has_context => {
                self.template(&found.template, &scope.for_template(None))
            }
            Some(found) => {
                let output = print::str(&self.shared_module(&found, scope)?)?;
                self.write_computed(&output, line)
            }
            None if ignores_missing => Ok(()),
            None => not_found(&name),
        }
    }

    fn module(&mut self, source: &Source, scope: &Arc<Scope>) -> Result<(Found, Value)> {
        let found = self.require(&source.name, scope)?;
        let module = match source.has_context {
            true => self.run_module(&found.template, &scope.for_template(None))?,
            false => self.shared_module(&found, scope)?,
        };
        Ok((found, module))
    }

    fn run_module(&mut self, template: &Arc<Template>, top: &Arc<Scope>) -> Result<Value> {
        let (output, ()) = self.capture(|renderer| renderer.template(template, top))?;
        Ok(Value::object(Module {
            exports: Dict::of(top.exports())?,
            output: print::str(&output)?,
        }))
    }

    /// The module of a template that is used without context, which runs once for a rendering.
    fn shared_module(&mut self, found: &Found, importer: &Arc<Scope>) -> Result<Value> {
        let key = found.key();
        let directory = match self.loaded.get(&key) {
            Some(Loaded { module: Some(module), .. }) => return Ok(module.clone()),
            Some(Loaded { directory, .. }) => directory.clone(),
            None => self.directory.clone(),
        };
        let own = self.globals.child();
        own.set(&"tplfile".into(), found.name.clone().into());
        own.set(&"tpldot".into(), directory.replace('/', ".").into());
        own.set(&"tpldir".into(), if directory.is_empty() { "." } else { &directory }.into());
        let reads_before = self.importer_reads;
        let module = self.run_module(&found.template, &own.for_template(Some(importer.clone())))?;
        // One that has read its importer's variables may come out otherwise for the next importer.
        if self.importer_reads == reads_before {
            self.loaded.insert(key, Loaded { directory, module: Some(module.clone()) });
        }
        Ok(module)
    }

    pub(super) fn import(
        &mut self,
        source: &Source,
        name: &Text,
        loader: Option<&Applied>,
        scope: &Arc<Scope>,
    ) -> Result<()> {
        let (found, module) = self.module(source, scope)?;
        let Some(loader) = loader else {
            scope.set_imported(name, module);
            return Ok(());
        };
        let data = self.apply(loader, &module, scope);
        scope.set(
            name,
            data.map_err(|error| error.prefixed(&format!("{}, ", found.template.path)))?,
        );
        Ok(())
    }

    pub(super) fn import_names(
        &mut self,
        source: &Source,
        names: &[(Text, Text)],
        scope: &Arc<Scope>,
    ) -> Result<()> {
        let (found, module) = self.module(source, scope)?;
        for (name, alias) in names {
            let reason = || format!("'{name}' is undefined: {} does not export it", found.name);
            let value = access::attribute(&module, name)?;
            scope
                .set_imported(alias, value.unwrap_or_else(|| self.environment.undefined(reason())));
        }
        Ok(())
    }

    pub(super) fn extend(&mut self, name: &Expr, scope: &Arc<Scope>) -> Result<()> {
        let parent = self.require(name, scope)?.template;
        self.output.is_muted = true;
        match self.parent.replace(parent) {
            Some(_) => fail!("extended multiple times"),
            None => Ok(()),
        }
    }

    pub(super) fn block_tag(&mut self, written: &Arc<Block>, scope: &Arc<Scope>) -> Result<()> {
        let block = scope.block(&written.name, 0).unwrap_or_else(|| written.clone());
        if block.is_required {
            return fail!("Required block '{}' not found", block.name);
        }
        self.run_block(&block, 0, if written.is_scoped { scope } else { scope.top() })
    }

    fn run_block(&mut self, block: &Block, overridden: usize, scope: &Arc<Scope>) -> Result<()> {
        let inner = scope.child();
        let missing = || {
            self.environment
                .undefined(format!("'super' is undefined in the block '{}'", block.name))
        };
        let parent = BlockReference::find(scope, &block.name, overridden + 1);
        inner.set(&"super".into(), parent.unwrap_or_else(missing));
        self.within(&block.path, false, |renderer| renderer.body(&block.body, &inner).map(drop))
    }

    pub(super) fn call_block(
        &mut self,
        reference: &BlockReference,
        arguments: Arguments,
    ) -> Result<Value> {
        arguments.none()?;
        let BlockReference { block, overridden, scope } = reference;
        let scope = scope.upgrade().ok_or_else(|| error!("the block's template has ended"))?;
        Ok(self.capture(|renderer| renderer.run_block(block, *overridden, &scope))?.0)
    }
}

fn not_found<T>(name: &Value) -> Result<T> {
    fail!("template not found: {}", print::str(name)?)
}

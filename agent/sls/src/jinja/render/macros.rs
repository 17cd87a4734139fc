//! Macros and `call` blocks.

use std::sync::{Arc, Weak};

use super::{Renderer, scope::Scope};
use crate::jinja::{
    budget,
    error::{Result, error, fail},
    python::{Arguments, Object, Text, Value, print},
    syntax::tree::{Call, Macro},
};

/// About what a scope takes, with a few variables in it.
const SCOPE_BYTES: usize = 320;

/// A macro, with the scope in which it was defined.
pub(super) struct Closure {
    definition: Arc<Macro>,
    scope: Weak<Scope>,
    /// It was defined inside `autoescape`.
    escapes: bool,
}

impl Object for Closure {
    fn type_name(&self) -> &'static str {
        "Macro"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn call(&self, _: Arguments) -> Result<Value> {
        fail!("the macro '{}' cannot be called by a filter or a method", self.definition.name)
    }

    fn attribute(&self, name: &Text) -> Result<Option<Value>> {
        let Macro { name: own_name, parameters, mentions, .. } = &*self.definition;
        Ok(Some(match &**name {
            "name" => own_name.clone().into(),
            "arguments" => Value::tuple(parameters.iter().map(|(name, _)| name.clone()))?,
            "catch_varargs" => mentions.varargs.into(),
            "catch_kwargs" => mentions.kwargs.into(),
            "caller" => mentions.caller.into(),
            _ => return Ok(None),
        }))
    }
}

impl Renderer<'_> {
    pub(super) fn enclose(&mut self, definition: &Arc<Macro>, scope: &Arc<Scope>) -> Value {
        budget::hold(SCOPE_BYTES);
        self.enclosed.push(scope.clone());
        let (definition, scope) = (definition.clone(), Arc::downgrade(scope));
        Value::object(Closure { definition, scope, escapes: self.environment.escapes })
    }

    pub(super) fn call_tag(
        &mut self,
        call: &Call,
        body: &Arc<Macro>,
        line: usize,
        scope: &Arc<Scope>,
    ) -> Result<()> {
        let caller = self.enclose(body, scope);
        let result = self.call(call, Some(caller), scope)?;
        self.write_computed(&print::str(&result)?, line)
    }

    pub(super) fn call_macro(&mut self, closure: &Closure, arguments: Arguments) -> Result<Value> {
        let Closure { definition, scope, escapes } = closure;
        let ended =
            || error!("the macro '{}' belongs to another file's rendering", definition.name);
        let scope = scope.upgrade().ok_or_else(ended)?.child();
        let run = |renderer: &mut Self| {
            renderer.bind(definition, arguments, &scope)?;
            renderer.body(&definition.body, &scope)
        };
        Ok(self.capture(|renderer| renderer.within(&definition.path, *escapes, run))?.0)
    }

    /// Gives each parameter its value, and the special variables what is left.
    fn bind(
        &mut self,
        definition: &Macro,
        mut arguments: Arguments,
        scope: &Arc<Scope>,
    ) -> Result<()> {
        let Macro { name, parameters, mentions, .. } = definition;
        let mut positional = std::mem::take(&mut arguments.positional).into_iter();
        let mut defaults = Vec::new();
        for (parameter, default) in parameters {
            let passed = positional.next().or_else(|| arguments.remove(parameter));
            defaults.extend(default.iter().filter(|_| passed.is_none()).map(|it| (parameter, it)));
            let missing =
                || self.environment.undefined(format!("parameter '{parameter}' was not provided"));
            scope.set(parameter, passed.unwrap_or_else(missing));
        }
        if mentions.caller {
            let caller = arguments.remove("caller").filter(|caller| !caller.is_none());
            let missing = || self.environment.undefined("'caller' is undefined");
            scope.set(&"caller".into(), caller.unwrap_or_else(missing));
        }
        if mentions.kwargs {
            scope.set(&"kwargs".into(), Value::dict(arguments.named)?);
        } else if let Some((unknown, _)) = arguments.named.first() {
            return fail!("macro '{name}' takes no keyword argument '{unknown}'");
        }
        if mentions.varargs {
            scope.set(&"varargs".into(), Value::tuple(positional)?);
        } else if positional.len() > 0 {
            return fail!("macro '{name}' takes not more than {} argument(s)", parameters.len());
        }
        // A default may name any parameter, so these come last.
        for (parameter, default) in defaults {
            scope.set(parameter, self.evaluate(default, scope)?);
        }
        Ok(())
    }
}

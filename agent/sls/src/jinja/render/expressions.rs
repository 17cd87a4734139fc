//! Works out expressions.

use std::sync::Arc;

use super::{
    Renderer, functions,
    loops::Loop,
    macros::Closure,
    scope::Scope,
    templates::{BlockReference, TemplateReference},
};
use crate::jinja::{
    error::{Result, fail},
    python::{Arguments, Text, Value, access, compare::Comparison, operators, print, text},
    syntax::tree::{Applied, Argument, Call, Expr},
};

impl Renderer<'_> {
    pub(super) fn evaluate(&mut self, expr: &Expr, scope: &Arc<Scope>) -> Result<Value> {
        self.nested(|renderer| match expr {
            Expr::Constant(value) => {
                if let (Some(holes), Some(text)) = (&mut renderer.holes, value.as_str()) {
                    holes.note_constant(text);
                }
                Ok(value.clone())
            }
            Expr::Name(name) => renderer.look_up(name, scope),
            Expr::List(items) => renderer.each(items, scope).and_then(Value::list),
            Expr::Tuple(items) => renderer.each(items, scope).and_then(Value::tuple),
            Expr::Dict(entries) => renderer.dict(entries, scope),
            Expr::Not(operand) => renderer.holds(operand, scope).map(|truth| (!truth).into()),
            Expr::Negate(operand) => {
                renderer.evaluate(operand, scope).and_then(|it| operators::negate(&it))
            }
            Expr::And(operands) => renderer.first_that_is(false, operands, scope),
            Expr::Or(operands) => renderer.first_that_is(true, operands, scope),
            Expr::Concat(parts) => renderer.concatenate(parts, scope),
            Expr::Arithmetic(operator, operands) => {
                renderer.both(operands, scope).and_then(|(a, b)| operator.apply(&a, &b))
            }
            Expr::Compare(first, links) => renderer.compare(first, links, scope).map(Value::Bool),
            Expr::If { condition, then, otherwise } => {
                renderer.conditional(condition, then, otherwise.as_deref(), scope)
            }
            Expr::Attribute(owner, name) => renderer.attribute(owner, name, scope),
            Expr::Item(operands) => renderer.item(operands, scope),
            Expr::Slice(sequence, bounds) => renderer.slice(sequence, bounds, scope),
            Expr::Call(call) => renderer.call(call, None, scope),
            Expr::Apply(value, applied) => {
                renderer.evaluate(value, scope).and_then(|it| renderer.apply(applied, &it, scope))
            }
        })
    }

    pub(super) fn holds(&mut self, condition: &Expr, scope: &Arc<Scope>) -> Result<bool> {
        self.evaluate(condition, scope)?.is_true()
    }

    fn look_up(&mut self, name: &Text, scope: &Arc<Scope>) -> Result<Value> {
        if let Some(value) = scope.get(name).or_else(|| functions::find(name)) {
            return Ok(value);
        }
        if &**name == "self" {
            return Ok(Value::object(TemplateReference::of(scope)));
        }
        let borrowed = scope.get_from_importer(name);
        self.importer_reads += u64::from(borrowed.is_some());
        Ok(borrowed.unwrap_or_else(|| self.environment.undefined(format!("'{name}' is undefined"))))
    }

    fn each(&mut self, items: &[Expr], scope: &Arc<Scope>) -> Result<Vec<Value>> {
        items.iter().map(|item| self.evaluate(item, scope)).collect()
    }

    fn both(&mut self, [left, right]: &[Expr; 2], scope: &Arc<Scope>) -> Result<(Value, Value)> {
        Ok((self.evaluate(left, scope)?, self.evaluate(right, scope)?))
    }

    fn dict(&mut self, entries: &[[Expr; 2]], scope: &Arc<Scope>) -> Result<Value> {
        let pairs = entries.iter().map(|entry| self.both(entry, scope));
        Value::dict(pairs.collect::<Result<Vec<_>>>()?)
    }

    /// The left operand if it has this truth, and otherwise the right one.
    fn first_that_is(
        &mut self,
        truth: bool,
        [left, right]: &[Expr; 2],
        scope: &Arc<Scope>,
    ) -> Result<Value> {
        let left = self.evaluate(left, scope)?;
        if left.is_true()? == truth { Ok(left) } else { self.evaluate(right, scope) }
    }

    fn concatenate(&mut self, parts: &[Expr], scope: &Arc<Scope>) -> Result<Value> {
        let parts = self.each(parts, scope)?;
        if self.environment.escapes && parts.iter().any(print::is_markup) {
            return Ok(Value::Markup(text::join(parts.iter().map(print::escape), "")?.into()));
        }
        text::join(parts.iter().map(print::str), "").map(Value::from)
    }

    fn compare(
        &mut self,
        first: &Expr,
        links: &[(Comparison, Expr)],
        scope: &Arc<Scope>,
    ) -> Result<bool> {
        let mut left = self.evaluate(first, scope)?;
        for (comparison, right) in links {
            let right = self.evaluate(right, scope)?;
            if !comparison.holds(&left, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    fn conditional(
        &mut self,
        condition: &Expr,
        then: &Expr,
        otherwise: Option<&Expr>,
        scope: &Arc<Scope>,
    ) -> Result<Value> {
        match if self.holds(condition, scope)? { Some(then) } else { otherwise } {
            Some(chosen) => self.evaluate(chosen, scope),
            None => Ok(Value::undefined(
                "is undefined: an inline `if` is false and has no `else`",
                false,
            )),
        }
    }

    fn attribute(&mut self, owner: &Expr, name: &Text, scope: &Arc<Scope>) -> Result<Value> {
        let owner = self.evaluate(owner, scope)?;
        let found = match owner.as_object() {
            Some(handle) => self.loop_attribute(handle, name)?,
            None => access::dot(&owner, name)?,
        };
        Ok(found.unwrap_or_else(|| self.environment.missing(&owner, &name.clone().into())))
    }

    fn item(&mut self, operands: &[Expr; 2], scope: &Arc<Scope>) -> Result<Value> {
        let (owner, key) = self.both(operands, scope)?;
        let found = match (owner.as_object(), key.as_str()) {
            (Some(handle), Some(name)) => self.loop_attribute(handle, name)?,
            _ => access::subscript(&owner, &key)?,
        };
        Ok(found.unwrap_or_else(|| self.environment.missing(&owner, &key)))
    }

    fn slice(
        &mut self,
        sequence: &Expr,
        bounds: &[Option<Expr>; 3],
        scope: &Arc<Scope>,
    ) -> Result<Value> {
        let sequence = self.evaluate(sequence, scope)?;
        let mut indices = [None; 3];
        for (index, bound) in indices.iter_mut().zip(bounds) {
            let value = bound.as_ref().map(|bound| self.evaluate(bound, scope)).transpose()?;
            *index =
                value.filter(|value| !value.is_none()).map(|it| it.expect_int()).transpose()?;
        }
        access::slice(&sequence, indices)
    }

    /// `caller` is the body of a `call` block.
    pub(super) fn call(
        &mut self,
        call: &Call,
        caller: Option<Value>,
        scope: &Arc<Scope>,
    ) -> Result<Value> {
        let callee = self.evaluate(&call.callee, scope)?;
        let mut arguments = self.arguments(&call.arguments, scope)?;
        arguments.named.extend(caller.map(|caller| ("caller".into(), caller)));
        if let Some(closure) = callee.as_object::<Closure>() {
            self.call_macro(closure, arguments)
        } else if let Some(handle) = callee.as_object::<Loop>() {
            self.call_loop(handle, arguments)
        } else if let Some(block) = callee.as_object::<BlockReference>() {
            self.call_block(block, arguments)
        } else if let Value::Object(function) = &callee {
            function.call(arguments)
        } else {
            Err(callee.is_not("callable"))
        }
    }

    pub(super) fn apply(
        &mut self,
        applied: &Applied,
        value: &Value,
        scope: &Arc<Scope>,
    ) -> Result<Value> {
        let filter = applied.filter.clone()?;
        let arguments = self.arguments(&applied.arguments, scope)?;
        filter.apply(&self.environment, value, arguments)
    }

    fn arguments(&mut self, written: &[Argument], scope: &Arc<Scope>) -> Result<Arguments> {
        let Arguments { mut positional, mut named } = Arguments::default();
        for argument in written {
            match argument {
                Argument::Positional(expr) => positional.push(self.evaluate(expr, scope)?),
                Argument::Named(name, expr) => {
                    named.push((name.clone(), self.evaluate(expr, scope)?))
                }
                Argument::Spread(expr) => positional.extend(self.evaluate(expr, scope)?.items()?),
                Argument::SpreadNamed(expr) => {
                    let before = named.len();
                    for (name, value) in self.evaluate(expr, scope)?.expect_dict()?.pairs()? {
                        let name = Text::from(name.expect_str()?);
                        if named[..before].iter().any(|(earlier, _)| *earlier == name) {
                            return fail!("the argument '{name}' was given twice");
                        }
                        named.push((name, value));
                    }
                }
            }
        }
        Ok(Arguments { positional, named })
    }
}

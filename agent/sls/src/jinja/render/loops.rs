//! The `for` tag and its variable `loop`.
//!
//! Items are taken, and a loop's `if` is asked, only when they are needed. So the `if` sees what
//! the earlier turns have changed.

use std::{collections::VecDeque, sync::Arc};

use super::{Flow, Renderer, assign, scope::Scope};
use crate::jinja::{
    budget,
    error::{Result, error, fail},
    python::{Arguments, Items, Object, Text, Value, compare},
    syntax::tree::For,
};

/// How far a running loop has come.
pub(super) struct Progress {
    id: u64,
    definition: Arc<For>,
    path: Arc<str>,
    /// The scope around the loop.
    scope: Arc<Scope>,
    source: Items,
    /// Items that have passed the `if`, but have not had their turn.
    ahead: VecDeque<Value>,
    /// How many turns have begun.
    turns: usize,
    previous: Option<Value>,
    current: Option<Value>,
    /// The last arguments of `loop.changed`.
    watched: Option<Value>,
    /// How many calls of a recursive loop lie around this one.
    depth: usize,
}

/// The variable `loop`, or one of its methods.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    id: u64,
    action: Action,
}

/// What calling a [`Loop`] does.
#[derive(Clone, Copy)]
enum Action {
    Recurse,
    Cycle,
    Changed,
}

impl Object for Loop {
    fn type_name(&self) -> &'static str {
        "LoopContext"
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn attribute(&self, name: &Text) -> Result<Option<Value>> {
        fail!("loop.{name} cannot be read by a filter or a format")
    }
}

impl Renderer<'_> {
    pub(super) fn for_tag(&mut self, definition: &Arc<For>, scope: &Arc<Scope>) -> Result<Flow> {
        let items = self.evaluate(&definition.items, scope)?;
        self.run_loop(definition, &items, scope, 0)
    }

    fn run_loop(
        &mut self,
        definition: &Arc<For>,
        items: &Value,
        scope: &Arc<Scope>,
        depth: usize,
    ) -> Result<Flow> {
        // Salt fails on `None`, which is what a pillar key with nothing under it holds.
        let source = if items.is_none() { Box::new(std::iter::empty()) } else { items.iter()? };
        self.loops_begun += 1;
        self.loops.push(Progress {
            id: self.loops_begun,
            definition: definition.clone(),
            path: self.path.clone(),
            scope: scope.clone(),
            source,
            ahead: VecDeque::new(),
            turns: 0,
            previous: None,
            current: None,
            watched: None,
            depth,
        });
        let has_finished_a_turn = self.turns(definition, scope);
        self.loops.pop();
        // In Jinja, `else` also runs if every turn was left by `break` or `continue`.
        if has_finished_a_turn? {
            Ok(Flow::Finished)
        } else {
            self.body(&definition.otherwise, &scope.child())
        }
    }

    /// Runs the innermost loop, and returns whether any turn reached the end of the body.
    fn turns(&mut self, definition: &For, scope: &Arc<Scope>) -> Result<bool> {
        let at = self.loops.len() - 1;
        let name = Text::from("loop");
        let handle = Value::object(Loop { id: self.loops[at].id, action: Action::Recurse });
        let (mut turn, mut has_finished_one) = (scope.child(), false);
        while let Some(item) = self.advance(at)? {
            turn.renew(scope);
            turn.set(&name, handle.clone());
            assign(&definition.target, item, &turn)?;
            match self.body(&definition.body, &turn)? {
                Flow::Finished => has_finished_one = true,
                Flow::Continue => {}
                Flow::Break => break,
            }
        }
        Ok(has_finished_one)
    }

    fn advance(&mut self, at: usize) -> Result<Option<Value>> {
        self.look_ahead(at, 1)?;
        let progress = &mut self.loops[at];
        progress.turns += 1;
        progress.previous = std::mem::replace(&mut progress.current, progress.ahead.pop_front());
        Ok(progress.current.clone())
    }

    /// Takes items until `wanted` of them are ahead, or there are no more.
    fn look_ahead(&mut self, at: usize, wanted: usize) -> Result<()> {
        while self.loops[at].ahead.len() < wanted {
            let Some(item) = self.loops[at].source.next().transpose()? else { break };
            budget::spend(1)?;
            if self.is_selected(at, &item)? {
                self.loops[at].ahead.push_back(item);
            }
        }
        Ok(())
    }

    fn is_selected(&mut self, at: usize, item: &Value) -> Result<bool> {
        let definition = self.loops[at].definition.clone();
        let Some(condition) = &definition.condition else { return Ok(true) };
        let scope = self.loops[at].scope.child();
        assign(&definition.target, item.clone(), &scope)?;
        self.holds(condition, &scope)
    }

    fn position(&self, handle: &Loop) -> Result<usize> {
        let found = self.loops.iter().rposition(|progress| progress.id == handle.id);
        found.ok_or_else(|| error!("`loop` cannot be used after its loop has ended"))
    }

    pub(super) fn loop_attribute(&mut self, handle: &Loop, name: &str) -> Result<Option<Value>> {
        let at = self.position(handle)?;
        match name {
            "last" | "nextitem" => self.look_ahead(at, 1)?,
            "length" | "revindex" | "revindex0" => self.look_ahead(at, usize::MAX)?,
            _ => {}
        }
        let Progress { turns, ahead, previous, depth, .. } = &self.loops[at];
        Ok(Some(match name {
            "index" => (*turns).into(),
            "index0" => (turns - 1).into(),
            "revindex" => (ahead.len() + 1).into(),
            "revindex0" => ahead.len().into(),
            "length" => (turns + ahead.len()).into(),
            "first" => (*turns == 1).into(),
            "last" => ahead.is_empty().into(),
            "depth" => (depth + 1).into(),
            "depth0" => (*depth).into(),
            "previtem" => return Ok(previous.clone()),
            "nextitem" => return Ok(ahead.front().cloned()),
            "cycle" => Value::object(Loop { action: Action::Cycle, ..*handle }),
            "changed" => Value::object(Loop { action: Action::Changed, ..*handle }),
            _ => return Ok(None),
        }))
    }

    pub(super) fn call_loop(&mut self, handle: &Loop, arguments: Arguments) -> Result<Value> {
        let at = self.position(handle)?;
        let progress = &mut self.loops[at];
        match handle.action {
            Action::Cycle => {
                let mut choices = arguments.rest()?;
                let index = (progress.turns - 1).checked_rem(choices.len());
                Ok(choices.swap_remove(index.ok_or_else(|| error!("no items for cycling given"))?))
            }
            Action::Changed => {
                let now = Value::tuple(arguments.rest()?)?;
                let before = progress.watched.replace(now.clone());
                Ok((!compare::equal(&before.into(), &now)?).into())
            }
            Action::Recurse if !progress.definition.is_recursive => {
                fail!("The loop must have the 'recursive' marker to be called recursively.")
            }
            Action::Recurse => {
                let items = arguments.one("iterable")?;
                let (definition, scope) = (progress.definition.clone(), progress.scope.clone());
                let (path, depth) = (progress.path.clone(), progress.depth + 1);
                let run =
                    |renderer: &mut Self| renderer.run_loop(&definition, &items, &scope, depth);
                self.within(&path, self.environment.escapes, |renderer| {
                    Ok(renderer.capture(run)?.0)
                })
            }
        }
    }
}

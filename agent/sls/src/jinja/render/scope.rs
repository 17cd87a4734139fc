//! Variables. A loop's turn, a macro's call and a `with` each have a scope of their own, and an `if`
//! has none.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::jinja::{
    python::{Text, Value},
    syntax::tree::Block,
};

#[derive(Default)]
pub(super) struct Scope {
    variables: Mutex<Vec<Variable>>,
    parent: Option<Arc<Scope>>,
    /// Only the outermost scope of a template has this.
    top: Option<Top>,
}

struct Variable {
    name: Text,
    value: Value,
    is_imported: bool,
}

struct Top {
    /// The template's blocks, and after them those of the templates that it extends.
    blocks: Mutex<Vec<Arc<Block>>>,
    /// The scope of a tag that imported the template without context.
    importer: Option<Arc<Scope>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Scope {
    pub(super) fn child(self: &Arc<Self>) -> Arc<Self> {
        Arc::new(Self { parent: Some(self.clone()), ..Self::default() })
    }

    /// The outermost scope for a template that sees this one's variables.
    pub(super) fn for_template(self: &Arc<Self>, importer: Option<Arc<Self>>) -> Arc<Self> {
        let top = Some(Top { blocks: Mutex::default(), importer });
        Arc::new(Self { parent: Some(self.clone()), top, ..Self::default() })
    }

    fn outwards(self: &Arc<Self>) -> impl Iterator<Item = &Arc<Self>> {
        std::iter::successors(Some(self), |scope| scope.parent.as_ref())
    }

    pub(super) fn get(self: &Arc<Self>, name: &Text) -> Option<Value> {
        let mut scope = self;
        loop {
            for variable in &*lock(&scope.variables) {
                if *variable.name == **name {
                    return Some(variable.value.clone());
                }
            }
            scope = scope.parent.as_ref()?;
        }
    }

    /// Makes this an empty child of `parent`, without allocating if nothing else holds it.
    pub(super) fn renew(self: &mut Arc<Self>, parent: &Arc<Self>) {
        match Arc::get_mut(self) {
            Some(scope) => lock(&scope.variables).clear(),
            None => *self = parent.child(),
        }
    }

    /// A variable of the templates that imported this one, which Jinja would not see.
    pub(super) fn get_from_importer(self: &Arc<Self>, name: &Text) -> Option<Value> {
        let importer = self.outwards().find_map(|scope| scope.top.as_ref()?.importer.as_ref())?;
        importer.get(name).or_else(|| importer.get_from_importer(name))
    }

    pub(super) fn set(&self, name: &Text, value: Value) {
        self.store(Variable { name: name.clone(), value, is_imported: false });
    }

    pub(super) fn set_imported(&self, name: &Text, value: Value) {
        self.store(Variable { name: name.clone(), value, is_imported: true });
    }

    fn store(&self, variable: Variable) {
        let mut variables = lock(&self.variables);
        match variables.iter_mut().find(|it| it.name == variable.name) {
            Some(earlier) => *earlier = variable,
            None => variables.push(variable),
        }
    }

    /// What another template can import from this scope.
    pub(super) fn exports(&self) -> Vec<(Value, Value)> {
        let variables = lock(&self.variables);
        let public = variables.iter().filter(|it| !it.is_imported && !it.name.starts_with('_'));
        public.map(|it| (it.name.clone().into(), it.value.clone())).collect()
    }

    /// The outermost scope of the template that this scope is in.
    pub(super) fn top(self: &Arc<Self>) -> &Arc<Self> {
        self.outwards().find(|scope| scope.top.is_some()).unwrap_or(self)
    }

    pub(super) fn add_blocks(&self, blocks: &[Arc<Block>]) {
        if let Some(top) = &self.top {
            lock(&top.blocks).extend_from_slice(blocks);
        }
    }

    /// The block of this name that `overridden` others override.
    pub(super) fn block(self: &Arc<Self>, name: &Text, overridden: usize) -> Option<Arc<Block>> {
        let blocks = lock(&self.top().top.as_ref()?.blocks);
        blocks.iter().filter(|block| block.name == *name).nth(overridden).cloned()
    }
}

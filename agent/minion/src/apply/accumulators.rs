//! What `file.accumulated` has gathered in a run, for the states that write those files.

use std::cell::RefCell;

use skosh_data::value::{Map, Value};

/// All of it comes from the plan, whose size therefore bounds it.
#[derive(Default)]
pub(crate) struct Accumulators(RefCell<Vec<Accumulator>>);

#[derive(Default)]
struct Accumulator {
    filename: String,
    name: String,
    /// The states that its `require_in` and `watch_in` name.
    targets: Vec<String>,
    chunks: Vec<Value>,
}

impl Accumulators {
    /// Adds the chunks that the accumulator lacks, and says whether there were any.
    pub(crate) fn add(
        &self,
        filename: &str,
        name: &str,
        targets: Vec<String>,
        chunks: &[Value],
    ) -> bool {
        let mut all = self.0.borrow_mut();
        let known = all.iter().position(|it| it.filename == filename && it.name == name);
        let index = known.unwrap_or_else(|| {
            let (filename, name) = (filename.into(), name.into());
            all.push(Accumulator { filename, name, ..Accumulator::default() });
            all.len() - 1
        });
        let own = &mut all[index];
        own.targets.extend(targets);
        let count = own.chunks.len();
        for chunk in chunks {
            if !own.chunks.contains(chunk) {
                own.chunks.push(chunk.clone());
            }
        }
        own.chunks.len() > count
    }

    /// The chunks of the file's accumulators that name the state `id`, or if none does, of all.
    pub(crate) fn for_block(&self, filename: &str, id: &str) -> Vec<Value> {
        let all = self.0.borrow();
        let own = || all.iter().filter(|it| it.filename == filename);
        let names_it = |it: &Accumulator| it.targets.iter().any(|target| target == id);
        let is_named = own().any(names_it);
        let mut chunks = Vec::new();
        own()
            .filter(|it| !is_named || names_it(it))
            .for_each(|it| chunks.extend_from_slice(&it.chunks));
        chunks
    }

    /// A [list for the master](skosh_api::render::ACCUMULATORS) of those whose file's name starts
    /// with `path`, if there are any.
    pub(super) fn packed(&self, path: &str) -> Option<Vec<u8>> {
        let mut found = Map::new();
        for it in self.0.borrow().iter().filter(|it| it.filename.starts_with(path)) {
            let mut own =
                found.get(&it.filename).and_then(Value::as_map).cloned().unwrap_or_default();
            own.insert(it.name.as_str(), it.chunks.clone());
            found.insert(it.filename.as_str(), own);
        }
        (!found.is_empty()).then(|| Value::Map(found).encode())
    }
}

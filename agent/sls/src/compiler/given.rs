//! Compiling states that come with the job, and not from the file server.

use skosh_data::{
    output::python_str,
    value::{Map, Value},
};

use super::{Compiler, sentences};
use crate::{Compiled, Errors, high, render};

const TEXT_NAME: &str = "<template-str>";

impl Compiler {
    /// Compiles `state.high`. It also takes what `state.show_sls` returns.
    pub fn given_data(mut self, mut data: Map) -> Result<Compiled, Errors> {
        if let Some(Value::List(each)) = data.remove("__extend__") {
            let pairs = each.iter().filter_map(Value::as_map).flat_map(Map::iter);
            data.insert("extend", Map(pairs.cloned().collect()));
        }
        data.remove("__exclude__").into_iter().for_each(|names| data.insert("exclude", names));
        let env = self.env();
        let built = high::of_data(&mut self.tree, &mut self.jinja, &env, data.clone(), false);
        let mut high = built.map_err(sentences)?;
        for (id, written) in data.iter() {
            if let Some(declaration) = id.as_str().and_then(|id| high.ids.get_mut(id)) {
                declaration.sls = written.get("__sls__").map(python_str).unwrap_or_default();
                declaration.env = written.get("__env__").map_or(env.clone(), python_str);
            }
        }
        self.plan(high)
    }

    /// Compiles `state.template`, whose text is an SLS file like any other.
    pub fn template(mut self, text: &str) -> Result<Compiled, Errors> {
        let (data, env) = (self.render("<template>", text)?, self.env());
        let high = high::of_data(&mut self.tree, &mut self.jinja, &env, data, true);
        self.plan(high.map_err(sentences)?)
    }

    /// As in Salt, this text cannot reach other files, and its states are not ordered as written.
    pub fn template_str(mut self, text: &str) -> Result<Compiled, Errors> {
        let data = self.render(TEXT_NAME, text)?;
        match ["include", "exclude", "extends"].into_iter().find(|key| data.get(key).is_some()) {
            Some(key) => Err(vec![format!(
                "The '{key}' declaration found on '{TEXT_NAME}' is invalid when rendering single templates"
            )]),
            None => self.given_data(data),
        }
    }

    fn render(&mut self, name: &str, text: &str) -> Result<Map, Errors> {
        let (env, file) = (self.env(), (name.into(), text.into()));
        match render::data(&mut self.jinja, &env, "", &file, Map::new()) {
            Ok(Value::Map(data)) => Ok(data),
            Ok(other) if render::is_empty(&other) => Ok(Map::new()),
            Ok(_) => Err(vec![format!("Template {name} does not render to a dictionary")]),
            Err(error) => Err(vec![error.to_string()]),
        }
    }
}

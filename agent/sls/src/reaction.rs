//! Renders a reactor's SLS file for one event, in Salt's forms.
//!
//! The event may be a device's, so it is only ever data here. What the template prints fills in
//! values, and cannot add an entry, name a function or an option, or choose a target.

use skosh_data::{
    args::{self, Arguments},
    output::{is_truthy, python_str},
    text::{printable, quoted},
    value::{Map, Value},
    yaml::{self, Kind, Node},
};

use crate::{
    JinjaSettings, Site,
    error::{Error, invalid},
    jinja::{Holes, Jinja},
    render, tree,
};

/// The arguments by which a runner or a wheel function chooses minions, or what they run.
const CHOOSERS: [&str; 6] = ["tgt", "tgt_type", "match", "subset", "minion", "fun"];
/// The key that marks a map among a job's positional arguments as its named ones.
const NAMED: &str = "__kwarg__";

pub struct Event<'a> {
    pub tag: &'a str,
    pub data: &'a Value,
    /// The id of the minion that it is from or about, as the master knows it.
    pub minion: Option<&'a str>,
}

/// One entry of the file, such as `local.cmd.run`.
#[derive(Debug, PartialEq)]
pub struct Reaction {
    pub client: Client,
    pub function: String,
    pub arguments: Arguments,
}

#[derive(Debug, PartialEq)]
pub enum Client {
    /// A job. `queue` is the time that `--queue` takes.
    Local {
        target: Value,
        target_kind: String,
        queue: Option<String>,
    },
    Runner,
    Wheel,
}

/// Each entry's id, with its reaction or what is wrong with that entry alone.
pub type Reactions = Vec<(String, Result<Reaction, Error>)>;

pub fn render_reactions(
    site: &Site,
    (settings, opts): (JinjaSettings, Map),
    [env, path]: [&str; 2],
    event: &Event<'_>,
) -> Result<Reactions, Error> {
    let source = tree::read_decoded(&*site.files, env, path)?;
    let source = source.ok_or_else(|| invalid!("there is no such file"))?;
    let pipeline = site.rules.renderer.unless_named_in(&source)?;
    if pipeline.gpg {
        return Err(Error::SecretOutsidePillar);
    }
    let _work = tree::begin(&*site.files, path)?;
    let (rendered, holes) = match pipeline.jinja {
        true => {
            let jinja =
                Jinja::new(site.clone(), Value::Nil, opts, None, settings, render::for_template);
            let mut variables = Map::new();
            variables.insert("sls", path);
            variables.insert("tag", event.tag);
            variables.insert("data", event.data.clone());
            jinja.render_with_holes(env, path, &source, &variables)?
        }
        false => (crate::jinja::Rendered::as_is(source), Holes::default()),
    };
    // JSON is YAML too, and a first line that names the renderers is a comment.
    let document = yaml::parse(&rendered.text, 1).map_err(|error| {
        let (path, line) = rendered.origin(error.line).unwrap_or((path, error.line));
        Error::Invalid(error.message).at_line(path, line)
    })?;
    Reader { holes: &holes, minion: event.minion }.file(&document)
}

struct Reader<'a> {
    holes: &'a Holes,
    minion: Option<&'a str>,
}

/// Names that the file's author wrote, with their values.
type Fields<'n> = Vec<(&'n str, &'n Node)>;

impl Reader<'_> {
    fn file(&self, document: &Node) -> Result<Reactions, Error> {
        let mut reactions = Vec::new();
        let declarations = match &document.kind {
            Kind::Map(declarations) => declarations,
            _ if document.is_nil() => return Ok(reactions),
            _ => {
                return Err(invalid!(
                    "it is not a map of ids; `{{{{ }}}}` gives a value, and never YAML"
                ));
            }
        };
        for (id, declaration) in declarations {
            let id = printable(&self.holes.fill_text(id.text().unwrap_or_default())).into_owned();
            match &declaration.kind {
                Kind::Map(calls) => reactions.extend(calls.iter().map(|(name, body)| {
                    (id.clone(), self.fields(body).and_then(|fields| self.reaction(name, &fields)))
                })),
                _ => reactions.push((id, self.reaction(declaration, &[]))),
            }
        }
        Ok(reactions)
    }

    fn name<'n>(&self, node: &'n Node) -> Result<&'n str, Error> {
        let text = node.text().ok_or_else(|| invalid!("expected a name, not a list or a map"))?;
        self.holes.written(text).ok_or_else(|| {
            invalid!(
                "the name {} must be written in the file, not printed",
                quoted(&self.holes.fill_text(text))
            )
        })
    }

    /// Reads a list of maps such as `- tgt: x`, or one map.
    fn fields<'n>(&self, node: &'n Node) -> Result<Fields<'n>, Error> {
        match &node.kind {
            Kind::Map(pairs) => {
                pairs.iter().map(|(key, value)| Ok((self.name(key)?, value))).collect()
            }
            Kind::List(items) => {
                let each: Result<Vec<_>, _> = items.iter().map(|item| self.fields(item)).collect();
                Ok(each?.concat())
            }
            _ if node.is_nil() => Ok(Vec::new()),
            _ => Err(invalid!(
                "expected lines like '- name: value', not {}",
                quoted(&python_str(&self.holes.fill(node)))
            )),
        }
    }

    fn reaction(&self, name: &Node, fields: &[(&str, &Node)]) -> Result<Reaction, Error> {
        let name = self.name(name)?;
        let (client, function) = name.split_once('.').unwrap_or((name, ""));
        let (client, arguments) = match client {
            _ if function.is_empty() => {
                return Err(invalid!("expected a name like local.cmd.run, not {}", quoted(name)));
            }
            "local" | "cmd" => self.job(function, fields)?,
            "runner" => (Client::Runner, self.on_master(fields)?),
            "wheel" => (Client::Wheel, self.on_master(fields)?),
            other => {
                return Err(invalid!(
                    "{} is not supported; use local, runner or wheel",
                    quoted(other)
                ));
            }
        };
        Ok(Reaction { client, function: function.into(), arguments })
    }

    fn job(&self, function: &str, fields: &[(&str, &Node)]) -> Result<(Client, Arguments), Error> {
        let (mut target, mut kind, mut queue) = (None, "glob", None);
        let (mut arguments, mut printed) = (Arguments::default(), Vec::new());
        for &(name, node) in fields {
            match name {
                "tgt" => target = Some(node),
                "tgt_type" | "expr_form" => kind = self.name(node)?,
                "queue" => queue = Some(self.name(node)?.into()),
                "arg" => self.add_positional(node, &mut arguments)?,
                "args" | "kwarg" => self.add_named(&self.holes.fill(node), &mut arguments.named)?,
                other => {
                    return Err(invalid!(
                        "{} is not supported; use tgt, tgt_type, args, arg, kwarg or queue",
                        quoted(other)
                    ));
                }
            }
            printed.extend(self.holes.within(node).into_iter().filter(|_| name != "tgt"));
        }
        let is_rendered = arguments.named.get("template").is_some_and(is_truthy);
        if printed
            .iter()
            .any(|it| function == "state.template_str" || (is_rendered && it.text.contains('{')))
        {
            return Err(invalid!(
                "printed text would be rendered as a template; pass it in `pillar`"
            ));
        }
        let target = target.ok_or_else(|| invalid!("a job needs `tgt`"))?;
        let whole = target.text().and_then(|text| self.holes.only(text));
        let (target, kind) = match self.minion {
            // In a list, no character of an id has a meaning of its own.
            Some(id)
                if matches!(kind, "glob" | "list") && whole.is_some_and(|it| it.text == id) =>
            {
                (Value::from_iter([id]), "list")
            }
            _ => (self.choice("tgt", target)?, kind),
        };
        Ok((Client::Local { target, target_kind: kind.into(), queue }, arguments))
    }

    /// As in Salt, an item such as `test=True` is a named argument, but only if its name is written.
    fn add_positional(&self, node: &Node, arguments: &mut Arguments) -> Result<(), Error> {
        let Kind::List(items) = &node.kind else { return Err(invalid!("`arg` must be a list")) };
        for item in items {
            let named = item.text().and_then(args::split_named);
            match named.filter(|(name, _)| self.holes.written(name).is_some()) {
                Some((name, text)) if self.holes.written(text).is_some() => {
                    arguments.named.insert(name, args::typed(text));
                }
                Some((name, text)) => arguments.named.insert(name, self.holes.fill_text(text)),
                None => arguments.positional.push(self.holes.fill(item)),
            }
        }
        match arguments.positional.iter().any(|value| value.get(NAMED).is_some()) {
            true => Err(invalid!("a map in `arg` cannot have the key {NAMED}; use `kwarg`")),
            false => Ok(()),
        }
    }

    fn add_named(&self, given: &Value, named: &mut Map) -> Result<(), Error> {
        match given {
            Value::Nil => {}
            Value::Map(map) => {
                map.iter().for_each(|(name, value)| named.insert(python_str(name), value.clone()))
            }
            Value::List(items) => items.iter().try_for_each(|item| self.add_named(item, named))?,
            other => {
                return Err(invalid!(
                    "expected arguments like '- name: value', not {}",
                    quoted(&python_str(other))
                ));
            }
        }
        Ok(())
    }

    /// The arguments of a runner or a wheel function. Salt takes them under `args`, or directly.
    fn on_master(&self, fields: &[(&str, &Node)]) -> Result<Arguments, Error> {
        let mut arguments = Arguments::default();
        for &(name, node) in fields {
            let named = match name {
                "args" | "kwarg" => self.fields(node)?,
                "arg" if self.holes.within(node).is_empty() => {
                    self.add_positional(node, &mut arguments)?;
                    continue;
                }
                "arg" => return Err(invalid!("give a printed argument by its name, under `args`")),
                _ => vec![(name, node)],
            };
            for (name, node) in named {
                let is_chooser = CHOOSERS.contains(&name);
                arguments.named.insert(
                    name,
                    if is_chooser { self.choice(name, node)? } else { self.holes.fill(node) },
                );
            }
        }
        Ok(arguments)
    }

    /// A target, as text or a list of texts. A printed part of it must be the event's own minion, or
    /// text that stands in quotes in the template.
    fn choice(&self, name: &str, node: &Node) -> Result<Value, Error> {
        let is_plain = |id: &str| id.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
        let is_allowed = |text: &str| {
            self.holes.is_constant(text) || (Some(text) == self.minion && is_plain(text))
        };
        for hole in self.holes.within(node) {
            let items = hole
                .value
                .as_list()
                .filter(|items| !items.is_empty() && self.holes.fill(node) == hole.value);
            let texts = items
                .map_or(vec![hole.text.clone()], |items| items.iter().map(python_str).collect());
            if !texts.iter().all(|text| is_allowed(text)) {
                return Err(invalid!(
                    "`{name}` would hold {}, which is neither the id of the event's minion nor written in the file",
                    quoted(&hole.text)
                ));
            }
        }
        let text = |node: &Node| Value::from(self.holes.fill_text(node.text().unwrap_or_default()));
        Ok(match (&node.kind, self.holes.fill(node)) {
            (Kind::List(items), _) => items.iter().map(text).collect(),
            (_, Value::List(items)) => items.iter().map(python_str).collect(),
            _ => text(node),
        })
    }
}

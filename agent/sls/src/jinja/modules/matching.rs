//! The functions of `match`, which ask whether the minion is a target.

use super::{Context, Function, lookups};
use crate::jinja::{
    error::{Error, Result, fail},
    python::{Argument, Arguments, Dict, Value, compare, print, text},
};

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name.strip_prefix("match.")? {
        "glob" | "list" | "pcre" | "compound" | "ipcidr" => |context, arguments| {
            let [target, id] = arguments.bind(["tgt", "minion_id"])?;
            Target::new(context, context.kind(), &id)?.is(target.value()?).map(Value::Bool)
        },
        "grain" | "grain_pcre" | "pillar" | "pillar_pcre" => |context, mut arguments| {
            let id = arguments.take("minion_id");
            let [target, delimiter] = arguments.bind(["tgt", "delimiter"])?;
            match delimiter.text_or(":")? {
                ":" => {
                    Target::new(context, context.kind(), &id)?.is(target.value()?).map(Value::Bool)
                }
                _ => fail!("the argument 'delimiter' is not supported"),
            }
        },
        "filter_by" => |context, arguments| {
            let [table, kind, id, extra, lists, default] = arguments.bind([
                "lookup",
                "tgt_type",
                "minion_id",
                "merge",
                "merge_lists",
                "default",
            ])?;
            let table = table.value()?.expect_dict()?;
            match Target::new(context, kind.text_or("compound")?, &id)?.first_row(table)? {
                Some(row) => lookups::with_extra(row, &extra, lists.flag(false)?),
                None => table.get(&default.or("default")).map(Value::from),
            }
        },
        "search_by" => |context, arguments| {
            let [table, kind, id] = arguments.bind(["lookup", "tgt_type", "minion_id"])?;
            let (target, mut found) =
                (Target::new(context, kind.text_or("compound")?, &id)?, Vec::new());
            for (name, targets) in table.value()?.expect_dict()?.pairs()? {
                let matched = compare::retained(targets.items()?, |it| target.is(it))?;
                found.extend(matched.iter().map(|_| name.clone()));
            }
            if found.is_empty() { Ok(Value::None) } else { Value::list(found) }
        },
        "ifelse" => if_else,
        _ => return None,
    })
}

impl Context<'_> {
    /// The kind of target that a function such as `match.glob` is for.
    fn kind(&self) -> &str {
        self.name.trim_start_matches("match.")
    }
}

/// The minion, as it is tested against targets of one kind.
struct Target<'a> {
    context: &'a Context<'a>,
    kind: &'a str,
    /// An id to test in place of the minion's own.
    id: Option<String>,
}

impl<'a> Target<'a> {
    fn new(context: &'a Context, kind: &'a str, id: &Argument) -> Result<Self> {
        let id = if id.flag(false)? { Some(print::str(id.value()?)?.to_string()) } else { None };
        Ok(Self { context, kind: kind.trim_end_matches('_'), id })
    }

    fn is(&self, target: &Value) -> Result<bool> {
        let target = match (target, self.kind) {
            (Value::List(_), "list") => text::join(target.items()?.iter().map(print::str), ",")?,
            _ => target.expect_str()?.to_owned(),
        };
        let globals = self.context.globals;
        let Some(id) = self.id.clone() else {
            return globals.matches(self.kind, &target).map_err(Error::new);
        };
        let other = crate::Minion { id, ..globals.site.minion.clone() };
        globals
            .site
            .matcher
            .matches(self.kind, &target, &other, &globals.plain_pillar)
            .map_err(Error::new)
    }

    fn first_row(&self, table: &Dict) -> Result<Option<Value>> {
        for (target, row) in table.pairs()? {
            if self.is(&target)? {
                return Ok(Some(row));
            }
        }
        Ok(None)
    }
}

/// The arguments are a target or a truth and its value, any number of times, and then a default.
fn if_else(context: &Context, mut arguments: Arguments) -> Result<Value> {
    let [kind, id, extra, lists] =
        ["tgt_type", "minion_id", "merge", "merge_lists"].map(|it| arguments.take(it));
    let (target, values) =
        (Target::new(context, kind.text_or("compound")?, &id)?, arguments.rest()?);
    let (pairs, [default]) = values.as_chunks() else {
        return fail!("The ifelse function must have an odd number of arguments!");
    };
    // Of two equal conditions, the later one's value is taken.
    let table = Dict::of(pairs.iter().cloned().map(|[condition, value]| (condition, value)))?;
    for (condition, value) in table.pairs()? {
        let holds =
            if let Value::Bool(truth) = condition { truth } else { target.is(&condition)? };
        if holds {
            return lookups::with_extra(value, &extra, lists.flag(false)?);
        }
    }
    Ok(default.clone())
}

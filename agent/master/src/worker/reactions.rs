//! What a worker does for the reactor: it turns one file and one event into calls.

use serde::{Deserialize, Serialize};
use skosh_core::time::Duration;
use skosh_data::{
    args::Arguments,
    output::python_str,
    text::quoted,
    units::parse_duration,
    value::{Map, Value},
};
use skosh_sls::{CallbackError, Client, Event, JinjaSettings, Reaction, Site};

use super::Output;
use crate::{
    control::{KeyChange, Packed, Publication, Targeting, queue::Pace},
    hub::REACTOR_USER,
};

/// How long a reaction's job waits for an absent minion, unless it is queued.
const JOB_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
pub(crate) struct React {
    pub env: String,
    pub path: String,
    pub tag: String,
    pub data: Packed,
    /// The id of the event's minion, or nothing.
    pub minion: String,
}

/// What one entry of a file asks for.
#[derive(Serialize, Deserialize)]
pub(crate) enum Deed {
    Publish(Box<Publication>),
    /// A runner, and its arguments as text. The positional ones have no name.
    Run(String, Vec<(Option<String>, String)>),
    /// A change to the keys whose ids fit a glob.
    ChangeKeys(KeyChange, String),
    /// Why the entry cannot run.
    Wrong(String),
}

impl React {
    pub(super) fn perform(self, site: Site, settings: Map) -> Result<Output, CallbackError> {
        let data = Value::decode(&self.data.0)?;
        let event = Event {
            tag: &self.tag,
            data: &data,
            minion: Some(&self.minion[..]).filter(|id| !id.is_empty()),
        };
        // A reaction is no minion's, so it has no rights in the mine.
        let (site, jinja) = (Site { mine: None, ..site }, JinjaSettings::read(&settings)?);
        let reactions =
            skosh_sls::render_reactions(&site, (jinja, settings), [&self.env, &self.path], &event)?;
        let deeds = reactions.into_iter().map(|(id, reaction)| {
            let deed = reaction.map_err(CallbackError::from).and_then(deed);
            (id, deed.unwrap_or_else(|why| Deed::Wrong(why.to_string())))
        });
        Ok(Output::Deeds(deeds.collect()))
    }
}

fn deed(Reaction { client, function, arguments }: Reaction) -> Result<Deed, CallbackError> {
    match client {
        Client::Local { target, target_kind, queue } => {
            let (target, queue) = (
                Targeting::new(&target_kind, &target),
                queue.as_deref().map(parse_duration).transpose()?,
            );
            let job = Publication::new(
                target,
                &function,
                &arguments,
                REACTOR_USER.into(),
                queue.unwrap_or(JOB_LIFETIME),
            );
            let pace = if queue.is_some() { Pace::Queued } else { Pace::AtOnce };
            Ok(Deed::Publish(Publication { pace, timeout_ms: None, ..job }.into()))
        }
        Client::Runner => {
            let positional = arguments.positional.iter().map(|value| (None, python_str(value)));
            let named = arguments
                .named
                .iter()
                .map(|(name, value)| (Some(python_str(name)), python_str(value)));
            Ok(Deed::Run(function, positional.chain(named).collect()))
        }
        Client::Wheel => key_change(&function, arguments),
    }
}

fn key_change(
    function: &str,
    Arguments { mut positional, mut named }: Arguments,
) -> Result<Deed, CallbackError> {
    let change = match function {
        "key.accept" => KeyChange::Accept,
        "key.reject" => KeyChange::Reject,
        "key.delete" => KeyChange::Delete,
        _ => {
            return Err(format!(
                "wheel has key.accept, key.reject and key.delete, and not {}",
                quoted(function)
            )
            .into());
        }
    };
    positional.extend(named.remove("match"));
    match (&positional[..], named.iter().next()) {
        (_, Some((name, _))) => {
            Err(format!("{function} has no argument {}", quoted(&python_str(name))).into())
        }
        ([Value::Str(glob)], None) => Ok(Deed::ChangeKeys(change, glob.clone())),
        _ => Err(format!("{function} needs `match`, which is one glob").into()),
    }
}

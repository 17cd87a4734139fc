//! Decides which states are resolved ahead, and which are left for their turn.
//!
//! Salt looks at a state's sources only when the state runs. Looking ahead gives the same result
//! unless a template asks the machine, is a file on the machine, or reads grains, pillar or a mine
//! that an earlier state has changed. The first two cannot be rendered ahead at all, so every state
//! that fails here is tried again at its turn. That also spares one whose source is never needed.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use skosh_api::{
    catalogue::CATALOGUE,
    plan::{LowState, Role, slots},
};
use skosh_data::output::is_truthy;

use super::{
    Sources, accumulators::Filenames, contents::takes_text, each, remove_template_arguments,
};
use crate::{Deferred, error::Error};

impl Sources<'_> {
    /// Resolves what can be resolved now. Returns what the other states will need, if there are any.
    pub(crate) fn resolve_ahead(&mut self, plan: &mut [LowState]) -> Option<Deferred> {
        // This comes first, since a template that is given up half way may have changed the data.
        let [grains, pillar] = self.jinja.globals.data();
        let (mut deferred, mut has_data_changed) = (HashMap::new(), false);
        let mut accumulated = Filenames::default();
        for low in plan {
            note_slots(low);
            accumulated.note(low);
            let mut resolved = low.clone();
            let must_wait = low.error.is_none()
                && (has_data_changed && reads_data(low)
                    || accumulated.feed(low)
                    || self.try_resolve(&mut resolved).is_err_and(|error| {
                        resolved.error = Some(error.to_string());
                        !matches!(error, Error::Limit(_))
                    }));
            has_data_changed |= changes_data(low);
            if must_wait {
                let template = low.arguments.get("template").cloned();
                let written = LowState { requisites: Vec::new(), role: Role::Plain, ..low.clone() };
                let hash = Sha256::digest(written.to_value().encode()).into();
                deferred.insert(hash, written);
                low.deferred = Some(hash);
                self.list_ahead(low);
                remove_template_arguments(low);
                // This tells the minion to send the sources that are on its disk.
                low.arguments.0.extend(template.map(|engine| ("template".into(), engine)));
            } else {
                *low = resolved;
                remove_template_arguments(low);
            }
        }
        (!deferred.is_empty()).then_some(Deferred { states: deferred, grains, pillar })
    }
}

fn is_on(low: &LowState, argument: &str) -> bool {
    low.arguments.get(argument).is_some_and(is_truthy)
}

fn changes_data(low: &LowState) -> bool {
    let reloads = is_on(low, "reload_grains") || is_on(low, "reload_pillar");
    low.role != Role::Check && (reloads || low.sets_grains() || calls_mine(low))
}

fn calls_mine(low: &LowState) -> bool {
    let keys = low.arguments.iter().filter_map(|(key, _)| key.as_str());
    low.state == "module" && keys.chain([&*low.name]).any(|it| it.starts_with("mine."))
}

/// Whether the master makes text for the state, from a template or from grains or pillar.
fn reads_data(low: &LowState) -> bool {
    let has = |argument| !each(low.arguments.get(argument)).is_empty();
    match low.full_name().as_str() {
        "file.serialize" | "file.decode" => true,
        state if takes_text(state) => has("source") || has("sources"),
        state => {
            CATALOGUE.is_templated(state)
                && (is_on(low, "template") || has("contents_pillar") || has("contents_grains"))
        }
    }
}

/// The minion fills in slots, so the master could only render with their text. The minion in turn
/// could not tell a slot from text that the master made.
fn note_slots(low: &mut LowState) {
    let mut arguments = low.arguments.iter().map(|(_, value)| value);
    if !low.name.starts_with(slots::PREFIX) && !arguments.any(slots::is_in) {
        return;
    }
    if reads_data(low) {
        let problem = "A slot is not supported by Skosh in a state with a template, contents_pillar \
            or contents_grains, or whose data the master serializes or decodes";
        low.error = Some(problem.into());
    }
    low.has_slots = true;
}

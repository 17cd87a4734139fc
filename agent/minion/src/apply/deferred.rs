//! The minion's part in rendering a state at its turn, and in reloading what templates read.

use std::{fs::File, io::Read, path::Path};

use skosh_api::{
    plan::{Hash, LowState, Plan},
    render::{ACCUMULATORS, Answer, MAX_LOCAL_TEMPLATES, Question, Render},
    requests::{Compiled, RENDER},
};
use skosh_data::value::{Map, Value};

use super::{
    State, StateError,
    call::Call,
    each,
    runner::{StateRun, is_on},
};
use crate::{
    job::{Failure, JobContext, arguments::text},
    system::files::{At, Content, is_web},
};

/// What the states so far have changed of the data that templates read.
#[derive(Default)]
pub(super) struct Reloads {
    /// There are none while the master's are still right.
    grains: Option<Map>,
    /// As in Salt, a reloaded pillar sees a grain that was set only after `reload_grains`.
    grains_for_pillar: Option<Map>,
    pillar: u32,
}

/// Makes a request that renders templates, and answers their questions until it has a reply. Each
/// answer lengthens the request, so the limit on that ends this too.
pub(crate) fn ask_master(
    job: &JobContext,
    name: &'static str,
    mut body: Value,
) -> Result<Value, Failure> {
    loop {
        let reply = job.ask_master(name, body.clone())?;
        let Some(Question { function, arguments }) = Question::from_reply(&reply) else {
            return Ok(reply);
        };
        let (value, has_failed) = match job.call(&function, arguments.positional, arguments.named) {
            Ok(returned) => (returned.value, false),
            Err(failure) => (failure.sentence(&function).into(), true),
        };
        Answer { function, value, has_failed }.add_to(&mut body);
    }
}

impl StateRun<'_> {
    pub(super) fn reload_after(&mut self, low: &LowState) -> Result<(), StateError> {
        let failed = |what, cause: &dyn ToString| {
            StateError::from(format!("Unable to reload {what}: {}", cause.to_string()))
        };
        if is_on(low, "reload_grains") {
            let (fun, here_only) =
                ("saltutil.refresh_grains", ("refresh_pillar".into(), false.into()));
            let refreshed = self.job.call(fun, Vec::new(), Map(vec![here_only]));
            refreshed.map_err(|failure| failed("the grains", &failure.sentence(fun)))?;
        }
        if is_on(low, "reload_grains") || low.sets_grains() {
            let grains =
                self.job.on_agent_thread(|it, _| it.shared.grains().clone(), Value::Nil)?;
            self.reloads.grains = grains.as_map().cloned();
        }
        if is_on(low, "reload_grains") {
            self.reloads.grains_for_pillar = self.reloads.grains.clone();
        }
        let mut later = self.plan.states.iter();
        if is_on(low, "reload_pillar") && later.any(|low| low.deferred.is_some()) {
            self.reloads.pillar += 1;
            let reloaded = self.render(None, self.request.test, Map::new());
            reloaded.map_err(|error| failed("the pillar", &error))?;
        }
        Ok(())
    }

    fn render(&self, state: Option<Hash>, test: bool, files: Map) -> Result<Compiled, StateError> {
        let Reloads { grains, grains_for_pillar, .. } = &self.reloads;
        let grains = if state.is_some() { grains } else { grains_for_pillar }.clone();
        let run = self.request.clone();
        let request =
            Render { run, state, test, grains, pillar_reloads: self.reloads.pillar, files };
        match Compiled::from_value(ask_master(self.job, RENDER, request.into_value())?) {
            Some(Compiled::Errors(sentences)) => Err(sentences.join("\n").into()),
            reply => Ok(reply.ok_or(MALFORMED)?),
        }
    }
}

const MALFORMED: &str = "The master's answer is malformed";

/// The state with its sources and templates resolved, if the plan deferred that.
pub(super) fn finish(state: &State<'_>, call: Call) -> Result<Option<LowState>, StateError> {
    let Some(hash) = state.low.deferred.filter(|_| state.low.error.is_none()) else {
        return Ok(None);
    };
    let mut low = LowState { deferred: None, ..state.low.clone() };
    if is_source_unused(state, call) {
        ["source", "template"].iter().for_each(|key| drop(low.arguments.remove(key)));
        return Ok(Some(low));
    }
    let Compiled::Plan(bytes) = state.run.render(Some(hash), state.test, local_files(state)?)?
    else {
        return Err(MALFORMED.into());
    };
    let finished = Plan::decode(&bytes).ok().and_then(|mut plan| plan.states.pop());
    let LowState { arguments, mut files, error, .. } = finished.ok_or(MALFORMED)?;
    // For `mode: keep`, the mode of a template on this machine is that of its file.
    for file in files.iter_mut().filter(|file| is_local(&file.source)) {
        let template = Content::find(state.job, &file.source, "")?;
        file.mode = template.and_then(|it| it.mode()).unwrap_or(file.mode);
    }
    Ok(Some(LowState { arguments, files, error, ..low }))
}

/// Salt's `file.append` and `file.prepend` make a missing file before they render what goes into it,
/// and a dry run ends there. This is the state with nothing to add, which does just that.
pub(super) fn without_text(state: &State<'_>) -> Option<LowState> {
    let is_sound = state.low.error.is_none() && !(state.has("source") && state.has("sources"));
    let is_due = state.low.deferred.is_some() && is_sound && adds_text(state.low);
    (is_due && state.path().is_ok_and(|path| !path.exists())).then(|| {
        let mut low = state.low.clone();
        low.arguments.insert("text", Vec::new());
        low
    })
}

fn adds_text(low: &LowState) -> bool {
    ["file.append", "file.prepend"].contains(&&*low.full_name())
}

/// Whether Salt returns from the state before it looks at its `source`, and so never renders it.
fn is_source_unused(state: &State<'_>, call: Call) -> bool {
    let is_only_predicted = state.test && state.get("stateful").as_list().is_none();
    match state.low.full_name().as_str() {
        "cmd.script" => is_only_predicted,
        "cmd.wait_script" => is_only_predicted || call != Call::ModWatch,
        "file.managed" if state.has("source") => {
            !state.allows(if Path::new(state.name).is_file() { "replace" } else { "create" })
        }
        _ => false,
    }
}

fn is_local(source: &str) -> bool {
    !source.contains("://") || source.starts_with("file://")
}

/// What the master may need from this machine, or from its network, for the state: its accumulators, its templates, a list
/// of hashes, and the file that its data is merged into.
fn local_files(state: &State<'_>) -> Result<Map, StateError> {
    let (mut files, mut room) = (Map::new(), MAX_LOCAL_TEMPLATES);
    let too_long = |what: &str| {
        format!(
            "{what} is too long: what a state sends to be rendered may take {MAX_LOCAL_TEMPLATES} bytes"
        )
    };
    if let Some(packed) = state.run.accumulators.packed(state.name) {
        room = room.checked_sub(packed.len()).ok_or_else(|| too_long("The accumulated text"))?;
        files.insert(ACCUMULATORS, Value::Bytes(packed));
    }
    let mut send = |source: String| {
        let mut bytes = Vec::new();
        if is_web(&source) {
            let content = state.content(&source)?;
            // The master itself can fetch one that is too long, if its address is public.
            if content.size() > room as u64 && matches!(content, Content::Remote { .. }) {
                return Ok(true);
            }
            bytes = content.read(state.job)?;
        } else {
            let found = is_local(&source).then(|| Content::find(state.job, &source, ""));
            let Some(Content::Local(path)) = found.transpose()?.flatten() else { return Ok(false) };
            File::open(&path)
                .and_then(|it| it.take(room as u64 + 1).read_to_end(&mut bytes))
                .at(&path)?;
        }
        room =
            room.checked_sub(bytes.len()).ok_or_else(|| too_long(&format!("The file {source}")))?;
        files.insert(source, Value::Bytes(bytes));
        Ok::<_, StateError>(true)
    };
    if let Some(list) = state.text("source_hash").filter(|hash| hash.contains(['/', '\\'])) {
        send(list)?;
    }
    if state.flag("merge_if_exists") {
        send(state.name.into())?;
    }
    let is_appended = adds_text(state.low) || state.low.function == "blockreplace";
    // These states can have their source as their name.
    let is_named =
        ["cron.file", "cmd.script", "cmd.wait_script"].contains(&&*state.low.full_name());
    let named = state.name.split_whitespace().next().filter(|name| is_named && is_web(name));
    let named = named.filter(|_| !state.has("source")).map(Value::from);
    let entries = each(state.get("source")).iter().chain(each(state.get("sources"))).chain(&named);
    for entry in entries.filter(|_| state.flag("template") || is_appended) {
        let source = text(entry.as_map().and_then(|it| it.iter().next()).map_or(entry, |it| &it.0));
        // Of a list of sources, only the first that exists is used.
        if send(source)? && !is_appended {
            break;
        }
    }
    Ok(files)
}

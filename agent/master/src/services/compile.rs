//! `state.compile`: from a minion's request to its plan.

use std::{
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use skosh_api::{
    catalogue::CATALOGUE,
    policy::{PILLAR_ERRORS, PILLAR_FAILED, PillarPolicy},
    requests::{Compile, Compiled, MAX_HELD},
};
use skosh_data::{
    args::Arguments,
    output::{Format, is_truthy},
    text::quoted,
    value::Value,
};
use skosh_sls::{CallbackError, Compiler, Errors, Machine};

use super::{
    Error, Services,
    contents::Content,
    inputs::{self, Inputs},
    main_thread::MainThread,
    sha256,
};
use crate::hub::MinionRequest;

enum Output {
    Plan(skosh_sls::Compiled),
    Shown(Value),
}

/// The minion as its templates see it. A plan that calls the machine is never prefetched, since a
/// call may change the machine, and the predicted run may never take place.
struct WatchedMachine {
    main_thread: MainThread,
    is_prefetch: bool,
    was_asked: Arc<AtomicBool>,
}

impl Machine for WatchedMachine {
    fn call(&self, function: &str, arguments: &Arguments) -> Result<Value, CallbackError> {
        self.was_asked.store(true, Ordering::Relaxed);
        if self.is_prefetch {
            Err(Error::NotPrefetchable.into())
        } else {
            self.main_thread.call(function, arguments)
        }
    }
}

pub(super) async fn compile(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let request = Compile::from_value(&asked.body).ok_or(Error::Malformed)?;
    let held = request.held;
    let inputs = Inputs::gather(&services, &asked, &request).await?;
    if let Some(refusal) = refusal(&inputs.pillar, &request.function) {
        return Ok(Compiled::Errors(refusal).into_value());
    } else if inputs::asks_for_dry_run(&inputs.pillar, &request)? {
        return Ok(Compiled::DryRunOnly.into_value());
    }
    let (is_prefetch, asks_machine) = (asked.id.is_prefetch(), Arc::<AtomicBool>::default());
    let (mut again, was_asked) = (request.clone(), asks_machine.clone());
    let output =
        MainThread::work(&services, &services.compilers, &asked.minion, move |main_thread| {
            let machine =
                WatchedMachine { main_thread: main_thread.clone(), is_prefetch, was_asked };
            Ok(run(inputs.compiler(&main_thread, Arc::new(machine)), request))
        });
    let output = output.await?;
    let asks_machine = asks_machine.load(Ordering::Relaxed);
    if asks_machine && is_prefetch {
        return Err(Error::NotPrefetchable);
    }
    let reply = match output {
        Err(errors) => Compiled::Errors(errors),
        Ok(Output::Shown(value)) => Compiled::Shown(value),
        Ok(Output::Plan(compiled)) => {
            for (hash, content) in compiled.contents {
                let content = match content {
                    skosh_sls::Content::Rendered(bytes) => Content::Rendered(bytes.into()),
                    skosh_sls::Content::Stored { env, path } => Content::Stored { env, path },
                };
                services.contents.borrow_mut().offer(&asked.minion, hash, content);
            }
            let plan = compiled.plan.encode();
            let hash = sha256(&plan);
            again.held = (plan.len() <= MAX_HELD).then_some(hash);
            if held == Some(hash) { Compiled::Held } else { Compiled::Plan(plan) }
        }
    };
    // A run that may wait for its turn must be compiled when that turn has come.
    let may_wait = again.config.get("state_queue").is_some_and(is_truthy);
    let again = (!asks_machine && !may_wait).then(|| again.into_value());
    services.driver.with_hub(|hub, _| hub.remember_compile(asked.id, again));
    Ok(reply.into_value())
}

/// Why no state may run with this pillar.
fn refusal(pillar: &Value, function: &str) -> Option<Errors> {
    if let Some(errors) = pillar.get(PILLAR_ERRORS).and_then(Value::as_list) {
        let errors = errors.iter().filter_map(Value::as_str);
        return Some([PILLAR_FAILED].into_iter().chain(errors).map(String::from).collect());
    }
    let function = format!("state.{function}");
    let blocks = |policy: PillarPolicy| policy.blocks("state.apply") && policy.blocks(&function);
    let only_shows =
        CATALOGUE.function(&function).is_some_and(|it| it.outputter != Format::Highstate);
    (PillarPolicy::of(pillar).is_some_and(blocks) && !only_shows).then(|| {
        vec!["Minion in blackout mode. Set 'minion_blackout' to False in pillar to resume operations.".into()]
    })
}

fn run(compiler: Compiler, request: Compile) -> Result<Output, Errors> {
    let Compile { function, mods, state, name, arguments, .. } = request;
    match &function[..] {
        "highstate" => compiler.highstate().map(Output::Plan),
        "sls" => compiler.sls(&mods).map(Output::Plan),
        "single" => compiler.single(&state, &name, arguments).map(Output::Plan),
        "show_sls" => compiler.show_sls(&mods).map(Output::Shown),
        "show_highstate" => compiler.show_highstate().map(Output::Shown),
        "show_top" => compiler.show_top().map(Output::Shown),
        _ => Err(vec![format!("This master cannot compile for {}; upgrade it", quoted(&function))]),
    }
}

//! Gathers what a compilation needs from the settings of the minion and of its master.

use std::{rc::Rc, sync::Arc};

use skosh_api::requests::{Compile, only_shows};
use skosh_data::{output::is_truthy, value::Value};
use skosh_sls::{Compiler, JinjaSettings, Minion, Options, Rules, Site};

use super::{
    Error, Services, Setup,
    calls::Calls,
    files::FileServer,
    main_thread::MainThread,
    mine::{Reader, TemplateMine},
    pillar, salt,
    setup::TreeSettings,
};
use crate::hub::{MinionRequest, SaltMaster};

/// All of it comes from one master, so that two Salt masters are never mixed in one run.
pub(super) struct Inputs {
    pub(super) pillar: Value,
    setup: Arc<Setup>,
    salt_master: Option<SaltMaster>,
    tree: TreeSettings,
    minion: Minion,
    options: Options,
}

/// What a run that is under way has already settled.
#[derive(Default)]
pub(super) struct Known {
    pub(super) grains: Option<Value>,
    pub(super) pillar: Option<Value>,
}

impl Inputs {
    pub(super) async fn gather(
        services: &Rc<Services>,
        asked: &MinionRequest,
        request: &Compile,
        known: Known,
    ) -> Result<Self, Error> {
        let (setup, salt_master) = (services.setup(), services.salt_master(asked));
        setup.check_support(&format!("state.{}", request.function))?;
        let minion = pillar::minion(services, &asked.minion, request.grains.clone())?;
        let grains = known.grains.unwrap_or(minion.grains);
        let minion = Minion { config: request.config.clone(), grains, ..minion };
        // Salt settles the environment of named files before it asks for the pillar.
        let names_files = request.function.contains("sls") || request.function == "id_exists";
        let mut options = Options {
            saltenv: request.saltenv.clone().or(names_files.then(|| "base".into())),
            pillarenv: request.pillarenv.clone(),
            pillar: request.pillar.clone(),
            exclude: request.exclude.clone(),
            test: request.test,
            state_top: (request.function == "top").then(|| request.name.clone()),
            master_tops_first: request.config.get("master_tops_first").is_some_and(is_truthy),
            reads_version_2: request.reads_version_2,
            ..Options::default()
        };
        if !options.pillar.is_empty() {
            let strategy = Rules::pillar_strategy(&request.config).map_err(Error::MinionSetting)?;
            options.pillar_strategy = Some(strategy);
        }
        let pillar = match known.pillar {
            Some(pillar) => pillar,
            None => pillar::of(services, salt_master, minion.clone(), options.clone()).await?,
        };

        let tree = match services.bridge() {
            Some(_) => salt::tree_settings(services, salt_master, &minion).await?,
            None => setup.tree_settings()?.clone(),
        };
        let reads_top = matches!(
            &request.function[..],
            "highstate" | "top" | "show_highstate" | "show_lowstate" | "show_states" | "show_top"
        );
        if reads_top && services.bridge().is_some() {
            options.master_tops =
                salt::master_tops(services, salt_master, &minion, &options).await?;
        }
        options.jinja = jinja(request, &tree)?;
        Ok(Self { pillar, setup, salt_master, tree, minion, options })
    }

    /// Gives `work` a compiler, on a thread of the pool.
    pub(super) async fn compile<T: Send + 'static>(
        self,
        services: &Rc<Services>,
        calls: Arc<Calls>,
        work: impl FnOnce(Compiler) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let id = self.minion.id.clone();
        MainThread::work(services, &services.compilers, &id, move |main_thread| {
            let files = FileServer::new(&self.setup, &main_thread, self.salt_master);
            let id = Some(self.minion.id.clone());
            let reader = Reader { id, salt_master: self.salt_master, is_for_pillar: false };
            let mine = TemplateMine { main_thread: main_thread.clone(), reader };
            let site =
                Site { mine: Some(Arc::new(mine)), ..self.tree.site(Arc::new(files), self.minion) };
            Ok(work(Compiler::new(site, self.pillar, calls.machine(main_thread), self.options)))
        })
        .await
    }
}

/// As in Salt, `state.single` goes by the minion's settings for Jinja and any other run by the
/// master's, but `allow_undefined` is always the minion's.
fn jinja(request: &Compile, tree: &TreeSettings) -> Result<JinjaSettings, Error> {
    if request.function == "single" {
        return JinjaSettings::read(&request.config).map_err(Error::MinionSetting);
    }
    let allow_undefined = request.config.get("allow_undefined").is_some_and(is_truthy);
    Ok(JinjaSettings { allow_undefined, ..tree.jinja.clone() })
}

/// Whether the pillar makes a dry run of a job that says nothing of `test`.
pub(super) fn asks_for_dry_run(pillar: &Value, request: &Compile) -> Result<bool, Error> {
    let is_open = !request.test && !request.is_test_given && !only_shows(&request.function);
    // Salt looks in the grains first.
    let is_asked = request.grains.get("test").or(pillar.get("test")) == Some(&true.into());
    match is_open && is_asked {
        true if request.config.is_empty() => Err(Error::DryRunByPillar),
        asks => Ok(asks),
    }
}

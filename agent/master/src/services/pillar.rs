//! A minion's pillar, rendered anew each time that it is needed, and the targets that read it.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use skosh_api::{
    config::Announced,
    policy::{PILLAR_ERRORS, PillarPolicy},
    requests,
};
use skosh_data::{
    map,
    text::printable,
    value::{Map, Value},
};
use skosh_sls::{Minion, Options, Site};

use super::{
    Error, Services, Setup,
    main_thread::MainThread,
    mine::{Reader, TemplateMine},
    salt,
};
use crate::{
    hub::{MinionRequest, PillarMatches, PillarQuery, SaltMaster},
    store::KeyName,
};

/// A setting that would change this function's result would change any pillar.
pub(super) const READS_PILLAR: &str = "pillar.items";
/// Whose work it is when a runner has a pillar rendered. No id holds a space.
pub(super) const OPERATOR: &str = "an operator";

pub(super) async fn pillar(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    services.setup().check_support(READS_PILLAR)?;
    let requests::Pillar { saltenv, pillarenv, grains } = requests::Pillar::from_value(&asked.body);
    let minion = minion(&services, &asked.minion, grains)?;
    let own = usual_options(&minion);
    let is_usual = pillarenv == own.pillarenv && (saltenv.is_none() || saltenv == own.saltenv);
    let options = Options { saltenv, pillarenv, ..Options::default() };
    of(&services, services.salt_master(&asked), minion, options).await.or_else(|why| {
        // Like a Salt minion, a device keeps its last pillar while Salt is away.
        let last = services.driver.read_hub(|hub| hub.salt_pillar(&asked.minion, asked.sender));
        last.filter(|_| is_usual).ok_or(why)
    })
}

/// The policy in the minion's pillar: Salt's last, or this master's as it is now.
pub(super) async fn policy(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let policy = match services.bridge() {
        Some(bridge) => PillarPolicy::of(&bridge.pillar(&asked.minion).await?),
        None => {
            let pillar = usual(&services, &asked.minion).await?;
            services.driver.with_hub(|hub, now| hub.handle_pillar(&asked.minion, &pillar, now))
        }
    };
    Ok(policy.map(|policy| policy.0).into())
}

/// On a bridge, has every Salt master compile the pillar anew. Returns the pillar's policy.
pub(super) async fn refresh(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    if let Some(bridge) = services.bridge() {
        bridge.refresh_pillar(&asked.minion).await?;
    }
    // A blackout in the pillar's files is set and lifted even if the rest of the pillar is missing.
    let (setup, policy) = (services.setup(), policy(services, asked).await?);
    setup.check_support(READS_PILLAR).map(|()| policy)
}

/// Renders a pillar that the hub wants to see.
pub(crate) async fn review(services: Rc<Services>, name: KeyName) {
    let _turn = services.reviews.acquire().await;
    // This is boxed, or every waiting task would be as large as the rendering future.
    let pillar = Box::pin(usual(&services, &name.id)).await.unwrap_or_default();
    services.driver.with_hub(|hub, now| hub.handle_review(&name, &pillar, now));
}

/// The minion's pillar from `pillar_roots`, with no overrides. Every connection asks for it, so a
/// master with no pillar answers without starting a thread.
async fn usual(services: &Rc<Services>, id: &Rc<str>) -> Result<Value, Error> {
    usual_for(services, id, id).await
}

/// As [`usual`], where the work counts against the share of `owner`.
pub(super) async fn usual_for(
    services: &Rc<Services>,
    id: &Rc<str>,
    owner: &str,
) -> Result<Value, Error> {
    let setup = services.setup();
    let top_file = setup.tree_settings()?.rules.state_top();
    let mut roots = setup.settings.files.pillar_roots.iter().flat_map(|(_, roots)| roots);
    if !roots.any(|root| root.join(top_file).exists()) {
        return Ok(map! {});
    }
    let minion = minion(services, id, Map::new())?;
    let options = usual_options(&minion);
    render(services, owner, minion, options).await
}

/// The environments in the minion's own settings.
fn usual_options(minion: &Minion) -> Options {
    let Announced { saltenv, pillarenv, .. } = Announced::from_grains(&minion.grains);
    Options { saltenv, pillarenv, ..Options::default() }
}

/// The minion as templates see it, with its `latest` grains over the stored ones. Its id is the
/// connection's, whatever its grains say.
pub(super) fn minion(services: &Services, id: &Rc<str>, latest: Map) -> Result<Minion, Error> {
    let grains = services.driver.read_hub(|hub| hub.accepted_grains(id));
    let Some(Value::Map(mut grains)) = grains else {
        return Err(Error::NoGrains);
    };
    let replaced: BTreeSet<_> = latest.iter().map(|(name, _)| name.as_str()).collect();
    grains.0.retain(|(name, _)| !replaced.contains(&name.as_str()));
    grains.0.extend(latest.0.into_iter().filter(|(name, _)| name.as_str() != Some("id")));
    grains.insert("id", &**id);
    Ok(Minion { id: id.to_string(), grains: grains.into(), config: Map::new() })
}

/// The minion's pillar, with the override in `options` merged in. One that does not render holds
/// only its errors, unless it comes from Salt.
pub(super) async fn of(
    services: &Rc<Services>,
    salt_master: Option<SaltMaster>,
    minion: Minion,
    options: Options,
) -> Result<Value, Error> {
    if services.bridge().is_some() {
        return salt::pillar(services, salt_master, minion, options).await;
    }
    render(services, &minion.id.clone(), minion, options).await
}

pub(super) async fn render(
    services: &Rc<Services>,
    owner: &str,
    minion: Minion,
    options: Options,
) -> Result<Value, Error> {
    let setup = services.setup();
    let work = move |main_thread| setup.pillar(minion, options, &main_thread);
    MainThread::work(services, &services.pillars, owner, work).await
}

/// Finds the minions that an operator's pillar target matches.
pub(crate) async fn match_pillars(services: Rc<Services>, query: PillarQuery) {
    let PillarQuery { peer, target, minions } = query;
    let setup = services.setup();
    let work = move |main_thread| {
        setup.check_support(READS_PILLAR)?;
        let mut found = PillarMatches::default();
        for (id, grains, from_salt) in minions {
            let grains = grains.value();
            let minion = Minion { id: id.clone(), grains: grains.clone(), config: Map::new() };
            let options = usual_options(&minion);
            let pillar = match from_salt {
                Some(pillar) => pillar.value(),
                None if setup.settings.salt.is_on() => continue,
                None => setup.pillar(minion, options, &main_thread)?,
            };
            // Without this, `not I@spare:true` would take in every minion whose pillar is broken.
            if pillar.get(PILLAR_ERRORS).is_some() {
                found.broken.push(id);
            } else if target.matches(&id, &grains, &pillar) {
                found.matched.insert(id);
            }
        }
        Ok(found)
    };
    // This owner cannot be taken for a minion, since no id holds a space.
    let found =
        MainThread::work(&services, &services.pillars, &format!("operator {peer:?}"), work).await;
    services.driver.with_hub(|hub, now| hub.handle_pillar_matches(peer, found, now));
}

impl Setup {
    /// As in Salt, the `opts` of pillar's templates are the master's settings.
    pub(super) fn pillar_site(
        &self,
        minion: Minion,
        options: Options,
        main_thread: &MainThread,
    ) -> Result<(Site, Options), Error> {
        let tree = self.tree_settings()?;
        let reader = Reader { id: Some(minion.id.clone()), salt_master: None, is_for_pillar: true };
        let mine = Arc::new(TemplateMine { main_thread: main_thread.clone(), reader });
        let minion = Minion { config: self.settings.written.clone(), ..minion };
        let site = tree.site(self.pillar_roots.clone(), minion);
        let site = Site { keyring: Some(self.keyring.clone()), mine: Some(mine), ..site };
        Ok((site, Options { jinja: tree.jinja.clone(), ..options }))
    }

    fn pillar(
        &self,
        minion: Minion,
        options: Options,
        main_thread: &MainThread,
    ) -> Result<Value, Error> {
        let (site, options) = self.pillar_site(minion, options, main_thread)?;
        Ok(skosh_sls::render_pillar(&site, &options).unwrap_or_else(|errors| {
            for error in &errors {
                log::error!(
                    "the pillar of {} does not render: {}",
                    site.minion.id,
                    printable(&error.to_string())
                );
            }
            map! { PILLAR_ERRORS => errors.iter().map(skosh_sls::Error::redacted).collect::<Value>() }
        }))
    }
}

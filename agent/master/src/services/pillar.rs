//! A minion's pillar, rendered anew each time that it is needed, and the targets that read it.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use skosh_api::{policy::PillarPolicy, requests};
use skosh_data::{
    map,
    text::printable,
    value::{Map, Value},
};
use skosh_sls::{CallbackError, Files, Matcher, Minion, Options, Site};

use super::{Error, Services, Setup, salt};
use crate::{
    hub::{MinionRequest, PillarQuery},
    store::KeyName,
    target::{Kind, Target},
};

/// Salt's key for what went wrong in a pillar.
pub(super) const ERRORS: &str = "_errors";

pub(super) async fn pillar(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let requests::Pillar { pillarenv, grains } = requests::Pillar::from_value(&asked.body);
    let (is_usual, minion) = (pillarenv.is_none(), minion(&services, &asked.minion, grains)?);
    match (
        of(&services, minion, Options { pillarenv, ..Options::default() }).await,
        services.bridge(),
    ) {
        // Like a Salt minion, a device keeps its last pillar while Salt is away.
        (Err(why), Some(bridge)) if is_usual => bridge.pillar(&asked.minion).await.map_err(|_| why),
        (pillar, _) => pillar,
    }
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
    policy(services, asked).await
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
    let setup = services.setup();
    let mut roots = setup.settings.files.pillar_roots.iter().flat_map(|(_, roots)| roots);
    if !roots.any(|root| root.join("top.sls").exists()) {
        return Ok(map! {});
    }
    of(services, minion(services, id, Map::new())?, Options::default()).await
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

/// The minion's pillar. As in Salt, one that does not render holds only its [`ERRORS`].
pub(super) async fn of(
    services: &Rc<Services>,
    minion: Minion,
    options: Options,
) -> Result<Value, Error> {
    if let Some(bridge) = services.bridge() {
        return salt::pillar(bridge, minion, options).await;
    }
    let (setup, id) = (services.setup(), minion.id.clone());
    services.pillars.run(&id, move || Ok(setup.pillar(minion, &options))).await
}

/// Finds the minions that an operator's pillar target matches.
pub(crate) async fn match_pillars(services: Rc<Services>, query: PillarQuery) {
    let PillarQuery { peer, target, minions } = query;
    let setup = services.setup();
    let work = move || {
        let mut matched = BTreeSet::new();
        for (id, grains, from_salt) in minions {
            let grains = grains.value();
            let minion = Minion { id: id.clone(), grains: grains.clone(), config: Map::new() };
            let pillar = match from_salt {
                Some(pillar) => pillar.value(),
                None if setup.settings.salt.is_on() => continue,
                None => setup.pillar(minion, &Options::default()),
            };
            // Without this, `not I@spare:true` would take in every minion whose pillar is broken.
            if pillar.get(ERRORS).is_none() && target.matches(&id, &grains, &pillar) {
                matched.insert(id);
            }
        }
        Ok(matched)
    };
    // This owner cannot be taken for a minion, since no id holds a space.
    let matched = services.pillars.run(&format!("operator {peer:?}"), work).await;
    services.driver.with_hub(|hub, now| hub.handle_pillar_matches(peer, matched, now));
}

pub(super) fn site(files: Arc<dyn Files>, nodegroups: Map, minion: Minion) -> Site {
    Site { files, matcher: Arc::new(Targets(nodegroups)), minion }
}

impl Setup {
    fn pillar(&self, minion: Minion, options: &Options) -> Value {
        let site = site(self.pillar_roots.clone(), self.settings.nodegroups.clone(), minion);
        skosh_sls::render_pillar(&site, options).unwrap_or_else(|errors| {
            for error in &errors {
                log::error!(
                    "the pillar of {} does not render: {}",
                    site.minion.id,
                    printable(&error.to_string())
                );
            }
            map! { ERRORS => errors.iter().map(skosh_sls::Error::redacted).collect::<Value>() }
        })
    }
}

/// Matches the targets of top files, with the master's nodegroups.
struct Targets(Map);

impl Matcher for Targets {
    fn matches(
        &self,
        kind: &str,
        expression: &str,
        minion: &Minion,
        pillar: &Value,
    ) -> Result<bool, CallbackError> {
        let target = kind
            .parse::<Kind>()
            .and_then(|kind| Target::parse(kind, &expression.into(), ":", &self.0));
        Ok(target.map_err(|error| Error::Hub(error.into()))?.matches(
            &minion.id,
            &minion.grains,
            pillar,
        ))
    }
}

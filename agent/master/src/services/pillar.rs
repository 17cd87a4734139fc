//! A minion's pillar, rendered anew each time that it is needed, and the targets that read it.

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use skosh_api::{policy::PillarPolicy, requests};
use skosh_data::{
    map,
    text::printable,
    value::{Map, Value},
};
use skosh_sls::{Files, Matcher, Minion, Options, Site};

use super::{Setup, salt};
use crate::{
    daemon::Server,
    hub::{Asked, PillarQuery},
    store::KeyName,
    target::{Kind, Target},
};

/// Salt's key for what went wrong in a pillar.
pub(super) const ERRORS: &str = "_errors";

pub(crate) async fn pillar(server: Rc<Server>, asked: Asked) -> Result<Value, String> {
    let requests::Pillar { pillarenv, grains } = requests::Pillar::from_value(&asked.body);
    let (is_usual, minion) = (pillarenv.is_none(), minion(&server, &asked.minion, grains)?);
    match (of(&server, minion, Options { pillarenv, ..Options::default() }).await, server.bridge())
    {
        // A Salt minion too keeps its last pillar while its master is away.
        (Err(why), Some(bridge)) if is_usual => bridge.pillar(&asked.minion).await.map_err(|_| why),
        (pillar, _) => pillar,
    }
}

/// The standing orders in the minion's pillar: Salt's last, or this master's as it is now.
pub(crate) async fn orders(server: Rc<Server>, asked: Asked) -> Result<Value, String> {
    let orders = match server.bridge() {
        Some(bridge) => PillarPolicy::of(&bridge.pillar(&asked.minion).await?),
        None => {
            let pillar = usual(&server, &asked.minion).await?;
            server.with_hub(|hub, now| hub.take_pillar(&asked.minion, &pillar, now))
        }
    };
    Ok(orders.map(|orders| orders.0).into())
}

/// Renders a pillar that the hub wants to see.
pub(crate) async fn review(server: Rc<Server>, name: KeyName) {
    let _turn = server.states.reviews.acquire().await;
    // Boxed, or each waiting task would have room for all that this holds.
    let pillar = Box::pin(usual(&server, &name.id)).await.unwrap_or_default();
    server.with_hub(|hub, now| hub.handle_review(&name, &pillar, now));
}

/// From `pillar_roots`. Every connection asks for it, so a master with no pillar starts no thread.
async fn usual(server: &Rc<Server>, id: &Rc<str>) -> Result<Value, String> {
    let setup = server.states.setup();
    let mut roots = setup.settings.files.pillar_roots.iter().flat_map(|(_, roots)| roots);
    if !roots.any(|root| root.join("top.sls").exists()) {
        return Ok(map! {});
    }
    of(server, minion(server, id, Map::new())?, Options::default()).await
}

/// The one who asks. Its id is the connection's, whatever its grains say.
pub(super) fn minion(server: &Server, id: &Rc<str>, latest: Map) -> Result<Minion, String> {
    let grains = server.read_hub(|hub| hub.accepted_grains(id));
    let Some(Value::Map(mut grains)) = grains else {
        return Err("the master has no grains of this minion's yet; start skosh-minion".into());
    };
    let replaced: BTreeSet<_> = latest.iter().map(|(name, _)| name.as_str()).collect();
    grains.0.retain(|(name, _)| !replaced.contains(&name.as_str()));
    grains.0.extend(latest.0.into_iter().filter(|(name, _)| name.as_str() != Some("id")));
    grains.insert("id", &**id);
    Ok(Minion { id: id.to_string(), grains: grains.into(), config: Map::new() })
}

/// As in Salt, one that does not render holds only its [`ERRORS`].
pub(super) async fn of(
    server: &Rc<Server>,
    minion: Minion,
    options: Options,
) -> Result<Value, String> {
    if let Some(bridge) = server.bridge() {
        return salt::pillar(bridge, minion, options).await;
    }
    let (setup, id) = (server.states.setup(), minion.id.clone());
    server.states.pillars.run(&id, move || Ok(setup.pillar(minion, &options))).await
}

/// Finds the minions that an operator's pillar target matches.
pub(crate) async fn match_pillars(server: Rc<Server>, query: PillarQuery) {
    let PillarQuery { peer, target, minions } = query;
    let setup = server.states.setup();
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
    // No id holds a space.
    let matched = server.states.pillars.run(&format!("operator {peer:?}"), work).await;
    server.with_hub(|hub, now| hub.handle_pillar_matches(peer, matched, now));
}

pub(super) fn site(files: Arc<dyn Files>, nodegroups: Map, minion: Minion) -> Site {
    Site { files, matcher: Arc::new(Targets(nodegroups)), minion }
}

impl Setup {
    fn pillar(&self, minion: Minion, options: &Options) -> Value {
        let site = site(self.pillar_roots.clone(), self.settings.nodegroups.clone(), minion);
        skosh_sls::pillar(&site, options).unwrap_or_else(|errors| {
            for error in &errors {
                log::error!(
                    "the pillar of {} does not render: {}",
                    site.minion.id,
                    printable(error)
                );
            }
            map! { ERRORS => errors.iter().map(|error| discreet(error)).collect::<Value>() }
        })
    }
}

/// An error can quote a line that is another minion's secret, so the minion learns only the file.
fn discreet(error: &str) -> String {
    match error.strip_prefix("Rendering SLS '").and_then(|rest| rest.split_once("' failed")) {
        Some((sls, _)) => {
            format!("Rendering SLS '{sls}' failed. Please see master log for details.")
        }
        None if error.starts_with("Specified SLS '") => error.into(),
        None => "Rendering the pillar failed. Please see master log for details.".into(),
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
    ) -> Result<bool, String> {
        let target = kind
            .parse::<Kind>()
            .and_then(|kind| Target::parse(kind, &expression.into(), ":", &self.0));
        Ok(target.map_err(|error| error.to_string())?.matches(&minion.id, &minion.grains, pillar))
    }
}

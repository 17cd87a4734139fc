//! The mine: this master's own, or on a bridge Salt's.

use std::{collections::HashMap, rc::Rc};

use skosh_api::{
    mine::{self, Query},
    policy::PILLAR_ERRORS,
};
use skosh_data::{
    output::python_str,
    regex::{Flags, Regex},
    value::{Map, Value},
};

use super::{Error, Services, pillar};
use crate::{
    hub::{self, MAX_MINE_ENTRIES, MineChange, MinionRequest, SaltMaster},
    target::{Kind, Target},
};

/// The most bytes of entries in one answer. It leaves room within what a minion takes.
pub(super) const MAX_MINE_ANSWER: usize = 7 << 20;
/// How many minions a read looks at before it lets the master's other tasks run.
const MINIONS_AT_A_TIME: usize = 64;

/// Who reads the mine.
pub(super) struct Reader {
    /// An operator has none, and like Salt's runner reads only what is open to all.
    pub id: Option<String>,
    pub salt_master: Option<SaltMaster>,
    /// Whether a pillar is being rendered, so that no other may be.
    pub is_for_pillar: bool,
}

pub(super) async fn send(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let entries = asked.body.get("data").and_then(Value::as_map).ok_or(Error::Malformed)?.clone();
    let clear = asked.body.get("clear") == Some(&true.into());
    // A target with a mistake would hide the entry from everyone, without a word.
    if services.bridge().is_none() {
        let mut readers =
            entries.iter().take(MAX_MINE_ENTRIES).filter_map(|(_, it)| mine::readers(it));
        readers.try_for_each(|(target, kind)| parse(&services, &kind, target).map(drop))?;
    }
    change(&services, &asked, MineChange::Send { entries, clear }).await
}

pub(super) async fn delete(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let name = asked.body.get("fun").and_then(Value::as_str).ok_or(Error::Malformed)?;
    change(&services, &asked, MineChange::Delete(name.into())).await
}

async fn change(
    services: &Services,
    asked: &MinionRequest,
    change: MineChange,
) -> Result<Value, Error> {
    match services.bridge() {
        Some(bridge) => bridge.change_mine(&asked.minion, &change).await?,
        None => services.driver.with_hub(|hub, now| hub.change_mine(asked, &change, now))?,
    }
    Ok(true.into())
}

pub(super) async fn get(services: Rc<Services>, asked: MinionRequest) -> Result<Value, Error> {
    let query = Query::from_value(&asked.body).ok_or(Error::Malformed)?;
    let (id, salt_master) = (Some(asked.minion.to_string()), services.salt_master(&asked));
    Reader { id, salt_master, is_for_pillar: false }.read(&services, &query).await
}

fn parse(services: &Services, kind: &str, target: &Value) -> Result<Target, Error> {
    let nodegroups = &services.setup().settings.nodegroups;
    let parsed =
        kind.to_lowercase().parse().and_then(|it| Target::parse(it, target, ":", nodegroups));
    Ok(parsed.map_err(hub::Error::from)?)
}

/// Whether the setting `mine_get` lets a minion read entries of this name. It maps expressions for
/// whole ids to lists of expressions for the start of a name.
fn is_permitted(rules: Option<&Value>, id: &str, name: &str) -> Result<bool, Error> {
    let Some(rules) = rules else { return Ok(true) };
    let regex = |pattern| Regex::<str>::new(&python_str(pattern), Flags::default());
    let matches = |ids, names: &'_ Value| {
        let is_for_id = regex(ids)?.fullmatch(id)?.is_some();
        for pattern in names.as_list().filter(|_| is_for_id).unwrap_or_default() {
            if Regex::<str>::new(&python_str(pattern), Flags::default())?
                .match_start(name)?
                .is_some()
            {
                return Ok(true);
            }
        }
        Ok(false)
    };
    let mut verdicts =
        rules.as_map().into_iter().flat_map(Map::iter).map(|(ids, it)| matches(ids, it));
    verdicts
        .find(|verdict| !matches!(verdict, Ok(false)))
        .unwrap_or(Ok(false))
        .map_err(Error::MineRules)
}

impl Reader {
    pub(super) async fn read(
        &self,
        services: &Rc<Services>,
        query: &Query,
    ) -> Result<Value, Error> {
        if let Some(id) = &self.id {
            services.driver.with_hub(|hub, now| hub.note_mine_read(&id.as_str().into(), now));
        }
        let (names, is_by_name) = query.names();
        if names.len() > MAX_MINE_ENTRIES {
            return Err(Error::Invalid(format!(
                "one read can name {MAX_MINE_ENTRIES} entries at most"
            )));
        }
        let mut by_name = match (services.bridge(), &self.id) {
            (None, _) => self.read_own(services, query, names).await?,
            (Some(_), None) => return Err(Error::AtSalt("mine")),
            (Some(bridge), Some(id)) => {
                let ask = async |salt: skosh_salt::Session| salt.mine_get(query).await;
                let found = bridge.ask(&id[..].into(), self.salt_master, ask).await?;
                if is_by_name { found } else { Map(vec![(Value::Nil, found.into())]) }
            }
        };
        for (_, results) in &mut by_name.0 {
            if let (Value::Map(results), Some(id), true) = (results, &self.id, query.exclude_minion)
            {
                results.remove(id);
            }
        }
        by_name.0.retain(|(_, results)| results.as_map().is_some_and(|it| !it.is_empty()));
        Ok(match is_by_name {
            true => by_name.into(),
            false => by_name.0.pop().map_or_else(|| Map::new().into(), |(_, results)| results),
        })
    }

    async fn read_own(
        &self,
        services: &Rc<Services>,
        query: &Query,
        names: Vec<String>,
    ) -> Result<Map, Error> {
        if query.tgt_type.eq_ignore_ascii_case(Kind::PillarPcre.name()) {
            return Err(Error::Invalid("pillar_pcre is not supported for the mine".into()));
        }
        let target = parse(services, &query.tgt_type, &query.tgt)?.with_exact_pillar();
        // A read that holds a turn may wait for a pillar, so a pillar's own reads take none.
        let _turn =
            if self.is_for_pillar { None } else { Some(services.mine_reads.acquire().await) };
        let (setup, mut by_name, mut bytes) = (services.setup(), Map::new(), 0);
        let (mut targeted, mut allowed) = (HashMap::new(), HashMap::new());
        for name in names {
            let rules = setup.settings.written.get("mine_get");
            if !self.id.as_ref().map_or(Ok(true), |id| is_permitted(rules, id, &name))? {
                continue;
            }
            let (senders, mut results) =
                (services.read_store(|it| it.mine_senders(&name))?, Map::new());
            for (index, id) in senders.into_iter().enumerate() {
                if index % MINIONS_AT_A_TIME == 0 {
                    smol::future::yield_now().await;
                }
                if !targeted.contains_key(&id) {
                    targeted.insert(id.clone(), self.matches(services, &target, &id).await?);
                }
                let is_wanted = targeted.get(&id) == Some(&true);
                let packed = is_wanted.then(|| services.read_store(|it| it.mine_entry(&id, &name)));
                let Some(packed) = packed.transpose()?.flatten() else { continue };
                let entry = Value::decode(&packed).unwrap_or_default();
                if self.may_read(services, &entry, &mut allowed).await? {
                    bytes += id.len() + packed.len();
                    results.0.push((id.into(), mine::result(entry)));
                }
                if bytes > MAX_MINE_ANSWER {
                    return Err(Error::MineAnswerTooLarge);
                }
            }
            by_name.insert(name, results);
        }
        Ok(by_name)
    }

    /// `known` has the verdict for the digest of each `allow_tgt` so far, as most entries share one.
    async fn may_read(
        &self,
        services: &Rc<Services>,
        entry: &Value,
        known: &mut HashMap<[u8; 32], bool>,
    ) -> Result<bool, Error> {
        let Some((target, kind)) = mine::readers(entry) else { return Ok(true) };
        let key = super::sha256(&[target.encode(), kind.clone().into_bytes()].concat());
        if let Some(&verdict) = known.get(&key) {
            return Ok(verdict);
        }
        // A nodegroup that the entry names may have been removed since.
        let verdict = match (&self.id, parse(services, &kind, target)) {
            // The sender chose this target, and must not be able to fail another's pillar with it.
            (_, Ok(target)) if target.needs_pillar() && self.is_for_pillar => false,
            (Some(id), Ok(target)) => self.matches(services, &target, id).await?,
            _ => false,
        };
        known.insert(key, verdict);
        Ok(verdict)
    }

    /// A minion whose grains or pillar are needed and not known matches nothing.
    async fn matches(
        &self,
        services: &Rc<Services>,
        target: &Target,
        id: &str,
    ) -> Result<bool, Error> {
        if !target.needs_grains() && !target.needs_pillar() {
            return Ok(target.matches(id, &Value::Nil, &Value::Nil));
        }
        let Some(grains) = services.driver.read_hub(|hub| hub.accepted_grains(&id.into())) else {
            return Ok(false);
        };
        let pillar = match (target.needs_pillar(), self.is_for_pillar) {
            (false, _) => Value::Nil,
            (true, true) => return Err(Error::PillarTargetInPillar),
            (true, false) => {
                let owner = self.id.as_deref().unwrap_or(pillar::OPERATOR);
                Box::pin(pillar::usual_for(services, &id.into(), owner)).await?
            }
        };
        Ok(pillar.get(PILLAR_ERRORS).is_none() && target.matches(id, &grains, &pillar))
    }
}

#[cfg(test)]
mod tests {
    use skosh_data::yaml;

    use super::*;

    #[test]
    fn mine_get_matches_a_whole_id_and_the_start_of_a_name() {
        let permits = |rules, id, name| is_permitted(Some(&yaml::load(rules).unwrap()), id, name);
        let rules = r"{'till-\d': [network\., ip], '.*': [test.ping]}";
        for (id, name, is_let) in [
            ("till-1", "network.ip_addrs", true),
            ("till-1", "my_ip", false),
            ("till-10", "ip", false),
            ("till-10", "test.ping", true),
        ] {
            assert_eq!(permits(rules, id, name).unwrap(), is_let, "{id} {name}");
        }
        assert!(!permits("{}", "a", "b").unwrap() && !permits("[a]", "a", "b").unwrap());
        assert!(permits("{'(': [b]}", "a", "b").unwrap_err().to_string().contains("mine_get"));
    }
}

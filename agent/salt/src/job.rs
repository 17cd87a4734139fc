//! A published job, and the return that answers it.
//!
//! A stored receipt is `version = 1 | a MessagePack map of the fields that a return echoes`.

use skosh_data::{
    args::Arguments,
    output::python_str,
    value::{Map, Value},
};

use crate::{Dropped, Error};

/// The longest job id. Salt's own have 20 digits, but its API lets callers choose.
const MAX_JID_LEN: usize = 128;
/// The most functions in one compound command.
const MAX_CALLS: usize = 64;
const RECEIPT_VERSION: u8 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// The job's id, which the batches of one `salt --batch` may share.
    pub jid: String,
    /// The target, as text or as a list.
    pub target: Value,
    /// Salt's `tgt_type`, such as `glob` or `compound`.
    pub target_type: String,
    /// The separator between the keys in a grain or pillar target.
    pub delimiter: String,
    /// Function names and their arguments: one, or several in a compound command. Salt's command
    /// line has typed the arguments, but its API may pass `name=value` as positional text.
    pub calls: Vec<(String, Arguments)>,
    pub user: Option<String>,
    /// What `salt --metadata` gave, or nil.
    pub metadata: Value,
    /// The job's `module_executors`, by name. Most jobs have none.
    pub executors: Vec<String>,
    pub receipt: Receipt,
}

impl Job {
    pub(crate) fn parse(load: &Value) -> Result<Self, Dropped> {
        let field = |name| load.get(name).filter(|value| **value != Value::Nil);
        let text = |name, default: Option<&str>| {
            let text = field(name).map_or(default, Value::as_str);
            text.map(str::to_owned).ok_or(Dropped::Malformed(name))
        };
        let jid = text("jid", None)?;
        if !(1..=MAX_JID_LEN).contains(&jid.len()) {
            return Err(Dropped::Malformed("jid"));
        }
        let echoed = ["jid", "fun", "arg", "user", "metadata", "master_id"].into_iter();
        let echoed = echoed.filter_map(|name| {
            Some((if name == "arg" { "fun_args" } else { name }.into(), field(name)?.clone()))
        });
        Ok(Self {
            jid,
            target: field("tgt").cloned().ok_or(Dropped::Malformed("tgt"))?,
            target_type: text("tgt_type", Some("glob"))?,
            delimiter: text("delimiter", Some(":"))?,
            calls: calls(field("fun"), field("arg")).ok_or(Dropped::Malformed("fun or arg"))?,
            user: text("user", None).ok(),
            metadata: field("metadata").cloned().unwrap_or_default(),
            executors: match field("module_executors") {
                Some(Value::List(names)) => names.iter().map(python_str).collect(),
                one => one.map(python_str).into_iter().collect(),
            },
            receipt: Receipt(Map(echoed.collect())),
        })
    }
}

fn calls(fun: Option<&Value>, arg: Option<&Value>) -> Option<Vec<(String, Arguments)>> {
    let call = |fun: &Value, arg: &Value| {
        Some((fun.as_str()?.to_owned(), Arguments::from_salt(arg.as_list()?.to_vec())))
    };
    match (fun?, arg?) {
        (Value::List(funs), Value::List(args)) => {
            let is_sound = (1..=MAX_CALLS).contains(&funs.len()) && funs.len() == args.len();
            is_sound.then(|| funs.iter().zip(args).map(|(fun, arg)| call(fun, arg)).collect())?
        }
        (fun, arg) => Some(vec![call(fun, arg)?]),
    }
}

/// The result of one of a job's calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallResult {
    pub value: Value,
    /// Anything but 0 is a failure, and makes `salt` exit with 1.
    pub retcode: i32,
    /// How `salt` is to print it, such as `highstate`. A compound command has none.
    pub outputter: Option<String>,
}

/// The fields of a job that its return must repeat. Store it in order to answer after a restart.
#[derive(Clone, Debug, PartialEq)]
pub struct Receipt(Map);

impl Receipt {
    /// A receipt for a job that Salt did not publish. Salt records all of `fields` as the job's
    /// own.
    pub fn unasked(fields: Map) -> Self {
        Self(fields)
    }

    pub fn to_stored(&self) -> Vec<u8> {
        let mut stored = vec![RECEIPT_VERSION];
        Value::Map(self.0.clone()).encode_into(&mut stored);
        stored
    }

    pub fn from_stored(stored: &[u8]) -> Result<Self, Error> {
        match stored.strip_prefix(&[RECEIPT_VERSION]).map(Value::decode) {
            Some(Ok(Value::Map(fields))) => Ok(Self(fields)),
            _ => Err(Error::Damaged("receipt of a Salt job")),
        }
    }

    /// A compound command's return has each field as a map by function name. Of two calls to one
    /// function the later wins, as in Salt.
    pub(crate) fn load(&self, results: &[CallResult]) -> Map {
        let compound = self.0.get("fun").and_then(Value::as_list);
        let column = |pick: fn(&CallResult) -> Value| match compound {
            Some(funs) => {
                let mut by_name = Map::new();
                for (fun, result) in funs.iter().zip(results) {
                    by_name.insert(fun.clone(), pick(result));
                }
                by_name.into()
            }
            None => results.first().map(pick).unwrap_or_default(),
        };
        let mut load = self.0.clone();
        load.insert("return", column(|result| result.value.clone()));
        load.insert("retcode", column(|result| result.retcode.into()));
        load.insert("success", column(|result| (result.retcode == 0).into()));
        if let (None, [CallResult { outputter: Some(name), .. }]) = (compound, results) {
            load.insert("out", name.as_str());
        }
        load
    }
}

#[cfg(test)]
mod tests {
    use skosh_data::map;

    use super::*;
    use crate::testing::job_load;

    fn parse_with(fields: &[(&str, Value)]) -> Result<Job, Dropped> {
        let mut load = job_load("1", None);
        fields.iter().for_each(|(name, value)| load.insert(*name, value.clone()));
        Job::parse(&load.into())
    }

    fn compound(funs: usize, args: usize) -> Result<Job, Dropped> {
        let funs = (0..funs).map(|n| format!("f{n}")).collect();
        parse_with(&[("fun", funs), ("arg", vec![Value::List(vec![]); args].into())])
    }

    #[test]
    fn a_stored_receipt_answers_its_job() {
        const SAMPLE: &[u8] = b"\x01\x83\xa3jid\xa11\xa3fun\xa9test.ping\xa8fun_args\x90";
        assert_eq!(parse_with(&[]).unwrap().receipt.to_stored(), SAMPLE);
        let failed = CallResult { value: "no".into(), retcode: 2, outputter: Some("txt".into()) };
        let expected = map! {
            "jid" => "1", "fun" => "test.ping", "fun_args" => Value::List(vec![]),
            "return" => "no", "retcode" => 2, "success" => false, "out" => "txt",
        };
        assert_eq!(Value::Map(Receipt::from_stored(SAMPLE).unwrap().load(&[failed])), expected);
        assert!(Receipt::from_stored(b"\x02\x80").is_err());
    }

    #[test]
    fn a_compound_command_is_answered_by_function_name() {
        let results = [0, 1].map(|retcode| CallResult { retcode, ..CallResult::default() });
        let load = compound(2, 2).unwrap().receipt.load(&results);
        assert_eq!(load.get("success"), Some(&map! { "f0" => true, "f1" => false }));
    }

    #[test]
    fn a_job_with_a_bad_field_or_past_a_limit_is_refused() {
        let jid = |len| [("jid", "1".repeat(len).into())];
        assert!(parse_with(&jid(MAX_JID_LEN)).is_ok() && compound(MAX_CALLS, MAX_CALLS).is_ok());
        let too_many = compound(MAX_CALLS + 1, MAX_CALLS + 1);
        for job in
            [parse_with(&jid(MAX_JID_LEN + 1)), parse_with(&jid(0)), too_many, compound(2, 1)]
        {
            assert!(matches!(job, Err(Dropped::Malformed(_))));
        }
        for name in ["jid", "fun", "arg", "tgt_type", "delimiter"] {
            let job = parse_with(&[(name, 7.into())]);
            assert!(matches!(job, Err(Dropped::Malformed(part)) if part.contains(name)));
        }
    }
}

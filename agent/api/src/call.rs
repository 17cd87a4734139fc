//! What a job asks of a function, and its form on the wire.

use skosh_data::{
    args::Arguments,
    value::{Map, Value},
};

/// The `user` of a job that a template sends. No account has this name.
pub const TEMPLATE_USER: &str = "(template)";

/// The key of a job's context which says that the job has waited in the master's queue. Nobody is
/// there to give it again, so a state run then waits for another that it meets, and does not fail.
pub const IN_TURN: &str = "in_turn";

/// The body of a job: on the wire the list `[positional, named, context]`, or no bytes at all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub arguments: Arguments,
    /// Who sent the job and to whom: `user`, `tgt` and `tgt_type`. `saltutil.running` reports
    /// these.
    pub context: Map,
}

impl Call {
    /// Whether a template sent this job. The state job that is being rendered waits for it, so it
    /// must not queue behind that job.
    pub fn is_from_template(&self) -> bool {
        self.context.get("user").and_then(Value::as_str) == Some(TEMPLATE_USER)
    }

    pub fn encode(&self) -> Vec<u8> {
        if *self == Self::default() {
            return Vec::new();
        }
        let Self { arguments: Arguments { positional, named }, context } = self.clone();
        Value::List(vec![positional.into(), named.into(), context.into()]).encode()
    }

    /// Any items past the third come from a later version, and are ignored.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        if bytes.is_empty() {
            return Some(Self::default());
        }
        let Ok(Value::List(items)) = Value::decode(bytes) else { return None };
        let mut items = items.into_iter();
        match (items.next()?, items.next()?, items.next()?) {
            (Value::List(positional), Value::Map(named), Value::Map(context)) => {
                Some(Self { arguments: Arguments { positional, named }, context })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arguments() -> Arguments {
        Arguments { positional: vec!["ls".into()], named: Map(vec![("cwd".into(), "/".into())]) }
    }

    #[test]
    fn a_call_has_golden_bytes() {
        let call = Call { arguments: arguments(), context: Map::new() };
        assert_eq!(call.encode(), b"\x93\x91\xa2ls\x81\xa3cwd\xa1/\x80");
        assert_eq!(Call::decode(&call.encode()), Some(call));
        assert_eq!(Call::default().encode(), b"");
        assert_eq!(Call::decode(b""), Some(Call::default()));
        assert_eq!(Call::decode(b"\x91\x90"), None);
    }
}

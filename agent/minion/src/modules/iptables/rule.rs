//! Writes named arguments, such as `dport: 22`, as the text of a rule.

use skosh_data::{
    output::is_truthy,
    text::quoted,
    value::{Map, Value},
};

use crate::job::{
    Failure,
    arguments::{JOB_FACT_PREFIX, invalid, text},
};

/// The options of targets, which iptables takes only after `--jump`.
const TARGET_OPTIONS: &str = "add-set addr and-mark and-mask and-tos checksum-fill clamp-mss-to-pmtu \
    clustermac ctevents ctmask del-set delude dst-pfx ecn-tcp-remove exist \
    expevents gateway hash-init hashmode helper hl-dec hl-inc hl-set \
    hmark-dport-mask hmark-dst-prefix hmark-mod hmark-offset hmark-proto-mask \
    hmark-rnd hmark-spi-mask hmark-sport-mask hmark-src-prefix hmark-tuple \
    honeypot label led-always-blink led-delay led-trigger-id local-node \
    log-ip-options log-level log-prefix log-tcp-options log-tcp-sequence log-uid \
    map-set mask mss new nflog-group nflog-prefix nflog-range nflog-threshold \
    nfmask nodst notrack on-ip on-port or-mark or-mask or-tos persistent prefix \
    queue-balance queue-bypass queue-cpu-fanout queue-num random random-fully \
    rateest-ewmalog rateest-interval rateest-name reject-with reset restore \
    restore-mark reuse sack-perm save-mark selctx set-class set-dscp \
    set-dscp-class set-mac set-mark set-mss set-tos set-xmark shift src-pfx \
    static strip-options tarpit timeout timestamp tname to to-destination \
    to-port to-ports to-source total-nodes tproxy-mark ttl ttl-dec ttl-inc \
    ttl-set type ulog-cprange ulog-nlgroup ulog-prefix ulog-qthreshold wscale \
    xor-mark xor-tos zone zone-orig zone-reply";

/// These say where the rule goes, and are no part of it.
const PLACEMENT: [&str; 7] = ["name", "state", "table", "chain", "family", "position", "save"];

struct Rule {
    /// The arguments that have not been written yet.
    left: Map,
    parts: Vec<String>,
}

/// Splits a leading `!` or `not` off a value.
fn negation(value: &str) -> (&'static str, &str) {
    let after_not = value.strip_prefix("not").filter(|rest| !rest.starts_with(char::is_alphabetic));
    value.strip_prefix('!').or(after_not).map_or(("", value), |rest| ("! ", rest.trim_start()))
}

/// Text as one word of a rule, whatever is in it.
fn in_quotes(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

fn texts(value: &Value) -> Vec<String> {
    value.as_list().unwrap_or(std::slice::from_ref(value)).iter().map(text).collect()
}

impl Rule {
    /// Adds an option. Its value may be several words, but none that is another option.
    fn push(&mut self, option: &str, value: &str) -> Result<(), Failure> {
        let (not, value) = negation(value);
        let words = skosh_os::words::split(value).ok();
        if words.is_none_or(|words| words.iter().any(|word| word.starts_with('-'))) {
            return Err(format!("{} is not a valid value for {option}", quoted(value)).into());
        }
        self.parts.push(format!("{not}{option} {value}").trim_end().into());
        Ok(())
    }

    fn take(&mut self, key: &str, option: &str) -> Result<(), Failure> {
        self.left.remove(key).map_or(Ok(()), |value| self.push(option, &text(&value)))
    }

    /// Takes the value of an option that needs a module, and loads that unless the rule has.
    fn take_with(&mut self, key: &str, module: &str) -> Option<Value> {
        let (value, loading) = (self.left.remove(key)?, format!("-m {module}"));
        if !self.parts.contains(&loading) {
            self.parts.push(loading);
        }
        Some(value)
    }

    fn matches(&mut self) -> Result<(), Failure> {
        // The module `policy` has an option `--proto` of its own.
        let is_policy = self.left.get("match").and_then(Value::as_str) == Some("policy");
        if let Some(protocol) = self.left.get("proto").filter(|_| !is_policy).cloned() {
            self.left.remove("proto");
            self.left.insert("protocol", protocol);
        }
        self.take("protocol", "-p")?;
        for modules in self.left.remove("match").iter().flat_map(texts) {
            for module in modules.split(',').map(str::trim) {
                self.push("-m", module)?;
                if matches!(module, "pknock" | "quota2" | "recent") {
                    self.take("name_", "--name")?;
                }
            }
        }
        self.take("proto", "--proto")?;
        for set in self.left.remove("match-set").iter().flat_map(texts) {
            self.parts.push("-m set".into());
            self.push("--match-set", &set)?;
        }
        self.take_with("connstate", "state").map_or(Ok(()), |it| self.push("--state", &text(&it)))
    }

    fn ports(&mut self) -> Result<(), Failure> {
        self.take("dport", "--dport")?;
        self.take("sport", "--sport")?;
        for key in ["dports", "sports"] {
            let Some(ports) = self.take_with(key, "multiport").as_ref().map(texts) else {
                continue;
            };
            if !self.parts.iter().any(|part| negation(part).1.starts_with("-p ")) {
                return Err(invalid(key, "needs a protocol"));
            }
            let not = ports.iter().map(|port| negation(port).0).max().unwrap_or_default();
            let ports: Vec<_> = ports.iter().map(|port| negation(port).1).collect();
            self.push(&format!("--{key}"), &format!("{not}{}", ports.join(",")))?;
        }
        Ok(())
    }

    /// Takes the target and its options. Each of their values is one word.
    fn target(&mut self) -> Vec<String> {
        if let Some(target) = self.left.remove("target") {
            self.left.insert("jump", target);
        }
        let mut parts = Vec::new();
        for key in ["j", "jump"].into_iter().chain(TARGET_OPTIONS.split(' ')) {
            let Some(value) = self.left.remove(key) else { continue };
            let value = if value == Value::Nil { String::new() } else { text(&value) };
            let is_plain = !value.contains([' ', '"', '\'', '\\']) && !value.starts_with('-');
            let value = if is_plain { value } else { in_quotes(&value) };
            parts.push(format!("--{key} {value}").trim_end().into());
        }
        parts
    }
}

pub(super) fn build(mut arguments: Map) -> Result<String, Failure> {
    arguments.0.retain(|(key, _)| {
        !PLACEMENT.contains(&&*text(key)) && !text(key).starts_with(JOB_FACT_PREFIX)
    });
    let mut rule = Rule { left: arguments, parts: Vec::new() };
    rule.take("if", "-i")?;
    rule.take("of", "-o")?;
    rule.matches()?;
    rule.ports()?;
    if let Some(comment) = rule.take_with("comment", "comment") {
        rule.parts.push(format!("--comment {}", in_quotes(&text(&comment))));
    }
    if rule.left.get("set").is_some_and(is_truthy) {
        rule.take("set", "--match-set")?;
    }
    let target = rule.target();
    for (key, value) in std::mem::take(&mut rule.left).0 {
        let key = text(&key);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if key.is_empty() || !key.bytes().all(is_plain) {
            return Err(format!("{} is not an option of a rule", quoted(&key)).into());
        }
        let value = if value == Value::Nil { String::new() } else { text(&value) };
        rule.push(&format!("{}{key}", if key.len() == 1 { "-" } else { "--" }), &value)?;
    }
    let rule = [rule.parts, target].concat().join(" ");
    // A line end would become a line of its own in the saved rules.
    if rule.contains(char::is_control) {
        return Err(format!("The rule {} has a control character", quoted(&rule)).into());
    }
    Ok(rule)
}

#[cfg(test)]
mod tests {
    use skosh_data::yaml;

    use super::*;

    fn rule(arguments: &str) -> Result<String, Failure> {
        build(yaml::load(&format!("{{{arguments}}}")).unwrap().as_map().unwrap().clone())
    }

    #[test]
    fn options_follow_the_module_or_the_target_that_they_need() {
        let given = "log-prefix: 'a b', jump: LOG, source: '!10.0.0.1', dports: [22, not 80], \
                     proto: tcp, connstate: NEW, if: notify0, chain: INPUT";
        let written = "-i notify0 -p tcp -m state --state NEW -m multiport ! --dports 22,80 \
                       ! --source 10.0.0.1 --jump LOG --log-prefix \"a b\"";
        assert_eq!(rule(given).unwrap(), written);
    }

    #[test]
    fn a_value_never_becomes_an_option_or_a_line() {
        let words = skosh_os::words::split(&rule(r#"comment: 'a" -j DROP \'"#).unwrap()).unwrap();
        assert_eq!(words, ["-m", "comment", "--comment", r#"a" -j DROP \"#]);
        for wrong in
            ["source: 'a -j DROP'", "'a b': c", r#"comment: "a\nb""#, "dports: 1", "s: \"'\""]
        {
            assert!(rule(wrong).is_err(), "{wrong}");
        }
    }
}

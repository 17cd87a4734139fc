//! Builds the rule for each kind of target, and keeps the count against every bound.

use skosh_data::{
    output::python_str,
    text::{nearest, quoted},
    value::{Map, Value},
};

use super::{
    Fault, Kind, MAX_DEPTH, MAX_LEN, MAX_PATTERN_LEN, MAX_REGEXES, MAX_TERMS, Rule, Target,
    compound::{self, OPERATORS},
    data::{COLON, Comparison, Query},
    pattern::Regex,
    subnet::Subnet,
};

pub(super) struct Parser<'a> {
    nodegroups: &'a Map,
    /// The nodegroups being expanded, outermost first.
    open_groups: Vec<String>,
    depth: usize,
    len: usize,
    terms: usize,
    regexes: usize,
    needs_grains: bool,
    needs_pillar: bool,
    /// The mistakes that were passed over. `None` if any mistake is an error.
    mistakes: Option<Vec<Fault>>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(nodegroups: &'a Map) -> Self {
        Self {
            nodegroups,
            open_groups: Vec::new(),
            depth: 0,
            len: 0,
            terms: 0,
            regexes: 0,
            needs_grains: false,
            needs_pillar: false,
            mistakes: None,
        }
    }

    pub(super) fn lenient(nodegroups: &'a Map) -> Self {
        Self { mistakes: Some(Vec::new()), ..Self::new(nodegroups) }
    }

    /// Notes a mistake if this parser is lenient. Otherwise the fault is the error.
    pub(super) fn tolerate(&mut self, fault: Fault) -> Result<(), Fault> {
        match &mut self.mistakes {
            Some(mistakes) if fault.is_mistake() => mistakes.push(fault),
            _ => return Err(fault),
        }
        Ok(())
    }

    pub(super) fn into_mistakes(self) -> Vec<Fault> {
        self.mistakes.unwrap_or_default()
    }

    pub(super) fn target(
        &mut self,
        kind: Kind,
        expression: &Value,
        delimiter: &str,
    ) -> Result<Target, Fault> {
        let rule = match (kind, expression) {
            (Kind::List, _) => list(&self.words(expression)?.join(","))?,
            (Kind::Compound, _) => self.compound(expression)?,
            _ => self.term(kind, &word(expression)?, delimiter)?,
        };
        Ok(Target { rule, needs_grains: self.needs_grains, needs_pillar: self.needs_pillar })
    }

    fn compound(&mut self, expression: &Value) -> Result<Rule, Fault> {
        let words = self.words(expression)?;
        compound::parse(self, &words)
    }

    /// Text is split at spaces. The items of a list are whole words, and may hold spaces.
    fn words(&mut self, expression: &Value) -> Result<Vec<String>, Fault> {
        let items = expression.as_list().unwrap_or(std::slice::from_ref(expression));
        let mut words = Vec::new();
        for item in items {
            let word = word(item)?;
            self.len += word.len().max(1);
            if self.len > MAX_LEN {
                return Err(Fault::TooLong);
            }
            match expression {
                Value::List(_) => words.push(word),
                _ => words.extend(word.split_whitespace().map(String::from)),
            }
        }
        Ok(words)
    }

    /// The rule for one matcher.
    pub(super) fn term(&mut self, kind: Kind, text: &str, delimiter: &str) -> Result<Rule, Fault> {
        match self.strict_term(kind, text, delimiter) {
            // A nodegroup is pasted into its expression, so a mistake in it spoils the whole.
            Err(fault) if !matches!(kind, Kind::Compound | Kind::Nodegroup) => {
                self.tolerate(fault).map(|()| Rule::NOBODY)
            }
            rule => rule,
        }
    }

    fn strict_term(&mut self, kind: Kind, text: &str, delimiter: &str) -> Result<Rule, Fault> {
        self.count(kind, text)?;
        let query = |comparison| Query::new(text, delimiter, comparison);
        Ok(match kind {
            Kind::Glob => Rule::Glob(text.into()),
            Kind::List => list(text)?,
            Kind::Pcre => Rule::Regex(Regex::new(text)?),
            Kind::Grain => Rule::Grain(query(Comparison::Glob)?),
            Kind::GrainPcre => Rule::Grain(query(Comparison::Regex)?),
            Kind::Pillar => Rule::Pillar(query(Comparison::Glob)?),
            Kind::PillarPcre => Rule::Pillar(query(Comparison::Regex)?),
            Kind::PillarExact => Rule::Pillar(query(Comparison::Exact)?),
            Kind::Ipcidr => Rule::Subnet(Subnet::parse(text)?),
            Kind::Compound => self.compound(&text.into())?,
            Kind::Nodegroup => self.nested(|parser| parser.nodegroup(text))?,
        })
    }

    fn count(&mut self, kind: Kind, text: &str) -> Result<(), Fault> {
        self.terms += 1;
        self.regexes +=
            usize::from(matches!(kind, Kind::Pcre | Kind::GrainPcre | Kind::PillarPcre));
        self.needs_grains |= matches!(kind, Kind::Grain | Kind::GrainPcre | Kind::Ipcidr);
        self.needs_pillar |= matches!(kind, Kind::Pillar | Kind::PillarPcre | Kind::PillarExact);
        Err(if text.is_empty() {
            // An unset shell variable must not become an expression that fits every minion.
            Fault::Empty
        } else if kind != Kind::List && text.len() > MAX_PATTERN_LEN {
            Fault::PatternTooLong
        } else if self.terms > MAX_TERMS {
            Fault::TooManyTerms
        } else if self.regexes > MAX_REGEXES {
            Fault::TooManyRegexes
        } else {
            return Ok(());
        })
    }

    pub(super) fn nested(
        &mut self,
        inner: impl FnOnce(&mut Self) -> Result<Rule, Fault>,
    ) -> Result<Rule, Fault> {
        if self.depth == MAX_DEPTH {
            return Err(Fault::TooDeep);
        }
        self.depth += 1;
        let rule = inner(self);
        self.depth -= 1;
        rule
    }

    fn nodegroup(&mut self, name: &str) -> Result<Rule, Fault> {
        let Some(definition) = self.nodegroups.get(name) else {
            let mut names = self.nodegroups.iter().filter_map(|(name, _)| name.as_str());
            let remedy = match nearest(name, &mut names) {
                Some(near) => format!("did you mean {}?", quoted(near)),
                None => "define it under nodegroups in the master's settings".into(),
            };
            return Err(Fault::Syntax(format!("there is no nodegroup {}; {remedy}", quoted(name))));
        };
        if let Some(first) = self.open_groups.iter().position(|open| open == name) {
            let ring: Vec<_> = self.open_groups[first..].iter().map(|name| quoted(name)).collect();
            return Err(Fault::Syntax(format!(
                "nodegroups form a cycle: {} -> {}",
                ring.join(" -> "),
                quoted(name)
            )));
        }
        self.open_groups.push(name.into());
        let rule = self.members(definition);
        self.open_groups.pop();
        rule.map_err(|fault| Fault::InNodegroup(name.into(), fault.into()))
    }

    /// A group without operators, `*` or `X@` is a list of ids, or one regular expression.
    fn members(&mut self, definition: &Value) -> Result<Rule, Fault> {
        let words = self.words(definition)?;
        let is_compound = |word: &String| {
            OPERATORS.contains(&word.as_str())
                || word.contains('*')
                || matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..])
        };
        let is_regex = |word: &String| word.contains(['(', ')', '[', ']', '{', '}', '\\', '?']);
        match &words[..] {
            _ if words.iter().any(is_compound) => compound::parse(self, &words),
            [only] if is_regex(only) => self.term(Kind::Pcre, only, COLON),
            _ if words.iter().any(is_regex) => {
                Err(Fault::Unsupported("patterns must be joined with 'or'".into()))
            }
            _ => self.term(Kind::List, &words.join(","), COLON),
        }
    }
}

fn word(value: &Value) -> Result<String, Fault> {
    match value {
        Value::Nil => Err(Fault::Empty),
        Value::List(_) | Value::Map(_) => {
            Err(Fault::Syntax("text was expected, not a list or a map".into()))
        }
        Value::Bytes(bytes) => Ok(String::from_utf8_lossy(bytes).into_owned()),
        _ => Ok(python_str(value)),
    }
}

fn list(text: &str) -> Result<Rule, Fault> {
    let ids = text.split(',').map(str::trim).filter(|id| !id.is_empty());
    let mut ids: Vec<_> = ids.map(String::from).collect();
    ids.sort_unstable();
    ids.dedup();
    if ids.is_empty() { Err(Fault::Syntax("it lists no id".into())) } else { Ok(Rule::List(ids)) }
}

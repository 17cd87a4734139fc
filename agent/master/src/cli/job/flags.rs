//! The command line of `skosh`, and the functions and arguments in it.

use clap::Parser;
use skosh_core::time::Duration;
use skosh_data::{
    args::{self, Arguments},
    units::parse_duration,
};

use crate::{
    cli::{ConfigFlag, Error, LogFlag, OutputFlags, VersionsFlag, targets::TargetFlags},
    control::queue::Portion,
};

/// Run a function on minions, as `salt` does.
#[derive(Parser)]
#[command(name = "skosh", version, allow_negative_numbers = true)]
#[command(
    after_help = "Examples:\n  skosh '*' test.ping\n  skosh -G os:Debian cmd.run 'uname -a' cwd=/tmp\n  skosh '*' state.apply test=True --state-verbose=False\n  skosh till-07 sys.doc cmd.run"
)]
pub(super) struct Flags {
    /// Which minions: a glob over ids, unless a flag says otherwise
    #[arg(required_unless_present_any = ["doc", "versions_report"])]
    target: Option<String>,
    /// One function, or several joined by commas, which run in turn
    #[arg(required_unless_present_any = ["doc", "preview_target", "versions_report"])]
    function: Option<String>,
    /// VALUE or NAME=VALUE, typed as Salt types them. A comma starts the next function's
    arguments: Vec<String>,

    #[command(flatten)]
    pub config: ConfigFlag,
    /// Seconds to wait for a minion that shows no sign of life [default: 5]
    #[arg(short, long, value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// Keep the job for absent minions this long, such as 2h. Queued jobs run one after another
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub queue: Option<Duration>,
    /// Print the job's id and do not wait
    #[arg(long = "async")]
    pub detach: bool,
    /// Print a command's output as it is written, and each state as it ends
    #[arg(long, conflicts_with_all = ["detach", "doc", "progress"])]
    pub follow: bool,
    /// Print all results at the end, as one document
    #[arg(short, long = "static")]
    pub statically: bool,
    /// Run on N, or N%, of the minions at a time. With --async the master does that, as a rollout
    #[arg(short, long, alias = "batch", value_name = "N")]
    pub batch_size: Option<Portion>,
    /// In a batch run, wait this long after each return before another minion starts
    #[arg(long, value_name = "SECONDS", value_parser = parse_duration)]
    pub batch_wait: Option<Duration>,
    /// Make it a batch run if the target has this many minions
    #[arg(long, value_name = "N")]
    pub batch_safe_limit: Option<usize>,
    /// The size of those batches [default: 8]
    #[arg(long, value_name = "N")]
    pub batch_safe_size: Option<Portion>,
    /// In a batch run, start no more minions after one fails
    #[arg(long)]
    pub failhard: bool,
    /// In a batch run, start no more minions once N, or N%, of them have failed
    #[arg(long, value_name = "N", conflicts_with = "failhard")]
    pub max_failures: Option<Portion>,
    /// Run on only N minions, chosen at random among those that answer and have the function
    #[arg(long, value_name = "N")]
    pub subset: Option<std::num::NonZeroUsize>,
    /// List the minions that the target matches, and run nothing
    #[arg(long)]
    pub preview_target: bool,
    /// Use this job id. The same id and call runs once if several masters deliver it within 10 minutes
    #[arg(long)]
    pub jid: Option<String>,
    /// Keep this with the job in the history, such as '{ticket: 7}'
    #[arg(long, value_name = "YAML")]
    pub metadata: Option<String>,
    /// Leave these named arguments as text, with commas between
    #[arg(long, value_name = "NAMES", default_value = "", hide_default_value = true)]
    no_parse: String,
    /// What separates the arguments of several functions
    #[arg(long, value_name = "TEXT", default_value = ",")]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    args_separator: String,
    /// Print the help of FUNCTION, of a module or of all, as the minions have it
    #[arg(short, long, alias = "documentation", conflicts_with = "detach")]
    pub doc: bool,
    /// Print the job's id first
    #[arg(short, long, alias = "show-jid")]
    pub verbose: bool,
    /// Count the outcomes at the end
    #[arg(long)]
    pub summary: bool,
    /// Print only how many minions have returned, and the summary
    #[arg(short, long)]
    pub progress: bool,
    /// Leave out the minions that did not return
    #[arg(long, overrides_with = "show_timeout")]
    pub hide_timeout: bool,
    /// Show them, whatever the setting `show_timeout` says
    #[arg(long)]
    pub show_timeout: bool,
    #[command(flatten)]
    pub log: LogFlag,
    #[command(flatten)]
    _versions: VersionsFlag,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub kind: TargetFlags,
    /// Such as 'till-* and not G@os:Windows'
    #[arg(short = 'C', long, conflicts_with = "kind", help_heading = "Targets")]
    pub compound: bool,
}

impl Flags {
    pub(super) fn target(&self) -> &str {
        self.target.as_deref().unwrap_or("*")
    }

    pub(super) fn max_failures(&self) -> Option<Portion> {
        self.max_failures.or(self.failhard.then_some(Portion::Count(1)))
    }

    /// Each function with its arguments. There are several in a compound command.
    pub(super) fn calls(&self) -> Result<Vec<(String, Arguments)>, Error> {
        let parse = |words: &[String]| args::parse_except(words, &self.no_parse);
        let function = self.function.as_deref().unwrap_or_default();
        if self.doc {
            let named = self.function.iter().filter(|name| *name != "sys.doc");
            let names: Vec<_> = named.chain(&self.arguments).cloned().collect();
            return Ok(vec![("sys.doc".into(), parse(&names))]);
        } else if !function.contains(',') {
            return Ok(vec![(function.into(), parse(&self.arguments))]);
        }
        let functions: Vec<_> = function.split(',').collect();
        let groups = split_arguments(&self.arguments, &self.args_separator, functions.len());
        if functions.contains(&"") {
            return Err(Error::Usage("a compound command has a function with no name".into()));
        } else if groups.len() != functions.len() {
            return Err(Error::Usage(format!(
                "{} functions need as many groups of arguments, with '{}' between them, and there are {}",
                functions.len(),
                self.args_separator,
                groups.len()
            )));
        }
        Ok(functions
            .iter()
            .zip(groups)
            .map(|(name, words)| ((*name).into(), parse(&words)))
            .collect())
    }
}

/// As in Salt, a separator inside a word counts only if too few stand alone.
fn split_arguments(words: &[String], separator: &str, functions: usize) -> Vec<Vec<String>> {
    let apart: Vec<_> = words.split(|word| word == separator).map(<[_]>::to_vec).collect();
    if apart.len() == functions {
        return apart;
    }
    let (mut groups, mut group) = (Vec::new(), Vec::new());
    for word in words {
        for (index, piece) in word.split(separator).enumerate() {
            groups.extend((index > 0).then(|| std::mem::take(&mut group)));
            group.extend((!piece.is_empty() || word.is_empty()).then(|| piece.to_owned()));
        }
    }
    groups.push(group);
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compound_command_gives_each_function_its_own_arguments() {
        let calls = |line: &str| {
            let calls = Flags::parse_from(line.split(' ')).calls().ok()?;
            let arguments = calls.iter().map(|(_, arguments)| arguments.to_salt());
            Some(skosh_data::output::python_str(&arguments.collect()))
        };
        assert_eq!(calls("skosh * a.b,c.d,e.f 1,2 , , x").unwrap(), "[['1,2'], [], ['x']]");
        assert_eq!(calls("skosh * a.b,c.d,e.f 1,, x").unwrap(), "[[1], [], ['x']]");
        assert_eq!(calls("skosh * a.b,c.d --args-separator=: 1,2:3").unwrap(), "[['1,2'], [3]]");
        assert_eq!([calls("skosh * a.b,c.d 1"), calls("skosh * a.b, ,")], [None, None]);
    }
}

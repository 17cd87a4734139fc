//! `skosh`: runs a function on the minions that a target matches.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    process::ExitCode,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use clap::Parser;
use skosh_core::{job::Status, time::Duration};
use skosh_data::{
    args, map, output,
    units::parse_duration,
    value::{Map, Value},
};

use super::{
    ConfigFlag, Error, OutputFlags,
    client::{self, Client},
    print,
    progress::Progress,
    python_list, remark,
};
use crate::control::{Answer, KeyState, Publication, Reply, Request, Targeting};

/// Salt's exit code when no minion matches.
const NO_MATCH: u8 = 2;
/// The shell's convention for an end by SIGINT.
const INTERRUPTED: u8 = 130;

/// Run a function on minions, as `salt` does.
#[derive(Parser)]
#[command(name = "skosh", version, allow_negative_numbers = true)]
#[command(
    after_help = "Examples:\n  skosh '*' test.ping\n  skosh -G os:Debian cmd.run 'uname -a' cwd=/tmp\n  skosh till-07 sys.doc cmd.run"
)]
struct Flags {
    /// Which minions: a glob over ids, unless a flag says otherwise
    target: String,
    function: String,
    /// VALUE or NAME=VALUE, typed as Salt types them
    arguments: Vec<String>,

    #[command(flatten)]
    config: ConfigFlag,
    /// Seconds to wait for a minion that shows no sign of life [default: 5]
    #[arg(short, long, value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Keep the job for absent minions this long, such as 2h
    #[arg(long, value_name = "TIME", value_parser = parse_duration, conflicts_with = "batch_size")]
    queue: Option<Duration>,
    /// Print the job's id and do not wait
    #[arg(long = "async", conflicts_with = "batch_size")]
    detach: bool,
    /// Print all results at the end, as one document
    #[arg(short, long = "static")]
    statically: bool,
    /// Run on N, or N%, of the minions at a time
    #[arg(short, long, alias = "batch", value_name = "N")]
    batch_size: Option<BatchSize>,
    /// In a batch run, start no more minions after one fails
    #[arg(long, requires = "batch_size")]
    failhard: bool,
    /// Use this job id. The same id and call runs once if several masters deliver it within 10 minutes
    #[arg(long, conflicts_with = "batch_size")]
    jid: Option<String>,
    /// Print the job's id first
    #[arg(short, long, alias = "show-jid")]
    verbose: bool,
    /// Count the outcomes at the end
    #[arg(long)]
    summary: bool,
    /// Leave out the minions that did not return
    #[arg(long)]
    hide_timeout: bool,
    #[command(flatten)]
    output: OutputFlags,
    #[command(flatten)]
    kind: KindFlags,
    /// What separates the keys in a grain or pillar target
    #[arg(long, default_value = ":", help_heading = "Targets")]
    delimiter: String,
}

#[derive(clap::Args)]
#[group(multiple = false)]
#[command(next_help_heading = "Targets")]
struct KindFlags {
    /// Ids joined by commas
    #[arg(short = 'L', long)]
    list: bool,
    /// A regular expression over ids
    #[arg(short = 'E', long)]
    pcre: bool,
    /// GRAIN:GLOB
    #[arg(short = 'G', long)]
    grain: bool,
    /// GRAIN:REGEX
    #[arg(short = 'P', long)]
    grain_pcre: bool,
    /// KEY:GLOB in the pillar
    #[arg(short = 'I', long)]
    pillar: bool,
    /// KEY:REGEX in the pillar
    #[arg(short = 'J', long)]
    pillar_pcre: bool,
    /// An address or subnet
    #[arg(short = 'S', long)]
    ipcidr: bool,
    /// Such as 'till-* and not G@os:Windows'
    #[arg(short = 'C', long)]
    compound: bool,
    /// A name from the master's `nodegroups`
    #[arg(short = 'N', long)]
    nodegroup: bool,
}

impl KindFlags {
    fn name(&self) -> &'static str {
        let kinds = [
            (self.list, "list"),
            (self.pcre, "pcre"),
            (self.grain, "grain"),
            (self.grain_pcre, "grain_pcre"),
            (self.pillar, "pillar"),
            (self.pillar_pcre, "pillar_pcre"),
            (self.ipcidr, "ipcidr"),
            (self.compound, "compound"),
            (self.nodegroup, "nodegroup"),
        ];
        kinds.into_iter().find(|&(set, _)| set).map_or("glob", |(_, name)| name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum BatchSize {
    Count(usize),
    Percent(f64),
}

impl FromStr for BatchSize {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse().ok().filter(|percent| *percent > 0.0).map(Self::Percent)
            }
            None => text.parse().ok().filter(|count| *count > 0).map(Self::Count),
        };
        size.ok_or("a batch size is a number above zero, like 10, or a share, like 25%")
    }
}

impl BatchSize {
    /// A share is rounded down as in Salt, but never to nothing.
    fn of(self, minions: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Percent(percent) => ((percent * minions as f64 / 100.0) as usize).max(1),
        }
    }
}

pub fn main() -> ExitCode {
    super::exit("skosh", run(&Flags::parse()))
}

fn run(flags: &Flags) -> Result<ExitCode, Error> {
    let settings = flags.config.locate()?;
    let timeout = flags.timeout.unwrap_or(settings.timeout);
    let expression = match flags.kind.list {
        true => flags.target.split([',', ' ']).filter(|id| !id.is_empty()).collect(),
        false => Value::from(&flags.target[..]),
    };
    let target = Targeting {
        delimiter: flags.delimiter.clone(),
        ..Targeting::new(flags.kind.name(), &expression)
    };
    let arguments = args::parse(&flags.arguments);
    let mut publication =
        Publication::new(target, &flags.function, &arguments, client::user(), timeout);
    publication.lifetime_ms = flags.queue.unwrap_or(timeout).as_millis();
    publication.jid = flags.jid.clone();
    publication.timeout_ms.take_if(|_| flags.detach);

    let mut command = JobCommand::new(flags, Client::connect(&settings)?, publication);
    let matched = match flags.batch_size {
        Some(size) => command.plan_batches(size)?,
        None => command.publish()?,
    };
    if !matched {
        return command.explain_no_match();
    }
    if flags.detach {
        return Ok(ExitCode::SUCCESS);
    }
    let waited = command.wait();
    command.conclude(waited)
}

/// One command's jobs: one in all, or one for each step of a batch run.
struct JobCommand<'a> {
    flags: &'a Flags,
    client: Client,
    publication: Publication,
    /// In a batch run, the minions whose turn has not come, and how many may run at once.
    queued: VecDeque<String>,
    window: usize,
    /// The minions that have a job, and its id once that is known.
    awaited: BTreeMap<String, String>,
    succeeded: usize,
    failed: BTreeSet<String>,
    silent: BTreeSet<String>,
    /// With `--static`, what is to be printed at the end.
    held: Map,
    progress: Progress,
}

impl<'a> JobCommand<'a> {
    fn new(flags: &'a Flags, client: Client, publication: Publication) -> Self {
        Self {
            flags,
            client,
            publication,
            queued: VecDeque::new(),
            window: 0,
            awaited: BTreeMap::new(),
            succeeded: 0,
            failed: BTreeSet::new(),
            silent: BTreeSet::new(),
            held: Map::new(),
            progress: Progress::new(),
        }
    }

    /// Returns whether any minion matched.
    fn publish(&mut self) -> Result<bool, Error> {
        let Reply::Published { jid, minions } =
            self.client.ask(&Request::Publish(self.publication.clone()))?
        else {
            return Err(Error::UnexpectedReply);
        };
        if minions.is_empty() {
            return Ok(false);
        }
        if self.flags.detach {
            print(&format!("Executed command with job ID: {jid}\n"));
        } else if self.flags.verbose {
            let heading = format!("Executing job with jid {jid}");
            self.narrate(&format!("{heading}\n{}\n", "-".repeat(heading.len())));
        }
        self.awaited = minions.into_iter().map(|id| (id, jid.clone())).collect();
        Ok(true)
    }

    fn plan_batches(&mut self, size: BatchSize) -> Result<bool, Error> {
        let mut keys = self.client.keys(Some(self.publication.target.clone()))?;
        keys.retain(|key| key.state == KeyState::Accepted);
        // The absent ones come last, where they hold nobody up.
        keys.sort_by_key(|key| !key.connected);
        self.window = size.of(keys.len());
        self.queued = keys.into_iter().map(|key| key.id).collect();
        // A name in a list that has no key is an absent minion, as it is without batches.
        if let (false, Value::List(listed)) =
            (self.queued.is_empty(), self.publication.target.expression.value())
        {
            let known: BTreeSet<_> = self.queued.iter().cloned().collect();
            for id in listed.iter().filter_map(Value::as_str).filter(|id| !known.contains(*id)) {
                self.take_keyless(id.into());
            }
        }
        Ok(!self.queued.is_empty())
    }

    fn take_keyless(&mut self, id: String) {
        self.take(id, &Answer::Silent { sent: false, why: "No accepted key has this id.".into() });
    }

    /// Tops a batch run up to its window.
    fn start_next(&mut self) -> Result<(), Error> {
        let stopped = self.flags.failhard && !(self.failed.is_empty() && self.silent.is_empty());
        let room = self.window.saturating_sub(self.awaited.len()).min(self.queued.len());
        if stopped || room == 0 {
            return Ok(());
        }
        let next: Vec<_> = self.queued.drain(..room).collect();
        self.narrate(&format!("\nExecuting run on {}\n", python_list(&next)));
        let target = Targeting::new("list", &next.iter().map(String::as_str).collect());
        self.client.send(&Request::Publish(Publication { target, ..self.publication.clone() }))?;
        self.awaited.extend(next.into_iter().map(|id| (id, String::new())));
        Ok(())
    }

    /// Returns whether it waited to the end, rather than being interrupted.
    fn wait(&mut self) -> Result<bool, Error> {
        let interrupted = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(signal_hook::consts::SIGINT, interrupted.clone())
            .map_err(Error::Signal)?;
        self.start_next()?;
        while !self.awaited.is_empty() {
            if interrupted.load(Ordering::Relaxed) {
                return Ok(false);
            }
            match self.client.poll()? {
                Some(Reply::Answer { minion, answer, .. }) => self.take(minion, &answer),
                Some(Reply::Published { jid, minions }) => self.note_published(&jid, &minions),
                Some(_) => return Err(Error::UnexpectedReply),
                None => {
                    self.progress.show(self.answered(), self.targeted(), &mut self.awaited.keys())
                }
            }
            // Steps are published one at a time, so that each reply belongs to the last request.
            if !self.queued.is_empty() && self.awaited.values().all(|jid| !jid.is_empty()) {
                self.start_next()?;
            }
        }
        Ok(true)
    }

    fn note_published(&mut self, jid: &str, minions: &[String]) {
        let step: Vec<_> = self
            .awaited
            .iter()
            .filter(|(_, jid)| jid.is_empty())
            .map(|(id, _)| id.clone())
            .collect();
        for id in step {
            if minions.contains(&id) {
                self.awaited.insert(id, jid.into());
            } else {
                // Its key was deleted while it waited its turn.
                self.take_keyless(id);
            }
        }
    }

    fn take(&mut self, minion: String, answer: &Answer) {
        self.awaited.remove(&minion);
        let silent =
            matches!(answer, Answer::Silent { .. } | Answer::Ended { status: Status::LAPSED, .. });
        match answer.retcode() {
            _ if silent => drop(self.silent.insert(minion.clone())),
            0 => self.succeeded += 1,
            _ => drop(self.failed.insert(minion.clone())),
        }
        if silent && self.flags.hide_timeout {
            return;
        }
        if self.flags.statically {
            return self.held.0.push((minion.into(), answer.value()));
        }
        let render = if answer.retcode() == 0 { output::render } else { output::render_failure };
        self.progress.wipe();
        let function = if silent { "" } else { &self.flags.function };
        print(&render(&map! { minion => answer.value() }, &self.flags.output.style_of(function)));
    }

    fn answered(&self) -> usize {
        self.succeeded + self.failed.len() + self.silent.len()
    }

    fn targeted(&self) -> usize {
        self.answered() + self.awaited.len() + self.queued.len()
    }

    /// Prints text that Salt has among the results. It stays out of output meant for a program.
    fn narrate(&mut self, text: &str) {
        self.progress.wipe();
        if self.flags.output.is_structured() { remark(text) } else { print(&format!("{text}\n")) }
    }

    fn conclude(mut self, waited: Result<bool, Error>) -> Result<ExitCode, Error> {
        self.progress.wipe();
        if self.flags.statically {
            self.held.0.sort_by(|(one, _), (other, _)| one.as_str().cmp(&other.as_str()));
            let style = self.flags.output.style_of(&self.flags.function);
            print(&output::render(&std::mem::take(&mut self.held).into(), &style));
        }
        if !self.queued.is_empty() {
            remark(&format!("Not run on: {}", python_list(&self.queued)));
        }
        let open: BTreeSet<_> = self.awaited.values().filter(|jid| !jid.is_empty()).collect();
        for jid in open {
            remark(&format!(
                "The job goes on. To see its results later: skosh-run jobs.lookup_jid {jid}"
            ));
        }
        if !waited? {
            return Ok(ExitCode::from(INTERRUPTED));
        }
        if self.flags.summary {
            let summary = self.summary();
            self.narrate(&summary);
        }
        if self.succeeded == self.targeted() {
            return Ok(ExitCode::SUCCESS);
        }
        remark("ERROR: Minions returned with non-zero exit code");
        Ok(ExitCode::FAILURE)
    }

    fn summary(&self) -> String {
        let rule = "-".repeat(43);
        let mut text = format!(
            "\n\n{rule}\nSummary\n{rule}\n# of minions targeted: {}\n# of minions returned: {}\n\
             # of minions that did not return: {}\n# of minions with errors: {}\n",
            self.targeted(),
            self.succeeded + self.failed.len(),
            self.silent.len(),
            self.failed.len(),
        );
        for (title, ids) in [
            ("Minions which did not return", &self.silent),
            ("Minions with failures", &self.failed),
        ] {
            if self.flags.verbose && !ids.is_empty() {
                text += &format!(
                    "{title}: {}\n",
                    ids.iter().map(String::as_str).collect::<Vec<_>>().join(" ")
                );
            }
        }
        text + &rule
    }

    fn explain_no_match(mut self) -> Result<ExitCode, Error> {
        self.narrate("No minions matched the target. No command was sent, no jid was assigned.");
        let keys = self.client.keys(Some(self.publication.target.clone()))?;
        remark(&match keys.first() {
            Some(key) => format!("{}: {}. {}", key.id, key.cause, key.cause.remedy()),
            None => format!(
                "ERROR: No accepted minion matches {}",
                skosh_data::text::quoted(&self.flags.target)
            ),
        });
        Ok(ExitCode::from(NO_MATCH))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_a_count_or_a_share_and_never_empty() {
        let of = |text: &str, minions| text.parse::<BatchSize>().ok().map(|size| size.of(minions));
        assert_eq!(
            [of("3", 10), of("25%", 10), of("1%", 10), of("29%", 100)],
            [3, 2, 1, 29].map(Some)
        );
        assert_eq!([of("0", 10), of("0%", 10), of("-1", 10), of("ten", 10)], [None; 4]);
    }
}

//! The flags that say how a target is read, which `skosh` and `skosh-cp` share.

use std::process::ExitCode;

use skosh_data::{text::quoted, value::Value};

use super::{Error, client::Client, remark};
use crate::control::Targeting;

pub(super) const NO_MINIONS: &str =
    "No minions matched the target. No command was sent, no jid was assigned.";
/// Salt's exit code when no minion matches.
const NO_MATCH: u8 = 2;

#[derive(clap::Args)]
#[command(next_help_heading = "Targets")]
pub(super) struct TargetFlags {
    #[command(flatten)]
    kinds: KindFlags,
    /// What separates the keys in a grain or pillar target
    #[arg(long, default_value = ":")]
    delimiter: String,
}

impl TargetFlags {
    /// The flag for a compound target is each command's own, since `-C` has two meanings.
    pub(super) fn read(&self, target: &str, is_compound: bool) -> Targeting {
        let expression = match self.kinds.list {
            true => target.split([',', ' ']).filter(|id| !id.is_empty()).collect(),
            false => Value::from(target),
        };
        let kind = if is_compound { "compound" } else { self.kinds.name() };
        Targeting { delimiter: self.delimiter.clone(), ..Targeting::new(kind, &expression) }
    }
}

#[derive(clap::Args)]
#[group(id = "kind", multiple = false)]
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
            (self.nodegroup, "nodegroup"),
        ];
        kinds.into_iter().find(|&(set, _)| set).map_or("glob", |(_, name)| name)
    }
}

pub(super) fn list_of<'a>(ids: impl IntoIterator<Item = &'a String>) -> Targeting {
    Targeting::new("list", &ids.into_iter().map(String::as_str).collect())
}

/// Says why no accepted minion matches `target`, which was typed as `written`.
pub(super) fn explain_no_match(
    client: &mut Client,
    target: &Targeting,
    written: &str,
) -> Result<ExitCode, Error> {
    remark(&match client.keys(Some(target.clone()))?.first() {
        Some(key) => format!("{}: {}. {}", key.id, key.cause, key.cause.remedy()),
        None => format!("ERROR: No accepted minion matches {}", quoted(written)),
    });
    Ok(ExitCode::from(NO_MATCH))
}

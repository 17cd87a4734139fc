//! The entry of an execution function.

use skosh_data::output::Format;

use super::{Systems, packed};
use crate::bind::{Parameter, Support};

/// What is known about one execution function, apart from its body.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// The full name, such as `cmd.run`.
    pub name: &'static str,
    /// The sentence that `sys.doc` and the manual show.
    pub summary: &'static str,
    /// The signature. It comes in groups, so that related functions can share one.
    pub parameters: &'static [&'static [Parameter]],
    /// The catalogue gives the signature here instead. Read either with [`Self::parameters`].
    pub packed_parameters: &'static str,
    /// It is safe to run twice and ends at once, so it skips the ledger and waits for no other job.
    pub read_only: bool,
    /// The master sends it even to a minion whose window of jobs is full, and there it waits for no
    /// other job. So a minion that is stuck can still be asked why, and told to end jobs or restart.
    pub urgent: bool,
    /// It is of no use without a master, so a schedule holds it back until one is connected.
    pub needs_master: bool,
    /// It stops or restarts the machine or the agent, so a schedule does not make up a missed run.
    pub restarts: bool,
    pub grains: GrainsNeeded,
    /// How its result is printed when no `--out` is given.
    pub outputter: Format,
    pub systems: Systems,
}

/// Which grains must have been gathered before a function runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GrainsNeeded {
    None,
    /// Those that the machine gives at once.
    Local,
    /// The host's full name too, for which `skosh-minion call` waits on the resolver.
    All,
}

impl Function {
    /// The fields that an entry leaves out.
    pub const DEFAULT: Self = Self {
        name: "",
        summary: "",
        parameters: &[],
        packed_parameters: "",
        read_only: false,
        urgent: false,
        needs_master: false,
        restarts: false,
        grains: GrainsNeeded::Local,
        outputter: Format::Nested,
        systems: Systems::All,
    };

    pub fn parameters(&self) -> impl Iterator<Item = Parameter> + use<> {
        let listed = self.parameters.iter().flat_map(|group| group.iter().copied());
        listed.chain(packed::parameters(self.packed_parameters))
    }

    /// The text that `sys.doc` returns: the summary, and the signature without what is refused.
    pub fn help(&self) -> String {
        let accepted = self.parameters().filter(|parameter| parameter.support != Support::Refused);
        let signature: Vec<_> = accepted.map(|parameter| parameter.to_string()).collect();
        format!("\n    {}\n\n    {}({})\n    ", self.summary, self.name, signature.join(", "))
    }
}

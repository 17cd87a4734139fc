//! The master's limits on each process that renders templates.

use super::{Error, loader::Loader, read};

const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TemplateLimits {
    /// Bytes of memory, besides the stack.
    pub memory: u64,
    /// Bytes of stack.
    pub stack: u64,
    /// Processor time for one compilation or one pillar.
    pub cpu_seconds: u64,
}

impl Default for TemplateLimits {
    fn default() -> Self {
        Self { memory: 1024 * MIB, stack: 16 * MIB, cpu_seconds: 60 }
    }
}

impl TemplateLimits {
    pub(super) fn load(from: &mut Loader) -> Result<Self, Error> {
        let default = Self::default();
        let memory =
            from.one("template_memory_size", &|node| read::size(node, 32 * MIB..=1 << 40))?;
        let stack = from.one("template_stack_size", &|node| read::size(node, MIB..=1024 * MIB))?;
        let seconds = from.one("template_cpu_time", &|node| read::integer(node, 1..=540))?;
        Ok(Self {
            memory: memory.unwrap_or(default.memory),
            stack: stack.unwrap_or(default.stack),
            cpu_seconds: seconds.map_or(default.cpu_seconds, |seconds| seconds as u64),
        })
    }
}

//! Real minions behind a real skosh-master, against a real Salt. A Salt master is costly, so each
//! test takes one through many steps.

mod daily;

//! Results on poor links, and minions that are full.

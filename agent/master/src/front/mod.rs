//! The ways in for operators. A front only translates: the hub and the runners do the work.

pub(crate) mod socket;

//! A client for Salt's own minion protocol. Internal to Skosh: no stable API.

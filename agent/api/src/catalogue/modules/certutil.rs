//! `certutil`: the machine's stores of certificates on Windows.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "certutil", functions: FUNCTIONS, states: STATES };

const CHANGE: &[Parameter] = &[
    required("source"),
    required("store"),
    optional("retcode", Bool(false)),
    optional("saltenv", Text("base")),
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "certutil.add_store",
        summary: "Adds the certificate in a PEM or DER file to a store. Windows only.",
        parameters: &[CHANGE],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "certutil.del_store",
        summary: "Removes the certificate in a file from a store. Windows only.",
        parameters: &[CHANGE],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "certutil.get_cert_serial",
        summary: "Returns the serial number of the certificate in a file. Windows only.",
        parameters: &[&[required("cert_file"), optional("saltenv", Text("base"))]],
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
    Function {
        name: "certutil.get_stored_cert_serials",
        summary: "Returns the serial numbers of the certificates in a store. Windows only.",
        parameters: &[&[required("store")]],
        read_only: true,
        systems: Systems::Windows,
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "certutil.add_store",
        summary: "Keeps the certificate in a PEM or DER file in a store of the machine.",
        arguments: &[Honoured(&["store"])],
        systems: Systems::Windows,
        ..State::DEFAULT
    },
    State {
        name: "certutil.del_store",
        summary: "Keeps the certificate in a file out of a store of the machine.",
        arguments: &[Honoured(&["store"])],
        systems: Systems::Windows,
        ..State::DEFAULT
    },
];

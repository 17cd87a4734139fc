//! `http`: queries of web servers.

use super::prelude::*;

pub(super) const MODULE: Module = Module { name: "http", functions: FUNCTIONS, states: STATES };

const QUERY: &[Parameter] = &[
    NAMED_ONLY,
    optional("method", Text("GET")),
    optional("params", Nil),
    optional("data", Nil),
    optional("data_file", Nil),
    optional("header_dict", Nil),
    optional("header_list", Nil),
    optional("username", Nil),
    optional("password", Nil),
    optional("agent", Nil),
    optional("timeout", Nil),
    optional("decode", Bool(false)),
    optional("decode_type", Text("auto")),
    optional("decode_body", Bool(true)),
    optional("status", Bool(false)),
    optional("headers", Bool(false)),
    optional("text", Bool(false)),
    optional("text_out", Nil),
    optional("raise_error", Bool(true)),
    optional("test", Bool(false)),
    optional("test_url", Nil),
    optional("backend", Nil).no_effect(ONE_CLIENT),
    optional("hide_fields", Nil).no_effect(NOT_LOGGED),
    optional("verify_ssl", Bool(true)),
    optional("header_file", Nil).refused(),
    optional("auth", Nil).refused(),
    optional("cookies", Nil).refused(),
    optional("persist_session", Bool(false)).refused(),
    optional("data_render", Bool(false)).refused(),
    optional("header_render", Bool(false)).refused(),
    optional("ca_bundle", Nil).refused(),
    optional("cert", Nil).refused(),
    optional("headers_out", Nil).refused(),
    optional("decode_out", Nil).refused(),
    optional("stream", Bool(false)).refused(),
    optional("handle", Bool(false)).refused(),
    optional("formdata", Bool(false)).refused(),
    optional("opts", Nil).refused(),
];
const ONE_CLIENT: &str = "there is one client, which answers as Salt's default does";
const NOT_LOGGED: &str = "nothing of a query is logged";
const CHECK: &[Arguments] = &[
    Honoured(&["match", "match_type", "status", "status_type", "wait_for", "request_interval"]),
    Honoured(&[
        "method",
        "params",
        "data",
        "data_file",
        "header_dict",
        "header_list",
        "username",
        "password",
        "agent",
        "decode",
        "decode_type",
        "decode_body",
        "headers",
        "text_out",
        "raise_error",
        "test_url",
        "verify_ssl",
    ]),
    NoEffect(&["backend"], ONE_CLIENT),
    NoEffect(&["hide_fields"], NOT_LOGGED),
    Refused(&[
        "header_file",
        "auth",
        "cookies",
        "persist_session",
        "data_render",
        "header_render",
        "ca_bundle",
        "cert",
        "headers_out",
        "decode_out",
        "stream",
        "handle",
        "formdata",
        "opts",
    ]),
];

const FUNCTIONS: &[Function] = &[
    Function {
        name: "http.query",
        summary: "Sends a request from the minion. One over https to a public address goes from its master.",
        parameters: &[&[required("url")], QUERY],
        ..Function::DEFAULT
    },
    Function {
        name: "http.wait_for_successful_query",
        summary: "Repeats a request until it gives no error, or for wait_for seconds.",
        parameters: &[
            &[required("url"), optional("wait_for", Int(300))],
            QUERY,
            &[optional("request_interval", Nil)],
        ],
        ..Function::DEFAULT
    },
];

const STATES: &[State] = &[
    State {
        name: "http.query",
        summary: "Fails unless a reply has this `status`, or text that fits `match`.",
        arguments: CHECK,
        ..State::DEFAULT
    },
    State {
        name: "http.wait_for_successful_query",
        summary: "Repeats `http.query` until it succeeds, or for `wait_for` seconds.",
        arguments: CHECK,
        ..State::DEFAULT
    },
];

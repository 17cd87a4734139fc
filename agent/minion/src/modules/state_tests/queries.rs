//! `http`, against a server of the test's own.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread::{self, JoinHandle},
};

use skosh_api::http::{MAX_BODY, MAX_TIME, QUERY, Query};

use super::Pair;
use crate::modules::http::request::MAX_REDIRECTS;

/// Gives each connection the next status and headers. The thread returns the requests' heads.
fn serve(replies: Vec<String>) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let answer = move |reply| {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        write!(stream, "HTTP/1.1 {reply}\r\n\r\n").unwrap();
        head
    };
    (url, thread::spawn(|| replies.into_iter().map(answer).collect()))
}

fn redirect(to: &str) -> String {
    format!("302 Found\r\nLocation: {to}")
}

#[test]
fn a_state_waits_until_the_server_is_well() {
    let (url, server) = serve(["503 Busy", "503 Busy", "200 OK"].map(Into::into).into());
    let (pair, check) = (Pair::new(""), format!("name: '{url}', status: 200"));
    pair.fails(&format!("http.query: [{check}]"), "HTTP 503: Busy");
    pair.succeeds(&format!("http.wait_for_successful_query: [{check}, request_interval: 0]"));
    server.join().unwrap();
}

#[test]
fn redirects_are_bounded_and_carry_no_password_to_another_server() {
    let (other, last) = serve(vec!["200 OK".into()]);
    let mut replies = vec![redirect("/"); 2 * MAX_REDIRECTS];
    replies.push(redirect(&other));
    let (url, first) = serve(replies);
    let query = ["http.query", &url, "status=True", "username=ann", "password=secret"];
    let pair = Pair::new("");
    assert_eq!([(); 2].map(|()| pair.json(&query)["status"].take()), [302, 200]);
    assert!(first.join().unwrap().iter().all(|head| head.contains("Authorization")));
    assert!(!last.join().unwrap()[0].contains("Authorization"));
}

#[test]
fn a_silent_server_costs_only_the_timeout() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap());
    let result = Pair::new("").json(&["http.query", &url, "timeout=0.05"]);
    assert_eq!(result["error"], "Timeout during request");
}

#[test]
fn https_of_a_name_that_is_not_known_to_be_private_is_asked_of_the_master() {
    let pair = Pair::new("");
    pair.json(&["http.query", "https://till.invalid/a", "params={b: c}", "timeout=9999"]);
    let asked = pair.asked.borrow();
    let [(_, body)] = asked.iter().filter(|it| it.0 == QUERY).collect::<Vec<_>>()[..] else {
        panic!()
    };
    assert_eq!(body.get("timeout_ms"), Some(&(MAX_TIME.as_millis() as i64).into()));
    assert_eq!(body.get("only_public"), Some(&true.into()));
    assert_eq!(Query::from_value(body).unwrap().url, "https://till.invalid/a?b=c");
}

#[test]
fn a_wrong_argument_sends_nothing() {
    let (pair, listener) = (Pair::new(""), TcpListener::bind("127.0.0.1:0").unwrap());
    pair.write("long", vec![b'x'; MAX_BODY + 1], 0o644);
    for (argument, reason) in [
        (r#"header_dict: {A: "b\r\nC: d"}"#, "not one line"),
        ("method: GET /other", "one word"),
        ("data_file: '@/long'", "longer than"),
        ("match: '(', match_type: pcre", "("),
        ("status_type: glob", "status_type"),
        ("ca_bundle: /etc/shop.pem", "not supported"),
    ] {
        let url = format!("http://{}/", listener.local_addr().unwrap());
        pair.fails(&format!("http.query: [name: '{url}', status: 200, {argument}]"), reason);
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

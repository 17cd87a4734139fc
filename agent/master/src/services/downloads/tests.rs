use std::{
    io::{BufRead, BufReader, Write},
    net::{SocketAddr, TcpListener},
    thread,
};

use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use skosh_api::{
    http::{MAX_BODY, MAX_TIME, Query},
    url::MAX_REDIRECTS,
};
use skosh_host::settings::{AllowLocal, MasterSettings};
use tempfile::TempDir;

use super::{cache::MAX_FILES, client::Guard, resume::MAX_RESUMES, *};

const PEM: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/samples/loopback.pem");

fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let socket = listener.local_addr().unwrap();
    (listener, socket)
}

fn answer(mut stream: impl Read + Write, response: &str) {
    let mut lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    if lines.any(|line| line.is_empty()) {
        let _ = stream.write_all(response.as_bytes()).and_then(|()| stream.flush());
    }
}

fn tls_config() -> Arc<ServerConfig> {
    let certificate = CertificateDer::from_pem_file(PEM).unwrap();
    let config = ServerConfig::builder_with_provider(tls::cryptography());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config =
        config.with_single_cert(vec![certificate], PrivateKeyDer::from_pem_file(PEM).unwrap());
    Arc::new(config.unwrap())
}

/// Gives each connection the next response.
fn serve(responses: Vec<String>, tls: bool) -> SocketAddr {
    let ((listener, socket), config) = (listener(), tls_config());
    thread::spawn(move || {
        for (response, stream) in responses.iter().zip(listener.incoming().flatten()) {
            let session = ServerConnection::new(config.clone()).unwrap();
            if tls {
                answer(StreamOwned::new(session, stream), response)
            } else {
                answer(stream, response)
            }
        }
    });
    socket
}

fn ok(body: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

fn redirect(to: &str) -> String {
    format!(
        "HTTP/1.1 302 Found\r\nConnection: close\r\nContent-Length: 0\r\nLocation: {to}\r\n\r\n"
    )
}

fn setup(settings: &str) -> (TempDir, Arc<Setup>) {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("master"), format!("root_dir: .\nstate_dir: .\n{settings}"))
        .unwrap();
    let setup = Setup::new(&MasterSettings::load(dir.path()).unwrap().settings);
    (dir, setup)
}

fn wanted(url: &str) -> Wanted {
    Wanted { url: url.into(), terms: Terms::default() }
}

fn get(settings: &str, url: &str) -> Result<String, DownloadError> {
    text(&setup(settings).1.settings.files, &wanted(url))
        .map(|bytes| String::from_utf8(bytes).unwrap())
}

const OPEN: &str = "download_allow_local: True\n";

#[test]
fn https_goes_through_a_tunnel_of_the_proxy() {
    let ((_unused, target), (listener, proxy)) = (listener(), listener());
    thread::spawn(move || {
        answer(listener.accept().unwrap().0, "HTTP/1.1 407 Log in\r\n\r\n");
        let (stream, _) = listener.accept().unwrap();
        let mut request = BufReader::new(&stream).lines().map_while(Result::ok);
        let first = request.next().unwrap();
        request.find(String::is_empty);
        (&stream).write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        answer(StreamOwned::new(ServerConnection::new(tls_config()).unwrap(), stream), &ok(&first));
    });
    let (_dir, setup) = setup(&format!("{OPEN}ca_bundle: {PEM}\nproxy_host: '{proxy}'"));
    let get = || text(&setup.settings.files, &wanted(&format!("https://{target}/")));
    assert!(get().unwrap_err().to_string().contains("HTTP 407, so it wants another user"));
    assert_eq!(get().unwrap(), format!("CONNECT {target} HTTP/1.1").as_bytes());
}

#[test]
fn the_guard_knows_every_spelling_of_a_local_address() {
    let allows = |allowed: &[&str], socket: &str| {
        let allowed = allowed.iter().map(|socket| socket.parse().unwrap()).collect();
        Guard(AllowLocal::Only(allowed)).allows(socket.parse().unwrap())
    };
    let local = "127.0.0.1 127.9.9.9 0.0.0.0 169.254.0.1 [::1] [::] [fe80::1] [::ffff:127.0.0.1] \
                 [::ffff:169.254.0.1] [fd00:ec2::254]";
    assert_eq!(local.split(' ').find(|address| allows(&[], &format!("{address}:80"))), None);
    assert!(allows(&[], "192.0.2.1:80") && allows(&[], "[2001:db8::1]:80"));
    assert!(allows(&["127.0.0.1:81"], "127.0.0.1:81") && allows(&["127.0.0.1:0"], "127.0.0.1:80"));
    assert!(
        !allows(&["127.0.0.1:81"], "127.0.0.1:80") && !allows(&["127.0.0.1:0"], "127.0.0.2:80")
    );
}

#[test]
fn a_local_address_is_not_dialled_by_name_number_or_redirect() {
    let (closed, socket) = listener();
    let open = serve(vec![redirect(&format!("http://{socket}/"))], false);
    let by_name = format!("localhost:{}", socket.port());
    for host in [socket.to_string(), by_name, open.to_string()] {
        let error = get(&format!("download_allow_local: '{open}'"), &format!("http://{host}/"))
            .unwrap_err()
            .to_string();
        assert!(error.contains(&format!(":{} is a loopback", socket.port())), "{error}");
    }
    closed.set_nonblocking(true).unwrap();
    assert!(closed.accept().is_err());
}

#[test]
fn https_needs_a_trusted_certificate_and_never_steps_down() {
    let plain = serve(vec![ok("plain")], false);
    let responses =
        vec![ok("untrusted"), redirect("/next"), ok("safe"), redirect(&format!("http://{plain}/"))];
    let url = format!("https://{}/", serve(responses, true));
    let distrusting = format!("{OPEN}ca_bundle: master");
    assert!(get(&distrusting, &url).unwrap_err().to_string().contains("`ca_bundle`"));
    let trusting = format!("{OPEN}ca_bundle: {PEM}");
    assert_eq!(get(&trusting, &url).unwrap(), "safe");
    assert!(get(&trusting, &url).unwrap_err().to_string().ends_with("from https to http"));
}

#[test]
fn a_failure_names_its_cause_and_no_password() {
    let missing = "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n".to_owned();
    let socket = serve(vec![missing], false);
    let error = get(OPEN, &format!("http://me:secret@{socket}/a@b")).unwrap_err().to_string();
    assert_eq!(error, format!("the master cannot download http://{socket}/a@b: HTTP 404"));

    let fail = |responses| {
        get(OPEN, &format!("http://{}/", serve(responses, false))).unwrap_err().to_string()
    };
    assert!(fail(vec![redirect("/"); MAX_REDIRECTS + 1]).contains("too many redirects"));
    assert!(fail(vec![ok(&"x".repeat(MAX_TEXT + 1))]).contains("longer than"));
    assert!(fail(vec![ok("cut short").replace(" short", "")]).contains("cannot download"));
}

#[test]
fn those_who_ask_together_share_a_download_and_a_later_one_gets_the_new_file() {
    let url = wanted(&format!("http://{}/", serve(vec![ok("old"), ok("newer")], false)));
    let ((_dir, setup), downloads, minion) = (setup(OPEN), Downloads::default(), "m".into());
    let first = downloads.join(setup.clone(), &"other".into(), &url).unwrap();
    let fetch = || loop {
        match smol::block_on(downloads.fetch(setup.clone(), &minion, &url)).unwrap() {
            Found::Pending => {}
            found => break found,
        }
    };
    let file = |bytes: &[u8]| Found::File {
        hash: crate::services::sha256(bytes),
        size: bytes.len() as u64,
        mode: 0o644,
    };
    assert_eq!([fetch(), fetch()], [file(b"old"), file(b"newer")]);
    assert_eq!(first.get().unwrap().1, Ok(file(b"old")));
}

/// What the downloads of `url` give, one after another, for each of these checksums.
fn fetched(url: &str, checksums: &[&str]) -> Vec<u64> {
    let ((_dir, setup), downloads) = (setup(OPEN), Downloads::default());
    let fetch = |checksum: &&str| loop {
        let terms = Terms { checksum: Some((*checksum).into()), ..Terms::default() };
        let wanted = Wanted { url: url.into(), terms };
        let found = smol::block_on(downloads.fetch(setup.clone(), &"m".into(), &wanted));
        if let Found::File { size, .. } = found.unwrap() {
            break size;
        }
    };
    checksums.iter().map(fetch).collect()
}

#[test]
fn a_download_is_reused_only_if_it_had_the_checksum() {
    let sha256 = hex::encode(crate::services::sha256(b"abc"));
    for checksum in [&sha256[..], "900150983cd24fb0d6963f7d28e17f72"] {
        let url = format!("http://{}/", serve(vec![ok("stale"), ok("abc"), ok("unasked")], false));
        assert_eq!(fetched(&url, &[checksum; 4]), [5, 3, 3, 3]);
    }
}

#[test]
fn a_download_that_breaks_off_goes_on_if_it_is_still_the_same_file() {
    let part = |status: &str, tag: &str, length: usize, body: &str| {
        format!(
            "HTTP/1.1 {status}\r\n{tag}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
        )
    };
    let (tag, rest) = ("ETag: \"1\"\r\n", "206 Partial Content\r\nContent-Range: bytes 2-5/6");
    let cut = part("200 OK", tag, 6, "ab");
    let get = |responses| get(OPEN, &format!("http://{}/", serve(responses, false))).ok();
    let whole = Some("abcdef".to_owned());
    assert_eq!(get(vec![cut.clone(), part(rest, tag, 4, "cdef")]), whole);
    assert_eq!(get(vec![cut.clone(), part(rest, "ETag: \"2\"\r\n", 4, "wxyz")]), None);
    assert_eq!(get(vec![part("200 OK", "", 6, "ab"), part(rest, "", 4, "cdef")]), None);
    // This server knows no ranges.
    let after = |cuts| [vec![cut.clone(); cuts], vec![part("200 OK", tag, 6, "abcdef")]].concat();
    assert_eq!(
        [get(after(MAX_RESUMES as usize)), get(after(MAX_RESUMES as usize + 1))],
        [whole, None]
    );
}

#[test]
fn a_password_and_a_location_in_utf8_survive_a_redirect_to_the_same_host() {
    let (listener, socket) = listener();
    thread::spawn(move || {
        answer(listener.accept().unwrap().0, &redirect(&format!("http://{socket}/é")));
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map_while(Result::ok);
        let head: String = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(ok(&head).as_bytes()).unwrap();
    });
    let head = get(OPEN, &format!("http://ann:pw@{socket}/")).unwrap();
    assert!(head.starts_with("GET /%C3%A9 ") && head.contains("Basic YW5uOnB3"), "{head}");
}

#[test]
fn a_private_address_is_left_to_a_minion_that_asks_for_that() {
    let (closed, socket) = listener();
    let terms = Terms { only_public: true, ..Terms::default() };
    let wanted = Wanted { url: format!("http://{socket}/"), terms };
    assert!(text(&setup(OPEN).1.settings.files, &wanted).unwrap_err().is_not_public);
    closed.set_nonblocking(true).unwrap();
    assert!(closed.accept().is_err());
}

#[test]
fn downloads_in_hand_are_bounded_for_each_minion_and_in_all() {
    // With no turn to be had, none of them starts.
    let downloads = Downloads { running: Semaphore::new(0).into(), ..Downloads::default() };
    let (_dir, setup) = setup("");
    let join = |minion: usize, url: usize| {
        downloads.join(setup.clone(), &minion.to_string().into(), &wanted(&url.to_string())).is_ok()
    };
    assert!((0..MAX_REQUESTS).all(|url| join(0, url)) && !join(0, MAX_REQUESTS));
    assert!((MAX_REQUESTS..MAX_QUEUED).all(|url| join(url, url)) && !join(1, MAX_QUEUED));
}

#[test]
fn the_cache_keeps_to_its_size_and_count_and_leaves_no_files() {
    let (dir, cache) = (tempfile::tempdir().unwrap(), Cache::default());
    let add =
        |limit, bytes: &[u8]| cache.add(dir.path(), limit, 0, &mut &*bytes).map(|(hash, _)| hash);
    let [first, second] = [b"aaaa", b"bbbb"].map(|bytes| add(10, bytes).unwrap());
    assert!(cache.get(first).is_some());
    let third = add(10, b"cccc").unwrap();
    assert_eq!([first, second, third].map(|hash| cache.get(hash).is_some()), [true, false, true]);
    assert!(add(10, &[0; 11]).unwrap_err().to_string().contains("download_cache_size"));
    assert!(cache.add(dir.path(), 10, 11, &mut &b""[..]).is_err());

    let hashes: Vec<_> = (0..=MAX_FILES as u8).map(|byte| add(1000, &[byte]).unwrap()).collect();
    assert!(cache.get(hashes[0]).is_none() && cache.get(hashes[1]).is_some());
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
}

fn query_to(url: String) -> Query {
    Query { method: "GET".into(), url, timeout: MAX_TIME, ..Query::default() }
}

#[test]
fn a_query_returns_any_status_follows_no_redirect_and_has_a_downloads_checks() {
    let missing = "HTTP/1.1 404 Not Found\r\nx-till: a\r\nX-TILL: b\r\nContent-Length: 2\r\n\r\nno";
    let [longest, longer] = [MAX_BODY, MAX_BODY + 1].map(|length| ok(&"x".repeat(length)));
    let socket = serve(vec![missing.into(), redirect("/b"), ok("done"), longest, longer], true);
    let url = format!("https://{socket}/?secret");
    let send = |settings: &str, query| {
        query::send(&setup(settings).1.settings.files, query, Terms::default())
    };
    let closed = send(&format!("ca_bundle: {PEM}"), query_to(url.clone())).unwrap_err().to_string();
    assert!(closed.contains("is a loopback") && !closed.contains("secret"), "{closed}");

    let open = format!("{OPEN}ca_bundle: {PEM}");
    let reply = send(&open, query_to(url.clone())).unwrap();
    assert_eq!(
        (reply.status, reply.header("X-Till"), &reply.body[..]),
        (404, Some("a,b"), &b"no"[..])
    );
    assert_eq!(send(&open, query_to(url.clone())).unwrap().header("Location"), Some("/b"));
    let post = Query { method: "POST".into(), body: Some(Vec::new()), ..query_to(url.clone()) };
    assert_eq!(send(&open, post).unwrap().body, b"done");
    assert_eq!(send(&open, query_to(url.clone())).unwrap().body.len(), MAX_BODY);
    assert!(send(&open, query_to(url)).unwrap_err().to_string().contains("longer than"));
    let plain = send(&open, query_to(format!("http://{socket}/"))).unwrap_err();
    assert!(plain.to_string().contains("only https"));
}

#[test]
fn a_query_that_may_change_something_is_sent_once() {
    let queries = query::Queries::default();
    let admits = |minion, method: &str, id: usize| {
        let query = Query { method: method.into(), id: id.to_string(), ..Query::default() };
        queries.admit(minion, &query).is_ok()
    };
    assert!(admits("a", "GET", 0) && admits("a", "GET", 0));
    assert!((0..query::MAX_REMEMBERED).all(|id| admits("a", "POST", id)));
    assert!(!admits("a", "POST", 0) && admits("b", "POST", 0) && admits("a", "POST", 0));
}

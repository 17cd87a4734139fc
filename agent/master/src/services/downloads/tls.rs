//! TLS: whose certificates are trusted, and its two uses. One is for the master's own connections.
//! The other is for a connection that a minion has made, whose bytes come and go over a stream.

use std::{
    io::{self, Read, Write},
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use rustls::{
    CertificateError, ClientConfig, ClientConnection, DigitallySignedStruct, OtherError,
    RootCertStore, SignatureScheme, StreamOwned,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{
        CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
    },
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use skosh_api::{
    http::{CIPHER, MAX_BODY, MAX_HEAD, PLAIN, TLS_CAPACITY, Terms},
    stream::{Record, Stream},
};
use skosh_data::value::Value;
use skosh_host::settings::FileSettings;
use ureq::unversioned::transport::{
    Buffers, ConnectionDetails, Connector, LazyBuffers, NextTimeout, Transport, TransportAdapter,
};

use crate::{
    hub::MinionRequest,
    services::{Error, Services, disk, streams::patiently},
};

/// Where Linux distributions and macOS keep the authorities that they trust.
const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// The longest record that a minion is sent.
const RECORD_LEN: usize = 16 << 10;

#[expect(deprecated, reason = "it has no post-quantum key exchange, but is small and cross-builds")]
pub(super) fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

#[derive(Debug)]
struct Verifier {
    /// With `None` any certificate is taken.
    trusted: Option<(RootCertStore, Vec<CertificateDer<'static>>)>,
    algorithms: WebPkiSupportedAlgorithms,
}

fn unvouched() -> rustls::Error {
    let why = "the certificate is self-signed, or from an authority that the master does not \
               trust; add it to the master's `ca_bundle`";
    rustls::Error::Other(OtherError(Arc::new(io::Error::other(why))))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some((roots, listed)) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let (parsed, algorithms) = (ParsedCertificate::try_from(own)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms) {
            // `openssl req -x509` makes a certificate that is its own authority. Its dates have
            // been checked by the time that this is found.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(why)))
                if why.to_string().contains("CaUsedAsEndEntity") =>
            {
                listed.contains(own).then_some(()).ok_or_else(unvouched)?;
            }
            Err(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
                return Err(unvouched());
            }
            verdict => verdict?,
        }
        verify_server_name(&parsed, name).map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.unless_trusting(|| {
            verify_tls12_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.unless_trusting(|| {
            verify_tls13_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// A signature by a key that nobody vouches for proves nothing, and the old certificates of small
    /// devices often cannot even be parsed.
    fn unless_trusting(
        &self,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, rustls::Error>,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.trusted.is_some() { verify() } else { Ok(HandshakeSignatureValid::assertion()) }
    }
}

fn authorities(bundle: Option<&Path>) -> io::Result<(RootCertStore, Vec<CertificateDer<'static>>)> {
    let bundle = bundle.or_else(|| SYSTEM_BUNDLES.iter().map(Path::new).find(|path| path.exists()));
    let bundle = bundle.ok_or_else(|| {
        io::Error::other("it trusts no authority; install ca-certificates, or set `ca_bundle`")
    })?;
    disk::touch(bundle);
    let pem = std::fs::read(bundle);
    disk::leave();
    let pem = pem.map_err(|error| io::Error::other(format!("{}: {error}", bundle.display())))?;
    let (mut roots, listed) =
        (RootCertStore::empty(), Vec::from_iter(CertificateDer::pem_slice_iter(&pem).flatten()));
    roots.add_parsable_certificates(listed.iter().cloned());
    Ok((roots, listed))
}

/// Whom a connection trusts. As a connector it comes last, and adds TLS for an https URL.
#[derive(Debug)]
pub(super) struct OverTls {
    bundle: Option<PathBuf>,
    trusts_any_certificate: bool,
}

impl OverTls {
    pub(super) fn new(settings: &FileSettings, terms: &Terms) -> Self {
        let trusts_any_certificate = terms.trusts_any_certificate;
        Self { bundle: settings.ca_bundle.clone(), trusts_any_certificate }
    }

    /// This reads the authorities from the disk.
    fn begin(&self, host: &str) -> io::Result<ClientConnection> {
        let trusted = (!self.trusts_any_certificate).then(|| authorities(self.bundle.as_deref()));
        let algorithms = cryptography().signature_verification_algorithms;
        let verifier = Arc::new(Verifier { trusted: trusted.transpose()?, algorithms });
        let config = ClientConfig::builder_with_provider(cryptography());
        let config = config.with_safe_default_protocol_versions().map_err(io::Error::other)?;
        let config = config.dangerous().with_custom_certificate_verifier(verifier);
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        ClientConnection::new(config.with_no_client_auth().into(), name.map_err(io::Error::other)?)
            .map_err(io::Error::other)
    }
}

impl<In: Transport> Connector<In> for OverTls {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails<'_>,
        chained: Option<In>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let inner = chained.map(Transport::boxed);
        let Some(inner) = inner else { return Ok(None) };
        if !details.needs_tls() {
            return Ok(Some(inner));
        }
        let mut session = self.begin(details.uri.host().unwrap_or_default())?;
        let mut socket = TransportAdapter::new(inner, details.current_time.clone());
        socket.set_timeout(details.timeout);
        session.complete_io(&mut socket)?;
        let config = details.config;
        let buffers = LazyBuffers::new(config.input_buffer_size(), config.output_buffer_size());
        Ok(Some(Secured { stream: StreamOwned::new(session, socket), buffers }.boxed()))
    }
}

struct Secured {
    stream: StreamOwned<ClientConnection, TransportAdapter>,
    buffers: LazyBuffers,
}

impl std::fmt::Debug for Secured {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secured")
    }
}

impl Transport for Secured {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, timeout: NextTimeout) -> Result<(), ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        Ok(self.stream.write_all(&self.buffers.output()[..amount])?)
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        self.stream.sock.set_timeout(timeout);
        let len = self.stream.read(self.buffers.input_append_buf())?;
        self.buffers.input_appended(len);
        Ok(len > 0)
    }

    /// This keeps the connection from being used for a second request.
    fn is_open(&mut self) -> bool {
        false
    }

    fn is_tls(&self) -> bool {
        true
    }
}

/// Speaks TLS for a minion. The master dials nothing, and keeps nothing of what is said.
pub(in crate::services) async fn speak(
    services: &Rc<Services>,
    asked: &MinionRequest,
    stream: &Stream,
) -> Result<(), Error> {
    let host = asked.body.get("host").and_then(Value::as_str).ok_or(Error::Malformed)?.to_owned();
    let trust = OverTls::new(&services.setup().settings.files, &Terms::from_value(&asked.body));
    let begin = move || trust.begin(&host).map_err(Error::Tls);
    let mut session = services.disk.run("ca_bundle", "", begin).await?;
    // A whole request may have to wait here for the handshake.
    session.set_buffer_limit(Some(2 * (MAX_HEAD + MAX_BODY)));
    stream.widen(TLS_CAPACITY);
    let mut is_open = pass_on(&mut session, stream).map_err(Error::Tls)?;
    while is_open {
        patiently(stream.room()).await?;
        let Some(record) = patiently(stream.read_record()).await? else { break };
        is_open = take(&mut session, &record, stream).map_err(Error::Tls)?;
        smol::future::yield_now().await;
    }
    patiently(stream.finish()).await
}

/// Returns whether the server may have more to say.
fn take(session: &mut ClientConnection, record: &Record, stream: &Stream) -> io::Result<bool> {
    let mut cipher = if record.kind == CIPHER { &record.bytes[..] } else { &[] };
    if record.kind == PLAIN {
        session.writer().write_all(&record.bytes)?;
    }
    while pass_on(session, stream)? {
        if cipher.is_empty() {
            return Ok(true);
        }
        session.read_tls(&mut cipher)?;
        session.process_new_packets().map_err(io::Error::other)?;
    }
    Ok(false)
}

/// Sends the minion all that the session has for it and for the server. Returns as [`take`] does.
fn pass_on(session: &mut ClientConnection, stream: &Stream) -> io::Result<bool> {
    let buffer = &mut [0; RECORD_LEN];
    while session.wants_write() {
        let len = session.write_tls(&mut &mut buffer[..])?;
        stream.write_record(CIPHER, &buffer[..len]);
    }
    loop {
        match session.reader().read(buffer) {
            Ok(0) => return Ok(false),
            Ok(len) => stream.write_record(PLAIN, &buffer[..len]),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(true),
            Err(error) => return Err(error),
        }
    }
}

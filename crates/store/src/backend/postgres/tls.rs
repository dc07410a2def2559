//! `sslmode` and `sslrootcert`, with the meanings that libpq gives them.

use std::path::Path;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Takes the TLS options out of a URL, leaving one that the driver accepts.
pub(super) fn split_options(url: &str, base: &Path) -> Result<(String, MakeRustlsConnect), String> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut mode, mut root_file, mut options) = ("prefer".to_owned(), None, Vec::new());
    for option in query.split('&') {
        match url::form_urlencoded::parse(option.as_bytes()).next() {
            Some((key, value)) if key == "sslmode" => mode = value.into_owned(),
            Some((key, value)) if key == "sslrootcert" => root_file = Some(value.into_owned()),
            Some(_) => options.push(option),
            None => {}
        }
    }
    let uses_system_roots = root_file.take_if(|file| file == "system").is_some();
    let checks_name = uses_system_roots || mode == "verify-full";
    let must_verify = checks_name || mode == "verify-ca";
    options.push(match mode.as_str() {
        _ if must_verify => "sslmode=require",
        "require" => "sslmode=require",
        "prefer" | "allow" => "sslmode=prefer",
        "disable" => "sslmode=disable",
        _ => return Err("`sslmode` is disable, prefer, require, verify-ca or verify-full".into()),
    });
    let provider = Arc::new(aws_lc_rs::default_provider());
    let chain: Option<Arc<dyn ServerCertVerifier>> = match root_file {
        Some(file) => Some(
            verifier_for(&base.join(file), &provider).map_err(|cause| format!("`sslrootcert`: {cause}"))?,
        ),
        None if must_verify => Some(Arc::new(
            rustls_platform_verifier::Verifier::new(provider.clone()).map_err(|e| e.to_string())?,
        )),
        None => None,
    };
    let config = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { chain, checks_name, provider }))
        .with_no_client_auth();
    Ok((format!("{address}?{}", options.join("&")), MakeRustlsConnect::new(config)))
}

fn verifier_for(
    file: &Path,
    provider: &Arc<CryptoProvider>,
) -> Result<Arc<WebPkiServerVerifier>, Box<dyn std::error::Error>> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(file)? {
        roots.add(certificate?)?;
    }
    Ok(WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?)
}

/// Checks as much of the server's certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    chain: Option<Arc<dyn ServerCertVerifier>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        use CertificateError::{NotValidForName, NotValidForNameContext};
        let Some(chain) = &self.chain else { return Ok(ServerCertVerified::assertion()) };
        match chain.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
                if !self.checks_name =>
            {
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

"""The shared TLS context. Certificate verification is always enabled."""

from __future__ import annotations

import os
import socket
import ssl
import threading
from contextlib import ExitStack
from functools import cache

from ..models.errors import Transient

# python.org's macOS build has an empty CA store. The first path is the macOS system bundle.
SYSTEM_BUNDLES = (
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
)
CA_FILE_HINT = (
    "If a proxy inspects your traffic or the CA is private, set caFile to the CA certificate"
)
# OpenSSL's X509_V_ERR_* codes.
_ISSUER_NOT_FOUND_CODES = (2, 20, 21)
_SELF_SIGNED_CODES = (18, 19)
_VALIDITY_PERIOD_CODES = (9, 10)
_HOST_MISMATCH_CODES = (62, 64)
_context_lock = threading.Lock()


def get_context(ca_file: str) -> ssl.SSLContext:
    with _context_lock:  # creation takes tens of milliseconds, so concurrent first calls share it
        try:
            return _create_context(ca_file)
        except OSError:
            raise Transient("caFile is missing or is not a PEM certificate", billed=False) from None


@cache
def _create_context(ca_file: str) -> ssl.SSLContext:
    ssl_context = ssl.create_default_context()
    # Python 3.13's extra format checks reject the certificates that inspecting proxies issue.
    ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    ssl_context.set_alpn_protocols(
        ["http/1.1"]
    )  # some CDNs treat a ClientHello without ALPN as a bot
    bundle = next(filter(os.path.isfile, SYSTEM_BUNDLES), None)
    if bundle and not ssl_context.cert_store_stats()["x509_ca"]:
        ssl_context.load_verify_locations(bundle)
    if ca_file:
        ssl_context.load_verify_locations(ca_file)
    return ssl_context


def perform_handshake(ssl_context: ssl.SSLContext, sock: socket.socket, host: str) -> ssl.SSLSocket:
    """Start TLS on `sock`. Raise Transient, with the cause, if the certificate is rejected."""
    tls_socket = ssl_context.wrap_socket(sock, server_hostname=host, do_handshake_on_connect=False)
    with ExitStack() as cleanup:
        cleanup.enter_context(tls_socket)
        try:
            tls_socket.do_handshake()
        except ssl.SSLCertVerificationError as error:
            cause = _describe_verification_error(error, tls_socket)
            raise Transient(f"certificate refused: {cause}", billed=False) from None
        cleanup.pop_all()
    return tls_socket


def _describe_verification_error(
    error: ssl.SSLCertVerificationError, tls_socket: ssl.SSLSocket
) -> str:
    code, message = error.verify_code, error.verify_message.rstrip(".")
    if code in _VALIDITY_PERIOD_CODES:
        return f"{message}. If this machine's clock is correct, the site must replace it"
    if code in _HOST_MISMATCH_CODES:
        return f"{message}. Check the URL's host; caFile does not affect this check"
    if code not in _ISSUER_NOT_FOUND_CODES + _SELF_SIGNED_CODES:
        return message
    if not tls_socket.context.cert_store_stats()["x509_ca"]:
        return (
            "no CA certificates are installed. Set caFile or, with python.org's Python on macOS, "
            "run Install Certificates.command"
        )
    if code in _ISSUER_NOT_FOUND_CODES and _count_peer_certificates(tls_socket) <= 1:
        # A leaf certificate signed directly by an unknown root CA gives the same evidence.
        return (
            "the server sent no intermediate certificate, and the issuer is unknown. The site must "
            "serve its full chain; until then, or for a private CA, add the issuer to caFile"
        )
    return f"{message}. {CA_FILE_HINT}"


def _count_peer_certificates(tls_socket: ssl.SSLSocket) -> int:
    """Return the length of the chain that the server sent, or 0 if it is unavailable."""
    try:  # public only from Python 3.13
        return len(tls_socket._sslobj.get_unverified_chain() or ())  # type: ignore[attr-defined]
    except AttributeError:
        return 0

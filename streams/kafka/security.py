"""TLS and SASL settings, as the arguments of an aiokafka connection."""

import logging
import ssl
from typing import Any

from ebbwatch.models.errors import InputError
from ebbwatch.streams.settings.kafka import KafkaOptions

logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # else it prints for commands with no log


def connection_options(options: KafkaOptions) -> dict[str, Any]:
    """Credentials go out unencrypted only where `security_protocol` says so."""
    if options.ssl_key_location and not options.ssl_certificate_location:
        raise InputError("--ssl-key-location needs --ssl-certificate-location")
    wants_tls = options.ssl_ca_location or options.ssl_certificate_location
    wants_login = options.sasl_username or options.sasl_password
    protocol = options.security_protocol or ("SASL_SSL" if wants_login else "SSL" if wants_tls else "PLAINTEXT")
    chosen: dict[str, Any] = {"security_protocol": protocol}
    if protocol.endswith("SSL"):
        chosen["ssl_context"] = _tls_context(options)
    if protocol.startswith("SASL"):
        if not options.sasl_username or not options.sasl_password:
            raise InputError(f"{protocol} needs --sasl-username and EBBWATCH_SASL_PASSWORD")
        chosen["sasl_mechanism"] = options.sasl_mechanism
        chosen["sasl_plain_username"] = options.sasl_username
        chosen["sasl_plain_password"] = options.sasl_password.get_secret_value()
    return chosen


def _tls_context(options: KafkaOptions) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.ssl_ca_location)
    except OSError as error:
        raise InputError(f"cannot use {options.ssl_ca_location} as ssl_ca_location: {error}") from None
    if certificate := options.ssl_certificate_location:
        password = options.ssl_key_password.get_secret_value() if options.ssl_key_password else ""
        try:
            context.load_cert_chain(certificate, options.ssl_key_location, password)
        except OSError as error:
            raise InputError(f"cannot use the certificate {certificate} with its key and password: {error}") from None
    return context

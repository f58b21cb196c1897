"""moto on loopback, for programs that call boto3."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

import pytest

from pulumi_pipeline.goldens.mocks.aws.identity import ANY_KEY, DEFAULT_REGION


@dataclass(frozen=True)
class LocalAws:
    """What the `local_aws` fixture gives."""

    endpoint_url: str

    def client(self, service: str, region: str = DEFAULT_REGION) -> Any:
        """Return a boto3 client, for creating what a program expects to find."""
        import boto3
        from botocore.config import Config

        return boto3.Session(ANY_KEY, ANY_KEY, region_name=region).client(
            service,
            endpoint_url=self.endpoint_url,
            # The `auto` mode, which a user's AWS config may set, asks for instance metadata.
            config=Config(proxies={}, inject_host_prefix=False, defaults_mode="legacy"),
        )


@contextmanager
def serve() -> Iterator[LocalAws]:
    if not (find_spec("moto") and find_spec("flask")):
        pytest.fail("The local_aws fixture needs moto: pip install 'moto[server]'", pytrace=False)
    from moto.server import ThreadedMotoServer

    # moto's default is every interface.
    server = ThreadedMotoServer(ip_address="127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        host, port = server.get_host_and_port()
        yield LocalAws(f"http://{host}:{port}")
    finally:
        server.stop()


def empty(aws: LocalAws) -> None:
    with closing(HTTPConnection(urlsplit(aws.endpoint_url).netloc)) as connection:
        connection.request("POST", "/moto-api/reset")
        connection.getresponse().read()

"""Vault's transit API on loopback, for stacks whose secrets provider is beside the point.

Pulumi takes a quarter of a second to derive a key from a passphrase, in every operation.
"""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRETS_PROVIDER = "hashivault://tests"


class _Transit(BaseHTTPRequestHandler):
    """It wraps a stack's key in nothing, so that any test process can open any stack."""

    def do_PUT(self):
        (text,) = json.loads(self.rfile.read(int(self.headers["Content-Length"]))).values()
        body = json.dumps({"data": {"ciphertext": text, "plaintext": text}}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@cache
def vault_environment():
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Transit)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return {"VAULT_SERVER_URL": f"http://127.0.0.1:{server.server_port}", "VAULT_SERVER_TOKEN": "any"}

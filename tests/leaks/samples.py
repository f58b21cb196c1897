"""Fake secrets, put together at run time so that this repository passes its own canary."""

ACCOUNT = "481516" + "234271"
TOKEN = "ghp_" + "aB3dE6gH9" * 4
OTHER_TOKEN = "ghp_" + "Zy8xW5vU2" * 4
PASSWORD = "tr0ub4" + "dor-h0rse"
KEY_HEADER = "-----BEGIN " + "PRIVATE KEY-----"
KEY_LINE = "MIIEvQIBADANBgkq" * 4
PASSPHRASE = "PULUMI_CONFIG" + "_PASSPHRASE"

"""The app's `verify` command. A real one would call the URL, and may be in any language."""

import json
import os
import sys
from pathlib import Path

# This cloud has no route from the cluster to any other zone.
REACHABLE = ("db.east.", "db.west.")

url = json.loads(Path(os.environ["PULUMI_PIPELINE_OUTPUTS"]).read_text())["url"]
objects = [json.loads(file.read_text()) for file in Path(os.environ["DEMO_CLOUD"]).glob("*.json")]
service = next((each for each in objects if each.get("url") == url), None)
if service is None:
    sys.exit(f"Nothing serves {url}")
if not service["database"].startswith(REACHABLE):
    sys.exit(f"GET {url}: 503, no route to {service['database']}")

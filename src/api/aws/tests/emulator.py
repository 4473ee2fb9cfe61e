"""Answers requests, given as lines of JSON, with moto's server application and no socket."""

import base64
import json
import sys
from urllib.parse import urlsplit

from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    create_backend_app,
)
from werkzeug.test import Client


def main() -> None:
    client = Client(DomainDispatcherApplication(create_backend_app))
    for line in sys.stdin:
        request = json.loads(line)
        url = urlsplit(request["url"])
        response = client.open(
            url.path,
            base_url=f"https://{url.netloc}",
            query_string=url.query,
            method=request["method"],
            headers=request["headers"],
            data=base64.b64decode(request["body"]),
        )
        body = base64.b64encode(response.data).decode()
        answer = {"status": response.status_code, "headers": dict(response.headers), "body": body}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()

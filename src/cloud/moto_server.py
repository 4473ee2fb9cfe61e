"""Serves moto on a free loopback port, which it prints once it is listening."""

import logging
from collections.abc import Iterable
from typing import Any

from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    MotoRequestHandler,
    create_backend_app,
)
from werkzeug.serving import make_server

moto = DomainDispatcherApplication(create_backend_app)


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    """Answers a failure inside moto with its reason, which the harness reports."""
    try:
        body: Iterable[bytes] = moto(environ, start_response)
    except Exception as error:  # noqa: BLE001
        start_response("501 Not Implemented", [("Content-Type", "text/plain")])
        return [f"{type(error).__name__}: {error}".encode()]
    return body


def main() -> None:
    logging.disable(logging.CRITICAL)
    server = make_server("127.0.0.1", 0, application, threaded=True, request_handler=MotoRequestHandler)
    print(server.port, flush=True)
    server.serve_forever()


if __name__ == "__main__":
    main()

"""Serves moto on the listening socket that is its standard input.

The harness binds that socket, so calls can queue on it while moto is still being imported.
"""

import functools
import gc
import io
import json
import logging
import socket
import sys
import threading
import traceback
from typing import Any
from urllib.parse import unquote_plus

from cases import (
    caller,
    draw_from_caller,
    free_space,
    keep_spaces_apart,
    pass_caller_to_threads,
    redirect_new_modules,
)
from holdings import holdings
from mends import add_managed_policies, mend_imported_services
from moto.core import responses
from moto.moto_server.werkzeug_app import (
    DomainDispatcherApplication,
    MotoRequestHandler,
    create_backend_app,
)
from werkzeug.serving import ThreadedWSGIServer
from werkzeug.test import run_wsgi_app


class Imports:
    """Adapts moto's modules, which are imported only when a call first needs them."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.adapted_count = 0

    def adapt(self) -> None:
        with self.lock:
            if self.adapted_count != len(sys.modules):
                self.adapted_count = len(sys.modules)
                mend_imported_services()
                redirect_new_modules()


imports = Imports()


def create_adapted_app(service: str) -> Any:
    application = create_backend_app(service)
    imports.adapt()
    # What the import drew must not make a service's first call differ from the same call of a later case.
    caller.reseed()
    return application


class Handler(MotoRequestHandler):
    """Keeps the connection open, which werkzeug's own handler never does."""

    protocol_version = "HTTP/1.1"

    def run_wsgi(self) -> None:
        environ = self.make_environ()
        body = self.rfile.read(int(environ.get("CONTENT_LENGTH") or 0))
        environ["wsgi.input"] = io.BytesIO(body)
        try:
            caller.read(self.headers)
            imports.adapt()
            add_managed_policies(caller.account, unquote_plus(self.path + " " + body.decode("latin-1")))
            caller.reseed()
            fields: list[tuple[str, str]]
            if self.path == "/stackquake-holdings":
                status, content, fields = "200 OK", json.dumps(holdings(caller.account)).encode(), []
            elif self.path == "/stackquake-free":
                free_space()
                status, content, fields = "200 OK", b"", []
            else:
                chunks, status, headers = run_wsgi_app(self.server.app, environ, buffered=True)
                content, fields = b"".join(chunks), headers.to_wsgi_list()
        except Exception as error:  # noqa: BLE001
            # The harness reports the reason, and blames the sandbox.
            where = traceback.extract_tb(error.__traceback__)[-1].name
            reason = f"{type(error).__name__} in {where}: {error}"
            status, content, fields = "501 Not Implemented", reason.encode(), []
        if self.command != "HEAD":
            fields = [field for field in fields if field[0].lower() != "content-length"]
            fields.append(("Content-Length", str(len(content))))
        head = "".join(f"{name}: {value}\r\n" for name, value in fields)
        self.wfile.write(f"HTTP/1.1 {status}\r\n{head}\r\n".encode("latin-1", "replace") + content)


def main() -> None:
    logging.disable(logging.CRITICAL)
    application = DomainDispatcherApplication(create_adapted_app)
    # moto works both of these out anew for every request.
    application.get_backend_for_host = functools.cache(application.get_backend_for_host)
    responses.method_names_from_class = functools.cache(responses.method_names_from_class)
    keep_spaces_apart()
    pass_caller_to_threads()
    draw_from_caller()
    imports.adapt()
    gc.freeze()
    listener = socket.socket(fileno=0)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    ThreadedWSGIServer(*listener.getsockname(), application, Handler, fd=0).serve_forever()


if __name__ == "__main__":
    main()

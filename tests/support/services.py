"""Create `FakeServer` handlers from the modules in `fakes`, and re-export the common test data."""

import importlib

from .fakes._common import KEY, PAGE, Hit, RequestRejectedError, make_hits

__all__ = ["KEY", "PAGE", "Hit", "make_handler", "make_hits"]


def make_handler(name, hits=None):
    """Return a `FakeServer` handler that runs the fake of the provider `name`.

    `hits` is a list of `Hit`, or a function of the request that returns one. It defaults to
    `make_hits()`.
    """

    def handle_request(request):
        # Imported per request, because tests also create handlers for providers that have no fake.
        fake = importlib.import_module(f".fakes.{name}", __package__)
        respond = (
            fake.handle_mcp_request if request.path.startswith("/mcp") else fake.handle_request
        )
        try:
            return respond(request, resolve_hits(hits, request))
        except RequestRejectedError as error:
            return error.args

    return handle_request


def resolve_hits(hits, request):
    if hits is None:
        return make_hits()
    return hits(request) if callable(hits) else hits

"""Fake of the Hacker News item API on Algolia."""


def build_post(author, *children, **fields):
    """Return an item. If `author` is None, the item is a deleted post."""
    text = f"<p>{author}&#x27;s view</p>" if author else None
    post = {"author": author, "created_at": "2024-03-01T10:00:00.000Z", "text": text}
    return {**post, "children": children, **fields}


def make_fetch_handler(*children):
    """Return a handler that serves story 1, with `children` as its comments."""
    story = build_post("ada", *children, title="Tides", url="https://example.org/", points=3)
    return lambda request: story if request.path == "/api/v1/items/1" else (404, {})

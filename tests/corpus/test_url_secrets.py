"""The false positive rate of secret detection on the URLs of the page corpus."""

import pytest

from tests.support import SHARED, read_shared_json
from tests.unit.urls.test_secret_detection import is_kept_local


@pytest.mark.skipif(not SHARED.exists(), reason="needs ../shared")
def test_public_url_false_positive_rate():
    public_urls = [page["url"] for page in read_shared_json("pages/truth.json.gz").values()]
    local_urls = list(filter(is_kept_local, public_urls))
    assert len(local_urls) <= 0.03 * len(public_urls), local_urls

"""The release that the export tests share."""

import pytest

from testbed.releases import (
    create_random_pairs,
)
from tests.support.exports import write_release


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return write_release(
        tmp_path_factory.mktemp("export"),
        create_random_pairs(article_count=300, pairs_per_article=3, stub_count=40),
    )

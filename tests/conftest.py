import os
from pathlib import Path

import pytest

# Disable the libraries' telemetry requests, which would bypass the tests' loopback servers.
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A larger value from the environment can overflow the selector timeout of the Hub's HTTP client.
os.environ["HF_HUB_ETAG_TIMEOUT"] = str(min(int(os.environ.get("HF_HUB_ETAG_TIMEOUT", 10)), 86_400))

pytest.register_assert_rewrite("tests.support", "testbed")


@pytest.fixture(scope="session")
def shared():
    """The developers' reference data, in a directory next to the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        if os.environ.get("CI") == "true":
            pytest.fail(f"needs {directory}")
        pytest.skip(f"needs {directory}")
    return directory


@pytest.fixture(scope="session")
def new_work(pytestconfig, tmp_path_factory):
    """A factory of work directories that contain only a symlink to the shared LaBSE embedding cache.

    The embeddings persist between runs in pytest's cache. `--cache-clear` removes them.
    """
    if hasattr(pytestconfig, "cache"):
        encodings_directory = pytestconfig.cache.mkdir("encodings")
    else:
        encodings_directory = tmp_path_factory.mktemp("encodings")

    def create_work_directory():
        work = tmp_path_factory.mktemp("work")
        (work / "labse.stage").symlink_to(encodings_directory)
        return work

    return create_work_directory


@pytest.fixture(scope="session")
def languages(new_work):
    """Bashkir and Russian, with LaBSE."""
    from builder.languages import load_profile_pair
    from builder.pipelines.steps.scorers import Labse
    from builder.support.work_directory import WorkDirectory
    from builder.support.workers import WorkerPool

    with WorkerPool(1) as workers:
        yield Labse(load_profile_pair("ba-ru"), True, WorkDirectory(new_work()), workers).languages

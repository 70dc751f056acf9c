"""The pytest plug-in behind `make test-quick`: it leaves out heavy tests, and guards the rest.

A new test is quick unless it is marked `heavy` or `real_model`, or is in `HEAVY_FILES`, or uses one
of `HEAVY_FIXTURES`.
"""

import sys
from pathlib import Path

import pytest

# These are slow throughout, or import a heavy library before any marker of theirs can be read.
HEAVY_FILES = (
    "adaptation/test_gradients.py",
    "adaptation/test_processes.py",
    "adaptation/test_prompting.py",
    "adaptation/test_training.py",
    "analysis/test_compare.py",
    "analysis/test_diagnose.py",
    "construction/test_authoring.py",
    "construction/test_budget.py",
    "construction/test_captions.py",
    "construction/test_guarantees.py",
    "construction/test_sources.py",
    "construction/test_tracker_output.py",
    "engine/test_check.py",
    "engine/test_cluster.py",
    "engine/test_early_stop.py",
    "engine/test_embedding_judges.py",
    "engine/test_faults.py",
    "engine/test_methods.py",
    "engine/test_record.py",
    "engine/test_schedule.py",
    "models/test_embedders.py",
    "models/test_hf.py",
    "models/test_paying_less.py",
    "models/test_probes.py",
    "models/test_real_model.py",
    "models/test_reliable.py",
    "reporting/test_report_frames.py",
    "reporting/test_report_pages.py",
    "reporting/test_report_verdicts.py",
    "runs/test_published.py",
    "test_docs.py",
    "test_package.py",
    "test_suite.py",
    "workflows/test_demo.py",
    "workflows/test_overwriting.py",
)
HEAVY_FIXTURES = {"browser", "shared", "simulated"}
HEAVY_LIBRARIES = {"playwright", "ray", "torch", "transformers"}


class ImportGuard:
    """Fails a quick test that imports a heavy library, even where that is installed."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in HEAVY_LIBRARIES:
            pytest.fail(
                f"A quick test imports {name}. Mark it `heavy`, "
                "or add its file to HEAVY_FILES in tests/quick.py."
            )


def pytest_configure(config):
    sys.meta_path.insert(0, ImportGuard)
    config.add_cleanup(lambda: sys.meta_path.remove(ImportGuard))


def pytest_ignore_collect(collection_path):
    return any(collection_path == Path(__file__).parent / name for name in HEAVY_FILES) or None


def is_heavy(test):
    markers = {marker.name for marker in test.iter_markers()}
    return bool(markers & {"heavy", "real_model"} or HEAVY_FIXTURES.intersection(test.fixturenames))


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[test for test in items if is_heavy(test)])
    items[:] = [test for test in items if not is_heavy(test)]

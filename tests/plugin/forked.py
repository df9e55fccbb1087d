"""Loads pytest-forked. Without this repair, 1.7.5 can send back no report of pytest 9.2."""

import pytest

pytest.register_assert_rewrite("pytest_forked")
import pytest_forked  # noqa: E402

pytest_plugins = ["pytest_forked"]
_serialize = pytest_forked.serialize_report


def serialize_report(report):
    fields = _serialize(report) | {"nodeid": report.nodeid}
    fields.pop("_id", None)
    return fields


pytest_forked.serialize_report = serialize_report

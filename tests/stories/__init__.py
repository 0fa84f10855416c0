"""Short tests of one resource each, which a test plays side by side so that they share its waits.

A story is a function of a `Stage`, marked with `@under(ENGINE, ...)`. tests/cluster plays stories
under the engines that make Jobs, with a stand-in for the kubelet, and tests/e2e plays them in real
pods. STORIES=REGEX in the environment picks some by name.
"""

import pytest

_MODULES = "stage", "basics", "fields", "pitfalls", "prewarm", "causes", "requests", "failures"
pytest.register_assert_rewrite(*(f"stories.{name}" for name in _MODULES))

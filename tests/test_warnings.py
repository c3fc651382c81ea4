"""A library's notice of a removal must reach the tests."""

import re
import warnings
from pathlib import Path

import pytest

import vadkit


def call_from(module, function):
    exec("function()", {"__name__": module, "function": function})


@pytest.mark.parametrize("stacklevel", [1, 2])
@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning, UserWarning])
def test_a_deprecation_fails_where_vadkit_made_the_call_and_only_there(category, stacklevel):
    def old_function():
        warnings.warn("This is deprecated.", category, stacklevel=stacklevel)

    with pytest.raises(category):
        call_from("vadkit.extract", old_function)
    with warnings.catch_warnings(record=True) as listed:
        call_from("another_library", old_function)
    assert len(listed) == 1


def test_no_module_silences_every_warning_or_a_deprecation():
    silencing = re.compile(r'"ignore"\)|"ignore",.*(Deprecation|Future)Warning')
    for path in Path(vadkit.__file__).parent.rglob("*.py"):
        for line in path.read_text().splitlines():
            assert not ("warnings" in line and silencing.search(line)), f"{path}: {line}"

"""A module in a second process answers as it does in this one."""

from multiprocessing.connection import Listener

import pytest

from assay import aside
from assay.errors import InputError
from assay.expectations.check import Check
from assay.language import speaking


def test_answers_errors_and_the_language_cross_the_process():
    import pandas as pd

    from assay.expectations import validation

    frame = pd.DataFrame({"年龄": [1.0, None]})
    check = Check("expect_column_values_to_not_be_null", {"column": "年龄"}, "code", "rule", "remedy")
    with aside.started({validation.__name__: ()}), speaking("zh"):
        distant = aside.Aside(validation.__name__)
        assert distant.validate is not validation.validate
        assert distant.validate(frame, [check], "suite")[0] == validation.validate(frame, [check], "suite")[0]
        with pytest.raises(InputError, match="not valid"):
            distant.validate(frame, [Check("expect_nonsense", {}, "", "", "")], "suite")


def test_a_call_is_answered_here_once_its_host_has_stopped():
    with Listener() as listener, aside.joined({"math": ()}, listener.address):
        listener.accept().close()
        assert [aside.Aside("math").sqrt(square) for square in (9, 16)] == [3, 4]

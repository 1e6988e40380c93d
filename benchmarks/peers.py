"""The rival libraries, some of which are optional."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec


@cache
def is_installed(module):
    if find_spec(module.partition(".")[0]) is None:
        return False
    try:
        import_module(module)
    except ImportError as error:
        print(f"{module} is left out, since it cannot be imported: {error}", file=sys.stderr)
        return False
    return True


def optional(name, module, peer):
    """The peer under its name, or no peer where its module is not installed."""
    return {name: peer} if is_installed(module) else {}


def made_by(module, estimator, **fixed):
    """The class's constructor, which imports its module only when called."""
    return lambda *first, **settings: getattr(import_module(module), estimator)(*first, **fixed, **settings)

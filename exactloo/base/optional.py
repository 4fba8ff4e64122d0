"""Importing a package that exactloo does not install by default."""

from importlib import import_module
from typing import Any

from exactloo.base.errors import ExactlooError


class MissingPackage(ExactlooError, ImportError):
    """An optional package is not installed."""


def require(module: str, purpose: str, extra: str) -> Any:
    """The module, or an error that says which extra of exactloo brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingPackage(
            f"{purpose} needs {package}, which cannot be imported ({error}); "
            f'install it, or the extra exactloo[{extra}], by pip install ".[{extra}]" in a checkout'
        ) from error

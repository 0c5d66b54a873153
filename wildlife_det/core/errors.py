"""The error that users see, and checks that raise it."""

import errno
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_DISK_FIXES = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT, errno.EFBIG), "Free some space or give output= another disk"),
    **dict.fromkeys((errno.EACCES, errno.EPERM, errno.EROFS), "Close any program that has it open, or allow access"),
    errno.EIO: "Check the drive",
}


class UserError(Exception):
    """A mistake that the user can put right. The message is one line that names the cause and the fix."""


@contextmanager
def explained_disk_errors() -> Iterator[None]:
    """Turn the system's refusal to read or write, such as a full disk, into a ``UserError``."""
    try:
        yield
    except OSError as error:
        if error.errno not in _DISK_FIXES:
            raise
        file = f" ({error.filename})" if error.filename else ""
        raise UserError(f"{error.strerror}{file}. {_DISK_FIXES[error.errno]}, and run the command again.") from error


def require(module: str, *, install: str) -> ModuleType:
    """Import an optional dependency, or say what to ``pip install``."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(f"This needs {module}, which did not load ({error}). Run: pip install {install}") from error


def check_choice(option: str, value: object, choices: Collection[object]) -> None:
    """Refuse a value that is not among the choices."""
    if not any(value == choice for choice in choices):
        raise UserError(f"{option}={value} is not known. Choose from: {', '.join(map(str, choices))}.")


def check_number(option: str, value: object, *, low: float, high: float = float("inf"), whole: bool = False) -> None:
    """Refuse a value that is not a number from ``low`` to ``high``, both included."""
    is_number = isinstance(value, int) or (isinstance(value, float) and not whole)
    if isinstance(value, bool) or not is_number or not low <= value <= high:  # type: ignore[operator]
        span = f"of {low:g} or more" if high == float("inf") else f"from {low:g} to {high:g}"
        raise UserError(f"{option}={value} is not valid. Give a {'whole ' if whole else ''}number {span}.")

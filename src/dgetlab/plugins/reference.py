"""Parse the name of a component: a built-in name, `file.py:Name` or `package.module:Name`."""

import re
from typing import NamedTuple, Self

PACKAGE_PREFIX = "dgetlab."
QUALIFIED_NAME = re.compile(r"(.+\.py|[\w.]+):\w+")


class ComponentRef(NamedTuple):
    """A reference to a method, objective, metric, loader, partition, compressor or schedule.

    Attributes:
        location: The path of a Python file or the name of a module. None for a built-in name.
        name: The attribute of that module, or the built-in name.
    """

    location: str | None
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """Split `text` at its last colon, because a Windows path may contain another."""
        location, colon, name = text.rpartition(":")
        return cls(location if colon else None, name)

    def __str__(self) -> str:
        return self.name if self.location is None else f"{self.location}:{self.name}"

    @property
    def is_builtin(self) -> bool:
        """Whether `name` is a key in a table of built-in components, with no location to import."""
        return self.location is None

    @property
    def is_user_defined(self) -> bool:
        """Whether `location` is a file or a module outside dgetlab."""
        return self.location is not None and not self.location.startswith(PACKAGE_PREFIX)

    @property
    def is_file(self) -> bool:
        """Whether `location` is the path of a Python file."""
        return self.location is not None and self.location.endswith(".py")

    @property
    def is_qualified_name(self) -> bool:
        """Whether the text has the syntax of `file.py:Name` or `module:Name`, unlike a URL or a Windows path."""
        return bool(QUALIFIED_NAME.fullmatch(str(self)))

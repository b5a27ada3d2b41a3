"""What a result offers to tab completion."""

from typing import ClassVar


class Public:
    """A result that leaves out of ``dir`` the attributes that only the library needs."""

    _internal: ClassVar[str] = ""  # their names, with spaces between; a subclass lists its own

    def __dir__(self) -> list[str]:
        lists = (vars(kind).get("_internal", "") for kind in type(self).__mro__)
        internal = " ".join(lists).split()
        return [name for name in super().__dir__() if name not in internal]

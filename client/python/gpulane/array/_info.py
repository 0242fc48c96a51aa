"""What the standard lets a program ask about the namespace."""

from gpulane._client import Client, default_client
from gpulane._rpc.arrays import NUMPY_DTYPES, Dtype
from gpulane.array._dtypes import Kind, isdtype

# The standard lets `dtypes` list only its own types, and it has no 16-bit floats.
_DTYPES = {name: each for name, each in NUMPY_DTYPES.items() if name != "float16"}

_DEFAULT_DTYPES = {
    "real floating": "float64",
    "complex floating": "complex128",
    "integral": "int64",
    "indexing": "int64",
}


class Info:
    """A device is a client, and all clients have the same types."""

    def capabilities(self) -> dict[str, bool | int]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": default_client().status().limits.max_rank,
        }

    def default_device(self) -> Client:
        return default_client()

    def devices(self) -> tuple[Client, ...]:
        """Only the default client, though any other can be named as a device too."""
        return (default_client(),)

    def default_dtypes(self, *, device: Client | None = None) -> dict[str, Dtype]:
        return {kind: _DTYPES[name] for kind, name in _DEFAULT_DTYPES.items()}

    def dtypes(
        self, *, device: Client | None = None, kind: Kind | tuple[Kind, ...] | None = None
    ) -> dict[str, Dtype]:
        return {name: each for name, each in _DTYPES.items() if kind is None or isdtype(each, kind)}


def __array_namespace_info__() -> Info:
    return Info()

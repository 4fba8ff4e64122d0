"""The file that --plot names."""

import io
from pathlib import PurePath
from typing import Any, Final

from exactloo.base.errors import ExactlooError, require
from exactloo.base.output_files import write_atomically

# Without a date, the same result gives the same file.
_METADATA: Final[dict[str, dict[str, None]]] = {
    ".png": {},
    ".svg": {"Date": None},
    ".pdf": {"CreationDate": None},
}


def check_picture(path: str) -> None:
    """Refuse a picture that could not be drawn, and see that drawing needs no screen."""
    if PurePath(path).suffix.lower() not in _METADATA:
        raise ExactlooError(
            f"cannot tell the kind of picture from {path!r}; use one of {', '.join(_METADATA)}"
        )
    require("matplotlib", "--plot", "plot").use("agg")


def save_picture(axes: Any, path: str) -> None:
    """Write the figure of some axes, or of an array of them. A failure leaves any old file whole."""
    pyplot, extension = require("matplotlib.pyplot", "--plot", "plot"), PurePath(path).suffix.lower()
    figure, content = getattr(axes, "flat", [axes])[0].figure, io.BytesIO()
    with pyplot.rc_context({"svg.hashsalt": "exactloo"}):
        figure.savefig(content, format=extension[1:], dpi=150, metadata=_METADATA[extension])
    pyplot.close(figure)
    write_atomically(path, content.getvalue())

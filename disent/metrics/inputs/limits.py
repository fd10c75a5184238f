"""The sizes past which input is refused before any work or allocation."""

from disent.errors import DisentError

MIN_ROWS = 10
MAX_ROWS = 20_000_000
MAX_CODES = 20_000
MAX_FACTORS = 1_000
MAX_CLASSES = 1_000
MAX_GUESSED_CLASSES = 256  # numbers with more distinct values are taken as continuous
MAX_VALUES = 1_000_000_000  # rows × columns of one array: 8 GB as float64
MAX_BYTES = 8_000_000_000  # one array in a file, unpacked
MAX_TEXT_BYTES = 2_000_000_000  # parsing takes several times as much memory
MAX_CLASS_ROWS = 250_000_000  # rows × classes of one factor, for metrics that hold a value for each pair
MAX_MAGNITUDE = 1e300  # differences of larger numbers can overflow


class TooFewLabels(DisentError):
    """Gaps leave nothing to score. A run goes on without scores."""


def check_limit(what: str, count: int, limit: int, unit: str, advice: str = "") -> None:
    if count > limit:
        raise DisentError(f"{what}: {count:,} {unit} is past the limit of {limit:,}{advice and '; '}{advice}")

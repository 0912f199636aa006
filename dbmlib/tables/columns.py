"""The mapping from the columns of a user's table to a model's visible units.

A categorical column has one unit per category, and any other column is one unit. Users pass and
receive values on the original scale. Internally they are warped, standardised and decorrelated.
"""

import json
from collections import defaultdict
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..backend import Backend
from ..support import storage
from ..units.bits import Bits
from ..units.categorical import Categorical
from ..units.correlation import Correlation
from ..units.gaussian import Gaussian
from ..units.kind import Kind
from ..units.mixed import Mixed
from ..units.warping import Warp
from .notation import Notation

if TYPE_CHECKING:
    import pandas as pd

BIT, GAUSSIAN, CATEGORICAL = "bit", "gaussian", "categorical"
POSITIVE, COUNT, INTEGER, DATE, DATETIME = "positive", "count", "integer", "date", "datetime"
GAUSSIAN_KINDS = GAUSSIAN, POSITIVE, COUNT, INTEGER, DATE, DATETIME  # each has one Gaussian unit
WHOLE_KINDS = COUNT, INTEGER, DATE
SINGLE_UNIT_KINDS: dict[Any, Any] = {BIT: Bits} | dict.fromkeys(GAUSSIAN_KINDS, Gaussian)
HOST_BACKEND = Backend(np.float64)
SECONDS_PER_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Columns:
    """``kinds`` has, for each column, the name of its kind or a tuple of its categories.

    ``centres`` and ``sds`` have an entry for each unit; only Gaussian ones differ from 0 and 1.
    """

    kinds: tuple[Any, ...]
    centres: np.ndarray
    sds: np.ndarray
    names: tuple[str, ...]  # empty if the columns are unnamed
    gaps: bool  # if true, NaN is a missing value; if false, NaN is an error
    warp: Warp | None = None  # set if any column is positive or whole
    mixing: np.ndarray | None = None  # set if the Gaussian columns' noise is correlated
    notation: Notation = field(default_factory=Notation)

    @property
    def units(self) -> list[str]:
        """A name for each visible unit, and so for each row of the first weights."""
        return [
            name if kind in SINGLE_UNIT_KINDS else f"{name}={category}"
            for name, kind in zip(self._display_names, self.kinds, strict=True)
            for category in ([None] if kind in SINGLE_UNIT_KINDS else kind)
        ]

    def table(self, x: ArrayLike) -> "pd.DataFrame":
        """Convert visible units to a data frame, using each group's most probable category.

        Parameters
        ----------
        x : array (cases, units)
            The values of the visible units, such as samples or the result of ``fill_in``.
        """
        import pandas as pd

        units = np.asarray(x, np.float64)
        if units.shape[1:] != self.sds.shape:
            raise ValueError(f"x must have shape (cases, {len(self.sds)}), not {units.shape}")
        cells = map(_decode_column, self.kinds, np.split(units, self._starts[1:], 1))
        table = pd.DataFrame(dict(zip(self._display_names, cells, strict=True))).infer_objects()
        index = x.index if isinstance(x, IndexedUnits | pd.DataFrame) else None
        return table if index is None else table.set_axis(index)

    def __repr__(self) -> str:
        kinds = [kind if kind in SINGLE_UNIT_KINDS else CATEGORICAL for kind in self.kinds]
        return f"Columns({', '.join(f'{kinds.count(k)} {k}' for k in dict.fromkeys(kinds))})"

    @property
    def _display_names(self) -> tuple[str, ...]:
        return self.names or tuple(map(str, range(len(self.kinds))))

    @cached_property
    def _sizes(self) -> np.ndarray:
        return np.array([1 if kind in SINGLE_UNIT_KINDS else len(kind) for kind in self.kinds])

    @property
    def _starts(self) -> np.ndarray:
        return np.cumsum(self._sizes) - self._sizes

    @cached_property
    def _unit_indices(self) -> dict[Any, np.ndarray]:
        """The unit indices of each kind. Categorical groups of equal size count as one kind."""
        unit_indices: dict[Any, list[int]] = defaultdict(list)
        for kind, start, size in zip(self.kinds, self._starts, self._sizes.tolist(), strict=True):
            key = GAUSSIAN if kind in GAUSSIAN_KINDS else BIT if kind == BIT else size
            unit_indices[key].extend(range(start, start + size))
        return {kind: np.array(units) for kind, units in unit_indices.items()}

    @property
    def correlation(self) -> Correlation | None:
        if self.mixing is None:
            return None
        sds = self.sds[indices := self._unit_indices[GAUSSIAN]]
        return Correlation(indices, sds[:, None] * np.linalg.inv(self.mixing) / sds)


class IndexedUnits(np.ndarray):
    """An array that carries a data frame's index to ``Columns.table``. Derived arrays have none."""

    index: Any = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)


def build_unscaled_columns(
    kinds: tuple[Any, ...], names: tuple[str, ...] = (), gaps: bool = True
) -> Columns:
    width = sum(1 if kind in SINGLE_UNIT_KINDS else len(kind) for kind in kinds)
    return Columns(kinds, np.zeros(width), np.ones(width), names, gaps)


@lru_cache(16)
def build_bit_columns(width: int) -> Columns:
    return build_unscaled_columns((BIT,) * width, gaps=False)


def has_only_bits(columns: Columns) -> bool:
    return list(columns._unit_indices) == [BIT]


def get_unit_mask(columns: Columns, kind: str) -> np.ndarray:
    """Return a boolean mask of the units of ``kind``, which is "bit" or "gaussian"."""
    mask = np.zeros(len(columns.sds), bool)
    mask[columns._unit_indices.get(kind, [])] = True
    return mask


def get_gaussian_indices(columns: Columns) -> np.ndarray:
    return columns._unit_indices.get(GAUSSIAN, np.zeros(0, int))


def get_unit_spans(columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's first unit index and unit count."""
    return columns._starts, columns._sizes


def build_visible_kind(columns: Columns, backend: Backend = HOST_BACKEND) -> Kind:
    """Build the ``Kind`` that implements the visible layer on ``backend``."""
    unit_indices: dict[Kind, np.ndarray] = {
        SINGLE_UNIT_KINDS[kind](backend)
        if kind in SINGLE_UNIT_KINDS
        else Categorical(backend, kind): units
        for kind, units in columns._unit_indices.items()
    }
    kind = Mixed(backend, unit_indices) if len(unit_indices) > 1 else next(iter(unit_indices))
    if GAUSSIAN in columns._unit_indices:
        kind.gaussian = backend.asarray(get_unit_mask(columns, GAUSSIAN)[None])
        kind.correlation = columns.correlation
    return kind


def standardize_values(columns: Columns, values: np.ndarray) -> np.ndarray:
    """Convert the Gaussian columns' ``values`` to their units."""
    indices = get_gaussian_indices(columns)
    if columns.warp is not None:
        values = columns.warp.compute_intervals(values)[0]
    standardized = (values - columns.centres[indices]) / columns.sds[indices]
    return columns.correlation.convert(standardized, True) if columns.correlation else standardized


def unstandardize_values(columns: Columns, visible: np.ndarray) -> np.ndarray:
    """Return ``visible`` with its Gaussian values on the original scale, which needs float64."""
    if not len(indices := get_gaussian_indices(columns)):
        return visible
    units, values = visible.astype(np.float64), visible[:, indices].astype(np.float64)
    if columns.correlation:
        values = columns.correlation.convert(values, to_units=False)
    values = columns.centres[indices] + columns.sds[indices] * values
    units[:, indices] = values if columns.warp is None else columns.warp.compute_values(values)
    return units


def compute_interval_variances(columns: Columns, visible: np.ndarray) -> np.ndarray:
    """Return the variance that the intervals of whole numbers add to each Gaussian unit."""
    indices = get_gaussian_indices(columns)
    if columns.warp is None:
        return np.zeros((len(visible), len(indices)))
    values = unstandardize_values(columns, visible)[:, indices]
    widths = np.where(np.isnan(values), 0, columns.warp.compute_intervals(values)[1])
    variances = (widths / columns.sds[indices]) ** 2 / 12
    return variances @ columns.correlation.directions**2 if columns.correlation else variances


def compute_log_jacobian(columns: Columns, visible: np.ndarray) -> np.ndarray:
    """Return the term per case that converts its observed log density to the original scale."""
    indices = get_gaussian_indices(columns)
    missing = np.isnan(visible[:, indices])
    total = -(~missing @ np.log(columns.sds[indices]))
    if (warp := columns.warp) is not None:
        values = unstandardize_values(columns, visible)[:, indices]
        terms = warp.compute_log_jacobians(values, warp.compute_intervals(values)[1])
        terms = np.where(missing, 0, terms) - compute_interval_variances(columns, visible) / 2
        total += terms.sum(axis=1)
    if columns.correlation:
        for rows, _, log_volumes in columns.correlation.iterate_bases(missing):
            total[rows] -= log_volumes
    return total


def rescale_columns(columns: Columns, log_factors: np.ndarray) -> Columns:
    return replace(columns, sds=columns.sds * np.exp(log_factors.astype(np.float64)))


def get_columns_identity(columns: Columns) -> dict[str, str]:
    """Return the checkpoint's identity entry for ``columns``. It is empty if all are bits."""
    return (
        {}
        if has_only_bits(columns)
        else {"kinds": storage.compute_fingerprint([_encode_json(columns.kinds)])}
    )


def serialize_columns(columns: Columns) -> tuple[storage.Tensors, dict[str, Any]]:
    """Return the tensors and metadata to save. A reader rejects tensors that it does not know."""
    tensors = {} if has_only_bits(columns) else {"centres": columns.centres, "sds": columns.sds}
    tensors |= {} if columns.warp is None else {"warp": np.array(columns.warp)}
    tensors |= {} if columns.mixing is None else {"mixing": columns.mixing}
    metadata = {"kinds": columns.kinds, "names": columns.names, "gaps": columns.gaps}
    metadata |= {} if columns.notation == Notation() else {"notation": astuple(columns.notation)}
    return tensors, {"columns": metadata} if tensors or columns.names or columns.gaps else {}


def deserialize_columns(tensors: storage.Tensors, values: dict[str, Any]) -> Columns | None:
    """Rebuild saved columns, removing their entries from ``tensors``. None if none were saved."""
    if (metadata := values.get("columns")) is None:
        return None
    kinds = tuple(kind if isinstance(kind, str) else tuple(kind) for kind in metadata["kinds"])
    gaps, *options = metadata.get("notation", [None])
    columns = replace(
        build_unscaled_columns(kinds, tuple(metadata["names"]), metadata["gaps"]),
        warp=Warp(*tensors.pop("warp")) if "warp" in tensors else None,
        mixing=tensors.pop("mixing", None),
        notation=Notation(None if gaps is None else tuple(gaps), *options),
    )
    if has_only_bits(columns):
        return columns
    return replace(columns, centres=tensors.pop("centres"), sds=tensors.pop("sds"))


def _decode_column(kind: Any, units: np.ndarray) -> Any:
    import pandas as pd

    if kind not in SINGLE_UNIT_KINDS:
        return np.where(units[:, 0] >= 0, np.array(kind, object)[units.argmax(axis=1)], np.nan)
    if kind in (DATE, DATETIME):
        return pd.to_datetime((units[:, 0] * SECONDS_PER_DAY).round(), unit="s")
    is_whole = kind in WHOLE_KINDS and (units % 1 == 0).all()
    return units[:, 0].astype(np.int64) if is_whole else units[:, 0]


def _encode_json(value: Any) -> np.ndarray:
    return np.frombuffer(json.dumps(value).encode(), np.uint8)

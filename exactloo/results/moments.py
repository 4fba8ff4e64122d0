"""The means and covariances of some quantities."""

from dataclasses import dataclass
from fractions import Fraction

from exactloo.base.sheet import Entry, Sheet, Viewed
from exactloo.model.request import Request
from exactloo.results.facts import facts_of
from exactloo.results.summarised import Summarised


@dataclass(frozen=True, repr=False)
class Moments(Summarised, Viewed):
    """What `moments` returns. It has a distribution's `mean`, `var`, `std`, `rms`, `cov` and `corr`."""

    _request: Request
    method: str
    _means: tuple[Fraction, ...]
    _covariances: tuple[tuple[Fraction, ...], ...]

    @property
    def of(self) -> str | tuple[str, ...]:
        return self._request.of

    def _mean(self, index: int) -> Fraction:
        return self._means[index]

    def _covariance(self, one: int, other: int) -> Fraction:
        return self._covariances[one][other]

    def _sheet(self) -> Sheet:
        names = self._names
        varying = [name for index, name in enumerate(names) if self._variance(index)]
        rows: list[tuple[str, Entry]] = [
            (f"{question.__name__}({name})", question(name))
            for name in names
            for question in (self.mean, self.var, self.std, self.rms)
        ]
        for index, one in enumerate(names):
            for other in names[index + 1 :]:
                rows.append((f"cov({one}, {other})", self.cov(one, other)))
                defined = one in varying and other in varying
                rows.append((f"corr({one}, {other})", self.corr(one, other) if defined else None))
        return Sheet(facts_of(self._request, self.method), ("moment", "value"), rows, keys=1)

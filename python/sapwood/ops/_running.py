"""What ops add to an estimator."""

from typing import Any

from .. import _input, _native
from ._base import Arrays, Mode, Op, Pipeline


class Running:
    n_jobs: int | None

    def _fitted(self) -> _native.Model:
        raise NotImplementedError

    def run(
        self,
        X: Any,
        y: Any = None,
        *,
        mode: Mode = "infer",
        ds_id: str = "",
        offset: Any = None,
    ) -> Arrays:
        """Runs `before`, the model and `after`, and returns every key that is left.

        The model writes `raw` and `prediction`, a classifier also `probabilities`, and with two
        classes the second's `probability`. Outside infer mode, ops can read the target, which is
        `y` or the column of its name, and filters can leave rows out.
        """
        data = _input.labelled(X, y, offset=offset, ds_id=ds_id)
        return self._fitted().run(data, mode, self.n_jobs)

    @property
    def before_(self) -> Pipeline:
        """The ops before the model, with what they have learned."""
        return Pipeline._from_specs(self._fitted().ops[0])

    @property
    def after_(self) -> Pipeline:
        """The ops after the model, with what they have learned."""
        return Pipeline._from_specs(self._fitted().ops[1])


def parameters(model: _native.Model) -> dict[str, Any]:
    """The `before` and `after` of an estimator that would fit this model."""
    chains = zip(("before", "after"), model.ops, strict=True)
    return {name: list(map(Op._from_spec, specs)) for name, specs in chains if specs}

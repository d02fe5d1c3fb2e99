"""Why a model predicts what it does."""


class Explanation:
    """Shapley values."""


class PartialDependence:
    """The mean prediction as one or two columns vary."""


class PermutationImportance:
    """How much a metric worsens when each column is shuffled."""


class Explaining:
    """The explanations of a fitted estimator."""

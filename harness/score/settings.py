"""The options that scoring uses."""

from dataclasses import dataclass

from harness.formats.results_thresholds import Goal


@dataclass(frozen=True)
class ScoreSettings:
    """Each field is the option of the same name."""

    rank_by: str = "average_precision"
    min_precision: float = 0.8
    top_k: int = 100
    max_fpr: float = 0.01
    cost_fp: float | None = None
    cost_fn: float | str | None = None
    account: str | None = None
    metric: tuple[str, ...] = ()
    learning_curves: bool = False
    show_leak: bool = False

    @property
    def priced(self) -> bool:
        return self.cost_fp is not None

    @property
    def goal(self) -> Goal:
        """The goal whose threshold to deploy: the one that the ranking or the costs point to."""
        ranked: dict[str, Goal] = {
            "recall_at_fpr": "fpr",
            "top_k": "budget",
            "precision_at_k": "budget",
        }
        return "cost" if self.priced else ranked.get(self.rank_by, "f1")

"""How often the census interval covers the truth in simulated surveys, and how wide it is.

python experiments/census_interval.py    (two minutes; writes census_interval.md beside this file)
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.special import stdtrit

from wildlife_det.survey.review.estimation import estimate_total
from wildlife_det.survey.review.sampling import importance, sample_photos, weak_evidence

SURVEYS = 1000
REVIEW_SIZES = (10, 20, 40, 100, 300)

Survey = tuple[np.ndarray, np.ndarray, np.ndarray | None]


@dataclass(frozen=True)
class Scenario:
    """A kind of survey. The detector finds 80% of the animals, unless it misses too many herds whole for that."""

    photos: int = 1000
    occupied: float = 0.1  # the share of photos with a herd
    herd: float = 15  # mean size; the sizes are negative binomial, with a long tail
    false_alarms: float = 0.1  # per photo
    recall_spread: float = 0  # the deviation of recall between photos
    lost_herds: float = 0  # the share of herds that are missed whole
    glare: float = 0  # the share of photos with about 10 false alarms more
    weak_noise: float = 0  # false weak detections per photo
    weak_animals: float = 0  # the share of missed animals that leave a weak detection

    def survey(self, random: np.random.Generator) -> Survey:
        """The true count in each photo, the (photos, 1) detections, and the evidence of the weak ones."""
        sizes = 1 + random.negative_binomial(0.7, 0.7 / (0.7 + self.herd - 1), self.photos)
        truth = sizes * (random.random(self.photos) < self.occupied)
        recall = np.full(self.photos, min(0.95, 0.8 / (1 - self.lost_herds)))
        if self.recall_spread:
            strength = recall * (1 - recall) / self.recall_spread**2 - 1
            recall = random.beta(recall * strength, (1 - recall) * strength)
        found = random.binomial(truth, recall) * (random.random(self.photos) >= self.lost_herds)
        detected = found + random.poisson(self.false_alarms + 10 * (random.random(self.photos) < self.glare))
        if not self.weak_noise and not self.weak_animals:
            return truth, detected[:, None], None
        weak = random.binomial(truth - found, self.weak_animals) + random.poisson(self.weak_noise, self.photos)
        photos = np.repeat(np.arange(self.photos), weak)
        scores = 0.2 ** random.random(len(photos))  # over the threshold; an animal scores no higher than noise does
        return truth, detected[:, None], weak_evidence(photos, np.zeros_like(photos), scores, (self.photos, 1))


@dataclass(frozen=True)
class SecondSpecies:
    """A species that is counted beside the herds of the first scenario, whose detections steer the sample too."""

    own: Scenario = Scenario(occupied=0, false_alarms=0)  # its groups apart from the first species
    mixed: float = 0  # the share of the first species' herds that hold one more, which is taken for one of them
    confused: float = 0  # the share of each species' detections that get the other's name
    photos: int = 1000

    def survey(self, random: np.random.Generator) -> Survey:
        """This species' true count in each photo, and the (photos, 2) detections, with its own first."""
        (truth, found, _), (herds, others, _) = self.own.survey(random), Scenario().survey(random)
        found, others = found[:, 0], others[:, 0]
        among = (herds > 0) & (random.random(self.photos) < self.mixed)
        gained = random.binomial(others, self.confused) - random.binomial(found, self.confused)
        return truth + among, np.column_stack([found + gained, others + among - gained]), None


SCENARIOS = {
    "Herds of 15 in 10% of 1,000 photos, 0.1 false alarms a photo": Scenario(),
    "Recall differs between photos (deviation 0.2)": Scenario(recall_spread=0.2),
    "Glare: 2% of photos have 10 false alarms": Scenario(glare=0.02),
    "Groups of 2 in 15% of photos": Scenario(occupied=0.15, herd=2),
    "Colonies of 200 in 3% of photos": Scenario(occupied=0.03, herd=200),
    "A short flight of 150 photos": Scenario(photos=150),
    "5% of herds are missed whole": Scenario(lost_herds=0.05),
    "15% of herds are missed whole": Scenario(lost_herds=0.15),
    "30% of herds are missed whole": Scenario(lost_herds=0.3),
    "A short flight, and 15% of herds are missed whole": Scenario(photos=150, lost_herds=0.15),
    "A short flight, and 30% of herds are missed whole": Scenario(photos=150, lost_herds=0.3),
    "Colonies of 200, and 30% of them are missed whole": Scenario(occupied=0.03, herd=200, lost_herds=0.3),
    "Weak detections: no herd is missed whole": Scenario(weak_noise=1, weak_animals=0.7),
    "Weak detections: 15% of herds leave only those": Scenario(lost_herds=0.15, weak_noise=1, weak_animals=0.7),
    "Weak detections: 30% of herds leave only those": Scenario(lost_herds=0.3, weak_noise=1, weak_animals=0.7),
    "Weak detections are all noise: 15% of herds leave none": Scenario(lost_herds=0.15, weak_noise=1),
    "Weak detections are all noise: 30% of herds leave none": Scenario(lost_herds=0.3, weak_noise=1),
    "Second species: 10% of each is taken for the other": SecondSpecies(Scenario(occupied=0.05), confused=0.1),
    "Second species, rare: groups of 2 in 2% of photos": SecondSpecies(
        Scenario(occupied=0.02, herd=2, false_alarms=0.01)
    ),
    "Second species: one in each herd of the first, never recognised": SecondSpecies(mixed=1),
}


def reviewed_surveys(
    scenario: Scenario | SecondSpecies, reviewed: int, surveys: int = SURVEYS, *, unseen_herds: bool = True
) -> np.ndarray:
    """A row for each survey: the truth, the corrected count, and the interval's two ends."""
    random, rows = np.random.default_rng(0), []
    for _ in range(surveys):
        truth, detected, weak = scenario.survey(random)
        sample = sample_photos(importance(detected, weak), random.random(len(truth)), reviewed)
        estimate = estimate_total(detected[:, 0], sample, truth[sample.indices], unseen_herds=unseen_herds)
        rows.append((truth.sum(), estimate.count, estimate.low, estimate.high))
    return np.array(rows)


def randomly_sampled_surveys(scenario: Scenario | SecondSpecies, reviewed: int, surveys: int = SURVEYS) -> np.ndarray:
    """The same for a plain random sample of photos with a Student interval, which makes no use of a detector."""
    random, rows = np.random.default_rng(0), []
    for _ in range(surveys):
        truth = scenario.survey(random)[0]
        sample = random.choice(truth, reviewed, replace=False) * len(truth)
        margin = stdtrit(reviewed - 1, 0.975) * sample.std(ddof=1) * np.sqrt(1 / reviewed - 1 / len(truth))
        rows.append((truth.sum(), sample.mean(), sample.mean() - margin, sample.mean() + margin))
    return np.array(rows)


def coverage(rows: np.ndarray) -> float:
    """The share of intervals that hold the truth."""
    return float(np.mean((rows[:, 2] <= rows[:, 0]) & (rows[:, 0] <= rows[:, 3])))


def half_width(rows: np.ndarray) -> float:
    """The median of half the interval's width, as a share of the truth."""
    return float(np.median((rows[:, 3] - rows[:, 2]) / 2 / rows[:, 0].clip(min=1)))


def photos_needed(method, scenario: Scenario | SecondSpecies) -> int:
    """The smallest review, in steps of 5 photos, whose half-width is 10% or less."""
    low, high = 1, scenario.photos // 5
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if half_width(method(scenario, middle * 5, 200)) <= 0.1 else (middle + 1, high)
    return low * 5


REPORT = """# The census interval in simulated surveys

Each row is {surveys:,} seeded surveys, made by `python experiments/census_interval.py`. Herd sizes are long-tailed, and
later rows change the first. The detector finds 80% of the animals; where 30% of herds are missed whole, it finds 95%
of the other herds' animals. Only the rows named so have weak detections: one false one a photo and, unless they are all
noise, one for 70% of the missed animals. The last three rows add a second species, and give its results.

## Coverage and width

A cell gives the share of 95% intervals that hold the truth, and their median half-width as a share of the truth.

{coverage}

## What the allowance for unseen herds costs

The same surveys and samples, with that allowance switched off. It changes only the interval's upper end.

{cost}

## Error and effort

The error is the root mean square of the corrected count's relative error. The last two columns give the reviewed
photos that a half-width of 10% needs, with this method and with a plain random sample of photos and no detector.

{effort}
"""


def cell(rows: np.ndarray) -> str:
    """Coverage and half-width."""
    return f"{coverage(rows):.1%} (±{half_width(rows):.0%})"


def table(heads: list[str], rows: dict[str, list[str]]) -> str:
    """Markdown, with a row for each kind of survey."""
    lines = [["Survey", *heads], ["---"] * (len(heads) + 1), *([name, *cells] for name, cells in rows.items())]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    """Print the tables and write them."""
    covered, cost, effort = {}, {}, {}
    for name, scenario in SCENARIOS.items():
        runs = {size: reviewed_surveys(scenario, size) for size in REVIEW_SIZES}
        covered[name] = [*map(cell, runs.values())]
        if "whole" in name or scenario == Scenario():
            without = {size: reviewed_surveys(scenario, size, unseen_herds=False) for size in (40, 100)}
            cost[name] = [cell(each[size]) for size in without for each in (without, runs)]
        truth, count = runs[40][:, 0], runs[40][:, 1]
        effort[name] = [
            f"{count.sum() / truth.sum() - 1:+.1%}",
            f"{np.sqrt(np.mean((count / truth.clip(min=1) - 1) ** 2)):.0%}",
            *(str(photos_needed(method, scenario)) for method in (reviewed_surveys, randomly_sampled_surveys)),
        ]
    text = REPORT.format(
        surveys=SURVEYS,
        coverage=table([f"{size} reviewed" for size in REVIEW_SIZES], covered),
        cost=table(["40 reviewed, without", "40, with", "100 reviewed, without", "100, with"], cost),
        effort=table(["Bias at 40", "Error at 40", "For ±10%", "Random sample"], effort),
    )
    print(text)
    Path(__file__).with_suffix(".md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()

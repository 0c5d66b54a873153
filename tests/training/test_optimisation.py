import math

import pytest
import torch
from lightning import LightningModule, Trainer
from torch.utils.data import DataLoader

from wildlife_det import UserError
from wildlife_det.training.averaging import MovingAverage
from wildlife_det.training.optimisation import Schedule, make_optimisation


def optimisation(scheduler, steps=10):
    network = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.Linear(1, 1))
    optimizer = {"_target_": "torch.optim.SGD", "lr": 1.0, "weight_decay": 0.5}
    options = {"optimizer": optimizer, "scheduler": scheduler, "pretrained_rate": 0.1}
    return make_optimisation(network, options, pretrained={"0.weight", "0.bias"}, steps=steps)


def torch_scheduler(name, **options):
    return {"_target_": f"torch.optim.lr_scheduler.{name}", **options}


def rates(made, steps):
    seen = []
    for _ in range(steps):
        seen.append([group["lr"] for group in made["optimizer"].param_groups])
        made["optimizer"].step()
        made["lr_scheduler"]["scheduler"].step()
    return seen


@pytest.mark.parametrize(("shape", "quarter"), [("linear", 0.75), ("cosine", (1 + math.sqrt(0.5)) / 2)])
def test_the_rate_rises_and_then_falls_to_its_final_share(shape, quarter):
    schedule = Schedule(shape=shape, warmup=0.2, final=0.1)
    factors = [schedule.factor(step, 100) for step in (0, 19, 20, 40, 60, 100, 150)]
    assert factors == pytest.approx([1 / 21, 20 / 21, 1, 0.1 + 0.9 * quarter, 0.55, 0.1, 0.1])
    assert schedule.factor(5, math.inf) == schedule.factor(5, -1) == 1


def test_biases_have_no_decay_and_pretrained_layers_a_share_of_the_rate():
    groups = optimisation(None)["optimizer"].param_groups
    assert [(group["lr"], group["weight_decay"]) for group in groups] == [(1, 0), (1, 0.5), (0.1, 0), (0.1, 0.5)]


@pytest.mark.parametrize(
    ("scheduler", "interval", "highest"),
    [
        (torch_scheduler("OneCycleLR"), "step", 1),
        (torch_scheduler("OneCycleLR", max_lr=2), "step", 2),
        (torch_scheduler("CyclicLR", base_lr=0.1, step_size_up=2), "step", 1),
        (torch_scheduler("StepLR", step_size=2, shape="cosine", warmup=0.05, final=0.02), "epoch", 1),
        (torch_scheduler("CosineAnnealingLR", T_max=20, interval="step"), "step", 1),
        (
            torch_scheduler(
                "SequentialLR",
                milestones=[3],
                schedulers=[torch_scheduler("LinearLR", total_iters=3), torch_scheduler("ExponentialLR", gamma=0.5)],
            ),
            "epoch",
            1,
        ),
    ],
)
def test_torch_schedulers_keep_the_pretrained_share(scheduler, interval, highest):
    made = optimisation(scheduler)
    own, _, pretrained, _ = zip(*rates(made, 10), strict=True)
    assert made["lr_scheduler"]["interval"] == interval
    assert min(own) < max(own) == pytest.approx(highest)
    assert pretrained == pytest.approx([rate / 10 for rate in own])


@pytest.mark.parametrize(
    ("options", "watched"),
    [({}, ("map", "max")), ({"mode": "min"}, ("val_loss", "min")), ({"monitor": "count_mae"}, ("count_mae", "min"))],
)
def test_a_plateau_is_judged_in_its_metrics_direction(options, watched):
    made = optimisation(torch_scheduler("ReduceLROnPlateau", **options))["lr_scheduler"]
    assert (made["monitor"], made["scheduler"].mode) == watched


@pytest.mark.parametrize(
    "scheduler",
    [torch_scheduler("StepLR"), torch_scheduler("Nothing"), torch_scheduler("StepLR", step_size=1, monitor="map")],
)
def test_a_bad_scheduler_is_refused(scheduler):
    with pytest.raises(UserError, match="scheduler"):
        optimisation(scheduler)


class Counter(LightningModule):
    """Its weight is the number of steps taken."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))

    def training_step(self, batch):
        return -self.weight.sum()

    def validation_step(self, batch):
        self.validated = self.weight.item()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("decay", "lag"), [(0.9995, 20), (0.8, 4 * 0.8**4 / (1 - 0.8**4)), (0, 0)])
def test_the_average_lags_by_a_tenth_of_the_steps_or_as_its_decay_allows(decay, lag):
    module, options = Counter(), {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(max_epochs=1, callbacks=[MovingAverage(decay=decay)], **options).fit(module, DataLoader(range(201)), [0])
    assert module.validated == module.weight.item() == pytest.approx(201 - lag, abs=0.01)

"""The LightningModule."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, distributed

from wildlife_det.core.detections import Detections
from wildlife_det.core.errors import UserError
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.core.photo import Photo
from wildlife_det.core.targets import Targets
from wildlife_det.evaluation.metrics import SCORE_FLOOR, evaluate_images
from wildlife_det.evaluation.scoring import detect_batch, pair_up
from wildlife_det.inference.backends.pytorch import TorchBackend
from wildlife_det.inference.predictor import Predictor
from wildlife_det.labels.samples import Sample
from wildlife_det.models.detector import Detector, to_input
from wildlife_det.training.cpu_tuning import keep_freed_memory, speed_up_depthwise
from wildlife_det.training.optimisation import Schedule, parameter_groups

# What a callback such as early stopping can watch.
MONITORS = ("map", "map_50", "precision", "recall", "f1", "count_mae")


class DetectionModule(LightningModule):
    """Steps a detector, validates it through the predictor, and makes its optimiser.

    Args:
        detector: The network. Its layers whose parameters need no gradient stay in evaluation mode.
        loss: The head's loss.
        info: How the network is run.
        val_samples: The labels of the validation photos, by index.
        optimizer: A ``functools.partial`` of a torch optimiser, with ``lr`` set.
        schedule: The learning rate over time.
        pretrained_names: Parameters that have been trained before.
        pretrained_rate: Their share of the learning rate.
    """

    def __init__(
        self,
        detector: Detector,
        loss: Callable[..., dict[str, Tensor]],
        info: ModelInfo,
        val_samples: Sequence[Sample],
        *,
        optimizer: Any,
        schedule: Schedule,
        pretrained_names: Collection[str] = (),
        pretrained_rate: float = 1.0,
    ) -> None:
        super().__init__()
        self.detector = detector.to(memory_format=torch.channels_last)
        self.loss, self.info, self.val_samples = loss, info, val_samples
        self.make_optimizer, self.schedule = optimizer, schedule
        self.pretrained_names, self.pretrained_rate = pretrained_names, pretrained_rate
        self.step_losses: list[dict[str, Tensor]] = []
        self.found: dict[int, Detections] = {}
        self.epoch_figures: dict[str, float | None] = {}

    def on_fit_start(self) -> None:
        if self.device.type == "cpu":
            keep_freed_memory()
            speed_up_depthwise(self.detector)

    def configure_optimizers(self) -> Any:
        groups = parameter_groups(
            self.detector,
            rate=self.make_optimizer.keywords["lr"],
            slow_names=self.pretrained_names,
            slow_share=self.pretrained_rate,
        )
        optimizer, steps = self.make_optimizer(groups), int(self.trainer.estimated_stepping_batches)
        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: self.schedule.factor(step, steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}

    def on_train_epoch_start(self) -> None:
        self.step_losses, self.epoch_figures = [], {}
        # Dropout, where a backbone has it, then draws the same numbers in a resumed run.
        torch.manual_seed(hash((self.info.provenance["seed"], self.current_epoch, self.global_rank)))
        for layer in self.detector.modules():
            layer.training = all(parameter.requires_grad for parameter in layer.parameters(recurse=False))

    def training_step(self, batch: tuple[Tensor, Targets]) -> Tensor:
        squares, targets = batch
        raw = self.detector(to_input(squares))
        with torch.autocast(self.device.type, enabled=False):
            terms = self.loss(self.detector.head, raw, targets)
        self.step_losses.append({name: term.detach() for name, term in terms.items()})
        return torch.stack(list(terms.values())).sum()

    def on_train_epoch_end(self) -> None:
        for name in self.step_losses[0] if self.step_losses else ():
            mean = self.trainer.strategy.reduce(torch.stack([step[name] for step in self.step_losses]).mean())
            if not mean.isfinite():
                raise UserError(f"The {name} loss is no longer a number. Train again with a lower optimizer.lr.")
            self.epoch_figures[f"loss_{name}"] = float(mean)
        self.epoch_figures["lr"] = self.trainer.optimizers[0].param_groups[0]["lr"]

    def on_validation_epoch_start(self) -> None:
        self.found = {}
        if self.trainer.world_size > 1:  # each process has its own batch norm statistics, and the first one's are saved
            for buffer in self.detector.buffers():
                distributed.broadcast(buffer, 0)

    def validation_step(self, batch: dict[int, Photo | None]) -> None:
        predictor = Predictor(TorchBackend(self.detector, replace(self.info, threshold=SCORE_FLOOR)))
        self.found |= detect_batch(predictor, batch)

    def on_validation_epoch_end(self) -> None:
        shares: list[Any] = [self.found] * self.trainer.world_size
        if self.trainer.world_size > 1:
            distributed.all_gather_object(shares, self.found)
        found = {index: detections for share in shares for index, detections in share.items()}
        metrics = evaluate_images(pair_up(self.val_samples, found), self.info.class_names).metrics
        self.epoch_figures |= {name: value for name, value in metrics.items() if name != "per_class"}
        self.log_dict({name: metrics[name] or 0.0 for name in MONITORS}, logger=False, sync_dist=True)
        self.found = {}

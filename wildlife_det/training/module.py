"""The LightningModule."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from wildlife_det.core.components import as_config
from wildlife_det.core.errors import UserError, check_choice
from wildlife_det.core.model_info import ModelInfo
from wildlife_det.core.targets import Targets
from wildlife_det.data.datamodule import WildlifeDataModule
from wildlife_det.data.training_set import TrainingSet
from wildlife_det.export.embedding import embed_graph
from wildlife_det.models.detector import to_input
from wildlife_det.models.devices import memory_format
from wildlife_det.models.whole import WholeDetector
from wildlife_det.options import TrainOptions
from wildlife_det.runs.metrics import for_dots
from wildlife_det.training.checkpoints import read_hyperparameters, saved_threshold
from wildlife_det.training.hyperparameters import adopt_data, model_info, settle_hyperparameters
from wildlife_det.training.optimisation import STEPPED_BY_MODULE, make_optimisation
from wildlife_det.training.scored_module import ScoredModule
from wildlife_det.training.starting_point import pretrained_names, settle_anchors, starting_detector
from wildlife_det.weights.building import build_loss, named_components
from wildlife_det.weights.storage import save_weights

Part = Mapping[str, Any] | Callable[..., Any]
_DEFAULTS = TrainOptions.defaults()
_UNSAVED = ("self", "__class__", "allow", "initialise")


class DetectionModule(ScoredModule):
    """A detector with its loss and optimiser, for any Lightning ``Trainer``.

    A part is a class, a ``functools.partial`` of one, or a config with a ``_target_``.

    Args:
        class_names: The classes to detect, in the order of the training labels.
        model: A ``model`` config, or the name of a built-in one. By default that of ``weights``, or ``compact``.
        backbone: A part in place of the model's own. So are ``neck``, ``head`` and ``loss``.
        tile_size: With ``auto``, that of the data module that it is trained on.
        ground_resolution_m: The metres across a pixel of its photos. A data module gives its own.
        optimizer: The name of a built-in config, or a part. So is ``scheduler``, which may also be None.
        allow: Your own components that ``weights`` may name.
        provenance: Facts to save with the weights.
        initialise: False skips pretrained weights and ``weights``, for when a checkpoint will replace them.

    The other arguments are the ``train`` options of the same names.

    Attributes:
        detector: The network.
        metrics: Those of the last validation or test, as ``metrics.json`` holds them.
    """

    def __init__(
        self,
        class_names: Sequence[str],
        *,
        model: str | Mapping[str, Any] | None = None,
        backbone: Part | None = None,
        neck: Part | None = None,
        head: Part | None = None,
        loss: Part | None = None,
        image_size: int = _DEFAULTS["image_size"],
        tile_size: int | Literal["auto"] | None = "auto",
        ground_resolution_m: float | None = None,
        optimizer: str | Part = "adamw",
        scheduler: str | Part | None = "cosine",
        weights: str | Path | None = None,
        transfer: str = _DEFAULTS["transfer"],
        freeze_backbone: bool = _DEFAULTS["freeze_backbone"],
        freeze_to_stride: int = _DEFAULTS["freeze_to_stride"],
        pretrained_rate: float = _DEFAULTS["pretrained_rate"],
        allow: Collection[str] = (),
        provenance: Mapping[str, Any] | None = None,
        initialise: bool = True,
    ) -> None:
        super().__init__()
        given = {name: value for name, value in locals().items() if name not in _UNSAVED}
        self.save_hyperparameters(settle_hyperparameters(as_config(given), allow))
        self.detector, self._added = starting_detector(self.hparams, allow=allow, initialise=initialise)
        self.detector.to(memory_format=memory_format(self.device))
        self._pad_multiple = self.detector.pad_multiple(self.hparams["image_size"])
        self.loss = build_loss(self.hparams["model"])
        _ = self.info, self._optimisation(steps=1000)  # refuses bad options before any work is done

    @classmethod
    def load_from_checkpoint(  # type: ignore[override]
        cls, checkpoint_path: str | Path, map_location: Any = None, *, allow: Collection[str] = (), **changes: Any
    ) -> Self:
        """Open a checkpoint without downloading anything. ``allow`` names your own components that it may build."""
        path = Path(checkpoint_path).expanduser().resolve()
        arguments = read_hyperparameters(path, allow) | changes
        arguments.update(initialise=False, weights_only=True)
        return super().load_from_checkpoint(path, map_location, **arguments)

    @property
    def info(self) -> ModelInfo:
        """The facts that are saved with the weights, among them the threshold of the last validation."""
        return model_info(self.hparams, threshold=float(self._threshold), pad_multiple=self._pad_multiple)

    @property
    def backbone(self) -> nn.Module:
        """The detector's backbone, where Lightning's ``BackboneFinetuning`` looks for it."""
        return self.detector.backbone

    @property
    def lr(self) -> float | None:
        """The optimiser's learning rate, which Lightning's ``Tuner.lr_find`` sets."""
        return self.hparams["optimizer"].get("lr")

    @lr.setter
    def lr(self, rate: float) -> None:
        self.hparams["optimizer"]["lr"] = float(rate)

    def save_weights(self, path: str | Path) -> Path:
        """Write a ``.safetensors`` file, which ``Predictor`` and every command's ``weights=`` open."""
        saved = save_weights(Path(path).expanduser(), self.detector.state_dict(), self.info)
        embed_graph(saved, allow=named_components(self.info.model))
        return saved

    def fit_anchors(self, data: WildlifeDataModule, *, when: bool | Literal["auto"] = True) -> None:
        """Fit the head's anchors to the training boxes. With ``auto``, only if they reach too few of them."""
        settle_anchors(self.detector, self.hparams["model"], data, when)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """From (B, 3, H, W) RGB in 0..1 to (B, N, 4) boxes in pixels and (B, N, classes) scores, before NMS."""
        return self.detector.decode(self.detector(images))

    def setup(self, stage: str) -> None:
        self.detector.to(memory_format=memory_format(self.trainer.strategy.root_device))
        check_choice("precision", self.trainer.precision, ("32-true", "bf16-mixed", "16-mixed"))
        if stage == "fit":
            adopt_data(self.hparams, getattr(self.trainer, "datamodule", None))

    def configure_optimizers(self) -> Any:
        return self._optimisation(steps=self.trainer.estimated_stepping_batches)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["threshold"] = float(self._threshold)
        checkpoint["added_parameters"] = sorted(self._added)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._threshold.fill_(saved_threshold(checkpoint) or ModelInfo.threshold)
        for name in set(checkpoint.get("added_parameters", ())) - self._added:  # a resumed run does not open weights=
            self._added.add(name)
            self.detector.get_parameter(name).requires_grad_()
        for state in checkpoint.get("lr_schedulers", []):  # OneCycleLR then spans a run that has been made longer
            for name in ("total_steps", "_schedule_phases"):
                state.pop(name, None)

    def on_train_start(self) -> None:
        adopt_data(self.hparams, dataset := getattr(self.trainer.train_dataloader, "dataset", None))
        if isinstance(dataset, TrainingSet) and self._pad_multiple is None and min(dataset.augment.view) < 1:
            raise UserError("This network takes only one input size. Leave out augment.view.")
        for layer in self.detector.modules():  # frozen batch norms keep their statistics too
            # A layer may hold a constant as a frozen parameter, as D-FINE's decoder does, and still learn.
            learns = any(parameter.requires_grad for parameter in layer.parameters())
            layer.training = learns or not list(layer.parameters(recurse=False))

    def on_train_epoch_start(self) -> None:
        self.validated_epoch = -1
        if isinstance(dataset := getattr(self.trainer.train_dataloader, "dataset", None), TrainingSet):
            dataset.set_epoch(self.current_epoch)  # in a loader that the user made, no sampler does this

    def training_step(self, batch: tuple[Tensor, Targets], batch_idx: int = 0) -> Tensor:
        images, targets = batch
        if isinstance(self.detector, WholeDetector):
            terms = self.detector.batch_losses(to_input(images), targets)
        else:
            raw = self.detector(to_input(images))
            with torch.autocast(self.device.type, enabled=False):
                terms = self.loss(self.detector.head, raw, targets)
        total = torch.stack(list(terms.values())).sum()
        if isinstance(self.detector, WholeDetector) and self.trainer.world_size > 1:
            # DDP waits for a gradient of every parameter, and a step of such a detector may leave some unused.
            total = total + 0 * sum(each.sum() for each in self.parameters() if each.requires_grad)
        losses = {"loss": total} | {f"loss_{name}": term for name, term in terms.items()}
        self.log_dict(losses, on_step=False, on_epoch=True, sync_dist=True, batch_size=len(images))
        self.log("step_loss", total, prog_bar=True)
        return total

    def on_train_epoch_end(self) -> None:
        logged = self.trainer.callback_metrics
        if not math.isfinite(logged.get("loss", 0)):
            raise UserError("The loss is no longer a number. Train again with a lower optimizer.lr.")
        is_due = self.validated_epoch == self.current_epoch or not self.trainer.enable_validation
        for each in self.trainer.lr_scheduler_configs:
            if each.monitor and each.frequency == STEPPED_BY_MODULE and is_due:
                monitor = for_dots(each.monitor) if self.metrics.get("by_distance") else each.monitor
                check_choice("scheduler.monitor", monitor, logged)
                each.scheduler.step(logged[monitor])  # type: ignore[arg-type]
        self.log("lr", self.trainer.optimizers[0].param_groups[0]["lr"], sync_dist=True)

    def _optimisation(self, *, steps: float) -> dict[str, Any]:
        pretrained = pretrained_names(self.detector, self.hparams) - self._added
        return make_optimisation(self.detector, self.hparams, pretrained=pretrained, steps=steps)

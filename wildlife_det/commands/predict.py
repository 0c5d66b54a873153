"""Find animals in photos, video or a live stream.

Example:
  wildlife-det predict weights=savanna source=my-photos

Options:
  weights=            a .safetensors file, a run folder, an exported model, or savanna or seals
  source=             a photo, a video, a folder, a pattern such as 'cam*/*.jpg', a camera's number or a stream's URL
  output=             a new folder (default: one under outputs/)
  threshold=          the lowest score to report (default: the one saved with the weights)
  annotate=true       draw the boxes on pictures and video; false is fastest; found draws only files with animals
  tile_size=auto      how many pixels of a photo one tile spans; auto is as trained, null sees photos whole
  tile_overlap=0.125  the least share of a tile that its neighbour also sees, from 0.05 to 0.5
  batch_size=8        photos, tiles or frames per run of the network
  device=auto         cpu, cuda, cuda:1 and so on
  allow=[]            full names of your own components that the weights may build

Video:
  stride=1            use one frame in this many
  track_memory_s=1.0  how many seconds an animal may go unseen and keep its track
  duration_s=         stop a camera or stream after this many seconds (default: at Ctrl-C)

Long jobs:
  resume=DIR          go on with a job that was stopped or killed
  shards=1 shard=     run one of several equal parts, counted from 0: -m shards=4 shard=0,1,2,3 output=parts
  merge=DIR           join the shards in DIR's subfolders into one result

Writes detections.csv, counts.csv, megadetector.json, annotated/ and, for video, mot/.
"""

import hashlib
import logging
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from wildlife_det.config.composition import CONFIG_FOLDER
from wildlife_det.core.errors import UserError, check_choice, check_number
from wildlife_det.inference.predictor import Predictor
from wildlife_det.io.files import claim_output
from wildlife_det.io.sources import find_files, is_live, is_video
from wildlife_det.jobs.folder import Job, Settings
from wildlife_det.jobs.running import run_job
from wildlife_det.jobs.shards import find_shards, merge_shards, shard_of
from wildlife_det.weights.finding import find_weights

log = logging.getLogger(__name__)


def run(config: DictConfig) -> Path:
    """Start, resume or merge a job, and return its folder."""
    if config.merge is not None:
        return _merge(config)
    return _start(config) if config.resume is None else _resume(config)


def _start(config: DictConfig) -> Path:
    _check_options(config)
    source = str(config.source)
    files = None if is_live(source) else find_files(source)
    has_video = files is None or any(map(is_video, files.names))
    if not has_video:
        _refuse(config, ("stride", "track_memory_s"), "on photos")
    _refuse(config, ("duration_s",) if files else ("shard", "shards"), f"on {'files' if files else 'a live source'}")
    weights = find_weights(str(config.weights))
    predictor = _predictor(weights, config, config)
    if predictor.info.tile_size is None:
        _refuse(config, ("tile_overlap",), "without a tile_size")

    with ExitStack() as stack:
        live, names = None, files.names if files else []
        if files is None:
            from wildlife_det.io.video.live import LiveSource

            import_module("wildlife_det.jobs.videos")  # now, so that no frames are lost while it loads
            live = stack.enter_context(LiveSource(source, stride=config.stride, duration_s=config.duration_s))
            source, names = live.address, [live.name]
        share = shard_of(names, config.shard or 0, config.shards)
        settings = Settings(
            weights=str(weights.absolute()),
            weights_sha256=_file_digest(weights),
            class_names=list(predictor.info.class_names),
            source=source,
            root=str(files.root) if files else None,
            files=len(share),
            listing_sha256=_names_digest(names),
            has_video=has_video,
            threshold=predictor.info.threshold,
            tile_size=predictor.info.tile_size,
            shard=config.shard or 0,
            **{
                key: config[key]
                for key in ("tile_overlap", "batch_size", "annotate", "stride", "track_memory_s", "shards")
            },
        )
        job = Job.create(claim_output(config.output, "predict"), settings, share)
        del files, names, share  # the job reads them from disk as it goes
        run_job(job, predictor, live)
    return job.folder


def _resume(config: DictConfig) -> Path:
    job = Job.open(Path(str(config.resume)).expanduser())
    settings = job.settings
    # The first command may be typed again in full. Weights are told by their content, since they may have moved.
    changed = [
        key for key in vars(settings) if key in config and key != "weights" and config[key] != vars(settings)[key]
    ]
    _refuse(config, [*changed, "duration_s"], "with resume=, which keeps the job's own options")
    typed_output = any(override.startswith("output=") for override in config.overrides)
    if typed_output and Path(config.output).expanduser().resolve() != job.folder.resolve():
        raise UserError("output= has no effect with resume=, which writes in the job's own folder. Leave it out.")
    if job.finished:
        log.info("The job in %s had already ended.", job.folder)
        return job.folder
    weights = find_weights(str(config.weights or settings.weights))
    if _file_digest(weights) != settings.weights_sha256:
        raise UserError(f"{weights} is not the model that this job began with. Give that one as weights=.")
    if settings.root is not None and not Path(settings.root).is_dir():
        raise UserError(f"The job's files were in {settings.root}, which is gone. Connect that drive again.")
    run_job(job, _predictor(weights, settings, config))
    return job.folder


def _merge(config: DictConfig) -> Path:
    _refuse(config, [str(key) for key in config if key not in ("merge", "output", "allow")], "with merge=")
    jobs = find_shards(Path(str(config.merge)).expanduser())
    folder = claim_output(config.output, "predict")
    merge_shards(jobs, folder)
    log.info("Merged %d shards into %s", len(jobs), folder)
    return folder


def _check_options(config: DictConfig) -> None:
    if missing := [key for key in ("source", "weights") if config[key] is None]:
        raise UserError(f"predict needs {'= and '.join(missing)}=. See: wildlife-det predict --help")
    if not isinstance(config.annotate, bool):
        check_choice("annotate", str(config.annotate), ("true", "false", "found"))
    check_number("stride", config.stride, low=1, whole=True)
    check_number("track_memory_s", config.track_memory_s, low=0, high=3600)
    if config.duration_s is not None:
        check_number("duration_s", config.duration_s, low=0.01)
    check_number("shards", config.shards, low=1, whole=True)
    if config.shard is not None:
        check_number("shard", config.shard, low=0, high=config.shards - 1, whole=True)
    elif config.shards > 1:
        raise UserError(f"shards={config.shards} needs shard=. To run them all, add: -m 'shard=range({config.shards})'")


def _refuse(config: DictConfig, options: Collection[str], where: str) -> None:
    """Refuse any of these options that is not at its default."""
    defaults = OmegaConf.load(CONFIG_FOLDER / "predict.yaml")
    assert isinstance(defaults, DictConfig)
    for option in options:
        if option in defaults and config[option] != defaults[option]:
            raise UserError(f"{option}= has no effect {where}. Leave it out.")


def _predictor(weights: Path, options: DictConfig | Settings, config: DictConfig) -> Predictor:
    return Predictor(
        weights,
        threshold=options.threshold,
        tile_size=options.tile_size,
        tile_overlap=options.tile_overlap,
        batch_size=options.batch_size,
        device=str(config.device),
        allow=config.allow,
    )


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _names_digest(names: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(names).encode(errors="backslashreplace")).hexdigest()

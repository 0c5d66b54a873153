"""The ``predict`` command."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path

from wildlife_det.core.errors import UserError
from wildlife_det.inference.predictor import Predictor
from wildlife_det.io.files import claim_output
from wildlife_det.io.sources import find_files, is_live, is_video
from wildlife_det.jobs.folder import Job, Settings
from wildlife_det.jobs.running import run_job
from wildlife_det.jobs.shards import find_shards, merge_shards, shard_of
from wildlife_det.options import PredictOptions
from wildlife_det.weights.finding import find_weights

log = logging.getLogger(__name__)


def run(options: PredictOptions) -> Path:
    """Start, resume or merge a job, and return its folder."""
    if options.merge is not None:
        return _merge(options)
    return _start(options) if options.resume is None else _resume(options)


def _start(options: PredictOptions) -> Path:
    source = str(options.source)
    files = None if is_live(source) else find_files(source)
    has_video = files is None or any(map(is_video, files.names))
    if not has_video:
        options.refuse(("stride", "track_memory_s"), "on photos")
    options.refuse(("duration_s",) if files else ("shard", "shards"), f"on {'files' if files else 'a live source'}")
    weights = find_weights(str(options.weights))
    predictor = _predictor(weights, options, options)
    if predictor.info.tile_size is None:
        options.refuse(("tile_overlap",), "without a tile_size")

    with ExitStack() as stack:
        live, names = None, files.names if files else []
        if files is None:
            from wildlife_det.io.video.live import LiveSource

            import_module("wildlife_det.jobs.videos")  # now, so that no frames are lost while it loads
            live = stack.enter_context(LiveSource(source, stride=options.stride, duration_s=options.duration_s))
            source, names = live.address, [live.name]
        share = shard_of(names, options.shard or 0, options.shards)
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
            shard=options.shard or 0,
            **{
                key: getattr(options, key)
                for key in ("tile_overlap", "batch_size", "annotate", "stride", "track_memory_s", "shards")
            },
        )
        job = Job.create(claim_output(options.output, "predict"), settings, share)
        del files, names, share  # the job reads them from disk as it goes
        run_job(job, predictor, live)
    return job.folder


def _resume(options: PredictOptions) -> Path:
    job = Job.open(Path(str(options.resume)).expanduser())
    settings = job.settings
    # The first command may be typed again in full. Weights are told by their content, since they may have moved.
    changed = [
        key
        for key in vars(settings)
        if hasattr(options, key) and key != "weights" and getattr(options, key) != vars(settings)[key]
    ]
    options.refuse([*changed, "duration_s"], "with resume=, which keeps the job's own options")
    if options.output is not None and Path(options.output).expanduser().resolve() != job.folder.resolve():
        raise UserError("output= has no effect with resume=, which writes in the job's own folder. Leave it out.")
    if job.finished:
        log.info("The job in %s had already ended.", job.folder)
        return job.folder
    weights = find_weights(str(options.weights or settings.weights))
    if _file_digest(weights) != settings.weights_sha256:
        raise UserError(f"{weights} is not the model that this job began with. Give that one as weights=.")
    if settings.root is not None and not Path(settings.root).is_dir():
        raise UserError(f"The job's files were in {settings.root}, which is gone. Connect that drive again.")
    run_job(job, _predictor(weights, settings, options))
    return job.folder


def _merge(options: PredictOptions) -> Path:
    jobs = find_shards(Path(str(options.merge)).expanduser())
    folder = claim_output(options.output, "predict")
    merge_shards(jobs, folder)
    log.info("Merged %d shards into %s", len(jobs), folder)
    return folder


def _predictor(weights: Path, chosen: PredictOptions | Settings, options: PredictOptions) -> Predictor:
    return Predictor(
        weights,
        threshold=chosen.threshold,
        tile_size=chosen.tile_size,
        tile_overlap=chosen.tile_overlap,
        batch_size=chosen.batch_size,
        device=str(options.device),
        allow=options.allow,
    )


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _names_digest(names: Sequence[str]) -> str:
    return hashlib.sha256("\0".join(names).encode(errors="backslashreplace")).hexdigest()

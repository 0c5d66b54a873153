import csv
import gc
import json
import os
import sys
import weakref
from pathlib import Path

import pytest
import yaml
from filelock import FileLock
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from wildlife_det import Predictor, load_runs, sweep
from wildlife_det.commands import train
from wildlife_det.labels.demo import write_scenes
from wildlife_det.training.recorder import Recorder

SAVED = Path(__file__).parents[1] / "released" / "format_1"


@pytest.fixture(scope="module")
def odd_scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("data") / "scenes (1), é", train=8, val=4)


@pytest.fixture
def jobs(monkeypatch):
    """Puts a quick, scored stand-in for training in its place, and gathers the config of each call."""

    class Calls(list):
        interrupt_at = None

    calls = Calls()

    def run(options):
        config = OmegaConf.create(options.to_dict())
        calls.append(config)
        if len(calls) == calls.interrupt_at:
            Path(config.output, "half.txt").write_text("half")
            raise KeyboardInterrupt
        if config.batch_size == 13:
            raise RuntimeError("out of luck")
        scores = {"map": 1 - abs(config.optimizer.lr - 0.3), "count_mae": config.optimizer.lr}
        Path(config.output, "metrics.json").write_text(json.dumps(scores))

    monkeypatch.setattr(train, "run", run)
    monkeypatch.setattr(gc, "collect", lambda: 0)  # slow, and these jobs hold nothing
    return calls


def statuses(folder):
    with Path(folder, "jobs.csv").open(encoding="utf-8") as file:
        return [row["status"] for row in csv.DictReader(file)]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def own_config(name, text):
    path = Path("mine", f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"# @package _global_\n{text}\n")


def test_an_interrupted_sweep_skips_what_finished_and_resumes_the_broken_job(cli, quick, odd_scenes, monkeypatch):
    trained, modules, record_epoch = [], [], Recorder.on_train_epoch_end

    def watch(self, trainer, module):
        record_epoch(self, trainer, module)
        assert all(earlier() in (None, module) for earlier in modules), "an earlier job's network is still held"
        modules.append(weakref.ref(module))
        trained.append((self.folder.name, trainer.current_epoch))
        if len(trained) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(Recorder, "on_train_epoch_end", watch)
    command = [
        "train",
        "-m",
        *quick,
        f"data.root={odd_scenes}",
        "trainer.max_epochs=2",
        "seed=4,5",
        "output=a b,[c]=${d}",
    ]
    assert "To resume, run the same command" in cli(*command, status=130).out
    assert statuses("a b,[c]=${d}") == ["finished", "interrupted"]
    gc.collect()

    assert "Job 0 has already finished" in cli(*command).out
    assert trained == [("0", 0), ("0", 1), ("1", 0), ("1", 1)]
    runs = load_runs("a b,[c]=${d}")
    assert runs[["seed", "epochs", "status"]].to_numpy().tolist() == [[4, 2, "finished"], [5, 2, "finished"]]
    assert "seed=5" in runs["overrides"][1]
    assert list(Path().iterdir()) == [Path("a b,[c]=${d}")]

    cli("train", "-m", "repeat=a b,[c]=${d}/0", "seed=4", "output=again")
    assert Path("again/0/metrics.json").read_text() == Path("a b,[c]=${d}/0/metrics.json").read_text()

    predict = ["predict", "weights=again/0", f"source={odd_scenes}", "annotate=false"]
    cli(*predict, "-m", "shards=2", "shard=range(2)", "output=parts")
    cli("predict", "merge=parts", "output=merged")
    assert len(Path("merged/counts.csv").read_text().splitlines()) == 1 + 12


@pytest.mark.parametrize("options", [["predict", "shards=2", "shard=0,1"], ["census", "review_photos=5,6"]])
def test_a_stopped_job_that_detects_animals_resumes(cli, monkeypatch, options):
    photos = [f"weights={SAVED / 'export'}", f"source={SAVED / 'scenes/val/images'}", "threshold=0.1"]
    command = [*options, "-m", *photos, "output=parts"]

    def press_ctrl_c(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Predictor, "detect", press_ctrl_c)
        cli(*command, status=130)
    assert statuses("parts") == ["interrupted", "waiting"]
    cli(*command)
    assert not list(Path("parts/0").glob(".unfinished-*"))
    assert statuses("parts") == ["finished", "finished"]


def test_a_failed_job_is_marked_at_once_and_the_next_one_runs(cli, jobs):
    outcome = cli("train", "-m", "data.root=x", "batch_size=13,8", "hydra.verbose=false", "output=sweep", status=1)
    assert outcome.out.index("Job 0 failed: RuntimeError: out of luck") < outcome.out.index("Job 1:")
    assert "1 of 2 jobs failed: 0" in outcome.err
    assert statuses("sweep") == ["failed", "finished"]
    assert [list(job.overrides) for job in jobs] == [["data.root='x'", f"batch_size={size}"] for size in (13, 8)]
    assert [Path(job.output) for job in jobs] == [Path("sweep/0"), Path("sweep/1")]
    assert load_runs("sweep").loc[0, ["status", "batch_size"]].tolist() == ["failed", 13]


def test_a_wrong_value_fails_only_the_jobs_that_have_it(cli, jobs):
    cli("train", "-m", "data.root=x", "batch_size=0,8", "output=sweep", status=1)
    assert statuses("sweep") == ["failed", "finished"]


def test_a_job_can_read_hydras_settings_and_a_group_can_be_globbed(cli, jobs):
    own_config("experiment/own", "logger: {name: '${hydra:runtime.choices.scheduler}-${hydra:sweeper.max_batch_size}'}")
    swept = ["experiment=own", "logger=wandb", "scheduler=glob([cos*,lin*])", "hydra.sweeper.max_batch_size=3"]
    cli("train", "-m", "--config-dir", "mine", "data.root=x", *swept)
    assert [job.logger.name for job in jobs] == ["cosine-3", "linear-3"]


def test_ctrl_c_stops_every_job_and_a_command_without_resume_starts_its_job_again(cli, jobs):
    jobs.interrupt_at = 2
    command = ["train", "-m", "data.root=x", "seed=0,1,2", "min_epoch_size=${hydra:job.num}", "output=sweep"]
    cli(*command, status=130)
    assert statuses("sweep") == ["finished", "interrupted", "waiting"]
    cli(*command)
    assert [(job.seed, job.min_epoch_size) for job in jobs] == [(0, 0), (1, 1), (1, 1), (2, 2)]
    assert [path.parent.name[:12] for path in Path("sweep/1").rglob("half.txt")] == [".unfinished-"]


def test_a_folder_takes_only_the_sweep_that_made_it(cli, jobs, monkeypatch):
    own_config("experiment/own", "image_size: 96")
    folder, configs = Path("sweep").resolve(), Path("mine").resolve()
    same = ["train", "-m", "--config-dir", configs, "experiment=own", "data.root=x", f"output={folder}"]
    cli(*same, "seed=0,1")
    before = contents(folder)
    for other in (["seed=1,0"], ["seed=0"]):
        assert "holds a sweep with other options" in cli(*same, *other, status=1).err
    with FileLock(folder / ".lock"):
        assert "still running" in cli(*same, "seed=0,1", status=1).err
    with monkeypatch.context() as patch:
        patch.chdir("..")
        cli(*same, "seed=0,1", status=1)
    own_config("experiment/own", "image_size: 128")
    cli(*same, "seed=0,1", status=1)
    assert "not empty" in cli("train", "-m", "data.root=x", "output=mine", status=1).err
    assert contents(folder) == before
    assert len(jobs) == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["sede=0,1"], "Did you mean seed?"),
        (["+colour=red,blue"], "colour is not an option"),
        (["model=compact,yolov9"], "model=yolov9 is not known"),
        (["optimizer=sgd,adamw", "optimizer.momentum=0.9"], "optimizer.momentum is not an option"),
        (["optimizer.lr=interval(0,1)"], "add sweep=optuna"),
        (["seed=range(1000000000)"], "from 1 to 1,000 jobs"),
        (["hydra.sweep.dir=elsewhere"], "output="),
        (["hydra.sweeper.max_batch_size=0"], "whole number"),
        (["output=x/runs"], "lies in the data folder"),
        (["batch_size=0,-1"], "batch_size=0 is not valid"),
        (["hydra/launcher=joblib"], "Choose from: basic, submitit_local, submitit_slurm"),
        (["hydra/launcher=basic,submitit_local"], "cannot be swept"),
        (["sweep=optuna", "optimizer.lr=tag(log,interval(0,1))"], "cannot be searched"),
        (["sweep=optuna_training", "+hydra.sweeper.n_trails=3"], "n_trails is not an option"),
        (["sweep=optuna_training", "+hydra.sweeper.sampler.luck=3"], "luck"),
        (["sweep=optuna"], "nothing to search"),
        (["sweep=optuna", "optimizer.lrr=interval(0,1)"], "Did you mean optimizer.lr?"),
        (["sweep=optuna_training", "sweep.objective=luck"], "sweep.objective=luck is not known"),
        (["sweep=optuna_training", "hydra.sweeper.direction=minimize"], "follows from the objective"),
    ],
)
def test_a_mistake_is_refused_before_any_job_starts(cli, jobs, options, message):
    assert message in cli("train", "-m", "data.root=x", *options, status=1).err
    assert not jobs
    assert not any(Path().iterdir())


def test_a_missing_library_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert 'pip install ".[sweeps]"' in cli("train", "-m", "data.root=x", "sweep=optuna_training", status=1).err


def test_an_optuna_left_by_an_earlier_install_says_what_to_install(cli, monkeypatch):
    monkeypatch.setattr(pytest.importorskip("optuna"), "__version__", "2.10.1")
    assert "newer Optuna" in cli("train", "-m", "data.root=x", "sweep=optuna_training", status=1).err


def test_a_sweep_is_a_python_function_too(cli, jobs):
    assert sweep("train", "seed=0,1", data={"root": "x"}, output=Path("a, b")) == Path("a, b")
    assert [job.seed for job in jobs] == [0, 1]


def test_experiments_hold_their_own_grids(cli, jobs):
    own_config("experiment/small", "image_size: 64\nhydra: {sweeper: {params: {seed: '0,1', batch_size: 2}}}")
    own_config("experiment/large", "image_size: 96\nhydra: {sweeper: {params: {seed: 7}}}")
    own_config("experiment/both", "hydra: {sweeper: {params: {experiment: 'small,large'}}}")
    own_config("experiment/lossy", "batch_size: 3\nhydra: {sweeper: {params: {experiment: 'small,large'}}}")

    def swept(*options):
        jobs.clear()
        cli("train", "-m", "--config-dir", "mine", "data.root=x", *options)
        return [(job.image_size, job.batch_size, job.seed) for job in jobs]

    assert swept("experiment=small", "seed=5") == [(64, 2, 5)]
    assert swept("experiment=both") == [(64, 2, 0), (64, 2, 1), (96, 16, 7)]
    assert "own settings" in cli("train", "-m", "--config-dir", "mine", "experiment=lossy", status=1).err


def test_an_option_of_the_swept_choices_need_not_be_one_of_the_default(cli, jobs):
    cli("train", "-m", "data.root=x", "model=yolov5s,yolov5s_gs", "model.head.loss.max_ratio=3")
    assert [job.model.head.loss.max_ratio for job in jobs] == [3, 3]


def test_a_search_resumes_its_broken_trial_and_then_samples_new_ones(cli, jobs):
    optuna = pytest.importorskip("optuna")
    command = ["train", "-m", "data.root=x", "sweep=optuna", "optimizer.lr=interval(0,1)", "output=a search"]
    jobs.interrupt_at = 2
    cli(*command, "hydra.sweeper.n_trials=3", status=130)
    cli(*command, "hydra.sweeper.n_trials=3")
    assert statuses("a search") == ["finished"] * 3
    outcome = cli(*command, "hydra.sweeper.n_trials=2")

    rates = [job.optimizer.lr for job in jobs]
    assert rates.pop(1) == rates[1]
    assert len(set(rates)) == len(rates) == 5
    name = json.loads(Path("a search/sweep.json").read_text())["name"]
    study = optuna.load_study(study_name=name, storage="sqlite:///a search/optuna.db")
    assert [trial.value for trial in study.trials] == pytest.approx([1 - abs(rate - 0.3) for rate in rates])
    best = min(rates, key=lambda rate: abs(rate - 0.3))
    assert yaml.safe_load(Path("a search/optimization_results.yaml").read_text())["best_params"]["optimizer.lr"] == best
    assert f"Best: {Path('a search', str(rates.index(best)))} with map" in outcome.out


@pytest.mark.parametrize(("sizes", "objective"), [("13,8", "count_mae"), ("13", "[map,count_mae]")])
def test_failed_trials_do_not_end_a_search(cli, jobs, sizes, objective):
    pytest.importorskip("optuna")
    search = ["sweep=optuna", f"sweep.objective={objective}", "hydra.sweeper.n_trials=3", "optimizer.lr=interval(0,1)"]
    outcome = cli("train", "-m", "data.root=x", *search, f"batch_size={sizes}", "output=search", status=1)
    assert statuses("search") == ["failed" if job.batch_size == 13 else "finished" for job in jobs]
    assert len(jobs) == 3
    if objective == "count_mae":
        assert f"optimizer.lr={min(job.optimizer.lr for job in jobs if job.batch_size == 8)}" in outcome.out


@pytest.mark.parametrize("sampler", ["motpe", "random", "cmaes", "nsgaii"])
def test_each_sampler_searches_whole_numbers_and_choices_in_batches(cli, jobs, sampler):
    pytest.importorskip("optuna")
    search = ["sweep=optuna", f"hydra/sweeper/sampler={sampler}", "hydra.sweeper.n_trials=3", "hydra.sweeper.n_jobs=2"]
    cli("train", "-m", "data.root=x", *search, "image_size=range(64,128,32)", "seed=int(interval(1,9))", "output=o")
    assert len(jobs) == 3
    assert all(job.image_size in (64, 96, 128) and job.seed in range(1, 10) for job in jobs)


def test_a_search_can_keep_its_study_elsewhere_and_suggest_values_in_code(cli, jobs):
    optuna = pytest.importorskip("optuna")
    own_config("experiment/own", "hydra: {sweeper: {custom_search_space: my_space.suggest, n_trials: 2}}")
    Path("mine/my_space.py").write_text("def suggest(config, trial):\n    trial.suggest_int('seed', 5, 6)\n")
    search = ["experiment=own", "sweep=optuna", "hydra.sweeper.storage=sqlite:///all.db", "hydra.sweeper.study_name=a"]
    cli("train", "-m", "--config-dir", "mine", "data.root=x", *search, "sweep.objective=[map,count_mae]", "output=o")
    trials = optuna.load_study(study_name="a", storage="sqlite:///all.db").trials
    assert [trial.params["seed"] for trial in trials] == [job.seed for job in jobs]
    best = yaml.safe_load(Path("o/optimization_results.yaml").read_text())["solutions"]
    assert best == [{"params": trial.params, "values": trial.values} for trial in trials]


def test_evaluate_can_be_searched(cli):
    pytest.importorskip("optuna")
    scored = [f"data.root={SAVED / 'scenes'}", f"predictions={SAVED / 'job'}", "plots=false"]
    search = ["sweep=optuna", "sweep.objective=f1", "threshold=interval(0.1,0.3)", "hydra.sweeper.n_trials=2"]
    cli("evaluate", "-m", *scored, *search, "output=o")
    scores = [json.loads(Path(f"o/{number}/metrics.json").read_text())["f1"] for number in (0, 1)]
    assert yaml.safe_load(Path("o/optimization_results.yaml").read_text())["best_value"] == max(scores) > 0


def test_hydras_own_plugins_may_be_installed_too(cli, jobs, monkeypatch):
    pytest.importorskip("optuna")
    store = ConfigStore.instance()
    monkeypatch.setitem(store.repo["hydra"], "sweeper", dict(store.repo["hydra"]["sweeper"]))
    store.store(group="hydra/sweeper", name="optuna", node={"defaults": [{"sampler": "tpe"}], "n_jobs": 2})
    cli("train", "-m", "data.root=x", "sweep=optuna", "seed=0,1", "hydra.sweeper.n_trials=1")
    assert len(jobs) == 1
    assert store.load("hydra/sweeper/optuna.yaml").node.n_jobs == 2


def test_submitit_runs_jobs_in_their_own_processes_and_outlives_one_that_is_killed(cli, odd_scenes):
    pytest.importorskip("submitit")
    command = [
        "convert",
        "-m",
        f"data.root={odd_scenes}",
        "format=coco,voc",
        "hydra/launcher=submitit_local",
        "output=o",
    ]
    Path("sitecustomize.py").write_text(
        "import os, sys\n"
        "def kill(event, details):\n"
        "    if event == 'os.mkdir' and str(details[0]).startswith(os.path.join('o', '0', '')):\n"
        "        os._exit(9)\n"
        "if 'SUBMITIT_LOCAL_JOB_ID' in os.environ:\n"
        "    sys.addaudithook(kill)\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path.cwd()), prepend=os.pathsep)
        assert "Job 0 failed: It was killed" in cli(*command, status=1).out
    assert statuses("o") == ["failed", "finished"]
    assert list(Path("o/1").rglob("*.xml"))


@pytest.fixture
def slurm(cli, monkeypatch):
    """Puts shell scripts in the place of SLURM's programs, and gives a command that submits two jobs."""
    pytest.importorskip("submitit")
    if sys.platform == "win32":
        pytest.skip("shell scripts stand in for SLURM")
    Path("bin").mkdir()
    monkeypatch.setenv("PATH", str(Path("bin").resolve()), prepend=os.pathsep)

    def install(**own):
        scripts = {"sbatch": 'cp "$1" script; echo Submitted batch job 12', "scancel": 'echo "$1" >> cancelled'}
        for name, text in (scripts | {"srun": "", "squeue": "exit 1", "sacct": "exit 1"} | own).items():
            Path("bin", name).write_text(f"#!/bin/sh\n{text}\n")
            Path("bin", name).chmod(0o755)
        return ["train", "-m", "data.root=x", "seed=0,1", "hydra/launcher=submitit_slurm", "output=sweep"]

    return install


def test_ctrl_c_cancels_the_jobs_that_slurm_holds(cli, slurm, monkeypatch):
    def press_ctrl_c(job):
        raise KeyboardInterrupt

    monkeypatch.setattr("submitit.SlurmJob.done", press_ctrl_c)
    cli(*slurm(), "hydra.launcher.partition=gpu", status=130)
    assert "--partition=gpu" in Path("script").read_text()
    assert Path("cancelled").read_text().split() == ["12_0", "12_1"]


def test_a_job_that_leaves_slurms_queue_unfinished_has_failed_even_without_accounting(cli, slurm, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    out = cli(*slurm(squeue="test -e asked || echo 12_0; touch asked"), status=1).out
    assert out.index("Job 1 failed: It was killed") < out.index("Job 0 failed: It was killed")


def test_what_slurm_or_submitit_refuses_is_explained(cli, slurm):
    command = slurm(sbatch="echo invalid partition >&2; exit 1")
    assert "SLURM refused the jobs: invalid partition" in cli(*command, status=1).err
    assert "timeout_min" in cli(*command, "hydra.launcher.timeout_min=soon", status=1).err


def test_jobs_submitted_from_a_slurm_shell_do_not_inherit_its_allocation(cli, slurm, monkeypatch):
    for name in ("SLURM_JOB_ID", "SLURM_CPU_BIND", "SLURM_CONF"):
        monkeypatch.setenv(name, "7")
    cli(*slurm(sbatch="env | grep ^SLURM_ > inherited; exit 1"), status=1)
    assert Path("inherited").read_text().split() == ["SLURM_CONF=7"]
    assert os.environ["SLURM_JOB_ID"] == "7"

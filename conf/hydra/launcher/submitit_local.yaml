# With -m: each job runs in a process of its own on this computer.
_target_: submitit.LocalExecutor
submitit_folder: ${hydra.sweep.dir}/.submitit/%j  # where each job's messages go
stderr_to_stdout: false
timeout_min: 525600  # a year
gpus_per_node: null  # null lets every job see every GPU
tasks_per_node: 1
nodes: 1

# Only SLURM acts on these.
name: wildlife-det
cpus_per_task: null
mem_gb: null

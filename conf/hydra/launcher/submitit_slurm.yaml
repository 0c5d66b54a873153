# With -m: the jobs run as a SLURM job array. A null leaves the choice to the cluster.
defaults:
  - submitit_local
  - _self_

_target_: submitit.SlurmExecutor
timeout_min: 60
max_num_timeout: 0  # how often a job that runs out of time is queued again
signal_delay_s: 120  # how long before its time limit a job is stopped
array_parallelism: 256  # the most jobs that run at once
setup: null  # shell commands to run before each job, as a list

partition: null
account: null
qos: null
comment: null
constraint: null
exclude: null
gres: null
cpus_per_gpu: null
gpus_per_task: null
mem_per_gpu: null
mem_per_cpu: null
additional_parameters: {}  # any other option of sbatch

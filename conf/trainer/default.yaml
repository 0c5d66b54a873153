# Lightning's Trainer arguments. Add others with +, as in +trainer.max_time=00:00:30:00.
max_epochs: 40
accelerator: auto
devices: 1
num_nodes: 1
strategy: auto
precision: auto  # mixed where the hardware has instructions for it
gradient_clip_val: 10.0
accumulate_grad_batches: 1
check_val_every_n_epoch: 1
deterministic: false  # true makes runs on a GPU repeat exactly too, more slowly

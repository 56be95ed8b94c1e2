# Laid over a training config, last, and started by torchrun: a process for each GPU, or gloo processes on CPUs.
# Each takes batch_size slices a step. On several machines, the data and output_dir must be on a shared disk.
+imports:
  - $import ignite.distributed as idist
  - $import shadowlayer_monai.engines.distributed as distributed

+initialize:
  - $distributed.join()
finalize:
  - $idist.barrier()
  - $idist.finalize()

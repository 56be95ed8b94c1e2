# Trains the layer network and leaves a complete bundle in output_dir. The defaults are the shipped recipe.
imports:
  - $import operator
  - $import torch
  - $import shadowlayer.bundle as bundle
  - $import shadowlayer_monai.export as export
  - $import shadowlayer_monai.pretrained as pretrained
  - $import shadowlayer_monai.workflows as workflows
  - $import shadowlayer_monai.data.tracings as tracings
  - $import shadowlayer_monai.data.volumes as volumes

bundle_root: $workflows.running_bundle(@_meta_::version)
dataset_dir: null # folders of labelled volumes, as `shadowlayer phantom` writes them
pictures_dir: null # images/ and masses/ of the traced pictures
tracings_dir: $@bundle_root + '/recipe' # their labels.json and cases.csv
val_dataset_dir: null # labelled volumes to score and not train on
held_out_folds: [] # folds of the pictures to score and not train on
output_dir: runs/layers
cache_dir: $@output_dir + '/cache'

device: $workflows.best_device()
bfloat16: false
seed: 0
encoder_weights: timm/resnet18.a1_in1k # a name on Hugging Face, a .safetensors file, or None for random weights
epochs: 10
steps_per_epoch: 500
batch_size: 8
learning_rate: 0.003
weight_decay: 0.1
shares: {pictures: 0.35, volume: 0.35, graft: 0.3}
num_workers: 0
val_interval: 5

network_def:
  _target_: shadowlayer_monai.networks.LayerNet
network: $@network_def.to(@device, memory_format=torch.channels_last)
loss:
  _target_: shadowlayer_monai.losses.LayerLoss
optimizer:
  _target_: torch.optim.AdamW
  params: $@network.parameters()
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
  fused: true
lr_scheduler:
  _target_: torch.optim.lr_scheduler.OneCycleLR
  optimizer: "@optimizer"
  max_lr: "@learning_rate"
  total_steps: $@epochs * @steps_per_epoch + 1
  pct_start: 0.08
  cycle_momentum: false

traced: $tracings.list_tracings(@pictures_dir, @tracings_dir)
held_out: $workflows.held_out_items(@val_dataset_dir, @traced, @held_out_folds)

train:
  preprocessing:
    _target_: shadowlayer_monai.data.sampling.RandLayerSlice
    volumes: $volumes.load_volumes(@dataset_dir, @cache_dir)
    pictures: $tracings.training_pictures(@traced, @held_out_folds)
    shares: "@shares"
  dataset:
    _target_: Dataset
    data: $range(@steps_per_epoch * @batch_size)
    transform: "@train::preprocessing"
  dataloader:
    _target_: DataLoader
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    num_workers: "@num_workers"
  inferer:
    _target_: shadowlayer_monai.training.TrainingInferer
    bfloat16: "@bfloat16"
  handlers:
    - _target_: LrScheduleHandler
      lr_scheduler: "@lr_scheduler"
      epoch_level: false
      print_lr: false
    - _target_: CheckpointSaver
      save_dir: $@output_dir + '/checkpoints'
      save_dict: {network: "@network", optimizer: "@optimizer", lr_scheduler: "@lr_scheduler"}
      save_interval: 1
      n_saved: 1
    - _target_: ValidationHandler
      _disabled_: $not @held_out
      validator: "@validate::evaluator"
      interval: "@val_interval"
    - _target_: StatsHandler
      name: shadowlayer
      tag_name: loss
      iteration_log: $workflows.every(100)
      output_transform: $operator.itemgetter('loss')
    - _target_: TensorBoardStatsHandler
      log_dir: $@output_dir + '/tensorboard'
      tag_name: loss
      iteration_log: $workflows.every(10)
      output_transform: $operator.itemgetter('loss')
  trainer:
    _target_: SupervisedTrainer
    device: "@device"
    max_epochs: "@epochs"
    train_data_loader: "@train::dataloader"
    prepare_batch: {_target_: shadowlayer_monai.training.PrepareSlices}
    network: "@network"
    inferer: "@train::inferer"
    loss_function: "@loss"
    optimizer: "@optimizer"
    optim_set_to_none: true
    decollate: false
    train_handlers: "@train::handlers"

validate:
  preprocessing:
    _target_: Compose
    transforms:
      - _target_: shadowlayer_monai.transforms.LoadLabelledScan
      - _target_: shadowlayer_monai.transforms.PrepareScand
  dataset:
    _target_: Dataset
    data: "@held_out"
    transform: "@validate::preprocessing"
  dataloader:
    _target_: shadowlayer_monai.engines.ScanLoader
    dataset: "@validate::dataset"
  inferer:
    _target_: shadowlayer_monai.inferers.TwoViewInferer
  postprocessing:
    _target_: shadowlayer_monai.transforms.AssembleResultd
  handlers:
    - _target_: StatsHandler
      name: shadowlayer
      iteration_log: false
    - _target_: TensorBoardStatsHandler
      log_dir: $@output_dir + '/tensorboard'
      iteration_log: false
  evaluator:
    _target_: shadowlayer_monai.engines.ScanEvaluator
    device: "@device"
    val_data_loader: "@validate::dataloader"
    network: "@network"
    inferer: "@validate::inferer"
    postprocessing: "@validate::postprocessing"
    metrics:
      scores:
        _target_: shadowlayer_monai.metrics.LayerScores
        file: $@output_dir + '/scores.json'
    val_handlers: "@validate::handlers"

initialize:
  - $torch.manual_seed(@seed)
  - $torch.set_flush_denormal(True)
run:
  - $workflows.check_training(@dataset_dir, @pictures_dir, @output_dir)
  - $pretrained.start_encoder(@network, @encoder_weights)
  - $@train::trainer.run()
  - $export.export_bundle(@network, bundle.LAYERS, @bundle_root, @output_dir)
  - $@validate::evaluator.exit_if_failed()

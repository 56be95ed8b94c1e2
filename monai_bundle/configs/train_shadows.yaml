# Trains the shadow paper's auto-encoder on a folder with no labels, a few or many, and leaves a complete bundle in
# output_dir. The optimiser's defaults are the paper's; its 10 epochs had about 1,200 steps each. Run it again to resume.
imports:
  - $import torch
  - $import shadowlayer.bundle as bundle
  - $import shadowlayer_monai.workflows.export as export
  - $import shadowlayer_monai.data.shadow_frames as frames
  - $import shadowlayer_monai.transforms.shadow_sampling as sampling
  - $import shadowlayer_monai.workflows.steps as workflows

bundle_root: $workflows.running_bundle(@_meta_::version)
dataset_dir: null
validation_folds: [1] # these choose the epoch and the threshold
held_out_folds: [] # these are not touched
most_labels: null
output_dir: runs/shadows

device: $workflows.best_device()
bfloat16: null
seed: 0
epochs: 10
steps_per_epoch: 1200
batch_size: 32
learning_rate: 0.0001 # decays to a tenth
shadow_weight: 10 # of Eqs. 5 and 12
whiteness_weight: 0.01 # of Eq. 6
v_min: 0.1
shapes: [sector] # [band] for a linear probe, or both
num_workers: null
val_interval: 1

pictures: $frames.list_pictures(@dataset_dir)
training_frames: $frames.training_frames(@pictures, [*@validation_folds, *@held_out_folds], @most_labels)
samples: $sampling.oversampled(@training_frames)
shadow:
  _target_: shadowlayer_monai.transforms.shadow_synthesis.RandSyntheticShadow
  shapes: "@shapes"
  core: ["@v_min", 0.5]

network_def:
  _target_: shadowlayer_monai.networks.shadows.PaperNet
network: $@network_def.to(@device, memory_format=torch.channels_last)
start_network: null
loss:
  _target_: shadowlayer_monai.losses.shadows.PaperLoss
  shadow_weight: "@shadow_weight"
  whiteness_weight: $workflows.whiteness_unless_labelled(@whiteness_weight, @samples)
optimizer:
  _target_: torch.optim.Adam
  params: $@network.parameters()
  lr: "@learning_rate"
  fused: true
lr_scheduler:
  _target_: torch.optim.lr_scheduler.ExponentialLR
  optimizer: "@optimizer"
  gamma: $0.1 ** (1 / (@epochs * @steps_per_epoch))
best_epoch:
  _target_: shadowlayer_monai.metrics.shadows.BestEpoch
  network: "@network"

train:
  preprocessing:
    _target_: shadowlayer_monai.transforms.shadow_sampling.RandPaperSample
    frames: "@samples"
    shadow: "@shadow"
  dataset:
    _target_: shadowlayer_monai.engines.trainer.SeededDataset
    transform: "@train::preprocessing"
    seed: "@seed"
  prepare_batch: null
  inferer:
    _target_: shadowlayer_monai.engines.trainer.TrainingInferer
    bfloat16: "@bfloat16"
  handlers:
    - _target_: ValidationHandler
      _disabled_: $not @validation_folds
      validator: "@validate::evaluator"
      interval: "@val_interval"
  trainer:
    _target_: shadowlayer_monai.engines.trainer.Trainer
    device: "@device"
    max_epochs: "@epochs"
    epoch_length: "@steps_per_epoch"
    dataset: "@train::dataset"
    data_key: $frames.fingerprint(@samples)
    batch_size: "@batch_size"
    num_workers: "@num_workers"
    prepare_batch: "@train::prepare_batch"
    network: "@network"
    inferer: "@train::inferer"
    loss_function: "@loss"
    optimizer: "@optimizer"
    lr_scheduler: "@lr_scheduler"
    also_saved: {best_epoch: "@best_epoch"}
    output_dir: "@output_dir"
    train_handlers: "@train::handlers"

validate:
  dataset:
    _target_: Dataset
    data: $sampling.validation_samples(frames.frames_of_folds(@pictures, @validation_folds), @shadow)
  dataloader:
    _target_: DataLoader
    dataset: "@validate::dataset"
    batch_size: 16
  handlers:
    - _target_: StatsHandler
      name: shadowlayer
      iteration_log: false
  key_metric: {dice: "@best_epoch"}
  evaluator:
    _target_: SupervisedEvaluator
    device: "@device"
    val_data_loader: "@validate::dataloader"
    network: "@network"
    key_val_metric: "@validate::key_metric"
    decollate: false
    val_handlers: "@validate::handlers"

initialize:
  - $torch.manual_seed(@seed)
  - $torch.set_flush_denormal(True)
run:
  - $workflows.check_training(@dataset_dir, None, @output_dir)
  - $workflows.check_shadow_training(@samples, @validation_folds, @validate::dataset)
  - "@start_network"
  - $@train::trainer.run()
  - $@best_epoch.restore(@output_dir + '/scores.json')
  - $export.export_bundle(@network, bundle.SHADOWS, @bundle_root, @output_dir)

# Fine-tunes this bundle's layer network and leaves a complete new bundle in output_dir. Run it again to resume.
imports:
  - $import torch
  - $import shadowlayer_monai.engines.distributed as distributed
  - $import shadowlayer_monai.workflows.layer_runs as runs
  - $import shadowlayer_monai.networks.records as records
  - $import shadowlayer_monai.workflows.steps as workflows

bundle_root: $workflows.running_bundle(@_meta_::version)
dataset_dir: null # labelled scans: a folder, or a datalist's JSON file
val_dataset_dir: null # labelled scans to score and not train on
folds: 5 # how many folds the patients of dataset_dir are dealt into; loo gives each their own
fold: auto # the one to score and not train on; auto is the first unless something else is held out, None is none
spacing: null
scanner: null
depth_axis: null
pictures_dir: null # images/ and masses/ of traced pictures
tracings_dir: $@bundle_root + '/recipe' # their labels.json and cases.csv
held_out_folds: [] # their folds to score and not train on
simulated_phantoms: 0 # how many `varied` phantoms to make slices of; they take the place of most volume slices
output_dir: runs/layers
cache_dir: $@output_dir + '/cache'
export: true

encoder_weights: null # to start from ImageNet: a name on Hugging Face, or a .safetensors file
fine_tune: $@encoder_weights is None # False, with no encoder_weights, starts from random weights
device: $workflows.best_device()
bfloat16: null
amp: true
seed: 0
epochs: 10
steps_per_epoch: 100
batch_size: 8
learning_rate: 0.0005 # faster or longer, a few scans are learned by heart
weight_decay: 0.01
shares: {pictures: 0.35, volume: 0.35, graft: 0.3}
volume_gland_weight: 1.0 # how much the fibroglandular labels of volumes count, beside those of pictures
num_workers: null
val_interval: "@epochs"

corpus:
  _target_: shadowlayer_monai.data.corpus.Corpus
  dataset_dir: "@dataset_dir"
  val_dataset_dir: "@val_dataset_dir"
  folds: "@folds"
  fold: "@fold"
  spacing: "@spacing"
  scanner: "@scanner"
  depth_axis: "@depth_axis"
  pictures_dir: "@pictures_dir"
  tracings_dir: "@tracings_dir"
  held_out_folds: "@held_out_folds"
  cache_dir: "@cache_dir"

network_def: $records.network_in(@bundle_root)
network: $@network_def.to(@device, memory_format=torch.channels_last)
loss: $runs.loss_for(@network_def)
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
first_stage: null # a trainer to run before the main one

train:
  preprocessing:
    _target_: shadowlayer_monai.transforms.sampling.RandLayerSlice
    volumes: $@corpus.volumes()
    pictures: $@corpus.pictures()
    shares: "@shares"
    volume_gland_weight: "@volume_gland_weight"
    simulated:
      _target_: shadowlayer_monai.data.simulated.simulated_slices
      phantoms: "@simulated_phantoms"
      cache_dir: "@cache_dir"
  dataset:
    _target_: shadowlayer_monai.engines.trainer.SeededDataset
    transform: "@train::preprocessing"
    seed: "@seed"
  inferer:
    _target_: shadowlayer_monai.engines.trainer.TrainingInferer
    bfloat16: "@bfloat16"
  handlers:
    - _target_: ValidationHandler
      _disabled_: $not @corpus.held_out
      validator: "@validate::evaluator"
      interval: "@val_interval"
  trainer:
    _target_: shadowlayer_monai.engines.trainer.Trainer
    device: "@device"
    amp: "@amp"
    max_epochs: "@epochs"
    epoch_length: "@steps_per_epoch"
    dataset: "@train::dataset"
    data_key: $@corpus.fingerprint() + str(@simulated_phantoms or '')
    batch_size: "@batch_size"
    num_workers: "@num_workers"
    network: "@network"
    inferer: "@train::inferer"
    loss_function: "@loss"
    optimizer: "@optimizer"
    lr_scheduler: "@lr_scheduler"
    output_dir: "@output_dir"
    train_handlers: "@train::handlers"

validate:
  preprocessing:
    _target_: Compose
    transforms:
      - _target_: shadowlayer_monai.transforms.scans.LoadLabelledScan
      - _target_: shadowlayer_monai.transforms.scans.PrepareScand
  dataset:
    _target_: Dataset
    data: $@corpus.held_out
    transform: "@validate::preprocessing"
  dataloader:
    _target_: shadowlayer_monai.engines.evaluator.ScanLoader
    dataset: "@validate::dataset"
  inferer:
    _target_: shadowlayer_monai.inferers.two_views.TwoViewInferer
  postprocessing:
    _target_: shadowlayer_monai.transforms.scans.AssembleResultd
  scores:
    _target_: shadowlayer_monai.metrics.layers.LayerScores
    file: $@output_dir + '/scores.json'
  handlers:
    - _target_: TensorBoardStatsHandler
      _disabled_: $not (@corpus.held_out and distributed.is_first())
      log_dir: $@output_dir + '/tensorboard'
      iteration_log: false
  evaluator:
    _target_: shadowlayer_monai.engines.evaluator.ScanEvaluator
    device: "@device"
    val_data_loader: "@validate::dataloader"
    network: "@network"
    inferer: "@validate::inferer"
    postprocessing: "@validate::postprocessing"
    metrics: {scores: "@validate::scores"}
    val_handlers: "@validate::handlers"

initialize:
  - $torch.manual_seed(@seed)
  - $torch.set_flush_denormal(True)
run:
  - $workflows.check_training(@dataset_dir, @pictures_dir, @output_dir)
  - $runs.check_numbers(@learning_rate, epochs=@epochs, steps_per_epoch=@steps_per_epoch, batch_size=@batch_size)
  - $runs.check_training_data(@corpus, @bundle_root, @fine_tune)
  - $runs.start(@network, @bundle_root, @fine_tune, @encoder_weights)
  - $runs.score_before(@validate::evaluator, @validate::scores, @fine_tune)
  - $@first_stage and @first_stage.run()
  - $@train::trainer.run()
  - $runs.score_after(@validate::evaluator, @validate::scores, @epochs)
  - >-
    $runs.leave_bundle(@network, [@first_stage, @train::trainer], @corpus, bundle_root=@bundle_root,
    output_dir=@output_dir, fine_tune=@fine_tune, export=@export)
  - $@validate::evaluator.exit_if_failed()

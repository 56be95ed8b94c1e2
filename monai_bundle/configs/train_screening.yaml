# Trains the screening network, and leaves it in output_dir/models/screening. Run it again to resume.
# A data folder that is null is left out. recipe/README.md has the commands that made the shipped weights.
imports:
  - $import torch
  - $import shadowlayer_monai.data.screening as data
  - $import shadowlayer_monai.engines.distributed as distributed
  - $import shadowlayer_monai.errors as errors
  - $import shadowlayer_monai.workflows.screening as screening

breast_dir: null # BrEaST, with images/ and cases.csv
busi_dir: null # BUSI, likewise
whole_breast_dir: null # the public sweep, with images/
nerve_dir: null # each of these three holds the images of another organ
muscle_dir: null
fetal_dir: null
held_out_folds: [0] # of BrEaST and BUSI
phantom_count: 120
drawn_count: 2100 # of ultrasound that is no breast; a third as many are no ultrasound
encoder_weights: timm/mobilenetv3_small_100.lamb_in1k
start_from: null # the output_dir of an earlier run
output_dir: runs/screening

device: $distributed.best_device()
seed: 0
epochs: 15
steps_per_epoch: 500
batch_size: 32
learning_rate: 0.0015
weight_decay: 0.05
num_workers: null

breast: $data.hand_held_images(@breast_dir, @held_out_folds)
busi: $data.hand_held_images(@busi_dir, @held_out_folds)
whole_breast: $data.whole_breast_images(@whole_breast_dir)
phantom_presets: [varied, plain, varied, faint, varied, filtered, varied, dated, varied, compounded]
phantoms: $data.phantom_images(range(@phantom_count), @phantom_presets)
nerve: $data.organ_images(@nerve_dir)
muscle: $data.organ_images(@muscle_dir)
fetal: $data.organ_images(@fetal_dir)
other_ultrasound: $data.drawn_ultrasound(@drawn_count, @seed, @breast + @busi + @nerve or @phantoms, @nerve + @fetal)
not_ultrasound: $data.drawn_other_images(@drawn_count // 3, @seed)

network:
  _target_: shadowlayer_monai.networks.screening.ScreeningNet
placed_network: $@network.to(@device, memory_format=torch.channels_last)
optimizer:
  _target_: torch.optim.AdamW
  params: $@placed_network.parameters()
  lr: "@learning_rate"
  weight_decay: "@weight_decay"
  fused: true
lr_scheduler:
  _target_: torch.optim.lr_scheduler.OneCycleLR
  optimizer: "@optimizer"
  max_lr: "@learning_rate"
  total_steps: $@epochs * @steps_per_epoch
  pct_start: 0.08
  anneal_strategy: linear
  cycle_momentum: false

train:
  preprocessing:
    _target_: Compose
    map_items: false
    transforms:
      - _target_: shadowlayer_monai.transforms.screening.RandViewd
        groups: # each with its weight
          - [17, "@breast"]
          - [25, "@busi"]
          - [9, "@whole_breast"]
          - [13, "@phantoms"]
          - [15, "@nerve"]
          - [6, "@muscle"]
          - [6, "@fetal"]
          - [16, "@other_ultrasound"]
          - [4, "@not_ultrasound"]
        skinless_prob: 0.28
        wide_prob: 0.15
        graft_prob: 0.15
      - _target_: shadowlayer_monai.transforms.screening.RandGeld
        prob: 0.22
      - _target_: shadowlayer_monai.transforms.screening.RandDropoutd
        prob: 0.25
      - _target_: shadowlayer_monai.transforms.screening.RandScannerd
        prob: 0.85
      - _target_: shadowlayer_monai.transforms.screening_screens.RandAnnotationsd
        prob: 0.25
      - _target_: shadowlayer_monai.transforms.screening.RandTurnd
        prob: 0.2
      - _target_: shadowlayer_monai.transforms.screening_screens.RandScreend
        prob: 0.27
      - _target_: shadowlayer_monai.transforms.screening.RandInvertd
        prob: 0.12
      - _target_: shadowlayer_monai.transforms.screening.AssembleAnswersd
  dataset:
    _target_: shadowlayer_monai.engines.loading.SeededDataset
    transform: "@train::preprocessing"
    seed: "@seed"
  handlers:
    - _target_: LrScheduleHandler
      lr_scheduler: "@lr_scheduler"
      epoch_level: false
      print_lr: false
    - _target_: StatsHandler
      name: shadowlayer
      iteration_log: false
    - _target_: shadowlayer_monai.engines.checkpoints.ResumeHandler
      path: $@output_dir + '/checkpoints/loss.pt'
      save_dict: {network: "@network", optimizer: "@optimizer", lr_scheduler: "@lr_scheduler"}
      data_key: $data.fingerprint(@train::preprocessing::transforms::0.groups)
  trainer:
    _target_: shadowlayer_monai.engines.trainer.SeededTrainer
    device: "@device"
    max_epochs: "@epochs"
    epoch_length: "@steps_per_epoch"
    dataset: "@train::dataset"
    batch_size: "@batch_size"
    num_workers: "@num_workers"
    network: "@placed_network"
    inferer:
      _target_: shadowlayer_monai.engines.trainer.TrainingInferer
      bfloat16: false # depthwise convolutions on a CPU take twice as long in it
    loss_function:
      _target_: shadowlayer_monai.losses.screening.ScreeningLoss
    optimizer: "@optimizer"
    train_handlers: "@train::handlers"

initialize:
  - $errors.report_in_one_line()
  - $torch.manual_seed(@seed)
  - $torch.set_flush_denormal(True)
run:
  - $screening.start_network(@network, @encoder_weights, @start_from)
  - $@train::trainer.run()
  - $screening.export_network(@network, @output_dir)

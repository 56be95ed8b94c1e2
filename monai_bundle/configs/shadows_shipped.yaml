# Laid over train_shadows.yaml: the recipe of the shipped shadow model. It needs labels.
+imports:
  - $import shadowlayer_monai.workflows.cache as cache

pictures_dir: null # BrEaST, whose shadows are outlined
tracings_dir: $@bundle_root + '/recipe'
busi_dir: null
whole_breast_dir: null
held_out_breast_folds: $[*@validation_folds, *@held_out_folds] # of those three sets; the sweep is fold 5
phantoms_dir: null
teacher: null # a first round's bundle: it gives the starting weights, and outlines the unlabelled frames
cache_dir: $cache.default_cache_dir(@output_dir)
validation_folds: []
encoder_weights: timm/convnext_atto.d2_in1k
epochs: 8
steps_per_epoch: 250
batch_size: 16
learning_rate: 0.003
encoder_learning_rate: 0.0005 # of the part that starts from ImageNet
threshold: 0.5 # of the detection output, unless validation_folds choose one
shares: {labelled: 0.58, unlabelled: 0.14, breast: 0.15, busi: 0.05, whole_breast: 0.03, phantoms: 0.05}
shapes: [sector, band, beam]

sampler::sources:
  labelled: $@corpus.labelled
  unlabelled: $@corpus.unlabelled(@teacher)
  breast: $frames.traced_frames(@pictures_dir, @tracings_dir, @held_out_breast_folds)
  busi: $frames.taught(frames.traced_frames(@busi_dir, @bundle_root + '/recipe/busi', @held_out_breast_folds), @teacher)
  whole_breast: >-
    $frames.taught(frames.traced_frames(@whole_breast_dir, @bundle_root + '/recipe/whole-breast', @held_out_breast_folds), @teacher)
  phantoms: $frames.phantom_frames(@phantoms_dir, @cache_dir)
sampler::shares: "@shares"
shadow::core: [0.02, 0.85]
shadow::labelled_prob: 0.35
shadow::soften: true

network_def:
  _target_: shadowlayer_monai.networks.shadows.ShadowNext
network: >-
  $runs.starting_network(@network_def, @encoder_weights, @teacher, @threshold)
  .to(@device, memory_format=torch.channels_last)
loss:
  _target_: shadowlayer_monai.losses.shadows.ShadowNetLoss
  detection_weight: 4
optimizer:
  _target_: shadowlayer_monai.engines.optimizers.MuonAndAdamW
  network: "@network"
  lr: "@learning_rate"
  weight_decay: 0.05
  pretrained: $getattr(@network, 'encoder', None)
  pretrained_lr: "@encoder_learning_rate"
lr_scheduler:
  _target_: torch.optim.lr_scheduler.OneCycleLR
  optimizer: "@optimizer"
  max_lr: $[group['lr'] for group in @optimizer.param_groups]
  total_steps: $@epochs * @steps_per_epoch + 1
  pct_start: 0.05
  anneal_strategy: linear
  cycle_momentum: false

train::preprocessing::transforms:
  - "@sampler"
  - _target_: RandFlipd
    keys: [image, mask]
    spatial_axis: 1
    prob: 0.5
train::batch_transforms::transforms: # each probability is for one frame
  - _target_: shadowlayer_monai.transforms.shadow_augmentation.RandWarpedCropd # and resize to 128 x 128
    keys: [image, mask]
    min_scale: 0.7
    reframe_prob: 0.45
    fan_prob: 0.4
  - _target_: shadowlayer_monai.transforms.shadow_augmentation.RandCoarseScanLinesd
    keys: image
    prob: 0.12
  - _target_: shadowlayer_monai.transforms.shadow_augmentation.RandSharpnessd
    keys: image
    prob: 1.0
  - _target_: shadowlayer_monai.transforms.shadow_augmentation.RandGammad
    keys: image
    prob: 1.0
  - _target_: shadowlayer_monai.transforms.shadow_augmentation.RandGaind
    keys: image
    prob: 1.0
  - _target_: shadowlayer_monai.transforms.shadow_augmentation.RandNoiseFloord
    keys: image
    prob: 0.3
  - _target_: shadowlayer_monai.transforms.shadow_augmentation.RandFluidd
    keys: image
    prob: 0.15
  - _target_: shadowlayer_monai.transforms.shadow_labels.LocalShadowLabeld
    keys: [image, mask]
  - "@shadow"
  - "@shadow" # up to two in a frame
  - _target_: shadowlayer_monai.transforms.shadow_augmentation.QuantizeIntensityd
    keys: image
train::saver::teacher: "@teacher"
train::settings: {shares: "@shares", shapes: "@shapes"}
setting_checks::cache_dir: "@cache_dir"

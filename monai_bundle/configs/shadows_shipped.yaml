# Laid over train_shadows.yaml: the recipe of the shipped shadow model. It needs labels.
+imports:
  - $import shadowlayer_monai.data.tracings as tracings
  - $import shadowlayer_monai.pretrained as pretrained

pictures_dir: null # the traced breast pictures
tracings_dir: $@bundle_root + '/recipe'
phantoms_dir: null
cache_dir: $@output_dir + '/cache'
validation_folds: []
encoder_weights: timm/resnet18.a1_in1k
epochs: 10
steps_per_epoch: 500
batch_size: 12
learning_rate: 0.002
shares: {labelled: 0.52, unlabelled: 0.12, breast: 0.24, phantoms: 0.12}
shapes: [sector, band, beam]
shadow::core: [0.0, 0.8]

network_def:
  _target_: shadowlayer_monai.shadows.networks.ShadowNet
start_network: $pretrained.start_encoder(@network, @encoder_weights)
loss:
  _target_: shadowlayer_monai.shadows.losses.ShadowNetLoss
optimizer::_target_: torch.optim.AdamW
optimizer::weight_decay: 0.1
lr_scheduler:
  _target_: torch.optim.lr_scheduler.OneCycleLR
  optimizer: "@optimizer"
  max_lr: "@learning_rate"
  total_steps: $@epochs * @steps_per_epoch + 1
  pct_start: 0.08
  cycle_momentum: false

breast_pictures: $frames.traced_pictures(tracings.list_tracings(@pictures_dir, @tracings_dir))
train::preprocessing:
  _target_: shadowlayer_monai.shadows.varied_sampling.RandVariedSample
  frames: "@training_frames"
  breast: $frames.training_frames(@breast_pictures, [*@validation_folds, *@held_out_folds])
  phantoms: $frames.phantom_frames(@phantoms_dir, @cache_dir)
  shares: "@shares"
  shadow: "@shadow"

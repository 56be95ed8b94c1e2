# Laid over train_shadows.yaml: the recipe of the shipped shadow model. It needs labels.
+imports:
  - $import shadowlayer_monai.data.tracings as tracings
  - $import shadowlayer_monai.networks.pretrained as pretrained

pictures_dir: null # the traced breast pictures
tracings_dir: $@bundle_root + '/recipe'
phantoms_dir: null
teacher: null # a first round's bundle: it gives the starting weights, and outlines the unlabelled frames
cache_dir: $@output_dir + '/cache'
validation_folds: []
encoder_weights: timm/resnet18.a1_in1k
epochs: 10
steps_per_epoch: 350
batch_size: 12
learning_rate: 0.002
shares: {labelled: 0.38, unlabelled: 0.32, breast: 0.21, phantoms: 0.09}
shapes: [sector, band, beam]
shadow::core: [0.02, 0.85]

network_def:
  _target_: shadowlayer_monai.networks.shadows.ShadowNet
  attention: 2
threshold: 0.35 # of the detection output, unless validation_folds choose one
start_network:
  - $pretrained.start_shadows(@network, @encoder_weights, @teacher)
  - $@network.threshold.fill_(@threshold)
loss:
  _target_: shadowlayer_monai.losses.shadows.ShadowNetLoss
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
num_workers: 0
train::preprocessing: $int # The loader only numbers the draws.
train::prepare_batch:
  _target_: shadowlayer_monai.transforms.shadow_varied_sampling.RandVariedBatch
  sources:
    labelled: $frames.having_labels(@training_frames, True)
    unlabelled: $frames.outlined_by(@teacher, frames.having_labels(@training_frames, False))
    breast: $frames.training_frames(@breast_pictures, [*@validation_folds, *@held_out_folds])
    phantoms: $frames.phantom_frames(@phantoms_dir, @cache_dir)
  shares: "@shares"
  shadow: "@shadow"
  device: "@device"
  seed: "@seed"

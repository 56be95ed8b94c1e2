# Laid over train.yaml: the recipe of the shipped layer model, from ImageNet and not from the shipped weights.
fold: null
encoder_weights: timm/resnet18.a1_in1k
epochs: 10
steps_per_epoch: 250
batch_size: 16
learning_rate: 0.005
weight_decay: 0.03
shares: {pictures: 0.3, panorama: 0.2, volume: 0.3, graft: 0.15, strips: 0.2}

optimizer:
  _target_: shadowlayer_monai.engines.optimizers.MuonAndAdamW
  network: "@network"
  lr: "@learning_rate"
  weight_decay: "@weight_decay"

network_def:
  _target_: shadowlayer_monai.networks.LayerNet
  attention: 2

# Laid over train_shadows.yaml: the supervised U-Net that the paper compares with. It sees the labelled frames alone.
sampler::sources: {frames: $@corpus.labelled}
network_def:
  _target_: shadowlayer_monai.networks.shadows.PaperNet
  outputs: [shadow]
loss:
  _target_: shadowlayer_monai.losses.shadows.SupervisedLoss
lr_scheduler::gamma: 1.0

# Laid over train.yaml and layers_shipped.yaml: adds the real pictures to a bundle_root that learnt from phantoms alone.
encoder_weights: null
epochs: 4
learning_rate: 0.002
weight_decay: 0.1
shares: {pictures: 0.3, panorama: 0.25, volume: 0.25, graft: 0.15, strips: 0.05}
volume_gland_weight: 0.2 # simulated gland is a poor guide to real gland

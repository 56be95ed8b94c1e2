# Laid over train.yaml and layers_shipped.yaml: adds real images to a bundle_root that learnt from phantoms alone.
encoder_weights: null
epochs: 18
learning_rate: 0.002
weight_decay: 0.1
shares: {pictures: 0.38, panorama: 0.22, whole_breast: 0.15, volume: 0.15, graft: 0.18, strips: 0.02}
volume_gland_weight: 0.2 # simulated gland is a poor guide to real gland

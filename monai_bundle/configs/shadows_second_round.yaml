# Laid over train_shadows.yaml and shadows_shipped.yaml: the later rounds of the shipped recipe. They need a teacher.
epochs: 72
encoder_learning_rate: 0.0004
threshold: 0.35
optimizer::weight_decay: 0.1
loss::injected_weight: 5
loss::clear_weight: 3.5
loss::hidden_weight: 2
shadow::labelled_prob: 0.45
sampler::sources::even: $frames.even_frames(300)
shares: {labelled: 0.48, unlabelled: 0.2, breast: 0.13, busi: 0.09, whole_breast: 0.03, phantoms: 0.04, even: 0.03}

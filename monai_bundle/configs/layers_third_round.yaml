# Laid over train.yaml, layers_shipped.yaml and layers_second_round.yaml: adds the images that the second round held out.
epochs: 8
learning_rate: 0.0015
seed: 1

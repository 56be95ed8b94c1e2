# Laid over train_shadows.yaml and shadows_shipped.yaml: `shadowlayer train --shadows`. It fine-tunes this bundle's
# shadow network on images with masks, and scores it before and after on patients that it is not trained on.
val_dataset_dir: null # images with masks to score and not train on
folds: 5 # how many folds the patients of dataset_dir are split into; loo gives each their own
fold: auto # the one to score and not train on; auto is the first unless something else is held out, None is none
spacing: null
scanner: null
depth_axis: null
export: true

encoder_weights: null # to start from ImageNet: a ConvNeXt-Atto's name on Hugging Face, or its .safetensors file
fine_tune: $@encoder_weights is None
epochs: 10
steps_per_epoch: 50
batch_size: 12
learning_rate: 0.001
shares: {labelled: 0.85, unlabelled: 0.15}
val_interval: "@epochs"
# These three were chosen by fine-tuning a model of breast images on 30 fetal frames, and scoring fold 1.
threshold: 0.3 # a model that has learnt a few images by heart marks too little in others
loss::detection_weight: 8
shadow::labelled_prob: 0.2

corpus:
  _target_: shadowlayer_monai.data.shadow_corpus.MaskCorpus
  dataset_dir: "@dataset_dir"
  val_dataset_dir: "@val_dataset_dir"
  folds: "@folds"
  fold: "@fold"
  one_case_per_patient: "@one_case_per_patient"
  spacing: "@spacing"
  scanner: "@scanner"
  depth_axis: "@depth_axis"
sampler::sources:
  labelled: $@corpus.frames(labelled=True)
  unlabelled: $@corpus.frames(labelled=False)

network: >-
  $(runs.bundle_network(@bundle_root) if @fine_tune else runs.starting_network(@network_def, @encoder_weights, None, @threshold))
  .to(@device, memory_format=torch.channels_last)
optimizer: # not Muon, which is slow on a CPU without bfloat16
  _target_: torch.optim.AdamW
  params: $@network.parameters()
  lr: "@learning_rate"
  weight_decay: 0.05
  fused: true

+train::handlers:
  - _target_: shadowlayer_monai.workflows.shadow_runs.ThresholdSetter
    network: "@network"
    threshold: "@threshold"
train::saver:
  _target_: shadowlayer_monai.workflows.runs.BundleSaver
  evaluator: "@validate::evaluator"
  scores: "@validate::scores"
  corpus: "@corpus"
  bundle_root: "@bundle_root"
  output_dir: "@output_dir"
  fine_tune: "@fine_tune"
  export: "@export"

validate:
  is_wanted: $@corpus.scored
  at_start: "@fine_tune"
  dataset:
    _target_: Dataset
    data: $@corpus.scored
    transform: {_target_: shadowlayer_monai.transforms.shadow_sampling.LoadMaskedImage}
  dataloader:
    _target_: shadowlayer_monai.engines.evaluator.ScanLoader
    dataset: "@validate::dataset"
  scores:
    _target_: shadowlayer_monai.metrics.shadows.ShadowScores
    file: $@output_dir + '/scores.json'
  handlers: []
  key_metric: null
  evaluator:
    _target_: shadowlayer_monai.engines.evaluator.ScanEvaluator
    device: "@device"
    val_data_loader: "@validate::dataloader"
    network: "@network"
    inferer: {_target_: shadowlayer_monai.inferers.shadows.ShadowInferer}
    postprocessing: $dict
    metrics: {scores: "@validate::scores"}
    val_handlers: "@validate::handlers"

checks:
  _target_: shadowlayer_monai.workflows.runs.check_run
  corpus: "@corpus"
  bundle_root: "@bundle_root"
  output_dir: "@output_dir"
  fine_tune: "@fine_tune"
  learning_rate: "@learning_rate"
  epochs: "@epochs"
  steps_per_epoch: "@steps_per_epoch"
  batch_size: "@batch_size"

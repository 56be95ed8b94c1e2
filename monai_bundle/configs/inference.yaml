# Parses the scans that lie directly in dataset_dir, and writes the same folders as `shadowlayer parse`.
imports:
  - $import torch
  - $import shadowlayer.bundle as bundle
  - $import shadowlayer_monai.networks.records as records
  - $import shadowlayer_monai.workflows.steps as workflows

bundle_root: $workflows.running_bundle(@_meta_::version)
dataset_dir: .
output_dir: out
spacing: null
scanner: null
depth_axis: null
device: $workflows.best_device()

network_def: $records.network_in(@bundle_root)
network: $records.with_weights(@network_def, @bundle_root).to(@device, memory_format=torch.channels_last)

preprocessing:
  _target_: Compose
  transforms:
    - _target_: shadowlayer_monai.transforms.scans.LoadScand
      spacing: "@spacing"
      scanner: "@scanner"
      depth_axis: "@depth_axis"
    - _target_: shadowlayer_monai.transforms.scans.PrepareScand
    - _target_: shadowlayer_monai.transforms.scans.EstimateTransmissiond
      bundle_root: "@bundle_root"
dataset:
  _target_: Dataset
  data: $workflows.inference_items(@dataset_dir, @output_dir, @spacing, @scanner)
  transform: "@preprocessing"
dataloader:
  _target_: shadowlayer_monai.engines.evaluator.ScanLoader
  dataset: "@dataset"
inferer:
  _target_: shadowlayer_monai.inferers.two_views.TwoViewInferer
postprocessing:
  _target_: Compose
  transforms:
    - _target_: shadowlayer_monai.transforms.scans.AssembleResultd
      model: $bundle.identify(@bundle_root, bundle.LAYERS.weights_file)
    - _target_: shadowlayer_monai.transforms.scans.SaveResultd
    - _target_: shadowlayer_monai.transforms.scans.RestoreLabelsd
handlers:
  - _target_: ignite.handlers.ProgressBar
evaluator:
  _target_: shadowlayer_monai.engines.evaluator.ScanEvaluator
  device: "@device"
  val_data_loader: "@dataloader"
  network: "@network"
  inferer: "@inferer"
  postprocessing: "@postprocessing"
  val_handlers: "@handlers"

initialize: []
run:
  - $workflows.begin_inference(@dataset::data, @dataset_dir)
  - $@evaluator.run()
  - $@evaluator.exit_if_failed()

# Laid over train.yaml: the network of Bian et al. (MICCAI 2017) from ImageNet, or a variant or a rival of it.
+imports:
  - $import shadowlayer_monai.workflows.paper_recipe as recipe

method: dbs-2dt
width: 1.0 # the share of the paper's channels; 0.125 trains on a CPU
vgg_weights: timm/vgg16.tv_in1k # a name on Hugging Face, or a .safetensors file
steps_per_epoch: 500
edge_epochs: $max(1, @epochs // 2)
edge_steps_per_epoch: "@steps_per_epoch"
learning_rate: 0.01
side_learning_rate: 0.000001
momentum: 0.9
weight_decay: 0.0005

# Stages of transfer: 0 is random weights, 1 is ImageNet, 2 is ImageNet and then an edge detector.
methods:
  dbs-2dt: {architecture: deconvnet, supervision: boundaries, transfers: 2}
  dbs: {architecture: deconvnet, supervision: boundaries, transfers: 1}
  2dt: {architecture: deconvnet, supervision: none, transfers: 2}
  dbs-random: {architecture: deconvnet, supervision: boundaries, transfers: 0}
  dls: {architecture: deconvnet, supervision: labels, transfers: 1}
  fully-dbs: {architecture: deconvnet, supervision: boundaries-everywhere, transfers: 1}
  multitask: {architecture: fcn, supervision: multitask, transfers: 1}
  fcn: {architecture: fcn, supervision: none, transfers: 1}
  deconvnet: {architecture: deconvnet, supervision: none, transfers: 1}
  segnet: {architecture: segnet, supervision: none, transfers: 1}
  unet: {architecture: unet, supervision: none, transfers: 1}
chosen: $recipe.choose(@methods, @method)

fine_tune: false
encoder_weights: $@vgg_weights if @chosen['transfers'] else None
network_def:
  _target_: shadowlayer_monai.networks.paper.PixelNet
  architecture: $@chosen['architecture']
  supervision: $@chosen['supervision']
  width: "@width"
sgd: {rate: "@learning_rate", side_rate: "@side_learning_rate", momentum: "@momentum", weight_decay: "@weight_decay"}
optimizer: $recipe.optimizer(@network, **@sgd)
lr_scheduler: # The paper gives only the first rate. It falls to nothing by Caffe's "poly" rule.
  _target_: torch.optim.lr_scheduler.PolynomialLR
  optimizer: "@optimizer"
  total_iters: $@epochs * @steps_per_epoch
  power: 0.9

edge_detector: $recipe.edge_detector(@network, @device)
edge_optimizer: $recipe.optimizer(@edge_detector, **@sgd)
edge_lr_scheduler:
  _target_: torch.optim.lr_scheduler.PolynomialLR
  optimizer: "@edge_optimizer"
  total_iters: $@edge_epochs * @edge_steps_per_epoch
  power: 0.9
edge_handlers:
  - _target_: LrScheduleHandler
    lr_scheduler: "@edge_lr_scheduler"
    epoch_level: false
    print_lr: false
  - _target_: StatsHandler
    _disabled_: $not @is_first
    name: shadowlayer
    iteration_log: false
  - _target_: TensorBoardStatsHandler
    _disabled_: $not @is_first or @chosen['transfers'] < 2
    log_dir: $@output_dir + '/tensorboard'
    tag_name: edge_loss
    output_transform: $operator.itemgetter('loss')
    iteration_log: "$lambda engine, step: step % 10 == 0"
    epoch_log: false
  - _target_: shadowlayer_monai.engines.checkpoints.ResumeHandler
    path: $@output_dir + '/checkpoints/edge_loss.pt'
    save_dict: {network: "@edge_detector", optimizer: "@edge_optimizer", lr_scheduler: "@edge_lr_scheduler"}
    data_key: "@train::data_key"
    data_key_of_0_4: $runs.data_key_of_0_4(@corpus, @output_dir, 0)
    settings: "@train::settings"
first_stage:
  _target_: shadowlayer_monai.engines.trainer.SeededTrainer
  _disabled_: $@chosen['transfers'] < 2
  name: edge_loss
  device: "@device"
  amp: "@amp"
  max_epochs: "@edge_epochs"
  epoch_length: "@edge_steps_per_epoch"
  dataset:
    _target_: shadowlayer_monai.engines.loading.SeededDataset
    transform: "@train::preprocessing"
    seed: ["@seed", 1]
  batch_size: "@batch_size"
  num_workers: "@num_workers"
  network: "@edge_detector"
  inferer: "@train::inferer"
  loss_function: "@loss"
  optimizer: "@edge_optimizer"
  train_handlers: "@edge_handlers"

run:
  - "@checks"
  - $@first_stage and @first_stage.run()
  - $@train::trainer.run()

# Laid over train.yaml: scores the bundle's weights on the volumes in dataset_dir and on the pictures of
# held_out_folds, and writes output_dir/scores.json.
output_dir: runs/evaluation
val_dataset_dir: "@dataset_dir"
network: $workflows.with_weights(@network_def, @bundle_root).to(@device)
run:
  - $workflows.check_evaluation(@held_out)
  - $@validate::evaluator.run()
  - $@validate::evaluator.exit_if_failed()

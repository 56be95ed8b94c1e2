# Laid over train.yaml: scores the bundle's weights on the labelled scans in dataset_dir and on the traced pictures of
# held_out_folds, and writes output_dir/scores.json.
output_dir: runs/evaluation
val_dataset_dir: "@dataset_dir"
corpus::dataset_dir: null
network: $records.with_weights(@network_def, @bundle_root).to(@device)
validate::handlers: []
run:
  - $runs.check_evaluation_data(@corpus, @bundle_root, @output_dir)
  - $runs.score_after(@validate::evaluator, @validate::scores, 1)
  - $@validate::evaluator.exit_if_failed()

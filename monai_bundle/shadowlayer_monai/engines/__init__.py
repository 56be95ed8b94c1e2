"""What MONAI's trainer, evaluator and handlers lack."""
